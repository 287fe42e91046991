/* workers/api/webhooks.c: telling the app that a turn has ended or needs action. All that must
 * outlast this process is in the outbox, from which every host takes. */
#include <sodium.h>
#include <stdio.h>
#include <time.h>

#include "common/http.h"
#include "common/log.h"
#include "common/signing.h"
#include "common/store/outbox.h"
#include "workers/api/route.h"
#include "workers/api/watcher.h"

enum {
    MOST_AT_ONCE = 32,
    ATTEMPT_MS = 15000,
    HOLD_MS = 2 * ATTEMPT_MS, /* So that an attempt is over before another host may begin one. */
    LAST_CHANCE_MS = 1000,    /* For those under way when the process stops. */
    SHORTEST_WAIT_MS = 1000,
    LONGEST_WAIT_MS = 3600 * 1000,
    OLDEST_MS = 3 * 24 * 3600 * 1000,
    COMPLAINT_MS = 60000,
};

struct delivery {
    char *entry, *id;
    int64_t announced_at; /* On the clock of now_ms(). */
    struct buf body;
    struct str piece;
    struct http_call *call;
    struct timer limit;
};

static struct delivery deliveries[MOST_AT_ONCE]; /* One without a call is free. */
static struct watcher watcher;
static struct timer due;
static bool taking, more_due;

static void on_settled(UNUSED void *arg, UNUSED struct str json, UNUSED const struct err *err)
{
    api_release();
}

static void settle(struct delivery *delivery, int64_t again_ms)
{
    store_settle_webhook(api.store, delivery->entry, delivery->id, again_ms, on_settled, NULL);
    timer_free(&delivery->limit);
    buf_free(&delivery->body);
    free(delivery->entry);
    free(delivery->id);
    *delivery = (struct delivery){ 0 };
    if (more_due)
        timer_set(&due, 0);
}

/* A message waits about as long as it is old, so the waits double and need no counter. */
static void fail(struct delivery *delivery, const char *cause, int64_t retry_after_ms)
{
    static int64_t quiet_until;
    int64_t age = now_ms() - delivery->announced_at;
    if (age > OLDEST_MS) {
        LOG(LOG_ERROR, "gave up on a webhook", LOG_TEXT("turn", strchr(delivery->entry, ':') + 1),
            LOG_TEXT("cause", cause));
        settle(delivery, -1);
        return;
    }
    if (now_ms() >= quiet_until) {
        LOG(LOG_WARN, "a webhook failed, and will be tried again", LOG_TEXT("cause", cause));
        quiet_until = now_ms() + COMPLAINT_MS;
    }
    int64_t wait = age > retry_after_ms ? age : retry_after_ms;
    wait = wait < SHORTEST_WAIT_MS  ? SHORTEST_WAIT_MS
           : wait > LONGEST_WAIT_MS ? LONGEST_WAIT_MS
                                    : wait;
    settle(delivery, wait + randombytes_uniform((uint32_t)wait / 4));
}

static void on_data(UNUSED void *arg, UNUSED struct str bytes)
{
}

static void on_done(void *arg, UNUSED enum http_outcome outcome, const struct err *err)
{
    struct delivery *delivery = arg;
    long status = http_status(delivery->call);
    if (status / 100 == 2) {
        settle(delivery, -1);
        return;
    }
    AUTO_FREE char *answered = xprintf("webhook_url answered HTTP %ld", status);
    fail(delivery, err ? err->message : answered, http_retry_after_ms(delivery->call));
}

static void on_too_slow(void *arg)
{
    struct delivery *delivery = arg;
    http_cancel(delivery->call);
    if (api.stopping)
        settle(delivery, 0);
    else
        fail(delivery, "webhook_url did not answer in 15 s", 0);
}

static void put_body(struct buf *body, struct str message)
{
    struct str turn = json_get(message, "turn");
    int64_t at = json_int(json_get(message, "at"), 0);
    char seconds[32];
    strftime(seconds, sizeof seconds, "%FT%T", gmtime_r(&(time_t){ at / 1000 }, &(struct tm){ 0 }));
    buf_addf(body, "{\"type\":\"turn.%.*s\",\"timestamp\":\"%s.%03dZ\"",
             STR_ARG(json_inside(json_get(turn, "state"))), seconds, (int)(at % 1000));
    json_put(body, "data", turn);
    json_close(body, '}');
}

static void deliver(struct str message)
{
    static const struct http_handler handler = { on_data, on_done };
    struct delivery *delivery = deliveries;
    while (delivery->call)
        delivery++;
    delivery->entry = json_strdup(json_get(message, "entry"));
    delivery->id = json_strdup(json_get(message, "id"));
    delivery->announced_at = now_ms() - json_int(json_get(message, "age_ms"), 0);
    api_hold();
    if (api.stopping) {
        settle(delivery, 0);
        return;
    }
    put_body(&delivery->body, message);
    delivery->piece = buf_str(&delivery->body);
    struct http_request request = { "POST", api.config->api.webhook_url, .body = &delivery->piece,
                                    .pieces = 1 };
    http_add_header(&request.headers, "Content-Type", "application/json");
    signing_add_headers(&request.headers, api.config->signing_secret, delivery->id,
                        delivery->piece);
    delivery->call = http_start(&request, &handler, delivery);
    timer_init(&delivery->limit, on_too_slow, delivery);
    timer_set(&delivery->limit, ATTEMPT_MS);
}

/* After an error, the watcher has us try again. */
static void on_taken(UNUSED void *arg, struct str json, UNUSED const struct err *err)
{
    int64_t due_ms = more_due ? 0 : json_int(json_get(json, "due_ms"), -1);
    taking = false;
    JSON_EACH(message, json_get(json, "messages"))
        deliver(message.value);
    if (due_ms >= 0)
        timer_set(&due, due_ms);
    api_release();
}

static void take_more(UNUSED void *unused)
{
    int64_t room = 0;
    for (size_t i = 0; i < MOST_AT_ONCE; i++)
        room += !deliveries[i].call;
    more_due = taking || !room;
    if (more_due || api.stopping)
        return;
    taking = true;
    api_hold();
    store_take_webhooks(api.store, room, HOLD_MS, on_taken, NULL);
}

static void on_start(void)
{
    timer_init(&due, take_more, NULL);
    if (api.config->api.webhook_url)
        watcher_start(&watcher, "", take_more, NULL);
}

static void on_stop(void)
{
    for (size_t i = 0; i < MOST_AT_ONCE; i++)
        if (deliveries[i].call)
            timer_set(&deliveries[i].limit, LAST_CHANCE_MS);
}

API_HOOKS(webhooks) = { .start = on_start, .stop = on_stop };
