#include "common/store/host.h"

#include "common/json.h"
#include "common/store/private.h"

enum {
    LISTEN_MS = 5000,
    RECORD_VERSION = 1, /* The newest that this build's workers can run. */
};

static struct str info_field(const redisReply *info, const char *name)
{
    AUTO_FREE char *label = xprintf("\n%s:", name);
    const char *line = strstr(info->str, label);
    const char *value = line ? line + strlen(label) : "0";
    return (struct str){ value, strcspn(value, "\r") };
}

static void read_inspection(struct buf *json, redisReply *const *replies)
{
    const redisReply *info = replies[0];
    int64_t replicas = 0;
    for (const char *at = info->str; (at = strstr(at, ",state=online")); at++)
        replicas++;
    json_open(json, NULL, '{');
    json_put_text(json, "version", info_field(info, "redis_version"));
    json_put_text(json, "policy", info_field(info, "maxmemory_policy"));
    json_put_int(json, "uptime_ms", json_int(info_field(info, "uptime_in_seconds"), 0) * 1000);
    json_put(json, "max_clients", info_field(info, "maxclients"));
    json_put(json, "clients", info_field(info, "connected_clients"));
    json_put_int(json, "memory_mib", json_int(info_field(info, "used_memory"), 0) >> 20);
    json_put_int(json, "max_memory_mib", json_int(info_field(info, "maxmemory"), 0) >> 20);
    json_put_int(json, "replicas", replicas);
    json_put_bool(json, "durable", str_is(info_field(info, "aof_enabled"), "1"));
    json_close(json, '}');
}

struct redis_call *store_inspect(struct store *store, store_done *done, void *arg)
{
    struct redis_request request = { 0 };
    REDIS_ADD(&request, str_of("INFO"));
    /* INFO has no key, so this is what leads the link to the right node of a Cluster. */
    REDIS_ADD(&request, str_of("EXISTS"), str_of(store->place->key));
    return send_request(store, &request, read_inspection, done, arg);
}

bool store_is_fit(struct str inspection, struct err *err)
{
    AUTO_FREE char *version = json_strdup(json_get(inspection, "version"));
    struct str policy = json_inside(json_get(inspection, "policy"));
    if (strtol(version, NULL, 10) < 7)
        return err_set(err, ERR_FATAL, "redis_unfit", "Redis is %s; turnq needs 7.0 or later",
                       version);
    if (str_starts(policy, "allkeys"))
        return err_set(err, ERR_FATAL, "redis_unfit",
                       "Redis may evict turns: its maxmemory-policy is %.*s; set it to noeviction",
                       STR_ARG(policy));
    return true;
}

static void read_integer(struct buf *json, redisReply *const *replies)
{
    json_put_int(json, NULL, replies[0]->integer);
}

struct redis_call *store_loaded_version(struct store *store, store_done *done, void *arg)
{
    struct redis_request request = { 0 };
    add_function(&request, store, "version", NULL, 0);
    return send_request(store, &request, read_integer, done, arg);
}

bool store_should_install(struct str loaded_version)
{
    return json_int(loaded_version, 0) < store_library_version();
}

struct redis_call *store_install(struct store *store, store_done *done, void *arg)
{
    struct redis_request request = { 0 };
    REDIS_ADD(&request, str_of("FUNCTION"), str_of("LOAD"), str_of("REPLACE"),
              str_of(store_library));
    return send_request(store, &request, NULL, done, arg);
}

static void put_settings(struct buf *json, const struct config *config)
{
    json_open(json, NULL, '{');
    json_put_int(json, "backlog", config->limits.backlog);
    json_put_int(json, "user_turns", config->limits.user_turns);
    json_put_int(json, "tenant_turns", config->limits.tenant_turns);
    json_put_int(json, "turn_ttl_ms", config->turn_ttl_ms);
    json_put_int(json, "events_ttl_ms", config->events_ttl_ms);
    json_put_int(json, "chat_ttl_ms", config->chat_ttl_ms);
    json_put_int(json, "usage_ttl_ms", config->usage_ttl_ms);
    json_put_int(json, "requests_per_minute", config->anthropic.requests_per_minute);
    json_put_int(json, "tokens_per_minute", config->anthropic.tokens_per_minute);
    json_put_bool(json, "webhooks", config->api.webhook_url != NULL);
    json_close(json, '}');
}

static void read_held(struct buf *json, redisReply *const *replies)
{
    json_open(json, NULL, '{');
    buf_add(json, json_inside(redis_text(replies[0])));
    json_open(json, "held", '{');
    for (size_t i = 0; i + 1 < replies[1]->elements; i += 2)
        json_put_text(json, replies[1]->element[i]->str, redis_text(replies[1]->element[i + 1]));
    json_close(json, '}');
    json_close(json, '}');
}

