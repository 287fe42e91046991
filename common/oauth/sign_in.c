/* common/oauth/sign_in.c: the authorization code flow, with PKCE.
 *
 * A sign-in is the user's note "sign_in:ID", which holds in turn the sealed grant to be, the claim
 * of the callback that got it, and "ended:" with any error. The `state` that travels with the
 * browser says whose note that is, and is sealed, so the issuer can neither read nor forge it. */
#include <sodium.h>

#include "common/oauth/flow.h"
#include "common/url.h"

enum { POLL_MS = 250, MOST_ERROR_BYTES = 60, MOST_RETURN_URL_BYTES = 2048 };

static const char state_holder[] = "oauth"; /* No owner_name() is this. */

static void refuse(struct oauth_flow *flow, const char *code, const char *message)
{
    struct err err;
    err_set(&err, ERR_PERMANENT, code, "%s", message);
    flow_fail_with(flow, &err);
}

static void refuse_stale(struct oauth_flow *flow)
{
    refuse(flow, "invalid_sign_in", "this sign-in is unknown, used or expired; start it again");
}

/* Points the flow at the sign-in `id`. */
static bool enter(struct oauth_flow *flow, struct store *store, const struct keyring *master,
                  const struct sign_in *wanted, const char *id)
{
    const struct server_config *server = flow->server = config_server(flow->config, wanted->server);
    if (!server) {
        refuse(flow, "not_found", "the config has no server of that name");
    } else if (server->auth.type != AUTH_OAUTH || server->auth.oauth.as_itself) {
        flow_fail(flow, ERR_PERMANENT, "invalid_request",
                  "users do not sign in to it: its auth is not OAuth with authorization_code");
    } else {
        vault_init(&flow->own_vault, store, master, wanted->owner);
        flow->note = xprintf("sign_in:%s", id);
        return true;
    }
    return false;
}

static struct keyring *load_master(struct oauth_flow *flow)
{
    struct err err;
    struct keyring *master = keyring_load(flow->config, &err);
    if (!master)
        flow_fail_with(flow, &err);
    return master;
}

/* Making the link */

static void add_challenge(struct buf *url, struct grant *grant)
{
    unsigned char random[32], hash[crypto_hash_sha256_BYTES];
    struct buf verifier = { 0 };
    AUTO_BUF challenge = { 0 };
    randombytes_buf(random, sizeof random);
    base64url_add(&verifier, (struct str){ (char *)random, sizeof random });
    crypto_hash_sha256(hash, (void *)verifier.p, verifier.n);
    base64url_add(&challenge, (struct str){ (char *)hash, sizeof hash });
    grant->verifier = verifier.p;
    form_add(url, "code_challenge", challenge.p);
    form_add(url, "code_challenge_method", "S256");
}

static char *authorization_endpoint(const struct oauth_flow *flow)
{
    return json_strdup(json_get(buf_str(&flow->metadata), "authorization_endpoint"));
}

static void make_link(struct oauth_flow *flow)
{
    struct grant *grant = &flow->grant;
    struct str metadata = buf_str(&flow->metadata);
    AUTO_FREE char *endpoint = authorization_endpoint(flow);
    grant_set(&grant->scope, flow->scopes.p);
    grant_set(&grant->return_url, flow->return_url);
    grant->redirect_uri = xprintf("%s" OAUTH_CALLBACK, flow->config->api.public_url);
    grant->needs_iss =
        json_true(json_get(metadata, "authorization_response_iss_parameter_supported"));

    AUTO(buf_wipe) struct buf url = { 0 }, json = { 0 };
    query_open(&url, endpoint);
    form_add(&url, "response_type", "code");
    form_add(&url, "client_id", grant->client_id);
    form_add(&url, "redirect_uri", grant->redirect_uri);
    form_add(&url, "resource", grant->resource);
    form_add(&url, "scope", grant->scope);
    add_challenge(&url, grant);
    form_add(&url, "state", flow->state);
    json_open(&flow->result, NULL, '{');
    json_put_string(&flow->result, "id", strchr(flow->note, ':') + 1);
    json_put_string(&flow->result, "url", url.p);
    json_put_int(&flow->result, "expires_at", wall_ms() + SIGN_IN_MS);
    json_close(&flow->result, '}');

    const struct vault *vault = flow->vault;
    grant_put(&json, grant);
    AUTO_FREE char *sealed = keyring_seal(vault->keys, keyring_newest(vault->keys), vault->holder,
                                          flow->note, buf_str(&json));
    flow_swap(flow, flow->note, "", sealed, SIGN_IN_MS, flow_end);
}

