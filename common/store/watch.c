#include "common/store/watch.h"

#include <openssl/sha.h>
#include <sodium.h>

#include "common/store/private.h"

enum { LISTEN_MS = 5000, SIGNALS_KEPT = 20000 /* As signal() in lua/base.lua. */ };

struct waiter {
    store_signalled *signalled;
    store_sighted *sighted;
    void *arg;
};

static struct redis_call *send_for(struct store *store, struct redis_request *request,
                                   redis_done *read, struct waiter waiter)
{
    void *room;
    struct redis_call *call = redis_start(store->link, request, read, sizeof waiter, &room);
    *(struct waiter *)room = waiter;
    return call;
}

/* Of an XREAD on one stream. */
static const redisReply *entries_of(const redisReply *reply)
{
    static const redisReply none;
    return reply && reply->elements ? reply->element[0]->element[1] : &none;
}

static struct str entry_id(const redisReply *entry)
{
    return redis_text(entry->element[0]);
}

static struct str entry_value(const redisReply *entry, size_t nth)
{
    return redis_text(entry->element[1]->element[2 * nth + 1]);
}

void store_topic(char topic[TOPIC_SIZE], const char *id)
{
    unsigned char hash[SHA_DIGEST_LENGTH];
    SHA1((const unsigned char *)id, strlen(id), hash);
    sodium_bin2hex(topic, TOPIC_SIZE, hash, sizeof hash);
}

static void read_position(void *room, redisReply *const *replies, const struct err *err)
{
    const struct waiter *waiter = room;
    struct signals signals = { str_of("0"), .gap = true };
    if (replies && replies[0]->elements)
        signals.position = entry_id(replies[0]->element[0]);
    waiter->signalled(waiter->arg, err ? NULL : &signals, err);
}

static void read_signals(void *room, redisReply *const *replies, const struct err *err)
{
    const struct waiter *waiter = room;
    const redisReply *entries = entries_of(replies ? replies[0] : NULL);
    AUTO_FREE struct str *topics = xcalloc(entries->elements + 1, sizeof *topics);
    struct signals signals = { NO_STR, topics, entries->elements,
                               entries->elements >= SIGNALS_KEPT };
    for (size_t i = 0; i < signals.count; i++) {
        signals.position = entry_id(entries->element[i]);
        topics[i] = entry_value(entries->element[i], 0);
    }
    waiter->signalled(waiter->arg, err ? NULL : &signals, err);
}

struct redis_call *store_signals(struct store *store, const char *position, store_signalled *done,
                                 void *arg)
{
    AUTO_FREE char *key = xprintf("%s:activity", store->place->key);
    struct redis_request request = { .block_ms = LISTEN_MS };
    if (position)
        REDIS_ADD(&request, str_of("XREAD"), str_of("BLOCK"), NUMBER(LISTEN_MS), str_of("STREAMS"),
                  str_of(key), str_of(position));
    else
        REDIS_ADD(&request, str_of("XREVRANGE"), str_of(key), str_of("+"), str_of("-"),
                  str_of("COUNT"), NUMBER(1));
    return send_for(store, &request, position ? read_signals : read_position,
                    (struct waiter){ .signalled = done, .arg = arg });
}

static void read_sighting(void *room, redisReply *const *replies, const struct err *err)
{
    const struct waiter *waiter = room;
    if (err) {
        waiter->sighted(waiter->arg, NULL, err);
        return;
    }
    const redisReply *entries = entries_of(replies[1]);
    struct str state = redis_text(replies[0]->element[0]);
    AUTO_FREE struct stored_event *events = xcalloc(entries->elements + 1, sizeof *events);
    struct sighting turn = {
        .birth = redis_text(replies[0]->element[1]),
        .ended =
            str_is(state, "completed") || str_is(state, "failed") || str_is(state, "cancelled"),
        .needs_action = str_is(state, "needs_action"),
        .events = events,
        .count = entries->elements,
    };
    for (size_t i = 0; i < turn.count; i++) {
        const redisReply *entry = entries->element[i];
        events[i] =
            (struct stored_event){ entry_id(entry), entry_value(entry, 0), entry_value(entry, 1) };
    }
    waiter->sighted(waiter->arg, &turn, NULL);
}

/* The state comes first, so that the events of a turn that has ended are all there. */
struct redis_call *store_watch(struct store *store, const char *id, const char *after, size_t most,
                               store_sighted *done, void *arg)
{
    struct redis_request request = { 0 };
    add_function(&request, store, "watch",
                 WORDS(str_of(id), str_of(after ? "watched" : "awaited")));
    if (after) {
        AUTO_FREE char *key = key_name(store, "events", id);
        REDIS_ADD(&request, str_of("XREAD"), str_of("COUNT"), NUMBER((int64_t)most),
                  str_of("STREAMS"), str_of(key), str_of(after));
    }
    return send_for(store, &request, read_sighting, (struct waiter){ .sighted = done, .arg = arg });
}

struct redis_call *store_birth(struct store *store, const char *id, store_done *done, void *arg)
{
    AUTO_FREE char *key = key_name(store, "turn", id);
    struct redis_request request = { 0 };
    REDIS_ADD(&request, str_of("HGET"), str_of(key), str_of("born"));
    return send_request(store, &request, NULL, done, arg);
}
