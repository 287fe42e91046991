#include "workers/worker/worker.h"

#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/confine.h"
#include "common/home.h"
#include "common/json.h"
#include "common/log.h"
#include "common/state.h"
#include "workers/mcp/mcp.h"
#include "workers/worker/channel.h"
#include "workers/worker/resident.h"
#include "workers/worker/run.h"

static const struct config *config;
static struct channel *channel;
static bool unconfined;

/* Each server's era travels as one digit. The dispatcher passes on what workers have learned, so
 * that a new one need not probe. */
static void put_eras(struct buf *out)
{
    json_open(out, "eras", '"');
    for (size_t i = 0; i < config->server_count; i++)
        buf_addc(out, (char)('0' + mcp_era_known(&config->servers[i])));
    json_close(out, '"');
}

static void take_eras(struct str digits)
{
    for (size_t i = 0; i < digits.n && i < config->server_count; i++)
        if (digits.p[i] == '0' + ERA_LEGACY || digits.p[i] == '0' + ERA_MODERN)
            mcp_era_suggest(&config->servers[i], (enum mcp_era)(digits.p[i] - '0'));
}

static void on_run_ended(const char *fence, bool broken, struct str report)
{
    AUTO_BUF body = { 0 };
    json_open(&body, NULL, '{');
    json_put_string(&body, "fence", fence);
    json_put_bool(&body, "broken", broken);
    json_put(&body, "report", report);
    put_eras(&body);
    json_close(&body, '}');
    channel_send(channel, "done", buf_str(&body));
}

static void confine_to_home(struct str claim)
{
    AUTO_FREE char *tenant = json_strdup(json_get(claim, "tenant")),
                   *user = json_strdup(json_get(claim, "user"));
    AUTO_FREE char *home = home_path(config->state_dir, (struct owner){ tenant, user });
    struct err err;
    if (config->isolation == ISOLATION_SHARED)
        *strrchr(home, '/') = '\0';
    state_make_dir(home, &err); /* If it cannot be made, the server that needs it will say so. */
    int rules = confine_rules(config, home, true);
    if (!confine_enter(rules))
        abort();
    close(rules);
    unconfined = false;
}

static void on_message(UNUSED void *arg, struct str kind, struct str body)
{
    if (str_is(kind, "run")) {
        take_eras(json_inside(json_get(body, "eras")));
        if (unconfined)
            confine_to_home(json_get(body, "claim"));
        run_start(body);
    } else if (str_is(kind, "keys")) {
        AUTO_FREE char *fence = json_strdup(json_get(body, "fence"));
        run_take_keys(fence, json_get(body, "keys"));
    } else if (str_is(kind, "erase")) {
        AUTO_FREE char *folder = json_strdup(body);
        residents_erase(folder);
    } else if (str_is(kind, "stop")) {
        AUTO_FREE char *fence = json_strdup(body);
        run_stop(fence);
    } else if (str_is(kind, "hand_over")) {
        runs_hand_over();
    } else if (str_is(kind, "gated")) {
        runs_mind_gate();
    } else if (str_is(kind, "ping")) {
        channel_send(channel, "alive", NO_STR);
    } else if (str_is(kind, "retire")) {
        residents_evict_all(loop_stop);
    }
}

static void on_orphaned(UNUSED void *arg)
{
    _exit(EXIT_FAILURE);
}

void worker_main(const struct config *settings, const struct store_place *place, int fd,
                 bool needs_home)
{
    static const struct channel_handler handler = { on_message, on_orphaned };
    config = settings;
    prctl(PR_SET_NAME, "turnq-worker");
    /* It runs at once on a free core, but does not break in on a busy one for each delta. */
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
    log_setup("worker", (enum log_level)config->log_level);
    unconfined = needs_home;
    struct store *store = store_open(place, 0);
    residents_setup(config, store);
    runs_setup(config, store, on_run_ended);
    channel = channel_open(fd, &handler, NULL);
    channel_send(channel, "alive", NO_STR);
    loop_run();
#ifdef __SANITIZE_ADDRESS__
    exit(EXIT_SUCCESS); /* For the leak check. */
#endif
    _exit(EXIT_SUCCESS); /* The libraries' exit handlers would only dirty shared pages. */
}
