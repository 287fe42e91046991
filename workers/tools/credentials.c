#include "workers/tools/credentials.h"

#include <sodium.h>

#include "common/config/template.h"
#include "common/http.h"
#include "common/ids.h"
#include "common/json.h"
#include "common/loop.h"
#include "common/vault/guess.h"

#define BEARER "Bearer "

struct credentials {
    const struct config *config;
    char *tenant, *user;
    struct vault users, tenants;
    struct redactor handed_out;
};

struct credentials_lookup {
    struct credentials *credentials;
    const struct server_config *server;
    char session_id[UUID_STR_LEN];
    struct refusal refusal; /* Owns its challenge. */
    credentials_done *done;
    void *arg;
    struct timer soon;
    struct redis_call *reading;
    struct oauth_flow *oauth;
    struct pairs values;
    struct str secrets; /* While it resolves: the user's and the tenant's, sealed. */
};

struct credentials *credentials_new(const struct config *config, struct store *store,
                                    struct owner owner)
{
    struct credentials *credentials = xcalloc(1, sizeof *credentials);
    credentials->config = config;
    credentials->tenant = xstrdup(owner.tenant);
    credentials->user = xstrdup(owner.user);
    vault_init(&credentials->users, store, NULL, owner);
    vault_init(&credentials->tenants, store, NULL, (struct owner){ owner.tenant, NULL });
    return credentials;
}

void credentials_put_keys(struct buf *out, const char *key, const struct keyring *master,
                          struct owner owner)
{
    AUTO(vault_clear) struct vault users, tenants;
    vault_init(&users, NULL, master, owner);
    vault_init(&tenants, NULL, master, (struct owner){ owner.tenant, NULL });
    json_open(out, key, '{');
    keyring_put(out, "user", users.keys);
    keyring_put(out, "tenant", tenants.keys);
    json_close(out, '}');
}

void credentials_take_keys(struct credentials *credentials, struct str keys)
{
    keyring_free(credentials->users.keys);
    keyring_free(credentials->tenants.keys);
    credentials->users.keys = keyring_read(json_get(keys, "user"));
    credentials->tenants.keys = keyring_read(json_get(keys, "tenant"));
}

void credentials_free(struct credentials *credentials)
{
    redactor_clear(&credentials->handed_out);
    vault_clear(&credentials->users);
    vault_clear(&credentials->tenants);
    free(credentials->tenant);
    free(credentials->user);
    free(credentials);
}

struct owner credentials_owner(const struct credentials *credentials)
{
    return (struct owner){ credentials->tenant, credentials->user };
}

struct str credentials_redact(const struct credentials *credentials, struct str value,
                              struct buf *spare)
{
    return redactor_apply(&credentials->handed_out, value, spare);
}

static bool explain_missing(const struct credentials *credentials, bool of_tenant, const char *name,
                            struct err *err)
{
    if (of_tenant && !*credentials->tenant)
        return err_set(err, ERR_FATAL, "missing_secret",
                       "the tenant's secret \"%s\" is needed, but the job names no tenant", name);
    AUTO_BUF whose = { 0 };
    if (*credentials->tenant)
        add_shell_option(&whose, "--tenant", credentials->tenant);
    if (!of_tenant)
        add_shell_option(&whose, "--user", credentials->user);
    return err_set(err, ERR_FATAL, "missing_secret",
                   "the secret \"%s\" is not set; set it with: turnq secret set%s %s", name,
                   whose.p, name);
}

static bool fills_headers(const struct credentials_lookup *lookup)
{
    return !lookup->server || !lookup->server->command;
}

/* HTTP drops the spacing around a value, so a server would take "ada " for "ada". */
static bool fill_name(const struct credentials_lookup *lookup, const char *name, struct buf *out,
                      struct err *err)
{
    if (fills_headers(lookup) && str_trim(str_of(name)).n != strlen(name))
        return err_set(err, ERR_FATAL, "invalid_secret",
                       "a header cannot name a user or tenant that begins or ends with spacing");
    buf_adds(out, name);
    return true;
}