/* The new grant replaces the old, so it must cover what that did, and what that was missing. */
static void add_earlier_scopes(struct oauth_flow *flow)
{
    AUTO(grant_clear) struct grant old = { 0 };
    AUTO_FREE char *name = flow_scope_note(flow), *missing = json_strdup(flow_note(flow, name));
    struct err ignored;
    if (flow_open_grant(flow, &old, &ignored) && str_is(str_of(old.issuer), flow->grant.issuer)) {
        scopes_add(&flow->scopes, old.scope);
        scopes_add(&flow->scopes, missing);
    }
}

static void on_discovered(struct oauth_flow *flow)
{
    AUTO_FREE char *endpoint = authorization_endpoint(flow);
    if (!flow_check_url(flow, "its authorization endpoint", endpoint))
        return;
    if (!issuer_lists(flow, "code_challenge_methods_supported", "S256")) {
        flow_fail(flow, ERR_PERMANENT, "oauth_failed", "%s does not offer PKCE with S256",
                  flow->grant.issuer);
        return;
    }
    add_earlier_scopes(flow);
    /* Asked for alone, it would take the place of the issuer's default scopes. */
    if (flow->scopes.n && issuer_lists(flow, "scopes_supported", "offline_access"))
        scopes_add(&flow->scopes, "offline_access");
    flow_choose_client(flow, make_link);
}

static void discover(struct oauth_flow *flow)
{
    flow_discover(flow, on_discovered);
}

static char *seal_state(const struct keyring *master, const struct sign_in *wanted, const char *id)
{
    AUTO_BUF json = { 0 };
    json_open(&json, NULL, '[');
    json_put_string(&json, NULL, wanted->owner.tenant);
    json_put_string(&json, NULL, wanted->owner.user);
    json_put_string(&json, NULL, wanted->server);
    json_put_string(&json, NULL, id);
    json_close(&json, ']');
    struct keyring *keys = keyring_derive(master, state_holder);
    char *state = keyring_seal(keys, keyring_newest(keys), state_holder, "state", buf_str(&json));
    keyring_free(keys);
    return state;
}

struct oauth_flow *oauth_sign_in(const struct config *config, struct store *store,
                                 const struct sign_in *wanted, store_done *done, void *arg)
{
    struct oauth_flow *flow = flow_new(config, done, arg);
    AUTO_FREE char *return_origin = url_origin(wanted->return_url);
    if (wanted->return_url &&
        (!return_origin || strlen(wanted->return_url) > MOST_RETURN_URL_BYTES)) {
        refuse(flow, "invalid_request", "return_url must be an http or https URL of up to 2 KiB");
        return flow;
    }
    char id[UUID_STR_LEN];
    uuid_random(id);
    struct keyring *master = load_master(flow);
    if (master && enter(flow, store, master, wanted, id)) {
        flow->state = seal_state(master, wanted, id);
        flow->return_url = xstrdup(wanted->return_url);
        flow_look(flow, discover);
    }
    keyring_free(master);
    return flow;
}

/* The callback */

/* The user may have been erased while the issuer was being asked. */
static void save_if_wanted(struct oauth_flow *flow)
{
    if (flow_has_claim(flow))
        flow_save(flow, false, flow_end);
    else
        refuse_stale(flow);
}

static void on_tokens(struct oauth_flow *flow)
{
    grant_set(&flow->grant.verifier, NULL);
    grant_set(&flow->grant.return_url, NULL);
    flow_look(flow, save_if_wanted);
}

