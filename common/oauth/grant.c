#include "common/oauth/grant.h"

#include <sodium.h>

#include "common/ids.h"
#include "common/json.h"

#define FIELD(name)                                                                                \
    {                                                                                              \
#name, offsetof(struct grant, name)                                                        \
    }

static const struct field {
    const char *name;
    size_t offset;
} fields[] = {
    FIELD(binding),      FIELD(resource),      FIELD(issuer),        FIELD(token_endpoint),
    FIELD(client_id),    FIELD(auth_method),   FIELD(client_secret), FIELD(scope),
    FIELD(access_token), FIELD(refresh_token), FIELD(verifier),      FIELD(redirect_uri),
    FIELD(return_url),
};

static char **slot(const struct grant *grant, const struct field *field)
{
    return (char **)((char *)grant + field->offset);
}

char *grant_binding(const struct server_config *server)
{
    const struct oauth_config *oauth = &server->auth.oauth;
    const char *parts[] = { server->url, oauth->client_id ? oauth->client_id : "",
                            oauth->issuer ? oauth->issuer : "", oauth->as_itself ? "itself" : "" };
    char *binding = xcalloc(1, UUID_STR_LEN);
    uuid_of_parts(binding, parts, COUNT(parts));
    return binding;
}

void grant_set(char **field, const char *text)
{
    char *copy = xstrdup(text);
    if (*field)
        sodium_memzero(*field, strlen(*field));
    free(*field);
    *field = copy;
}

void grant_take(char **field, struct str value)
{
    AUTO(buf_wipe) struct buf text = { 0 };
    json_decode(&text, value);
    if (text.n && strlen(text.p) == text.n)
        grant_set(field, text.p);
}

void grant_read(struct grant *grant, struct str json)
{
    grant_clear(grant);
    for (const struct field *field = fields; field < fields + COUNT(fields); field++)
        grant_take(slot(grant, field), json_get(json, field->name));
    grant->refresh_at = json_int(json_get(json, "refresh_at"), 0);
    grant->expires_at = json_int(json_get(json, "expires_at"), 0);
    grant->needs_iss = json_true(json_get(json, "needs_iss"));
}

void grant_put(struct buf *out, const struct grant *grant)
{
    json_open(out, NULL, '{');
    for (const struct field *field = fields; field < fields + COUNT(fields); field++)
        json_put_string(out, field->name, *slot(grant, field));
    json_put_int(out, "refresh_at", grant->refresh_at);
    json_put_int(out, "expires_at", grant->expires_at);
    json_put_bool(out, "needs_iss", grant->needs_iss);
    json_close(out, '}');
}

void grant_clear(struct grant *grant)
{
    for (const struct field *field = fields; field < fields + COUNT(fields); field++)
        grant_set(slot(grant, field), NULL);
    *grant = (struct grant){ 0 };
}