static bool fill(void *arg, struct str placeholder, struct buf *out, struct err *err)
{
    const struct credentials_lookup *lookup = arg;
    struct credentials *credentials = lookup->credentials;
    if (str_is(placeholder, "user"))
        return fill_name(lookup, credentials->user, out, err);
    if (str_is(placeholder, "tenant"))
        return fill_name(lookup, credentials->tenant, out, err);
    bool of_tenant = str_starts(placeholder, "tenant_");
    AUTO_FREE char *name =
        str_dup(str_skip(placeholder, strlen(of_tenant ? "tenant_secret." : "secret.")));
    char *value = vault_open(of_tenant ? &credentials->tenants : &credentials->users,
                             json_at(lookup->secrets, of_tenant), name, err);
    if (!value)
        return err_is(err, "missing_secret") && explain_missing(credentials, of_tenant, name, err);
    redactor_add(&credentials->handed_out, str_of(value));
    guess_token(&credentials->handed_out, str_of(value));
    guess_password(&credentials->handed_out, value);
    buf_adds(out, value);
    sodium_free(value);
    return true;
}

static bool add_caylex_token(struct credentials_lookup *lookup, struct pairs *values,
                             struct err *err)
{
    enum { VARIANT = sodium_base64_VARIANT_URLSAFE_NO_PADDING };
    struct credentials *credentials = lookup->credentials;
    AUTO(buf_wipe) struct buf key = { 0 }, packed = { 0 };
    if (!template_fill(&key, lookup->server->auth.api_key, fill, lookup, err))
        return false;
    json_open(&packed, NULL, '{');
    json_put_string(&packed, "api_key", key.p);
    json_put_string(&packed, "user_email", credentials->user);
    json_put_string(&packed, "session_id", lookup->session_id);
    json_close(&packed, '}');
    size_t size = sodium_base64_encoded_len(packed.n, VARIANT);
    struct buf header = { 0 };
    buf_adds(&header, BEARER);
    char *token = sodium_bin2base64(buf_extend(&header, size), size, (unsigned char *)packed.p,
                                    packed.n, VARIANT);
    redactor_add(&credentials->handed_out, buf_str(&key));
    redactor_add(&credentials->handed_out, str_of(token));
    *ARRAY_PUSH(values->items, values->count) = (struct pair){ "Authorization", header.p };
    return true;
}

/* A server is also given its url or its arguments, and may quote them. */
static void guess_in_address(struct redactor *redactor, const struct server_config *server)
{
    const char *const *args = server->args.items;
    if (server->url)
        guess_inside(redactor, server->url);
    for (size_t i = 0; i < server->args.count; i++) {
        bool follows_option = i > 0 && *args[i - 1] == '-' && !strchr(args[i - 1], '=');
        guess_named(redactor, follows_option && *args[i] != '-' ? args[i - 1] : "", args[i]);
    }
}

static const struct pairs *templates_for(const struct credentials_lookup *lookup)
{
    const struct server_config *server = lookup->server;
    return !server       ? &lookup->credentials->config->anthropic.headers
           : server->url ? &server->headers
                         : &server->env;
}

static bool resolve(struct credentials_lookup *lookup, struct pairs *values, struct err *err)
{
    const struct server_config *server = lookup->server;
    const struct pairs *templates = templates_for(lookup);
    if (server && lookup->refusal.status && server->auth.type != AUTH_OAUTH)
        return err_set(err, ERR_FATAL, "unauthorized",
                       "the server \"%s\" refused the credentials (HTTP %ld); check its key",
                       server->name, lookup->refusal.status);
    for (const struct pair *template = templates->items; values->count < templates->count;
         template ++) {
        struct buf value = { 0 };
        bool filled = template_fill(&value, template->value, fill, lookup, err);
        *ARRAY_PUSH(values->items, values->count) = (struct pair){ template->name, value.p };
        if (!filled)
            return false;
        if (fills_headers(lookup) && !http_is_header_value(value.p))
            return err_set(err, ERR_FATAL, "invalid_secret",
                           "the header %s would hold a line break or another control character; "
                           "check what is put into it",
                           template->name);
        if (!strstr(template->value, "${"))
            guess_named(&lookup->credentials->handed_out, template->name, value.p);
    }
    if (server)
        guess_in_address(&lookup->credentials->handed_out, server);
    return !server || server->auth.type != AUTH_CAYLEX || add_caylex_token(lookup, values, err);
}

