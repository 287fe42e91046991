#include "common/store/outbox.h"

#include "common/store/private.h"

struct redis_call *store_take_webhooks(struct store *store, int64_t most, int64_t hold_ms,
                                       store_done *done, void *arg)
{
    return call_function(store, "take_webhooks", WORDS(NUMBER(most), NUMBER(hold_ms)), done, arg);
}

struct redis_call *store_settle_webhook(struct store *store, const char *entry, const char *id,
                                        int64_t again_ms, store_done *done, void *arg)
{
    return call_function(store, "settle_webhook",
                         WORDS(str_of(entry), str_of(id), NUMBER(again_ms)), done, arg);
}
