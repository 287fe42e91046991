/* common/store/claim.h: a worker's calls on a turn that its host has claimed. Each fails with
 * "fenced" once that claim has ended. */
#pragma once

#include "common/owner.h"
#include "common/store/batch.h"
#include "common/store/store.h"

struct claim {
    const char *id, *fence;
    struct owner owner;
    const char *chat; /* NULL for a one-off turn. */
    const char *gate; /* Names its API key. */
};

struct stored_turn {
    struct str job;
    const char *origin;   /* The first turn in its line of retries; else itself. */
    const char *agent;    /* Its chat's, if that is fixed already. */
    const char *replaces; /* The turn before which the history is to be cut, or NULL. */
    struct str usage;     /* Of earlier attempts, or NO_STR. */
    struct str spent;     /* {"user","tenant"}: their tokens today. */
    bool gated;           /* Its model calls need store_permit(). */
    struct str *journal;
    size_t records;

    /* Either the worker's copy of the chat is good, or these follow; or neither, if the copy was
     * stale: then load again without it. */
    bool chat_kept, chat_follows;
    struct str catalog, notes; /* Or NO_STR. */
    struct str *history;
    size_t entries;
};

typedef void store_loaded(void *arg, const struct stored_turn *turn, const struct err *err);

/* `revision` names the worker's copy of the chat, if it has one: it is the fence under which that
 * worker finished the chat's last turn. */
struct redis_call *store_load(struct store *store, const struct claim *claim, const char *revision,
                              store_loaded *done, void *arg);

/* Applies `extra` and then `batch`. `seq` counts the claim's writes from 1; have one under way at a
 * time. If the batch must replicate, waits a bounded time for that many `replicas`. Gives
 * {"replicas","spent","gated"}: how many have it, if it waited, and the rest as in stored_turn. */
struct redis_call *store_write(struct store *store, const struct claim *claim, int64_t seq,
                               const struct batch *extra, const struct batch *batch,
                               int64_t replicas, store_done *done, void *arg);

/* Asks leave for a model call of about `tokens`, after making `report` unless that is NO_STR.
 * Gives {"granted","wait_ms","closed"}, which lua/gate.lua explains. */
struct redis_call *store_permit(struct store *store, const struct claim *claim, int64_t tokens,
                                struct str report, store_done *done, void *arg);
