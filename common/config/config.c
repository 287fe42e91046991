/* common/config/config.c: the file, and the settings at its top. */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sodium.h>
#include <unistd.h>

#include "common/config/section.h"
#include "common/config/syntax.h"
#include "common/log.h"

enum { SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR };
enum { KIB = 1024, MIB = 1024 * KIB, MAX_FILE_BYTES = 8 * MIB };

static void read_state_dir(struct section *top, struct config *config)
{
    section_default_from(top, "state_dir", "TURNQ_STATE_DIR");
    config->state_dir = section_path(top, "state_dir");
    if (config->state_dir)
        return;
    const char *xdg = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (xdg && *xdg == '/')
        config->state_dir = section_own(top, xprintf("%s/turnq", xdg));
    else if (home && *home)
        config->state_dir = section_own(top, xprintf("%s/.local/state/turnq", home));
    else
        config->state_dir = "/var/lib/turnq";
    section_set(top, "state_dir", config->state_dir);
}

static void read_queue(struct section *top, struct config *config)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
    section_default_from(top, "redis", "TURNQ_REDIS_URL");
    config->redis = section_string(top, "redis", NULL);
    section_default_from(top, "namespace", "TURNQ_NAMESPACE");
    config->namespace = section_string(top, "namespace", "default");
    size_t length = strspn(config->namespace, allowed);
    if (length == 0 || length > 64 || config->namespace[length])
        section_fail(top, "namespace",
                     "must be 1 to 64 letters, digits, dots, dashes or underscores");
    config->ca_file = section_path(top, "ca_file");
    read_state_dir(top, config);
}

static void read_timeouts(struct section *top, struct timeouts *timeouts)
{
    struct section section = section_open(top, "timeouts");
    timeouts->connect_ms = section_ms(&section, "connect_ms", 10 * SECOND);
    timeouts->silence_ms = section_ms(&section, "silence_ms", 5 * MINUTE);
    timeouts->progress_ms = section_ms(&section, "progress_ms", 10 * MINUTE);
    timeouts->list_ms = section_ms(&section, "list_ms", 30 * SECOND);
    timeouts->tool_ms = section_ms(&section, "tool_ms", 5 * MINUTE);
    timeouts->turn_ms = section_ms(&section, "turn_ms", 30 * MINUTE);
    timeouts->answer_ms = section_ms(&section, "answer_ms", DAY);
    timeouts->lease_ms = section_int(&section, "lease_ms", 10 * SECOND, 500, HOUR);
    timeouts->drain_ms = section_ms(&section, "drain_ms", 20 * SECOND);
    timeouts->session_idle_ms = section_ms(&section, "session_idle_ms", 10 * SECOND);
    timeouts->worker_idle_ms = section_ms(&section, "worker_idle_ms", 2 * MINUTE);
    section_close(&section);
}

static void read_limits(struct section *top, struct limits *limits)
{
    struct section section = section_open(top, "limits");
    limits->backlog = section_int(&section, "backlog", 2000000, 1, INT32_MAX);
    limits->user_turns = section_int(&section, "user_turns", 100, 1, INT32_MAX);
    limits->tenant_turns = section_int(&section, "tenant_turns", 0, 0, INT32_MAX);
    limits->result_bytes = section_int(&section, "result_bytes", 256 * KIB, KIB, 16 * MIB);
    limits->round_bytes = section_int(&section, "round_bytes", MIB, KIB, 64 * MIB);
    limits->user_daily_tokens = section_int(&section, "user_daily_tokens", 0, 0, MAX_TOKENS);
    limits->tenant_daily_tokens = section_int(&section, "tenant_daily_tokens", 0, 0, MAX_TOKENS);
    section_close(&section);
}

static void read_service(struct section *top, struct config *config)
{
    static const char *const isolations[] = { "user", "shared", NULL };
    static const char *const levels[] = { "debug", "info", "warn", "error", NULL };
    read_api(top);
    config->isolation =
        (enum isolation)section_choice(top, "isolation", ISOLATION_USER, isolations);
    section_default_from(top, "log_level", "TURNQ_LOG_LEVEL");
    config->log_level = section_choice(top, "log_level", LOG_INFO, levels);
    config->concurrency = section_int(top, "concurrency", 1000, 1, 100000);
    config->max_workers = section_int(top, "max_workers", 0, 0, 100000);
    config->stream_interval_ms = section_int(top, "stream_interval_ms", 50, 0, MINUTE);
    config->turn_ttl_ms = section_ms(top, "turn_ttl_ms", 7 * DAY);
    config->events_ttl_ms = section_ms(top, "events_ttl_ms", HOUR);
    config->chat_ttl_ms = section_ms(top, "chat_ttl_ms", 0);
    config->usage_ttl_ms = section_ms(top, "usage_ttl_ms", INT64_C(400) * DAY);
    read_anthropic(top);
    read_timeouts(top, &config->timeouts);
    read_limits(top, &config->limits);
    read_servers(top);
    read_app_tools(top);
    read_agents(top);
    section_close(top);
}

