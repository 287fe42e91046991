/* workers/worker/errand.h: a turn's listings and tool calls that are under way. */
#pragma once

#include <sys/queue.h>

#include "common/loop.h"
#include "workers/turn/turn.h"
#include "workers/worker/timeline.h"

/* Its owner fills in the pointers, and keeps what they point to until it has abandoned all. */
struct errands {
    struct turn *turn;  /* Is told what each one finds, */
    struct timer *step; /* and then this is set. */
    struct timeline *timeline;
    LIST_HEAD(, errand) under_way;
};

/* Carries out an ACT_LIST or an ACT_CALL. */
void errand_start(struct errands *errands, struct source *source, const struct turn_action *action);
void errands_abandon(struct errands *errands);
