/* workers/worker/run.h: carrying out what a turn's machine asks for. It saves the turn's steps
 * itself, and reaches Claude through asking.c and the tools through errand.c. */
#pragma once

#include "common/store/store.h"

/* Told of each run once. If `broken`, its claim may still stand. There is a `report` if one was
 * asked for. */
typedef void run_ended(const char *fence, bool broken, struct str report);

void runs_setup(const struct config *settings, struct store *queue, run_ended *ended);

void run_start(struct str order); /* The body of a `run` message. */
void run_take_keys(const char *fence, struct str keys);
void run_stop(const char *fence); /* If there is such a run. */
void runs_mind_gate(void);        /* Each asks leave before its next model call. */
void runs_hand_over(void);