static void finish(struct credentials_lookup *lookup, const struct err *err)
{
    lookup->done(lookup->arg, err ? NULL : &lookup->values, err);
    credentials_cancel(lookup);
}

static void on_token(void *arg, struct str tokens, const struct err *err)
{
    struct credentials_lookup *lookup = arg;
    lookup->oauth = NULL;
    if (!err) {
        AUTO(buf_wipe) struct buf access = { 0 }, refresh = { 0 };
        json_decode(&access, json_get(tokens, "access_token"));
        json_decode(&refresh, json_get(tokens, "refresh_token"));
        redactor_add(&lookup->credentials->handed_out, buf_str(&access));
        redactor_add(&lookup->credentials->handed_out, buf_str(&refresh));
        *ARRAY_PUSH(lookup->values.items, lookup->values.count) =
            (struct pair){ "Authorization", xprintf(BEARER "%s", access.p) };
    }
    finish(lookup, err);
}

uint64_t credentials_fingerprint(const struct pairs *values)
{
    struct str last = values->count ? str_of(values->items[values->count - 1].value) : NO_STR;
    return str_starts(last, BEARER) ? oauth_fingerprint(str_skip(last, strlen(BEARER))) : 0;
}

static void on_secrets(void *arg, struct str secrets, const struct err *problem)
{
    struct credentials_lookup *lookup = arg;
    struct credentials *credentials = lookup->credentials;
    struct err err;
    lookup->reading = NULL;
    lookup->secrets = secrets;
    if (!problem && !resolve(lookup, &lookup->values, &err))
        problem = &err;
    if (problem || !lookup->server || lookup->server->auth.type != AUTH_OAUTH)
        finish(lookup, problem);
    else
        lookup->oauth = oauth_access(credentials->config, lookup->server, &credentials->users,
                                     &lookup->refusal, on_token, lookup);
}

static void without_secrets(void *lookup)
{
    on_secrets(lookup, NO_STR, NULL);
}

static bool needs_secrets(const struct credentials_lookup *lookup)
{
    const struct pairs *templates = templates_for(lookup);
    bool needs = lookup->server && str_contains(str_of(lookup->server->auth.api_key), "secret.");
    for (size_t i = 0; i < templates->count; i++)
        needs |= strstr(templates->items[i].value, "secret.") != NULL;
    return needs;
}

struct credentials_lookup *credentials_start(struct credentials *credentials,
                                             const struct credentials_request *request,
                                             credentials_done *done, void *arg)
{
    struct credentials_lookup *lookup = xcalloc(1, sizeof *lookup);
    *lookup = (struct credentials_lookup){ credentials, request->server,
                                           .refusal = request->refusal, .done = done, .arg = arg };
    lookup->refusal.challenge = xstrdup(request->refusal.challenge);
    if (request->session_id)
        strncpy(lookup->session_id, request->session_id, sizeof lookup->session_id - 1);
    if (needs_secrets(lookup)) {
        const struct str holders[] = { str_of(credentials->users.holder),
                                       str_of(credentials->tenants.holder) };
        lookup->reading =
            store_secrets(credentials->users.store, holders, COUNT(holders), on_secrets, lookup);
    } else {
        timer_init(&lookup->soon, without_secrets, lookup);
        timer_set(&lookup->soon, 0);
    }
    return lookup;
}

void credentials_cancel(struct credentials_lookup *lookup)
{
    if (!lookup)
        return;
    redis_cancel(lookup->reading);
    oauth_cancel(lookup->oauth);
    timer_free(&lookup->soon);
    for (size_t i = 0; i < lookup->values.count; i++) {
        char *value = (char *)lookup->values.items[i].value;
        sodium_memzero(value, str_of(value).n);
        free(value);
    }
    free(lookup->values.items);
    free((char *)lookup->refusal.challenge);
    free(lookup);
}