static struct config *read_config(struct str text, const char *path, enum config_scope scope,
                                  bool from_outside, struct err *err)
{
    struct config *config = xcalloc(1, sizeof *config);
    config->tree = syntax_parse(text, err);
    struct reading reading = { config, from_outside, !config->tree, err };
    struct section top = { .reading = &reading, .object = config->tree };
    config->path = section_own(&top, xstrdup(path));
    if (config->tree && !from_outside)
        config->path = section_string(&top, "read_from", NULL);
    if (config->tree)
        read_queue(&top, config);
    if (config->tree && scope >= CONFIG_VAULT)
        read_master_keys(&top);
    if (config->tree && scope == CONFIG_ALL)
        read_service(&top, config);
    if (!reading.failed)
        return config;
    if (path)
        err_set(err, ERR_FATAL, "config", "%s: %s", path, err->message);
    config_free(config);
    return NULL;
}

struct config *config_parse(struct str json, struct err *err)
{
    return read_config(json, NULL, CONFIG_ALL, false, err);
}

struct config *config_load(const char *path, enum config_scope scope, struct err *err)
{
    if (!path)
        path = getenv("TURNQ_CONFIG");
    if (!path || !*path)
        path = access("turnq.json", F_OK) == 0 ? "turnq.json" : NULL;
    AUTO_BUF text = { 0 };
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    bool readable = !path || (fd >= 0 && buf_read(&text, fd, MAX_FILE_BYTES));
    if (!readable)
        err_set(err, ERR_FATAL, "config", "%s: %s", path, strerror(errno));
    if (fd >= 0)
        close(fd);
    return readable ? read_config(buf_str(&text), path, scope, true, err) : NULL;
}

void config_export(const struct config *config, const struct pairs *changes, struct buf *json)
{
    struct section copy = { 0 };
    json_object_deep_copy(config->tree, &copy.object, NULL);
    if (config->path)
        section_set(&copy, "read_from", config->path);
    for (size_t i = 0; i < changes->count; i++) {
        if (changes->items[i].value)
            section_set(&copy, changes->items[i].name, changes->items[i].value);
        else
            json_object_object_del(copy.object, changes->items[i].name);
    }
    buf_adds(json, json_object_to_json_string_ext(must(copy.object), JSON_C_TO_STRING_PLAIN));
    json_object_put(copy.object);
}

void config_free(struct config *config)
{
    if (!config)
        return;
    for (size_t i = 0; i < config->owned_count; i++)
        free(config->owned[i]);
    free(config->owned);
    json_object_put(config->tree);
    free(config);
}

const struct agent_config *config_agent(const struct config *config, const char *name)
{
    for (size_t i = 0; i < config->agent_count; i++)
        if (strcmp(config->agents[i].name, name) == 0)
            return &config->agents[i];
    return NULL;
}

const struct server_config *config_server(const struct config *config, const char *name)
{
    for (size_t i = 0; i < config->server_count; i++)
        if (strcmp(config->servers[i].name, name) == 0)
            return &config->servers[i];
    return NULL;
}

const struct app_tool_config *config_app_tool(const struct config *config, const char *name)
{
    for (size_t i = 0; i < config->app_tool_count; i++)
        if (strcmp(config->app_tools[i].name, name) == 0)
            return &config->app_tools[i];
    return NULL;
}

bool names_match(const struct names *patterns, const char *name)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (fnmatch(patterns->items[i], name, 0) == 0)
            return true;
    return false;
}

uint64_t pairs_hash(struct pairs pairs)
{
    uint64_t hash[2];
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, sizeof hash);
    for (size_t i = 0; i < pairs.count; i++)
        crypto_generichash_update(&state, (const void *)pairs.items[i].value,
                                  strlen(pairs.items[i].value) + 1);
    crypto_generichash_final(&state, (void *)hash, sizeof hash);
    return hash[0];
}
