#include "workers/tools/credentials.h"

#include <sodium.h>

#include "common/config/template.h"
#include "common/json.h"
#include "common/loop.h"

/* Redacting anything shorter would garble ordinary text. */
enum { SHORTEST_SECRET = 8, MOST_SECRETS = 256 };

struct credentials {
    const struct config *config;
    char *tenant, *user;
    struct buf secrets[MOST_SECRETS]; /* Handed out lately, as they would stand in a JSON string. */
    size_t secret_count;
};

struct credentials_lookup {
    struct credentials *credentials;
    struct credentials_request request;
    char session_id[37];
    credentials_done *done;
    void *arg;
    struct timer soon;
};

struct credentials *credentials_new(const struct config *config, struct owner owner)
{
    struct credentials *credentials = xcalloc(1, sizeof *credentials);
    credentials->config = config;
    credentials->tenant = xstrdup(owner.tenant);
    credentials->user = xstrdup(owner.user);
    return credentials;
}

void credentials_free(struct credentials *credentials)
{
    for (size_t i = 0; i < MOST_SECRETS; i++)
        buf_free(&credentials->secrets[i]);
    free(credentials->tenant);
    free(credentials->user);
    free(credentials);
}

struct owner credentials_owner(const struct credentials *credentials)
{
    return (struct owner){ credentials->tenant, credentials->user };
}

static void remember(struct credentials *credentials, struct str secret)
{
    AUTO_BUF escaped = { 0 };
    json_escape(&escaped, secret);
    for (size_t i = 0; i < MOST_SECRETS; i++)
        if (str_eq(buf_str(&credentials->secrets[i]), buf_str(&escaped)))
            return;
    if (secret.n >= SHORTEST_SECRET)
        buf_move(&credentials->secrets[credentials->secret_count++ % MOST_SECRETS], &escaped);
}

struct str credentials_redact(const struct credentials *credentials, struct str value,
                              struct buf *spare)
{
    for (size_t i = 0; value.n && i < MOST_SECRETS && credentials->secrets[i].n; i++) {
        struct str secret = buf_str(&credentials->secrets[i]), rest = value;
        struct buf clean = { 0 };
        for (const char *at; (at = memmem(rest.p, rest.n, secret.p, secret.n));) {
            buf_add(&clean, (struct str){ rest.p, (size_t)(at - rest.p) });
            buf_adds(&clean, "[redacted]");
            rest = str_skip(rest, (size_t)(at - rest.p) + secret.n);
        }
        if (clean.n) {
            buf_add(&clean, rest);
            buf_move(spare, &clean);
            value = buf_str(spare);
        }
    }
    return value;
}

static bool fill(void *arg, struct str name, struct buf *out, struct err *err)
{
    const struct credentials *credentials = arg;
    if (!str_is(name, "user") && !str_is(name, "tenant"))
        return err_set(err, ERR_FATAL, "missing_secret", "${%.*s} is not set", STR_ARG(name));
    buf_adds(out, str_is(name, "user") ? credentials->user : credentials->tenant);
    return true;
}

static bool add_caylex_token(struct credentials_lookup *lookup, struct pairs *values,
                             struct err *err)
{
    enum { VARIANT = sodium_base64_VARIANT_URLSAFE_NO_PADDING };
    struct credentials *credentials = lookup->credentials;
    AUTO_BUF key = { 0 };
    AUTO_BUF packed = { 0 };
    if (!template_fill(&key, lookup->request.server->auth.api_key, fill, credentials, err))
        return false;
    json_open(&packed, NULL, '{');
    json_put_string(&packed, "api_key", key.p);
    json_put_string(&packed, "user_email", credentials->user);
    json_put_string(&packed, "session_id", lookup->session_id);
    json_close(&packed, '}');
    size_t size = sodium_base64_encoded_len(packed.n, VARIANT);
    AUTO_FREE char *token = xcalloc(size, 1);
    sodium_bin2base64(token, size, (unsigned char *)packed.p, packed.n, VARIANT);
    remember(credentials, str_of(token));
    remember(credentials, buf_str(&key));
    *ARRAY_PUSH(values->items, values->count) =
        (struct pair){ "Authorization", xprintf("Bearer %s", token) };
    return true;
}

static bool resolve(struct credentials_lookup *lookup, struct pairs *values, struct err *err)
{
    struct credentials *credentials = lookup->credentials;
    const struct server_config *server = lookup->request.server;
    if (server && lookup->request.refused_status)
        return err_set(err, ERR_FATAL, "unauthorized",
                       "the server \"%s\" refused the credentials (HTTP %ld); check its key",
                       server->name, lookup->request.refused_status);
    const struct pairs *templates = !server       ? &credentials->config->anthropic.headers
                                    : server->url ? &server->headers
                                                  : &server->env;
    for (size_t i = 0; i < templates->count; i++) {
        struct buf value = { 0 };
        bool filled = template_fill(&value, templates->items[i].value, fill, credentials, err);
        *ARRAY_PUSH(values->items, values->count) =
            (struct pair){ templates->items[i].name, value.p };
        if (!filled)
            return false;
        if (strcasestr(templates->items[i].name, "key") ||
            strcasestr(templates->items[i].name, "auth"))
            remember(credentials,
                     str_skip(buf_str(&value), str_starts(buf_str(&value), "Bearer ") ? 7 : 0));
    }
    return !server || server->auth.type != AUTH_CAYLEX || add_caylex_token(lookup, values, err);
}

static void finish(void *arg)
{
    struct credentials_lookup *lookup = arg;
    struct pairs values = { 0 };
    struct err err;
    bool found = resolve(lookup, &values, &err);
    lookup->done(lookup->arg, found ? &values : NULL, found ? NULL : &err);
    for (size_t i = 0; i < values.count; i++)
        free((char *)values.items[i].value);
    free(values.items);
    credentials_cancel(lookup);
}

struct credentials_lookup *credentials_start(struct credentials *credentials,
                                             const struct credentials_request *request,
                                             credentials_done *done, void *arg)
{
    struct credentials_lookup *lookup = xcalloc(1, sizeof *lookup);
    *lookup = (struct credentials_lookup){ credentials, *request, .done = done, .arg = arg };
    if (request->session_id)
        strncpy(lookup->session_id, request->session_id, sizeof lookup->session_id - 1);
    timer_init(&lookup->soon, finish, lookup);
    timer_set(&lookup->soon, 0);
    return lookup;
}

void credentials_cancel(struct credentials_lookup *lookup)
{
    if (lookup)
        timer_free(&lookup->soon);
    free(lookup);
}
