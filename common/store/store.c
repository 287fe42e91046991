#include <inttypes.h>
#include <stdio.h>

#include "common/ids.h"
#include "common/json.h"
#include "common/log.h"
#include "common/loop.h"
#include "common/state.h"
#include "common/store/private.h"

struct store_place *store_locate(const struct config *config, struct err *err)
{
    AUTO_FREE char *url = state_redis_url(config, err);
    struct redis_address *address = url ? redis_address_parse(url, config->ca_file, err) : NULL;
    if (!address)
        return NULL;
    struct store_place *place = xcalloc(1, sizeof *place);
    *place = (struct store_place){ address, xprintf("turnq:{%s}", config->namespace) };
    return place;
}

static void log_outage(UNUSED void *arg, const char *cause)
{
    LOG(LOG_WARN, "lost Redis; trying again", LOG_TEXT("cause", cause));
}

static void log_wait(UNUSED void *arg, const char *cause)
{
    LOG(LOG_WARN, "waiting for Redis", LOG_TEXT("cause", cause));
}

static struct store *open_with(const struct store_place *place, int64_t patience_ms,
                               void (*lost)(void *arg, const char *cause))
{
    struct redis_options options = { store_library, patience_ms, lost, NULL };
    struct store *store = xcalloc(1, sizeof *store);
    *store = (struct store){ place, redis_open(place->address, &options) };
    return store;
}

struct store *store_open(const struct store_place *place, int64_t patience_ms)
{
    return open_with(place, patience_ms, patience_ms ? NULL : log_outage);
}

struct store *store_open_aloud(const struct store_place *place, int64_t patience_ms)
{
    return open_with(place, patience_ms, log_wait);
}

void store_close(struct store *store)
{
    if (store)
        redis_close(store->link);
    free(store);
}

struct str digits_of(struct digits *room, int64_t number)
{
    snprintf(room->text, sizeof room->text, "%" PRId64, number);
    return str_of(room->text);
}

char *key_name(const struct store *store, const char *kind, const char *name)
{
    return xprintf("%s:%s:%s", store->place->key, kind, name);
}

void add_history_read(struct redis_request *request, const struct store *store, struct owner owner,
                      const char *chat)
{
    AUTO_FREE char *user = owner_name(owner);
    AUTO_FREE char *key = xprintf("%s:history:%s%s", store->place->key, user, chat);
    REDIS_ADD(request, str_of("LRANGE"), str_of(key), NUMBER(0), NUMBER(-1));
}

void add_function(struct redis_request *request, const struct store *store, const char *name,
                  const struct str *args, size_t count)
{
    char function[32];
    snprintf(function, sizeof function, "turnq_%s", name);
    const struct str head[] = { str_of("FCALL"), str_of(function), str_of("1"),
                                str_of(store->place->key) };
    AUTO_FREE struct str *words = xcalloc(COUNT(head) + count, sizeof *words);
    for (size_t i = 0; i < COUNT(head) + count; i++)
        words[i] = i < COUNT(head) ? head[i] : args[i - COUNT(head)];
    redis_add(request, words, COUNT(head) + count);
}

struct waiter {
    reply_reader *reader;
    store_done *done;
    void *arg;
};

static void on_replies(void *room, redisReply *const *replies, const struct err *err)
{
    const struct waiter *waiter = room;
    AUTO_BUF json = { 0 };
    if (!waiter->done)
        return;
    if (replies && waiter->reader)
        waiter->reader(&json, replies);
    waiter->done(waiter->arg, replies && !waiter->reader ? redis_text(replies[0]) : buf_str(&json),
                 err);
}

struct redis_call *send_request(struct store *store, struct redis_request *request,
                                reply_reader *reader, store_done *done, void *arg)
{
    void *room;
    struct redis_call *call =
        redis_start(store->link, request, on_replies, sizeof(struct waiter), &room);
    *(struct waiter *)room = (struct waiter){ reader, done, arg };
    return call;
}

struct redis_call *call_function(struct store *store, const char *name, const struct str *args,
                                 size_t count, store_done *done, void *arg)
{
    struct redis_request request = { 0 };
    add_function(&request, store, name, args, count);
    return send_request(store, &request, NULL, done, arg);
}

struct redis_call *store_enqueue(struct store *store, struct str job, store_done *done, void *arg)
{
    struct str object = str_trim(job);
    AUTO_BUF named = { 0 };
    if (str_starts(object, "{") && object.p[object.n - 1] == '}' &&
        !json_present(json_get(object, "id"))) {
        char id[UUID_STR_LEN];
        uuid_random(id);
        buf_add(&named, str_trim((struct str){ object.p, object.n - 1 }));
        json_put_string(&named, "id", id); /* Last, where it beats an "id": null. */
        json_close(&named, '}');
        job = buf_str(&named);
    }
    return call_function(store, "enqueue", WORDS(job), done, arg);
}

struct redis_call *store_get(struct store *store, const char *id, store_done *done, void *arg)
{
    return call_function(store, "get", WORDS(str_of(id)), done, arg);
}

struct redis_call *store_cancel(struct store *store, const char *id, store_done *done, void *arg)
{
    return call_function(store, "cancel", WORDS(str_of(id)), done, arg);
}

struct redis_call *store_retry(struct store *store, const char *id, store_done *done, void *arg)
{
    return call_function(store, "retry", WORDS(str_of(id)), done, arg);
}

struct redis_call *store_answer(struct store *store, const char *id, struct str answer,
                                store_done *done, void *arg)
{
    return call_function(store, "answer", WORDS(str_of(id), answer), done, arg);
}

static void read_events(struct buf *json, redisReply *const *replies)
{
    const redisReply *entries = replies[0]->elements ? replies[0]->element[0]->element[1] : NULL;
    json_open(json, NULL, '[');
    for (size_t i = 0; entries && i < entries->elements; i++) {
        redisReply *const *entry = entries->element[i]->element;
        json_open(json, NULL, '{');
        json_put_text(json, "id", redis_text(entry[0]));
        json_put_text(json, "type", redis_text(entry[1]->element[1]));
        json_put(json, "data", redis_text(entry[1]->element[3]));
        json_close(json, '}');
    }
    json_close(json, ']');
}

struct redis_call *store_events(struct store *store, const char *id, const char *after,
                                int64_t block_ms, store_done *done, void *arg)
{
    AUTO_FREE char *key = key_name(store, "events", id);
    struct redis_request request = { .block_ms = block_ms };
    if (block_ms)
        REDIS_ADD(&request, str_of("XREAD"), str_of("COUNT"), NUMBER(500), str_of("BLOCK"),
                  NUMBER(block_ms), str_of("STREAMS"), str_of(key), str_of(after));
    else
        REDIS_ADD(&request, str_of("XREAD"), str_of("COUNT"), NUMBER(500), str_of("STREAMS"),
                  str_of(key), str_of(after));
    return send_request(store, &request, read_events, done, arg);
}

void store_awaited(void *arg, struct str json, const struct err *err)
{
    struct awaited *awaited = arg;
    buf_set(&awaited->json, json);
    awaited->done = true;
    awaited->failed = err != NULL;
    if (err)
        awaited->err = *err;
}

bool store_await(struct awaited *awaited)
{
    while (!awaited->done)
        event_base_loop(loop_base(), EVLOOP_ONCE);
    awaited->done = false;
    return !awaited->failed;
}

void awaited_free(struct awaited *awaited)
{
    buf_free(&awaited->json);
}

bool store_event_is_final(struct str type)
{
    return json_is(type, "completed") || json_is(type, "failed") || json_is(type, "cancelled");
}