static void exchange_code(struct oauth_flow *flow)
{
    const struct grant *grant = &flow->grant;
    if (flow->iss ? strcmp(flow->iss, grant->issuer) != 0 : grant->needs_iss) {
        flow_fail(flow, ERR_PERMANENT, "invalid_sign_in", "the answer did not come from %s",
                  grant->issuer);
    } else if (flow->error || !flow->code) {
        const char *error = flow->error ? flow->error : "no_code";
        size_t plain = strspn(error, "abcdefghijklmnopqrstuvwxyz_");
        flow_fail(flow, ERR_PERMANENT, "sign_in_denied", "the sign-in was not granted (%.*s)",
                  STR_ARG(str_head((struct str){ error, plain }, MOST_ERROR_BYTES)));
    } else {
        form_add(&flow->sent, "grant_type", "authorization_code");
        form_add(&flow->sent, "redirect_uri", grant->redirect_uri);
        flow_add_secret(flow, "code", flow->code);
        flow_add_secret(flow, "code_verifier", grant->verifier);
        flow_get_tokens(flow, on_tokens);
    }
}

/* Missing scopes are asked for once, so one that the issuer rejects cannot block every sign-in. */
static void on_claimed(struct oauth_flow *flow)
{
    if (!flow_has_claim(flow)) {
        refuse_stale(flow);
        return;
    }
    AUTO_FREE char *name = flow_scope_note(flow);
    json_open(&flow->result, NULL, '{');
    json_put_string(&flow->result, "server", flow->server->name);
    json_put_string(&flow->result, "return_url", flow->grant.return_url);
    json_close(&flow->result, '}');
    flow_swap(flow, name, NULL, "", 0, exchange_code);
}

static void claim(struct oauth_flow *flow)
{
    AUTO_FREE char *sealed = json_strdup(flow_note(flow, flow->note));
    AUTO_FREE char *binding = grant_binding(flow->server);
    struct err ignored;
    char *json = sealed ? keyring_open(flow->vault->keys, flow->vault->holder, flow->note,
                                       str_of(sealed), &ignored)
                        : NULL;
    grant_read(&flow->grant, str_of(json));
    sodium_free(json);
    if (!str_is(str_of(flow->grant.binding), binding)) {
        refuse_stale(flow);
        return;
    }
    uuid_random(flow->claim);
    flow->leaves_outcome = true;
    flow_swap(flow, flow->note, sealed, flow->claim, SIGN_IN_MS, on_claimed);
}

static bool enter_by_state(struct oauth_flow *flow, struct store *store,
                           const struct keyring *master, const char *state)
{
    struct err ignored;
    struct keyring *keys = keyring_derive(master, state_holder);
    char *json = state ? keyring_open(keys, state_holder, "state", str_of(state), &ignored) : NULL;
    keyring_free(keys);
    if (!json) {
        refuse_stale(flow);
        return false;
    }
    struct str parts = str_of(json);
    AUTO_FREE char *tenant = json_strdup(json_at(parts, 0)), *user = json_strdup(json_at(parts, 1));
    AUTO_FREE char *server = json_strdup(json_at(parts, 2)), *id = json_strdup(json_at(parts, 3));
    sodium_free(json);
    return enter(flow, store, master, &(struct sign_in){ { tenant, user }, server, NULL }, id);
}

struct oauth_flow *oauth_finish(const struct config *config, struct store *store,
                                const struct oauth_callback *callback, store_done *done, void *arg)
{
    struct oauth_flow *flow = flow_new(config, done, arg);
    flow->code = xstrdup(callback->code);
    flow->iss = xstrdup(callback->iss);
    flow->error = xstrdup(callback->error);
    struct keyring *master = load_master(flow);
    if (master && enter_by_state(flow, store, master, callback->state))
        flow_look(flow, claim);
    keyring_free(master);
    return flow;
}

/* Waiting for it */

static flow_step check_outcome;

static void look_for_outcome(struct oauth_flow *flow)
{
    flow_look(flow, check_outcome);
}

static void check_outcome(struct oauth_flow *flow)
{
    AUTO_FREE char *note = json_strdup(flow_note(flow, flow->note));
    if (!note)
        refuse_stale(flow);
    else if (!str_starts(str_of(note), OUTCOME))
        flow_pause(flow, POLL_MS, look_for_outcome);
    else if (note[strlen(OUTCOME)])
        refuse(flow, "oauth_failed", note + strlen(OUTCOME));
    else
        flow_end(flow);
}

struct oauth_flow *oauth_await(const struct config *config, struct store *store,
                               const struct sign_in *wanted, const char *id, store_done *done,
                               void *arg)
{
    struct oauth_flow *flow = flow_new(config, done, arg);
    if (enter(flow, store, NULL, wanted, id))
        look_for_outcome(flow);
    return flow;
}
