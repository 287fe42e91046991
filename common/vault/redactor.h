/* common/vault/redactor.h: finding credentials in what comes back from outside. Does no I/O. */
#pragma once

#include "common/text.h"

/* Zeroed, it knows none. It keeps them wiped-on-free, and forgets the longest unused past 1,024. */
struct redactor {
    struct known_secret *secrets;
    size_t count;
};

void redactor_add(struct redactor *redactor, struct str secret);
void redactor_clear(struct redactor *redactor);

/* Gives the checked JSON `value` with "[redacted]" for each secret, however it is escaped or
 * percent-encoded. That is `value` itself, or else a copy made in `spare`. */
struct str redactor_apply(const struct redactor *redactor, struct str value, struct buf *spare);
