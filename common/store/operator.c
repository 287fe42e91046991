#include "common/store/operator.h"

#include "common/home.h"
#include "common/json.h"
#include "common/store/private.h"

struct redis_call *store_stats(struct store *store, int64_t samples, store_done *done, void *arg)
{
    return call_function(store, "stats", WORDS(NUMBER(samples)), done, arg);
}

struct redis_call *store_list(struct store *store, struct str filter, store_done *done, void *arg)
{
    return call_function(store, "list", WORDS(filter), done, arg);
}

struct redis_call *store_summary(struct store *store, const char *id, store_done *done, void *arg)
{
    return call_function(store, "summary", WORDS(str_of(id)), done, arg);
}

struct redis_call *store_cancel_if(struct store *store, const char *id, const char *state,
                                   store_done *done, void *arg)
{
    return call_function(store, "cancel_if", WORDS(str_of(id), str_of(state)), done, arg);
}

struct redis_call *store_chats(struct store *store, struct owner owner, store_done *done, void *arg)
{
    return call_function(store, "chats", WORDS(str_of(owner.tenant), str_of(owner.user)), done,
                         arg);
}

struct redis_call *store_timeline(struct store *store, const char *id, store_done *done, void *arg)
{
    return call_function(store, "timeline", WORDS(str_of(id)), done, arg);
}

struct redis_call *store_usage(struct store *store, int64_t days, store_done *done, void *arg)
{
    return call_function(store, "usage", WORDS(NUMBER(days)), done, arg);
}

struct redis_call *store_pause(struct store *store, bool paused, struct str whom, store_done *done,
                               void *arg)
{
    return call_function(store, "pause", WORDS(NUMBER(paused), whom), done, arg);
}

struct redis_call *store_drain(struct store *store, const char *host, store_done *done, void *arg)
{
    return call_function(store, "drain", WORDS(str_of(host)), done, arg);
}

static void read_entries(struct buf *json, redisReply *const *replies)
{
    json_open(json, NULL, '[');
    for (size_t i = 0; i < replies[0]->elements; i++)
        json_put(json, NULL, redis_text(replies[0]->element[i]));
    json_close(json, ']');
}

struct redis_call *store_history(struct store *store, struct owner owner, const char *chat,
                                 store_done *done, void *arg)
{
    struct redis_request request = { 0 };
    add_history_read(&request, store, owner, chat);
    return send_request(store, &request, read_entries, done, arg);
}

struct redis_call *store_erase(struct store *store, struct owner owner, const char *chat,
                               store_done *done, void *arg)
{
    char folder[HOME_NAME_SIZE];
    home_name(folder, owner);
    return call_function(
        store, chat ? "erase_chat" : "erase_user",
        WORDS(str_of(owner.tenant), str_of(owner.user), str_of(chat ? chat : folder)), done, arg);
}
