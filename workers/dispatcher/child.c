/* workers/dispatcher/child.c: starting this program again, clean, as the template or the api. */
#include <signal.h>
#include <unistd.h>

#include "common/process.h"
#include "common/state.h"
#include "workers/dispatcher/host.h"

static bool signs_requests(const struct config *config)
{
    for (size_t i = 0; i < config->app_tool_count; i++)
        if (config->app_tools[i].url)
            return true;
    return config->api.webhook_url != NULL;
}

/* Gives the setting, or else the file of that purpose in state_dir; NULL where it is not needed. */
static bool secret_for(char **secret, bool needed, const char *setting, const char *file,
                       struct err *err)
{
    *secret = !needed ? NULL : setting ? xstrdup(setting) : state_secret(host.config, file, err);
    return !needed || *secret;
}

static bool export_config(enum child_kind kind, struct buf *json, struct err *err)
{
    const struct config *config = host.config;
    bool is_api = kind == CHILD_API;
    AUTO_FREE char *redis = state_redis_url(config, err), *token = NULL, *signing = NULL;
    if (!redis ||
        !secret_for(&token, is_api && config->api.listen, config->api.token, "api.token", err) ||
        !secret_for(&signing, signs_requests(config), config->signing_secret, "signing.secret",
                    err))
        return false;
    struct pair changes[] = {
        { "redis", redis },
        { "api_token", token },
        { "signing_secret", signing },
        { "master_key", is_api ? config->master_key : NULL },
        { "previous_master_key", is_api ? config->previous_master_key : NULL },
    };
    config_export(config, &(struct pairs){ changes, COUNT(changes) }, json);
    return true;
}

pid_t child_start(enum child_kind kind, int control, int other, struct err *err)
{
    static const char *const inherit[] = { "PATH",
                                           "LANG",
                                           "TZ",
                                           "LD_LIBRARY_PATH",
                                           "SSL_CERT_FILE",
                                           "SSL_CERT_DIR",
                                           "https_proxy",
                                           "HTTPS_PROXY",
                                           "http_proxy",
                                           "no_proxy",
                                           "NO_PROXY",
                                           "ASAN_OPTIONS",
                                           "UBSAN_OPTIONS",
                                           NULL };
    const char *const argv[] = { "turnq", kind == CHILD_API ? "api" : "template", NULL };
    AUTO(buf_wipe) struct buf json = { 0 };
    if (!export_config(kind, &json, err))
        return -1;
    const int fds[] = { control, process_memory_file(buf_str(&json)), other };
    pid_t pid = process_start(
        &(struct process_plan){ "/proc/self/exe", argv, inherit, fds, other < 0 ? 2 : 3, SIGKILL },
        err);
    close(fds[1]);
    return pid;
}
