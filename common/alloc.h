/* common/alloc.h: allocation that cannot fail. A process that runs out of memory aborts: its
 * turns are in the journal and resume elsewhere, which is safer than a thousand untested paths. */
#pragma once

#include <stdlib.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define AUTO(drop) __attribute__((cleanup(drop)))
#define AUTO_FREE AUTO(free_slot)
#define UNUSED __attribute__((unused))
#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* Returns `made`, the result of a library's constructor, or aborts if it is NULL. */
__attribute__((returns_nonnull)) void *must(void *made);

__attribute__((returns_nonnull)) void *xcalloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *xrealloc(void *old, size_t count, size_t size);
char *xstrdup(const char *text); /* NULL gives NULL. */
__attribute__((returns_nonnull)) PRINTF(1, 2) char *xprintf(const char *format, ...);

/* Makes room for one more element after the `count` that `array` holds, and zeroes it. */
__attribute__((returns_nonnull)) void *array_grow(void *array, size_t count, size_t size);

/* Appends a zeroed element to a malloc'd array and gives its address. */
#define ARRAY_PUSH(array, count)                                                                   \
    ((array) = array_grow(array, count, sizeof *(array)), &(array)[(count)++])

void free_slot(void *address_of_pointer);
