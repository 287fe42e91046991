/* tests/chaos/chaos.h: turns run on three hosts while things break, and are audited afterwards.
 *
 *   chaos.c   the two runs          fleet.c  the hosts, Redis, and each thing that befalls them
 *   load.c    turns and cancels     audit.c  the promises, against the ledger and the results
 *
 * The seed fixes the turns and the sequence of faults. Timing is the machine's. */
#pragma once

#include "tests/e2e/servers.h"

/* chaos.c */
size_t roll(size_t sides); /* From 0 to one less. */

/* fleet.c */
void fleet_start(bool under_sentinel);
size_t fleet_fault_kinds(void);
void fleet_break_something(void); /* Each kind once, in a random order, and then again. */
void fleet_tick(void);            /* Ends the pauses whose time is up. */
void fleet_heal(void);
void fleet_report(void);
bool fleet_has_kept_writes(void); /* Those of redis() so far, where a failover cannot lose them. */
void fleet_find_primary(void);

/* load.c: turn number N has the id t-N, and its calls with side effects the keys wN.0 and wN.1. */
enum { MOST_EFFECTS = 2 };

struct planned {
    size_t chat, effects;
    bool cancelled; /* We asked; it may have ended first. */
};

extern struct planned *plan;
extern size_t accepted;

void load_add(size_t count);
void load_cancel_some(void);
int64_t load_count(const char *state);

/* audit.c */
void audit(void);
