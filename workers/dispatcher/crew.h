/* workers/dispatcher/crew.h: the workers' lives: forked, busy, idle, retiring, gone. Which turns
 * they hold is the business of pool.c. */
#pragma once

#include <sys/queue.h>

#include "workers/dispatcher/host.h"
#include "workers/worker/channel.h"

TAILQ_HEAD(turn_list, held_turn);

struct worker {
    char *name; /* What it serves. Without one it gets no more turns, and retires after its last. */
    struct channel *channel;
    struct turn_list turns;
    bool started; /* It has spoken. The rest is private. */

    bool connected, idle, retiring;
    uint64_t number;
    struct spawner *spawner;
    int silent_ticks;
    int64_t idle_since;
    TAILQ_ENTRY(worker) link, by_idleness;
};

extern TAILQ_HEAD(worker_list, worker) crew;

struct crew_handler {
    void (*done)(struct worker *worker, struct str body); /* Its message of that name. */
    void (*gone)(struct worker *worker);                  /* Just before it is freed. */
    void (*may_hire)(void); /* There may be a place now for a worker that was refused. */
};

void crew_start(const struct crew_handler *given);

/* The worker of that name, or a new one; busy from now on. NULL if there can be none just now. */
struct worker *crew_hire(const char *name);
void crew_note_done(struct worker *worker); /* One of its turns has left it. */
void crew_make_room(int64_t wanted);        /* Retires idle workers, for so many new ones. */
void crew_phase_out(struct worker *worker); /* Takes its name away. */
int64_t crew_free_places(void);             /* Those of idle and retiring workers among them. */
struct pool_load crew_load(void);           /* Less the turns. */
