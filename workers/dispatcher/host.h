/* workers/dispatcher/host.h: what the parts of the dispatcher share. There is one to a process. */
#pragma once

#include "common/json.h"
#include "common/log.h"
#include "common/loop.h"
#include "common/store/host.h"

struct host {
    const struct config *config;
    char *id; /* New at each start. */
    const struct store_place *place;
    struct store *store;
    int64_t started_at; /* Unix time. */
    int64_t replicas;   /* How many must confirm a call with side effects. */
    bool draining;
};

extern struct host host;

/* membership.c */
void membership_start(int64_t redis_uptime_ms, void (*joined)(void));
bool membership_may_reap(void);
void membership_leave(void); /* Gives back what the host still holds, then stops the loop. */

/* intake.c */
void intake_start(void);
void intake_nudge(void);     /* There may be work. */
void intake_room_made(void); /* A turn or a worker has gone. */
void intake_sweep(void);
void intake_stop(void);

/* pool.c */
struct pool_load {
    int64_t turns, low_turns, workers, max_workers;
};

void pool_start(void (*emptied)(void)); /* Called whenever the last turn or worker has gone. */
void pool_limit(int64_t connections);   /* This host's share of Redis's. */
struct pool_load pool_load(void);
int64_t pool_room(void);
void pool_take(struct str claim);
void pool_stop_turn(const char *fence);
bool pool_reconcile(struct str held); /* Did it hold any turn that Redis says it does not? */
void pool_tick(void);                 /* Ten times a lease. */
void pool_hand_over(void);
void pool_retire_all(void);

/* spawner.c */
bool spawner_start(struct err *err);
int spawner_fork(uint64_t worker); /* Gives our end of its channel; -1 if it cannot just now. */
void spawner_kill(uint64_t worker);
void spawner_reap(void); /* On SIGCHLD. */
void spawner_stop(void);

/* private_redis.c */
bool private_redis_start(char **previous_host,
                         struct err *err); /* The caller frees that, or NULL. */
void private_redis_reap(void);
void private_redis_stop(void);
