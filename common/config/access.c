/* common/config/access.c: keys, and the settings of whatever is reached or offered over HTTP. */
#include <sodium.h>

#include "common/config/section.h"
#include "common/signing.h"

static const char *read_master_key(struct section *top, const char *key, const char *variable)
{
    section_default_from(top, key, variable);
    const char *hex = section_string(top, key, NULL);
    if (hex && (strlen(hex) != 64 || strspn(hex, "0123456789abcdefABCDEF") != 64))
        section_fail(top, key, "must be 64 hex digits, as `openssl rand -hex 32` gives");
    return hex;
}

void read_master_keys(struct section *top)
{
    struct config *config = top->reading->config;
    config->master_key = read_master_key(top, "master_key", "TURNQ_MASTER_KEY");
    config->previous_master_key =
        read_master_key(top, "previous_master_key", "TURNQ_PREVIOUS_MASTER_KEY");
    if (config->previous_master_key && !config->master_key)
        section_fail(top, "previous_master_key", "needs a master_key beside it");
}

static void read_listen(struct section *top, struct api_config *api)
{
    section_default_from(top, "listen", "TURNQ_LISTEN");
    json_object *given = json_object_object_get(top->object, "listen");
    api->listen_is_default = !given;
    if (given && strcmp(json_object_get_string(given), "false") == 0) {
        section_get(top, "listen");
        return;
    }
    api->listen = section_string(top, "listen", "127.0.0.1:8750");
    const char *colon = strrchr(api->listen, ':');
    char *stop = NULL;
    long port = colon ? strtol(colon + 1, &stop, 10) : -1;
    if (port < 0 || port > 65535 || *stop || stop == colon + 1 || colon == api->listen ||
        strchr(api->listen, '/'))
        section_fail(top, "listen", "must be ADDRESS:PORT, or false for no HTTP");
}

static void read_signing_secret(struct section *top, struct config *config)
{
    section_default_from(top, "signing_secret", "TURNQ_SIGNING_SECRET");
    const char *secret = config->signing_secret = section_string(top, "signing_secret", NULL);
    if (secret && !signing_accepts(secret))
        section_fail(top, "signing_secret",
                     "must be whsec_ and the base64 of 16 to 256 random bytes");
}

static void read_otlp(struct section *top, struct api_config *api)
{
    struct section section = section_open(top, "otlp");
    section_default_from(&section, "url", "OTEL_EXPORTER_OTLP_ENDPOINT");
    api->otlp_url = section_base_url(&section, "url", NULL);
    api->otlp_headers = section_headers(&section, "headers");
    for (size_t i = 0; i < api->otlp_headers.count; i++) {
        struct pair *header = &api->otlp_headers.items[i];
        header->value = section_plain(&section, "headers", header->value);
    }
    section_close(&section);
}

void read_api(struct section *top)
{
    struct config *config = top->reading->config;
    struct api_config *api = &config->api;
    read_listen(top, api);
    section_default_from(top, "api_token", "TURNQ_API_TOKEN");
    const char *token = section_string(top, "api_token", NULL); /* A file's line end may follow. */
    api->token = token ? section_own(top, str_dup(str_trim(str_of(token)))) : NULL;
    if (api->token && !*api->token)
        section_fail(top, "api_token", "is empty");
    AUTO_FREE char *own_url = xprintf("http://%s", api->listen ? api->listen : "127.0.0.1:8750");
    api->public_url = section_base_url(top, "public_url", own_url);
    api->cors_origins = section_names(top, "cors_origins");
    for (size_t i = 0; i < api->cors_origins.count; i++) {
        const char *origin = api->cors_origins.items[i], *scheme_end = strstr(origin, "://");
        if (scheme_end ? strchr(scheme_end + 3, '/') != NULL : *origin != '*')
            section_fail(top, "cors_origins", "%s: must be SCHEME://HOST[:PORT], with no / after",
                         origin);
    }
    api->webhook_url = section_url(top, "webhook_url", NULL);
    read_signing_secret(top, config);
    read_otlp(top, api);
}

/* A provider's limits and trouble go with the key, so the fleet must be able to tell keys apart. */
static void name_key(struct section *top, struct anthropic_config *anthropic)
{
    AUTO_BUF all = { 0 };
    buf_adds(&all, anthropic->base_url);
    for (size_t i = 0; i < anthropic->headers.count; i++)
        buf_adds(&all, anthropic->headers.items[i].value);
    anthropic->key_scope = strstr(all.p, "${secret.")          ? KEY_OF_USER
                           : strstr(all.p, "${tenant_secret.") ? KEY_OF_TENANT
                                                               : KEY_OF_ALL;
    unsigned char hash[16];
    char hex[17];
    crypto_generichash(hash, sizeof hash, (unsigned char *)all.p, all.n, NULL, 0);
    sodium_bin2hex(hex, sizeof hex, hash, 8);
    anthropic->key_name =
        anthropic->key_scope == KEY_OF_ALL ? section_own(top, xstrdup(hex)) : "own/";
}

void read_anthropic(struct section *top)
{
    struct anthropic_config *anthropic = &top->reading->config->anthropic;
    struct section section = section_open(top, "anthropic");
    section_default_from(&section, "base_url", "ANTHROPIC_BASE_URL");
    anthropic->base_url = section_base_url(&section, "base_url", "https://api.anthropic.com");
    anthropic->version = section_string(&section, "version", "2026-10-21");
    anthropic->requests_per_minute = section_int(&section, "requests_per_minute", 0, 0, MAX_TOKENS);
    anthropic->tokens_per_minute = section_int(&section, "tokens_per_minute", 0, 0, MAX_TOKENS);

    section_default_from(&section, "api_key", "ANTHROPIC_API_KEY");
    const char *key = section_template(&section, "api_key");
    struct pairs extra = section_headers(&section, "headers"), *headers = &anthropic->headers;
    for (size_t i = 0; i < extra.count; i++)
        *ARRAY_PUSH(headers->items, headers->count) = extra.items[i];
    if (key && *key)
        *ARRAY_PUSH(headers->items, headers->count) = (struct pair){ "x-api-key", key };
    section_own(top, headers->items);
    name_key(top, anthropic);
    section_close(&section);
}
