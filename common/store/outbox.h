/* common/store/outbox.h: the webhooks that are still to be delivered. */
#pragma once

#include "common/store/store.h"

/* Takes up to `most` that are due, which no other host then gets for `hold_ms`. Gives
 * {"messages":[{"entry","id","at","age_ms","turn"}],"due_ms"}: when the next is due, or -1. */
struct redis_call *store_take_webhooks(struct store *store, int64_t most, int64_t hold_ms,
                                       store_done *done, void *arg);

/* Makes a message due again after `again_ms`, or with -1 removes it. */
struct redis_call *store_settle_webhook(struct store *store, const char *entry, const char *id,
                                        int64_t again_ms, store_done *done, void *arg);
