/* workers/dispatcher/dispatcher.c: starting, reloading, draining and stopping. */
#include "workers/dispatcher/dispatcher.h"

#include <signal.h>
#include <sodium.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/confine.h"
#include "common/tls.h"
#include "common/version.h"
#include "workers/dispatcher/host.h"

enum { START_PATIENCE_MS = 10000, GOODBYE_MS = 3000 };

struct host host;

static enum { STARTING, SERVING, DRAINING, HANDING_OVER, RETIRING, LEAVING } stage;
static struct timer deadline;
static int64_t longest_call_ms; /* Under any config so far: a running turn keeps its own. */

static void note_tool_limits(const struct config *config)
{
    for (size_t i = 0; i < config->server_count; i++)
        longest_call_ms = MAX(longest_call_ms, config->servers[i].tool_ms);
    for (size_t i = 0; i < config->app_tool_count; i++)
        longest_call_ms = MAX(longest_call_ms, config->app_tools[i].tool_ms);
}

static void leave(void)
{
    stage = LEAVING;
    spawner_stop(); /* First, so that no worker outlives the lease. */
    membership_leave();
    timer_set(&deadline, GOODBYE_MS);
}

static void on_pool_emptied(void)
{
    if (stage == DRAINING || stage == HANDING_OVER) {
        stage = RETIRING;
        crew_retire_all();
        timer_set(&deadline, GOODBYE_MS);
    }
    if (stage == RETIRING && pool_load().workers == 0)
        timer_set(&deadline, 0);
}

/* Each stage of stopping ends when it is done, when its time is up, or at another signal. */
static void stop_further(UNUSED void *arg)
{
    if (stage == SERVING) {
        stage = DRAINING;
        host.draining = true;
        membership_announce();
        LOG(LOG_INFO, "draining", LOG_NUMBER("running", pool_load().turns));
        timer_set(&deadline, host.config->timeouts.drain_ms);
        if (pool_load().turns == 0)
            on_pool_emptied();
    } else if (stage == DRAINING) {
        stage = HANDING_OVER;
        LOG(LOG_INFO, "handing over", LOG_NUMBER("running", pool_load().turns),
            LOG_NUMBER("wait_ms", longest_call_ms + GOODBYE_MS));
        timer_set(&deadline, longest_call_ms + GOODBYE_MS);
        pool_hand_over();
    } else if (stage == HANDING_OVER || stage == RETIRING) {
        leave();
    } else {
        loop_stop();
    }
}

void dispatcher_drain(void)
{
    if (stage == SERVING)
        stop_further(NULL);
}

static bool check_config(const struct config *config, struct err *err)
{
    if (config->anthropic.headers.count == 0)
        return err_set(
            err, ERR_FATAL, "config",
            "there is no API key: set ANTHROPIC_API_KEY, or anthropic.api_key in the config");
    return !config->ca_file || tls_load_roots(config->ca_file, err);
}

static bool is_kept(const char *old, const char *fresh, const char *name, struct err *err)
{
    return str_eq(str_of(old), str_of(fresh)) ||
           err_set(err, ERR_FATAL, "config", "%s: only a restart can change it", name);
}

/* Running turns finish on the old config, in the workers that they have. */
static void reload(UNUSED void *arg)
{
    static struct config *reloaded;
    const struct config *old = host.config;
    struct err err;
    struct config *fresh = config_load(old->path, CONFIG_ALL, &err);
    bool good = fresh && is_kept(old->redis, fresh->redis, "redis", &err) &&
                is_kept(old->namespace, fresh->namespace, "namespace", &err) &&
                is_kept(old->state_dir, fresh->state_dir, "state_dir", &err) &&
                is_kept(old->api.listen, fresh->api.listen, "listen", &err) &&
                check_config(fresh, &err) && keys_load(fresh, &err);
    host.config = good ? fresh : old;
    if (!good || !spawner_start(&err)) {
        LOG(LOG_ERROR, "keeping the old config", LOG_TEXT("cause", err.message));
        host.config = old;
        config_free(fresh);
        return;
    }
    config_free(reloaded);
    reloaded = fresh;
    log_setup("dispatcher", (enum log_level)fresh->log_level);
    note_tool_limits(fresh);
    pool_renew();
    api_child_replace();
    membership_announce();
    LOG(LOG_INFO, "reloaded the config");
}

