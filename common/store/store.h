/* common/store/store.h: the queue in Redis, as producers and operators use it. This folder is the
 * only one that knows a key's name. Calls follow the convention in loop.h and copy their arguments;
 * those on one store are answered in order. */
#pragma once

#include "common/config/config.h"
#include "common/redis/link.h"

struct store;

/* Where a namespace lives, for the rest of the process's life. Loads any TLS files, and makes no
 * loop or connection. */
struct store_place *store_locate(const struct config *config, struct err *err);

/* `place` must outlive the store. link.h explains the patience; with none, outages are logged. */
struct store *store_open(const struct store_place *place, int64_t patience_ms);
/* Likewise, but it logs what it is being patient with. */
struct store *store_open_aloud(const struct store_place *place, int64_t patience_ms);
void store_close(struct store *store); /* Accepts NULL. */

/* `json` is NO_STR with `err`, and also for a turn that does not exist. `done` may be NULL. */
typedef void store_done(void *arg, struct str json, const struct err *err);

enum { JOB_MAX_BYTES = 32 * 1024 * 1024 }; /* As in lua/job.lua. */

/* Each gives a handle for redis_cancel(). A job with no id is given a UUID. */
struct redis_call *store_enqueue(struct store *store, struct str job, store_done *done, void *arg);
struct redis_call *store_get(struct store *store, const char *id, store_done *done, void *arg);
struct redis_call *store_cancel(struct store *store, const char *id, store_done *done, void *arg);
struct redis_call *store_retry(struct store *store, const char *id, store_done *done, void *arg);
struct redis_call *store_answer(struct store *store, const char *id, struct str answer,
                                store_done *done, void *arg);

/* Gives up to 500 of a turn's events after the entry `after` ("0" for all), as a JSON array of
 * {"id","type","data"}. Waits up to `block_ms` for one, and holds up the store's other calls. */
struct redis_call *store_events(struct store *store, const char *id, const char *after,
                                int64_t block_ms, store_done *done, void *arg);

/* For a caller with nothing else to do: pass store_awaited and one of these as `done` and `arg`,
 * then run the loop with store_await(). It may be used again. */
struct awaited {
    struct buf json;
    struct err err;
    bool done, failed;
};

store_done store_awaited;
bool store_await(struct awaited *awaited); /* False with `err`. */
void awaited_free(struct awaited *awaited);

bool store_event_is_final(struct str type); /* `type` is a JSON string. */
