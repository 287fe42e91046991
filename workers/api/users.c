/* workers/api/users.c: reading chats, and erasing a chat or a user. */
#include "common/store/operator.h"
#include "workers/api/route.h"
#include "workers/turn/chat.h"

/* `turns` says which turn each run of messages came from, for a job's `replaces`. */
static void put_chat(struct buf *json, struct str entries)
{
    AUTO_BUF turns = { 0 };
    json_open(&turns, NULL, '[');
    json_open(json, NULL, '{');
    json_open(json, "messages", '[');
    JSON_EACH(entry, entries) {
        AUTO_BUF messages = { 0 };
        int64_t count = 0;
        json_open(&messages, NULL, '[');
        chat_close_entry(&messages, entry.value);
        json_close(&messages, ']');
        JSON_EACH(message, buf_str(&messages)) {
            json_put(json, NULL, message.value);
            count++;
        }
        json_open(&turns, NULL, '{');
        json_put(&turns, "id", json_get(entry.value, "turn"));
        json_put(&turns, "state", json_get(entry.value, "state"));
        json_put_int(&turns, "messages", count);
        json_close(&turns, '}');
    }
    json_close(json, ']');
    json_close(&turns, ']');
    json_put(json, "turns", buf_str(&turns));
    json_close(json, '}');
}

static void on_history(void *request, struct str entries, const struct err *err)
{
    AUTO_BUF json = { 0 };
    if (err) {
        reply_err(request, err);
    } else if (str_is(entries, "[]")) {
        reply_error(request, 404, "not_found", "the chat has no history");
    } else {
        put_chat(&json, entries);
        reply_json(request, 200, buf_str(&json));
    }
}

static void get_chat(struct request *request)
{
    store_history(api.store, request_owner(request), request->params[1], on_history, request);
}

ROUTE("GET", "/v1/users/{user}/chats/{chat}", get_chat, .query = "tenant");

static void get_chats(struct request *request)
{
    store_chats(api.store, request_owner(request), reply_stored, request);
}

ROUTE("GET", "/v1/users/{user}/chats", get_chats, .query = "tenant");

struct erasure {
    struct request *request;
    int64_t turns, chats;
};

static void erase_more(struct erasure *erasure);

static void on_erased(void *arg, struct str progress, const struct err *err)
{
    struct erasure *erasure = arg;
    erasure->turns += json_int(json_get(progress, "turns"), 0);
    erasure->chats += json_int(json_get(progress, "chats"), 0);
    if (json_true(json_get(progress, "more"))) {
        erase_more(erasure);
        return;
    }
    AUTO_BUF json = { 0 };
    json_open(&json, NULL, '{');
    json_put_int(&json, "turns", erasure->turns);
    json_put_int(&json, "chats", erasure->chats);
    json_close(&json, '}');
    reply_stored(erasure->request, buf_str(&json), err);
    free(erasure);
}

static void erase_more(struct erasure *erasure)
{
    const struct request *request = erasure->request;
    store_erase(api.store, request_owner(request), request->params[1], on_erased, erasure);
}

static void erase(struct request *request)
{
    struct erasure *erasure = xcalloc(1, sizeof *erasure);
    erasure->request = request;
    erase_more(erasure);
}

ROUTE("DELETE", "/v1/users/{user}/chats/{chat}", erase, .query = "tenant");
ROUTE("DELETE", "/v1/users/{user}", erase, .query = "tenant");
