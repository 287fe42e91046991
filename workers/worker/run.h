/* workers/worker/run.h: carrying out what a turn's machine asks for. The only place where a turn
 * meets Redis, Claude and the tools. */
#pragma once

#include "common/store/store.h"

/* `ended` is told of each run once. If `broken`, its claim may still stand. */
void runs_setup(const struct config *config, struct store *store,
                void (*ended)(const char *fence, bool broken));

void run_start(struct str claim, int64_t replicas); /* `claim` is as store_claim() gave it. */
void run_stop(const char *fence);                   /* If there is such a run. */
void runs_hand_over(void);
