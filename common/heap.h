/* common/heap.h: keeping a forked worker's own memory small. */
#pragma once

/* In the template, once it has all that it keeps. */
void heap_prepare_for_forks(void);

/* Call it after work that leaves garbage. Once none has followed for a second, the free pages go
 * back to the kernel. */
void heap_trim_soon(void);
