/* common/lease.h: until when this host may act on the turns it holds. The dispatcher writes the
 * time into a page that its workers map read-only, so it stops by itself if the dispatcher does. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

int lease_create(void);    /* In the dispatcher. Gives a descriptor for lease_attach(), or -1. */
bool lease_attach(int fd); /* Closes `fd`. */
void lease_extend(int64_t until_ms); /* On the clock of now_ms(). */
bool lease_holds(void);              /* Always, in a process that has no lease. */
