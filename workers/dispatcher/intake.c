/* workers/dispatcher/intake.c: taking work from the queue. Redis pushes word of it over a second
 * connection, which does nothing but wait. */
#include <stdio.h>

#include "common/lease.h"
#include "workers/dispatcher/host.h"

/* How long the other hosts have to take their share, before this one takes what it can. */
enum { OTHERS_CHANCE_MS = 30 };

static struct store *listener;
static char last_wake[48] = "0", last_notice[48] = "0";
static struct timer claim_soon, claim_later, sweep_due, listen_again;
static bool may_be_work, low_work_left, claiming, sweeping;
static int64_t deferring_since; /* Since when it has left work for other hosts, or 0. */

/* Low turns leave a fifth of the host free, but one may always run, so that they never starve. */
static int64_t room_for_low(int64_t room)
{
    struct pool_load load = pool_load();
    bool workers_bind =
        host.config->isolation == ISOLATION_USER && load.max_workers < host.config->concurrency;
    int64_t reserve = ((workers_bind ? load.max_workers : host.config->concurrency) + 4) / 5;
    return room > reserve ? room - reserve : load.low_turns == 0;
}

static void sweep_in(struct str due_ms)
{
    if (json_int(due_ms, -1) >= 0)
        timer_set(&sweep_due, json_int(due_ms, 0));
}

static void on_claimed(UNUSED void *arg, struct str json, const struct err *err)
{
    claiming = false;
    host.claim_refused = err && !err_is(err, "fenced");
    if (host.claim_refused)
        LOG(LOG_ERROR, "Redis refused a claim", LOG_TEXT("code", err->code),
            LOG_TEXT("cause", err->message));
    JSON_EACH(claim, json_get(json, "turns"))
        pool_take(claim.value);
    int64_t again_ms = json_int(json_get(json, "again_ms"), -1);
    if (!json_true(json_get(json, "deferred")))
        deferring_since = 0;
    else if (!deferring_since)
        deferring_since = now_ms();
    if (again_ms >= 0)
        timer_set(&claim_later,
                  deferring_since ? deferring_since + OTHERS_CHANCE_MS + 2 - now_ms() : again_ms);
    low_work_left = json_true(json_get(json, "low_left"));
    sweep_in(json_get(json, "due_ms"));
    if (may_be_work)
        timer_set(&claim_soon, 0);
}

static void claim(UNUSED void *arg)
{
    int64_t room = pool_room();
    if (claiming || !may_be_work || room <= 0 || host.draining || host.wrong_key || !lease_holds())
        return;
    claiming = true;
    may_be_work = false;
    bool greedy = deferring_since && now_ms() - deferring_since >= OTHERS_CHANCE_MS;
    store_claim(host.store, host.config, host.id,
                (struct appetite){ room, room_for_low(room), greedy }, on_claimed, NULL);
}

void intake_nudge(void)
{
    may_be_work = true;
    timer_set(&claim_soon, 0);
}

static void on_claim_due(UNUSED void *arg)
{
    intake_nudge();
}

void intake_room_made(void)
{
    if (may_be_work || low_work_left)
        intake_nudge();
}

static void on_swept(UNUSED void *arg, struct str json, const struct err *err)
{
    AUTO_FREE char *dead = json_strdup(json_get(json, "dead"));
    sweeping = false;
    if (err)
        LOG(LOG_ERROR, "Redis refused a sweep", LOG_TEXT("code", err->code),
            LOG_TEXT("cause", err->message));
    if (dead)
        LOG(LOG_WARN, "a host's lease has ended; its turns are queued again",
            LOG_TEXT("host", dead));
    sweep_in(json_get(json, "due_ms"));
}

void intake_sweep(void)
{
    if (!sweeping)
        store_sweep(host.store, membership_reap_until(), on_swept, NULL);
    sweeping = true;
}

static void on_sweep_due(UNUSED void *arg)
{
    intake_sweep();
}

static bool advance(char *position, struct str id)
{
    if (id.p)
        snprintf(position, sizeof last_wake, "%.*s", STR_ARG(json_inside(id)));
    return id.p;
}

static void obey(struct str kind, struct str about)
{
    AUTO_FREE char *text = json_strdup(about);
    if (json_is(kind, "stop"))
        pool_stop_turn(text);
    else if (json_is(kind, "erase"))
        erasure_begin(text);
    else if (json_is(kind, "gated"))
        crew_tell_busy("gated");
    else if (json_is(kind, "key"))
        keys_follow(about);
    else if (json_is(kind, "drain"))
        dispatcher_drain();
}

static void await_news(void *arg);

static void on_news(UNUSED void *arg, struct str json, const struct err *err)
{
    if (err) {
        LOG(LOG_ERROR, "Redis refused to wait for work", LOG_TEXT("code", err->code),
            LOG_TEXT("cause", err->message));
        timer_set(&listen_again, 1000);
        return;
    }
    advance(last_notice, json_get(json, "seen"));
    JSON_EACH(notice, json_get(json, "notices")) {
        JSON_EACH(only, notice.value)
            obey(only.key, only.value);
    }
    if (advance(last_wake, json_get(json, "wake"))) {
        may_be_work = true;
        claim(NULL); /* Ahead of the next wait, since a user is waiting too. */
    }
    await_news(NULL);
}

static void await_news(UNUSED void *arg)
{
    store_listen(listener, host.id, last_wake, last_notice, on_news, NULL);
}

void intake_start(void)
{
    timer_init(&claim_soon, claim, NULL);
    timer_init(&claim_later, on_claim_due, NULL);
    timer_init(&sweep_due, on_sweep_due, NULL);
    timer_init(&listen_again, await_news, NULL);
    listener = store_open(host.place, 0);
    await_news(NULL);
}

void intake_stop(void)
{
    store_close(listener);
    listener = NULL;
}