static void on_child_exit(UNUSED void *arg)
{
    spawner_reap();
    api_child_reap();
    private_redis_reap();
}

static void on_joined(void)
{
    AUTO_FREE char *listen = api_child_address();
    stage = SERVING;
    loop_on_signal(SIGHUP, reload, NULL);
    erasure_catch_up();
    LOG(LOG_INFO, "ready", LOG_TEXT("version", TURNQ_VERSION), LOG_TEXT("host", host.id),
        LOG_TEXT("namespace", host.config->namespace),
        LOG_TEXT("redis", host.config->redis ? "configured" : "private"),
        LOG_TEXT("isolation", host.config->isolation == ISOLATION_USER ? "user" : "shared"),
        LOG_TEXT("listen", listen), LOG_NUMBER("concurrency", host.config->concurrency));
}

/* Unlike the rest, this gives up: a wrong address or password should stop the start. */
static bool prepare_redis(const char *previous_host, int64_t *uptime_ms, struct err *err)
{
    /* A private Redis is never up at the first try, so that is no news. */
    struct store *store = host.config->redis ? store_open_aloud(host.place, START_PATIENCE_MS)
                                             : store_open(host.place, START_PATIENCE_MS);
    AUTO(awaited_free) struct awaited reply = { 0 };
    store_inspect(store, store_awaited, &reply);
    bool good = store_await(&reply) && store_is_fit(buf_str(&reply.json), &reply.err);
    *uptime_ms = json_int(json_get(buf_str(&reply.json), "uptime_ms"), 0);
    if (good && !json_true(json_get(buf_str(&reply.json), "durable")))
        LOG(LOG_WARN, "Redis has appendonly off, so a restart of it loses turns and chats");
    good = good && store_loaded_version(store, store_awaited, &reply) && store_await(&reply);
    if (good && store_should_install(buf_str(&reply.json)))
        good = store_install(store, store_awaited, &reply) && store_await(&reply);
    for (bool more = previous_host && *previous_host; good && more;) {
        good = store_leave(store, previous_host, store_awaited, &reply) && store_await(&reply);
        more = json_true(json_get(buf_str(&reply.json), "more"));
    }
    *err = reply.err;
    good = good && keys_agree(store, err);
    store_close(store);
    return good;
}

static char *new_host_id(void)
{
    char name[64] = "";
    gethostname(name, sizeof name - 1);
    return xprintf("%s-%08x", name, randombytes_random());
}

static bool start(struct err *err)
{
    const struct config *config = host.config;
    AUTO_FREE char *previous_host = NULL;
    int64_t redis_uptime_ms;
    if (!check_config(config, err))
        return false;
    note_tool_limits(config);
    confine_privileges();
    signal(SIGHUP, SIG_IGN);
    pool_start(on_pool_emptied);
    loop_on_signal(SIGCHLD, on_child_exit, NULL);
    host.place = store_locate(config, err);
    if (!host.place || (!config->redis && !private_redis_start(&previous_host, err)) ||
        !prepare_redis(previous_host, &redis_uptime_ms, err) || !spawner_start(err) ||
        !api_child_start(err))
        return false;
    loop_on_signal(SIGTERM, stop_further, NULL);
    loop_on_signal(SIGINT, stop_further, NULL);
    timer_init(&deadline, stop_further, NULL);
    host.store = store_open(host.place, 0);
    intake_start();
    membership_start(redis_uptime_ms, on_joined);
    return true;
}

bool dispatcher_run(const struct config *config, struct err *err)
{
    host = (struct host){ .config = config, .id = new_host_id(), .started_at = wall_ms() };
    log_setup("dispatcher", (enum log_level)config->log_level);
    bool started = start(err);
    if (started) {
        loop_run();
        LOG(LOG_INFO, "stopped");
    }
    intake_stop();
    store_close(host.store);
    spawner_stop();
    api_child_stop();
    private_redis_stop();
    return started;
}
