/* workers/dispatcher/host.h: what the parts of the dispatcher share. There is one to a process. */
#pragma once

#include "common/json.h"
#include "common/log.h"
#include "common/loop.h"
#include "common/owner.h"
#include "common/store/host.h"

struct host {
    const struct config *config;
    char *id; /* New at each start. */
    const struct store_place *place;
    struct store *store;
    int64_t started_at; /* Unix time. */
    int64_t replicas;   /* How many must confirm a call with side effects. */
    bool draining, wrong_key, claim_refused;
};

extern struct host host;

/* dispatcher.c */
void dispatcher_drain(void);

/* membership.c */
void membership_start(int64_t redis_uptime_ms, void (*joined)(void));
void membership_announce(void);      /* Something about this host has changed. */
int64_t membership_reap_until(void); /* A lease that had ended by then is a dead host's. */
void membership_leave(void); /* Gives back what the host still holds, then stops the loop. */

/* intake.c */
void intake_start(void);
void intake_nudge(void);     /* There may be work. */
void intake_room_made(void); /* A turn or a worker has gone. */
void intake_sweep(void);
void intake_stop(void);

/* pool.c */
struct pool_load {
    int64_t turns, low_turns, workers, max_workers, deaths;
    int64_t connected; /* Workers that Redis surely counts among its clients. */
};

void pool_start(void (*emptied)(void)); /* Called whenever the last turn or worker has gone. */
struct pool_load pool_load(void);
int64_t pool_room(void);
void pool_take(struct str claim);
void pool_stop_turn(const char *fence);
bool pool_reconcile(struct str held); /* Did it hold any turn that Redis says it does not? */
void pool_send_keys(void);
void pool_erase(const char *folder);
void pool_renew(void); /* No worker that there is now gets another turn. */
void pool_hand_over(void);

/* crew.c; what only pool.c needs of it is in crew.h */
void crew_limit(int64_t connections); /* This host's share of Redis's. */
void crew_tick(void);                 /* Ten times a lease. */
void crew_tell_busy(const char *kind);
void crew_retire_all(void);

/* keys.c */
bool keys_agree(struct store *store, struct err *err);        /* At the start; it waits. */
bool keys_load(const struct config *config, struct err *err); /* If it fails, the old stay. */
bool keys_follow(struct str pinned_id); /* At each heartbeat: can this host open the secrets? */
void keys_put_ids(struct buf *out);
void keys_put_for(struct buf *out, struct owner owner);

/* erasure.c */
void erasure_begin(const char *folder);
void erasure_spare(const char *folder); /* Its user is back. */
void erasure_catch_up(void);            /* On those erased while this host was down. */

/* resolver.c */
void resolver_watch(void); /* At each heartbeat. */

/* child.c: `control` and `other`, unless it is -1, become its descriptors 3 and 5. */
enum child_kind { CHILD_TEMPLATE, CHILD_API };
pid_t child_start(enum child_kind kind, int control, int other, struct err *err);

/* spawner.c */
struct spawner;
bool spawner_start(struct err *err); /* New workers come from a new template. */
struct spawner *spawner_fork(uint64_t worker, int *channel); /* NULL if it cannot just now. */
void spawner_kill(const struct spawner *spawner, uint64_t worker);
void spawner_release(struct spawner *spawner); /* One of its workers has gone. */
void spawner_reap(void);                       /* On SIGCHLD. */
void spawner_stop(void);

/* api_child.c */
bool api_child_start(struct err *err);
char *api_child_address(void); /* The caller frees it. NULL without HTTP. */
bool api_child_runs(void);
void api_child_report(struct str report);
void api_child_tell_health(struct str about);
void api_child_reap(void);
void api_child_replace(void);
void api_child_stop(void);

/* private_redis.c; the caller frees `previous_host`, which may be NULL. */
bool private_redis_start(char **previous_host, struct err *err);
void private_redis_reap(void);
void private_redis_stop(void);
