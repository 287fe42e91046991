/* common/store/operator.h: looking into the queue, holding it, and erasing from it.
 * lua/operator.lua and lua/erase.lua give the shapes of the JSON. */
#pragma once

#include "common/owner.h"
#include "common/store/store.h"

/* With the latest `samples`, which are five seconds apart, for rates and plots. */
struct redis_call *store_stats(struct store *store, int64_t samples, store_done *done, void *arg);

/* `filter` may hold state, tenant, user, chat, agent, error, older_than_ms, newer_than_ms, limit
 * and cursor. Gives {"turns","cursor"}, newest first; a page may be short and still have
 * a cursor. */
struct redis_call *store_list(struct store *store, struct str filter, store_done *done, void *arg);

/* Gives a turn as a list has it, with what holds it if it is queued; NO_STR if there is none. */
struct redis_call *store_summary(struct store *store, const char *id, store_done *done, void *arg);

/* As store_cancel(), unless the turn has left `state`. */
struct redis_call *store_cancel_if(struct store *store, const char *id, const char *state,
                                   store_done *done, void *arg);

struct redis_call *store_chats(struct store *store, struct owner owner, store_done *done,
                               void *arg);
struct redis_call *store_timeline(struct store *store, const char *id, store_done *done, void *arg);
struct redis_call *store_usage(struct store *store, int64_t days, store_done *done, void *arg);

/* `whom` is {"id"}, {"agent"}, {"tenant"}, {"tenant","user"}, or {} for the whole queue. */
struct redis_call *store_pause(struct store *store, bool paused, struct str whom, store_done *done,
                               void *arg);
struct redis_call *store_drain(struct store *store, const char *host, store_done *done, void *arg);

/* Gives the chat's stored entries as an array, which workers/turn/chat.h turns into messages. */
struct redis_call *store_history(struct store *store, struct owner owner, const char *chat,
                                 store_done *done, void *arg);

/* Erases a batch of one chat, or with NULL of all that the user has, cancelling what is unfinished.
 * Gives {"more","turns","chats"}: call again while there is more. */
struct redis_call *store_erase(struct store *store, struct owner owner, const char *chat,
                               store_done *done, void *arg);