struct redis_call *store_heartbeat(struct store *store, const struct config *config,
                                   const char *host, struct str about, store_done *done, void *arg)
{
    AUTO_BUF settings = { 0 };
    AUTO_FREE char *held = key_name(store, "held", host);
    struct redis_request request = { 0 };
    put_settings(&settings, config);
    const struct str first[] = { str_of(host), NUMBER(config->timeouts.lease_ms), about,
                                 buf_str(&settings) };
    size_t count = COUNT(first) + config->agent_count;
    AUTO_FREE struct str *args = xcalloc(count, sizeof *args);
    for (size_t i = 0; i < count; i++)
        args[i] = i < COUNT(first) ? first[i] : str_of(config->agents[i - COUNT(first)].name);
    add_function(&request, store, "heartbeat", args, count);
    REDIS_ADD(&request, str_of("HGETALL"), str_of(held));
    return send_request(store, &request, read_held, done, arg);
}

struct redis_call *store_claim(struct store *store, const struct config *config, const char *host,
                               struct appetite appetite, store_done *done, void *arg)
{
    static const char *const scopes[] = { "all", "tenant", "user" };
    AUTO_BUF claim = { 0 };
    json_open(&claim, NULL, '{');
    json_put_string(&claim, "host", host);
    json_put_int(&claim, "room", appetite.room);
    json_put_int(&claim, "low_room", appetite.low_room);
    json_put_bool(&claim, "greedy", appetite.greedy);
    json_put_int(&claim, "version", RECORD_VERSION);
    json_put_string(&claim, "key", config->anthropic.key_name);
    json_put_string(&claim, "scope", scopes[config->anthropic.key_scope]);
    json_open(&claim, "agents", '{');
    for (size_t i = 0; i < config->agent_count; i++)
        json_put_bool(&claim, config->agents[i].name, true);
    buf_adds(&claim, "}}");
    return call_function(store, "claim", WORDS(buf_str(&claim)), done, arg);
}

void store_release(struct store *store, const char *id, const char *fence, bool crashed)
{
    call_function(store, "release",
                  WORDS(str_of(id), str_of(fence), str_of(crashed ? "crashed" : "unwanted")), NULL,
                  NULL);
}

struct redis_call *store_sweep(struct store *store, int64_t reap_until, store_done *done, void *arg)
{
    return call_function(store, "sweep", WORDS(NUMBER(reap_until)), done, arg);
}

struct redis_call *store_leave(struct store *store, const char *host, store_done *done, void *arg)
{
    return call_function(store, "leave", WORDS(str_of(host)), done, arg);
}

static void put_notices(struct buf *json, const redisReply *entries)
{
    json_open(json, "notices", '[');
    for (size_t i = 0; i < entries->elements; i++) {
        redisReply *const *field = entries->element[i]->element[1]->element;
        json_open(json, NULL, '{');
        json_put_text(json, field[0]->str, redis_text(field[1]));
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void read_news(struct buf *json, redisReply *const *replies)
{
    json_open(json, NULL, '{');
    for (size_t i = 0; i < replies[0]->elements; i++) {
        redisReply *const *stream = replies[0]->element[i]->element;
        bool is_wake = strcmp(strrchr(stream[0]->str, ':'), ":wake") == 0;
        const redisReply *last = stream[1]->element[stream[1]->elements - 1];
        json_put_text(json, is_wake ? "wake" : "seen", redis_text(last->element[0]));
        if (!is_wake)
            put_notices(json, stream[1]);
    }
    json_close(json, '}');
}

struct redis_call *store_listen(struct store *store, const char *host, const char *wake,
                                const char *seen, store_done *done, void *arg)
{
    AUTO_FREE char *wake_key = xprintf("%s:wake", store->place->key);
    AUTO_FREE char *notices_key = key_name(store, "notices", host);
    struct redis_request request = { .block_ms = LISTEN_MS };
    REDIS_ADD(&request, str_of("XREAD"), str_of("BLOCK"), NUMBER(LISTEN_MS), str_of("STREAMS"),
              str_of(wake_key), str_of(notices_key), str_of(wake), str_of(seen));
    return send_request(store, &request, read_news, done, arg);
}

struct redis_call *store_erased(struct store *store, const struct str *folders, size_t count,
                                store_done *done, void *arg)
{
    return call_function(store, "erased", folders, count, done, arg);
}
