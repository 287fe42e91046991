/* workers/api/turns.c: making turns, waiting for them, and acting on them. */
#include "common/store/watch.h"
#include "workers/api/route.h"
#include "workers/api/stream_token.h"
#include "workers/api/watcher.h"

enum { LONGEST_WAIT_SECONDS = 600 };

/* A request whose reply is a turn: enqueue, retry or get. */
struct inquiry {
    struct request *request;
    char *id, *token;
    struct buf brief; /* What making the turn gave. */
    int64_t wait_seconds;
    struct watcher watcher;
    struct timer deadline;
    struct redis_call *call;
};

static void stop_waiting(struct inquiry *inquiry)
{
    redis_cancel(inquiry->call);
    inquiry->call = NULL;
    watcher_stop(&inquiry->watcher);
    timer_free(&inquiry->deadline);
}

static void inquiry_free(struct inquiry *inquiry)
{
    stop_waiting(inquiry);
    buf_free(&inquiry->brief);
    free(inquiry->id);
    free(inquiry->token);
    free(inquiry);
}

static void on_left(void *arg)
{
    struct inquiry *inquiry = arg;
    reply_end(inquiry->request);
    inquiry_free(inquiry);
}

/* A turn that was made is 202 until the reply holds its outcome. */
static void reply_made(struct inquiry *inquiry, struct str turn)
{
    struct str state = json_get(turn, "state");
    bool settled = inquiry->wait_seconds && !json_is(state, "queued") && !json_is(state, "running");
    AUTO_BUF json = { 0 };
    buf_add(&json, (struct str){ turn.p, turn.n - 1 });
    json_put_string(&json, "stream_token", inquiry->token);
    json_close(&json, '}');
    reply_json(inquiry->request, settled ? 200 : 202, buf_str(&json));
}

static void conclude(void *arg, struct str turn, const struct err *err)
{
    struct inquiry *inquiry = arg;
    inquiry->call = NULL;
    if (turn.p && inquiry->token)
        reply_made(inquiry, turn);
    else if (err && inquiry->token) /* An error would say that the job was not accepted. */
        reply_made(inquiry, buf_str(&inquiry->brief));
    else
        reply_stored(inquiry->request, turn, err);
    inquiry_free(inquiry);
}

static void fetch(void *arg)
{
    struct inquiry *inquiry = arg;
    stop_waiting(inquiry);
    inquiry->call = store_get(api.store, inquiry->id, conclude, inquiry);
}

static void on_sighted(void *arg, const struct sighting *turn, UNUSED const struct err *err)
{
    struct inquiry *inquiry = arg;
    inquiry->call = NULL;
    if (turn && (!turn->birth.p || turn->ended || turn->needs_action))
        fetch(inquiry);
}

static void look(void *arg)
{
    struct inquiry *inquiry = arg;
    redis_cancel(inquiry->call);
    inquiry->call = NULL;
    if (api.stopping)
        fetch(inquiry);
    else
        inquiry->call = store_watch(api.store, inquiry->id, NULL, 0, on_sighted, inquiry);
}

static void start_waiting(struct inquiry *inquiry)
{
    request_linger(inquiry->request, on_left, inquiry);
    timer_init(&inquiry->deadline, fetch, inquiry);
    timer_set(&inquiry->deadline, inquiry->wait_seconds * 1000);
    watcher_start(&inquiry->watcher, inquiry->id, look, inquiry);
}

static void on_birth(void *arg, struct str birth, const struct err *err)
{
    struct inquiry *inquiry = arg;
    inquiry->token = birth.p ? stream_token_make(inquiry->id, birth) : NULL;
    if (birth.p && inquiry->wait_seconds)
        start_waiting(inquiry);
    else
        conclude(inquiry, birth.p ? buf_str(&inquiry->brief) : NO_STR, err);
}

static void on_made(void *arg, struct str brief, const struct err *err)
{
    struct inquiry *inquiry = arg;
    if (err) {
        conclude(inquiry, NO_STR, err);
        return;
    }
    buf_set(&inquiry->brief, brief);
    inquiry->id = json_strdup(json_get(brief, "id"));
    store_birth(api.store, inquiry->id, on_birth, inquiry);
}

/* NULL if it has refused the request. */
static struct inquiry *inquire(struct request *request)
{
    int64_t seconds = 0;
    if (!request_number(request, "wait", LONGEST_WAIT_SECONDS, &seconds))
        return NULL;
    struct inquiry *inquiry = xcalloc(1, sizeof *inquiry);
    *inquiry = (struct inquiry){ request, .wait_seconds = seconds };
    return inquiry;
}

static void post_turn(struct request *request)
{
    struct inquiry *inquiry = inquire(request);
    if (inquiry)
        store_enqueue(api.store, request->body, on_made, inquiry);
}

ROUTE("POST", "/v1/turns", post_turn, .query = "wait");

static void post_retry(struct request *request)
{
    struct inquiry *inquiry = inquire(request);
    if (inquiry)
        store_retry(api.store, request->params[0], on_made, inquiry);
}

ROUTE("POST", "/v1/turns/{id}/retry", post_retry, .query = "wait");

static void get_turn(struct request *request)
{
    struct inquiry *inquiry = inquire(request);
    if (!inquiry)
        return;
    inquiry->id = xstrdup(request->params[0]);
    if (inquiry->wait_seconds)
        start_waiting(inquiry);
    else
        fetch(inquiry);
}

ROUTE("GET", "/v1/turns/{id}", get_turn, .query = "wait");

static void post_cancel(struct request *request)
{
    store_cancel(api.store, request->params[0], reply_stored, request);
}

ROUTE("POST", "/v1/turns/{id}/cancel", post_cancel, .query = "");

static void post_answer(struct request *request)
{
    store_answer(api.store, request->params[0], request->body, reply_stored, request);
}

ROUTE("POST", "/v1/turns/{id}/answer", post_answer, .query = "");
