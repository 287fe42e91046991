/* tests/scale/scale.h: measurements. They fail on a wrong outcome, and only print their speeds.
 *
 *   fleet.c   fairness, an outage, more hosts
 *   redis.c   what Redis spends
 *   bulk.c    what is declared below */
#pragma once

#include "tests/e2e/fleet.h"

#define QUIET "'log_level':'error'"

/* Turn N is t-N. They are dealt out to the users, and to the chats if there are any. */
struct bulk {
    int64_t count, users, chats;
    const char *more; /* Further members, each after a comma. */
};

#define enqueue_bulk(...) bulk_enqueue((struct bulk){ __VA_ARGS__ })
void bulk_enqueue(struct bulk bulk);

/* Calls turnq_NAME so many times, in a pipeline. */
void bulk_call(int64_t count, const char *name, const char *argument);

void await_empty_queue(void); /* For as long as turns keep ending. */

/* The first and last of t-FROM to t-TO, leaving that out, to have reached this time of theirs. */
struct extent {
    int64_t first, last;
};

struct extent extent_of(const char *field, int64_t from, int64_t to);

PRINTF(1, 2) void report(const char *format, ...); /* A line. */
