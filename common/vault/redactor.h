/* common/vault/redactor.h: finding credentials in what comes back from outside. Does no I/O. */
#pragma once

#include "common/text.h"

/* Zeroed, it knows none. Past 1,024 it forgets the one that was added longest ago. */
struct redactor {
    struct known_secret *secrets;
    size_t count;
    char *arena, *next; /* Guarded memory for their bytes. */
    size_t room;        /* After `next`. */
};

void redactor_add(struct redactor *redactor, struct str secret);
void redactor_clear(struct redactor *redactor);

/* Gives the checked JSON `value` with "[redacted]" for each secret, also where an encoder has
 * escaped or percent-encoded it. That is `value` itself, or else a copy made in `spare`. */
struct str redactor_apply(const struct redactor *redactor, struct str value, struct buf *spare);
