/* common/config/servers.c: the mcpServers block. */
#include "common/config/section.h"

/* With CAYLEX_API_KEY set and no servers named, the Navigator is there. */
static void add_caylex(struct section *top)
{
    const char *key = getenv("CAYLEX_API_KEY");
    if (top->reading->from_outside && key && *key &&
        !json_object_object_get(top->object, "mcpServers"))
        json_object_object_add(
            top->object, "mcpServers",
            must(json_tokener_parse(
                "{\"caylex\": {\"url\": \"${CAYLEX_URL:-https://navigator.caylex.ai/mcp}\","
                "\"auth\": {\"type\": \"caylex\", \"api_key\": \"${CAYLEX_API_KEY}\"}}}")));
}

static void read_oauth(struct section *section, struct oauth_config *oauth)
{
    static const char *const grants[] = { "authorization_code", "client_credentials", NULL };
    *oauth = (struct oauth_config){
        .as_itself = section_choice(section, "grant", 0, grants) == 1,
        .allow_private = section_bool(section, "allow_private_addresses", false),
        .secret_in_form = section_bool(section, "secret_in_form", false),
        .issuer = section_url(section, "issuer", NULL),
        .client_id = section_string(section, "client_id", NULL),
        .client_secret = section_string(section, "client_secret", NULL),
        .private_key = section_string(section, "private_key", NULL),
        .key_id = section_string(section, "key_id", NULL),
        .client_metadata_url = section_url(section, "client_metadata_url", NULL),
        .scopes = section_names(section, "scopes"),
    };
    section->reading->config->uses_vault = true;
    bool confidential = oauth->client_secret || oauth->private_key;
    if (oauth->client_id ? !*oauth->client_id : confidential || oauth->as_itself)
        section_fail(section, "client_id", "is required");
    if (oauth->client_secret ? oauth->private_key != NULL : oauth->as_itself && !confidential)
        section_fail(section, "client_secret", "give either a client_secret or a private_key");
    if (confidential && !oauth->issuer)
        section_fail(section, "issuer",
                     "is required, so that the server cannot choose who gets the client's secret");
    if (oauth->private_key && !strstr(oauth->private_key, "PRIVATE KEY-----"))
        section_fail(section, "private_key", "must be the key itself, in PEM");
    if (oauth->client_metadata_url && strncmp(oauth->client_metadata_url, "https:", 6) != 0)
        section_fail(section, "client_metadata_url", "must start with https://");
}

static void read_auth(struct section *server, struct auth_config *auth)
{
    static const char *const types[] = { "none", "caylex", "oauth", NULL };
    struct section section = section_open(server, "auth");
    auth->type = (enum auth_type)section_choice(&section, "type", AUTH_NONE, types);
    if (auth->type == AUTH_CAYLEX) {
        section_default_from(&section, "api_key", "CAYLEX_API_KEY");
        auth->api_key = section_template(&section, "api_key");
        if (!auth->api_key || !*auth->api_key)
            section_fail(&section, "api_key", "is required: give it here, or set CAYLEX_API_KEY");
    }
    if (auth->type == AUTH_OAUTH)
        read_oauth(&section, &auth->oauth);
    section_close(&section);
}

static void read_transport(struct section *section, struct server_config *server)
{
    if (str_is(str_of(section_string(section, "type", NULL)), "sse"))
        section_fail(
            section, "type",
            "the HTTP+SSE transport is not supported; use the server's Streamable HTTP URL");
    server->url = section_url(section, "url", NULL);
    server->command = section_string(section, "command", NULL);
    if (!server->url == !server->command)
        section_fail(section, "url", "give either a url or a command");
    if (server->url) {
        server->headers = section_headers(section, "headers");
        read_auth(section, &server->auth);
        for (size_t i = 0; i < server->headers.count && server->auth.type != AUTH_NONE; i++)
            if (strcasecmp(server->headers.items[i].name, "Authorization") == 0)
                section_fail(section, "headers", "auth sets Authorization; leave one of them out");
    } else {
        server->args = section_names(section, "args");
        server->env = section_pairs(section, "env");
    }
}

static void read_server(struct section *section, struct server_config *server)
{
    static const char *const eras[] = { "auto", "legacy", "modern", NULL };
    read_transport(section, server);
    server->prefix = section_string(section, "prefix", "");
    server->era = (enum mcp_era)section_choice(section, "era", ERA_AUTO, eras);
    server->tool_ms = section_ms(section, "timeout", section->reading->config->timeouts.tool_ms);
    server->trust_annotations = section_bool(section, "trust_annotations", true);
    server->repeatable = section_names(section, "repeatable");
    server->never_repeat = section_names(section, "never_repeat");
    server->deduplicate = section_names(section, "deduplicate");
    /* A pasted block may have these, which mean nothing here. */
    section_get(section, "description");
    section_get(section, "alwaysLoad");
    section_close(section);
}

void read_servers(struct section *top)
{
    struct config *config = top->reading->config;
    add_caylex(top);
    struct section servers = section_open(top, "mcpServers");
    if (!servers.object)
        return;
    json_object_object_foreach(servers.object, name, value) {
        struct section section = section_of(&servers, name, value);
        if (section_bool(&section, "disabled", false))
            continue;
        if (strcmp(name, APP_TOOLS) == 0)
            section_fail(&servers, name, "that name is taken by the app's own tools");
        struct server_config *server = ARRAY_PUSH(config->servers, config->server_count);
        server->name = name;
        read_server(&section, server);
    }
    section_own(top, config->servers);
}
