#include "workers/api/api.h"

#include <sys/prctl.h>
#include <unistd.h>

#include "common/confine.h"
#include "common/http.h"
#include "common/log.h"
#include "common/loop.h"
#include "workers/api/server.h"
#include "workers/worker/channel.h"

enum { REDIS_PATIENCE_MS = 5000, STOP_PATIENCE_MS = 1500, LONGEST_CONFIG = 64 * 1024 * 1024 };

struct api api;

static const struct api_hooks **hooks;
static size_t hook_count, holds;
static struct channel *channel;
static struct timer leaving;

void api_add_hooks(const struct api_hooks *more)
{
    *ARRAY_PUSH(hooks, hook_count) = more;
}

void api_hold(void)
{
    holds++;
}

void api_release(void)
{
    if (--holds == 0 && api.stopping)
        loop_stop();
}

static void on_message(UNUSED void *arg, struct str kind, struct str body)
{
    bool is_health = str_is(kind, "health"), is_report = str_is(kind, "report");
    for (size_t i = 0; i < hook_count; i++) {
        if (is_health && hooks[i]->health)
            hooks[i]->health(body);
        if (is_report && hooks[i]->report)
            hooks[i]->report(body);
    }
}

static void leave(UNUSED void *arg)
{
    loop_stop();
}

static void on_closed(UNUSED void *arg)
{
    channel_close(channel);
    listener_stop();
    api.stopping = true;
    timer_init(&leaving, leave, NULL);
    timer_set(&leaving, STOP_PATIENCE_MS);
    api_hold();
    for (size_t i = 0; i < hook_count; i++)
        if (hooks[i]->stop)
            hooks[i]->stop();
    api_release();
}

static bool prepare(struct err *err)
{
    AUTO(buf_wipe) struct buf json = { 0 };
    if (!buf_read(&json, API_CONFIG_FD, LONGEST_CONFIG))
        return err_set(err, ERR_FATAL, "config", "only `turnq serve` starts this process");
    close(API_CONFIG_FD);
    const struct config *config = api.config = config_parse(buf_str(&json), err);
    if (!config)
        return false;
    log_setup("api", (enum log_level)config->log_level);
    api.place = store_locate(config, err);
    if (!api.place || !listener_start(API_LISTENER_FD, err))
        return false;
    api.store = store_open(api.place, REDIS_PATIENCE_MS);
    return http_setup(config->ca_file, config->timeouts.connect_ms, err);
}

int api_main(void)
{
    static const struct channel_handler handler = { on_message, on_closed };
    struct err err;
    prctl(PR_SET_NAME, "turnq-api");
    confine_privileges();
    if (!prepare(&err)) {
        LOG(LOG_ERROR, "the api cannot start", LOG_TEXT("cause", err.message));
        return EXIT_FAILURE;
    }
    channel = channel_open(API_CHANNEL_FD, &handler, NULL);
    for (size_t i = 0; i < hook_count; i++)
        if (hooks[i]->start)
            hooks[i]->start();
    loop_run();
    return EXIT_SUCCESS;
}
