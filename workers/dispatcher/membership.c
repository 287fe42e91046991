/* workers/dispatcher/membership.c: the heartbeat. */
#include <sys/param.h>
#include <unistd.h>

#include "common/lease.h"
#include "common/version.h"
#include "workers/dispatcher/host.h"

enum { BEATS_PER_LEASE = 10, CONNECTIONS_BESIDE_WORKERS = 4 };

static struct timer beat;
static bool beating, changed_meanwhile;
static int64_t sent_at, answered_at, reap_after, reap_until;
static int64_t max_clients, clients, own_clients; /* The last as of just before Redis counted. */
static void (*on_joined)(void);

static void send_heartbeat(void);

static void describe_host(struct buf *out, bool in_touch)
{
    struct pool_load load = pool_load();
    AUTO_FREE char *listen = api_child_address();
    json_open(out, NULL, '{');
    json_put_bool(out, "ready",
                  in_touch && !host.draining && !host.wrong_key && !host.claim_refused);
    json_put_string(out, "id", host.id);
    json_put_string(out, "version", TURNQ_VERSION);
    json_put_int(out, "pid", getpid());
    json_put_int(out, "started_at", host.started_at);
    json_put_string(out, "isolation", host.config->isolation == ISOLATION_USER ? "user" : "shared");
    json_put_int(out, "running", load.turns);
    json_put_int(out, "concurrency", host.config->concurrency);
    json_put_int(out, "workers", load.workers);
    json_put_int(out, "max_workers", load.max_workers);
    json_put_int(out, "worker_deaths", load.deaths);
    json_put_string(out, "listen", listen);
    json_put_bool(out, "draining", host.draining);
    keys_put_ids(out);
    json_close(out, '}');
}

static void tell_api(void)
{
    AUTO_BUF about = { 0 };
    bool in_touch = lease_holds() &&
                    now_ms() - answered_at < host.config->timeouts.lease_ms * 3 / BEATS_PER_LEASE;
    describe_host(&about, in_touch);
    api_child_tell_health(buf_str(&about));
}

static void on_inspected(UNUSED void *arg, struct str redis, const struct err *err)
{
    if (err)
        return;
    /* It stays set: replicas go missing exactly when this primary is about to be replaced. */
    host.replicas |= json_int(json_get(redis, "replicas"), 0) > 0;
    max_clients = json_int(json_get(redis, "max_clients"), 0);
    clients = json_int(json_get(redis, "clients"), 0);
}

/* The hosts share four fifths of Redis's connections. Others may hold more than the rest, or a host
 * more than its share, so until the next beat each takes only its part of what is free below nine
 * tenths. */
static void share_connections(int64_t hosts)
{
    int64_t share = max_clients * 4 / 5 / hosts - CONNECTIONS_BESIDE_WORKERS;
    int64_t within_reach = own_clients + (max_clients * 9 / 10 - clients) / hosts;
    crew_limit(max_clients ? MIN(share, within_reach) : INT64_MAX);
}

static void on_heartbeat(UNUSED void *arg, struct str json, const struct err *err)
{
    int64_t lease_ms = host.config->timeouts.lease_ms, now = now_ms();
    beating = false;
    if (err) {
        LOG(LOG_ERROR, "Redis refused the heartbeat", LOG_TEXT("code", err->code),
            LOG_TEXT("cause", err->message));
        return;
    }
    /* If Redis was away, it was away for every host: give them all a full lease to come back. */
    if (now - answered_at > lease_ms / 2)
        reap_after = now + lease_ms;
    answered_at = now;
    if (now >= reap_after)
        reap_until = json_int(json_get(json, "at"), 0);
    share_connections(MAX(1, json_int(json_get(json, "hosts"), 1)));
    /* After a lapse, workers must first hear which turns they have lost. */
    if (!pool_reconcile(json_get(json, "held")) || lease_holds())
        lease_extend(sent_at + lease_ms);
    host.wrong_key = !keys_follow(json_get(json, "key"));
    if (on_joined) {
        tell_api();
        on_joined();
    }
    on_joined = NULL;
    intake_sweep();
    intake_nudge();
    if (changed_meanwhile)
        send_heartbeat();
}

static void send_heartbeat(void)
{
    tell_api();
    if (beating)
        return;
    AUTO_BUF about = { 0 };
    describe_host(&about, true);
    beating = true;
    changed_meanwhile = false;
    sent_at = now_ms();
    own_clients = pool_load().connected;
    store_inspect(host.store, on_inspected, NULL);
    store_heartbeat(host.store, host.config, host.id, buf_str(&about), on_heartbeat, NULL);
}

void membership_announce(void)
{
    changed_meanwhile = true;
    send_heartbeat();
}

static void on_beat(UNUSED void *arg)
{
    timer_set(&beat, host.config->timeouts.lease_ms / BEATS_PER_LEASE);
    crew_tick();
    resolver_watch();
    send_heartbeat();
}

void membership_start(int64_t redis_uptime_ms, void (*joined)(void))
{
    on_joined = joined;
    answered_at = now_ms();
    reap_after = answered_at + host.config->timeouts.lease_ms - redis_uptime_ms;
    timer_init(&beat, on_beat, NULL);
    on_beat(NULL);
}

int64_t membership_reap_until(void)
{
    return reap_until;
}

static void on_leave(UNUSED void *arg, struct str json, UNUSED const struct err *err)
{
    if (json_true(json_get(json, "more")))
        store_leave(host.store, host.id, on_leave, NULL);
    else
        loop_stop();
}

void membership_leave(void)
{
    timer_free(&beat);
    changed_meanwhile = false;
    store_leave(host.store, host.id, on_leave, NULL);
}
