/* common/store/host.h: a dispatcher's calls. lua/host.lua says what each does in Redis. */
#pragma once

#include "common/store/store.h"

/* Gives {"version","policy","uptime_ms","max_clients","clients","replicas","durable",
 * "memory_mib","max_memory_mib"} of Redis. */
struct redis_call *store_inspect(struct store *store, store_done *done, void *arg);

/* Is the Redis that store_inspect() described fit for turnq? */
bool store_is_fit(struct str inspection, struct err *err);

/* Gives the version of the functions that Redis has, having loaded ours if it had none. */
struct redis_call *store_loaded_version(struct store *store, store_done *done, void *arg);
bool store_should_install(struct str loaded_version);
struct redis_call *store_install(struct store *store, store_done *done, void *arg);

/* Renews the lease of `host`, which `about` describes in JSON. Gives {"at","hosts","key","held"}:
 * when, how many are alive, the master key's id, and {ID: FENCE} of the turns that Redis says this
 * one holds. */
struct redis_call *store_heartbeat(struct store *store, const struct config *config,
                                   const char *host, struct str about, store_done *done, void *arg);

struct appetite {
    int64_t room, low_room;
    bool greedy; /* Take more than this host's share, since the others have had their chance. */
};

/* Gives {"turns":[{"id","fence","tenant","user","chat","low","crashed","waited_ms"}]}, and:
 *   again_ms  when there may be more to take, or -1
 *   deferred  some was left for other hosts
 *   low_left  low turns were left for want of room
 *   due_ms    when store_sweep() has work, or -1 */
struct redis_call *store_claim(struct store *store, const struct config *config, const char *host,
                               struct appetite appetite, store_done *done, void *arg);

void store_release(struct store *store, const char *id, const char *fence, bool crashed);

/* Gives {"due_ms","dead"}: when to call again, or -1, and the host that it is clearing up after,
 * whose lease had ended by `reap_until` on Redis's clock. */
struct redis_call *store_sweep(struct store *store, int64_t reap_until, store_done *done,
                               void *arg);

/* Gives {"more"}: whether to call again. */
struct redis_call *store_leave(struct store *store, const char *host, store_done *done, void *arg);

/* Waits a while for news, holding up the store's other calls. Gives {"wake","seen","notices"}: the
 * values for the next call if they have changed, and an array of {KIND: TEXT} for this host. */
struct redis_call *store_listen(struct store *store, const char *host, const char *wake,
                                const char *seen, store_done *done, void *arg);

/* Gives {FOLDER: when} for those of these homes whose users have been erased. */
struct redis_call *store_erased(struct store *store, const struct str *folders, size_t count,
                                store_done *done, void *arg);
