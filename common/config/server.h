/* common/config/server.h: one entry of mcpServers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct names {
    const char **items;
    size_t count;
};

struct pair {
    const char *name, *value;
};

/* The values are templates: see template.h. */
struct pairs {
    struct pair *items;
    size_t count;
};

enum auth_type { AUTH_NONE, AUTH_CAYLEX, AUTH_OAUTH };
enum mcp_era { ERA_AUTO, ERA_LEGACY, ERA_MODERN };

struct oauth_config {
    bool as_itself; /* The client credentials grant: no user signs in. */
    bool allow_private, secret_in_form;
    const char *issuer, *client_id, *client_secret, *private_key, *key_id; /* Each may be NULL, */
    const char *client_metadata_url;                                       /* as may this. */
    struct names scopes; /* With `items` NULL, the server's suggestion is taken. */
};

struct server_config {
    const char *name;
    const char *prefix; /* "" for none. */
    const char *url;    /* Either this and `headers`, */
    struct pairs headers;
    const char *command; /* or this, `args` and `env`. */
    struct names args;
    struct pairs env;
    struct auth_config {
        enum auth_type type;
        const char *api_key; /* A template. */
        struct oauth_config oauth;
    } auth;
    enum mcp_era era;
    int64_t tool_ms; /* Its own limit for a call, or else timeouts.tool_ms. */
    bool trust_annotations;
    struct names repeatable, never_repeat; /* Patterns of tool names; they beat annotations. */
    struct names deduplicate;
};
