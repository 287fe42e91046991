/* common/config/config.h: the settings, checked and with their defaults filled in.
 * docs/configuration.md says what each means. Everything lives as long as the config does. */
#pragma once

#include <stdint.h>

#include "common/config/server.h"
#include "common/error.h"

struct json_object;

enum isolation { ISOLATION_USER, ISOLATION_SHARED };
enum key_scope { KEY_OF_ALL, KEY_OF_TENANT, KEY_OF_USER };

struct app_tool_config {
    const char *name, *description;
    const char *input_schema; /* A JSON object. */
    const char *url;          /* NULL if the app answers it as a pending item. */
    struct pairs headers;
    bool read_only, idempotent;
    int64_t tool_ms;
};

/* A call needs approval if it fits every part of some rule. A part that is NULL fits all. */
struct approval_rule {
    const char *tool, *arguments; /* Patterns. */
    const char *annotation;       /* A hint's name; with a ! in front, its absence. */
};

/* Among an agent's sources, this name stands for its app tools. */
#define APP_TOOLS "app_tools"

struct agent_config {
    const char *name;
    const char *model;
    const char *system; /* "" for none. */
    int64_t max_tokens, max_iterations, max_parallel_tools, max_retries;
    int64_t max_turn_tokens; /* 0 for no limit. */
    bool refresh_tools, prompt_caching;
    const char *params; /* A JSON object. */
    struct names betas;
    struct names sources; /* Its servers and APP_TOOLS, in the order of their tools. */
    struct names app_tools;
    struct approval_rule *approval_rules;
    size_t approval_rule_count;
    bool inherits_rules; /* They are those of `default`. */
};

struct config {
    const char *path;  /* NULL if there is no file. */
    const char *redis; /* NULL for the private one. */
    const char *namespace, *state_dir, *ca_file;
    const char *master_key, *previous_master_key; /* Either may be NULL; never in a worker. */
    const char *signing_secret;                   /* NULL until the dispatcher has made one. */
    bool uses_vault;
    struct api_config {
        const char *listen; /* HOST:PORT, or NULL for no HTTP. */
        bool listen_is_default;
        const char *token; /* NULL until the dispatcher has made one; never in a worker. */
        const char *public_url, *webhook_url, *otlp_url; /* The last two may be NULL. */
        struct names cors_origins;
        struct pairs otlp_headers; /* Plain text, not templates. */
    } api;
    enum isolation isolation;
    int log_level;
    int64_t concurrency, max_workers, stream_interval_ms;
    int64_t turn_ttl_ms, events_ttl_ms, chat_ttl_ms, usage_ttl_ms;
    struct anthropic_config {
        const char *base_url, *version;
        struct pairs headers; /* The key is among them. */
        enum key_scope key_scope;
        const char *key_name; /* Tells it from other keys, and gives nothing away. */
        int64_t requests_per_minute, tokens_per_minute; /* 0 for no limit. */
    } anthropic;
    struct timeouts {
        int64_t connect_ms, silence_ms, progress_ms, list_ms, tool_ms, turn_ms, answer_ms;
        int64_t lease_ms, drain_ms, session_idle_ms, worker_idle_ms;
    } timeouts;
    struct limits {
        int64_t backlog, user_turns, tenant_turns, result_bytes, round_bytes;
        int64_t user_daily_tokens, tenant_daily_tokens; /* 0 for no limit. */
    } limits;
    struct server_config *servers;
    size_t server_count;
    struct app_tool_config *app_tools;
    size_t app_tool_count;
    struct agent_config *agents;
    size_t agent_count;

    struct json_object *tree; /* With its variables expanded and its defaults from outside. */
    void **owned;
    size_t owned_count;
};

enum config_scope {
    CONFIG_QUEUE, /* Only how to reach the queue, so an operator's shell needs none of the keys. */
    CONFIG_VAULT, /* That and the master key. */
    CONFIG_ALL,
};

/* Reads `path`; if that is NULL, $TURNQ_CONFIG, else ./turnq.json if there is one. */
struct config *config_load(const char *path, enum config_scope scope, struct err *err);

/* From JSON whose variables are expanded already. Looks at no file or environment. */
struct config *config_parse(struct str json, struct err *err);

/* Appends what config_parse() takes, with these top-level settings changed, or left out where the
 * value is NULL. */
void config_export(const struct config *config, const struct pairs *changes, struct buf *json);

void config_free(struct config *config); /* Accepts NULL. */

/* Each gives NULL if there is none of that name. */
const struct agent_config *config_agent(const struct config *config, const char *name);
const struct server_config *config_server(const struct config *config, const char *name);
const struct app_tool_config *config_app_tool(const struct config *config, const char *name);

bool names_match(const struct names *patterns, const char *name); /* As fnmatch(3) does. */
uint64_t pairs_hash(struct pairs pairs); /* Of the values: to tell whether any has changed. */
