/* common/oauth/access.c: a token for one request.
 *
 * A refresh token may be good only once, and an issuer that sees it twice may end the grant. So a
 * grant is refreshed only by the flow that holds its note "refresh:SERVER", which looks at the
 * grant again as it gets the note, and saves the new tokens before anything uses them. The others
 * go on with the old token while that lasts, and wait when it does not. */
#include <sodium.h>

#include "common/oauth/flow.h"

enum { CLAIM_MS = FETCH_MS + 10000, POLL_MS = 50, SCOPE_NOTE_MS = 7 * 24 * 3600 * 1000 };

static flow_step decide, decide_on_grant, look_before_saving;

uint64_t oauth_fingerprint(struct str access_token)
{
    unsigned char hash[crypto_generichash_BYTES_MIN];
    uint64_t fingerprint;
    crypto_generichash(hash, sizeof hash, (const void *)access_token.p, access_token.n, NULL, 0);
    memcpy(&fingerprint, hash, sizeof fingerprint);
    return fingerprint;
}

static bool acts_as_itself(const struct oauth_flow *flow)
{
    return flow->server->auth.oauth.as_itself;
}

static bool was_refused(const struct oauth_flow *flow)
{
    return flow->refusal.status &&
           flow->refusal.token == oauth_fingerprint(str_of(flow->grant.access_token));
}

static bool has_come(int64_t time)
{
    return time && wall_ms() >= time;
}

static bool is_usable(const struct oauth_flow *flow)
{
    return flow->grant.access_token && !was_refused(flow) && !has_come(flow->grant.expires_at);
}

static void give_token(struct oauth_flow *flow)
{
    flow->err = (struct err){ 0 };
    grant_put(&flow->result, &flow->grant);
    flow_end(flow);
}

static void ask_for_sign_in(struct oauth_flow *flow, const char *why)
{
    flow_fail(flow, ERR_FATAL, "sign_in_required", "the user must sign in, because %s", why);
}

static void on_scope_noted(struct oauth_flow *flow)
{
    AUTO_FREE char *why = xprintf("this needs more permissions than they have given (%s)",
                                  flow->scopes.n ? flow->scopes.p : "it does not say which");
    ask_for_sign_in(flow, why);
}

/* No refresh can widen a grant. The next sign-in asks for what the note holds. */
static void note_missing_scope(struct oauth_flow *flow)
{
    AUTO_FREE char *name = flow_scope_note(flow), *noted = json_strdup(flow_note(flow, name));
    scopes_add(&flow->scopes, noted);
    flow_swap(flow, name, NULL, flow->scopes.p, SCOPE_NOTE_MS, on_scope_noted);
}

static void on_saved(struct oauth_flow *flow)
{
    if (!json_true(flow_field(flow, "set")))
        look_before_saving(flow); /* It was sealed again, replaced or removed just now. */
    else if (flow->renewed)
        give_token(flow);
    else
        decide_on_grant(flow);
}

/* What was renewed must still be there: a new sign-in wins, and an erased user stays erased. */
static void save_if_wanted(struct oauth_flow *flow)
{
    AUTO(grant_clear) struct grant stored = { 0 };
    struct err err;
    if (!flow_open_grant(flow, &stored, &err))
        flow_fail_with(flow, &err);
    else if (acts_as_itself(flow) ? flow_has_claim(flow)
                                  : str_is(str_of(stored.refresh_token), flow->spent_token))
        flow_save(flow, true, on_saved);
    else if (acts_as_itself(flow))
        give_token(flow);
    else
        decide(flow);
}

static void look_before_saving(struct oauth_flow *flow)
{
    flow_look(flow, save_if_wanted);
}

static void on_renewed(struct oauth_flow *flow)
{
    flow->rescue = NULL;
    flow->renewed = true;
    look_before_saving(flow);
}

static void on_not_renewed(struct oauth_flow *flow)
{
    struct str error = flow_field(flow, "error");
    struct err cause = flow->err;
    bool ours_to_mend = acts_as_itself(flow) ||
                        (flow->server->auth.oauth.client_id && json_is(error, "invalid_client"));
    if (json_is(error, "invalid_grant") && !acts_as_itself(flow)) {
        flow->err = (struct err){ 0 };
        grant_set(&flow->grant.refresh_token, NULL);
        if (was_refused(flow))
            grant_set(&flow->grant.access_token, NULL);
        look_before_saving(flow);
    } else if (flow_open_grant(flow, &flow->grant, &cause) && is_usable(flow)) {
        give_token(flow);
    } else if (!err_is(&cause, "oauth_failed")) {
        flow_end(flow);
    } else {
        err_set(&flow->err, ERR_FATAL, ours_to_mend ? "unauthorized" : "sign_in_required", "%s; %s",
                cause.message, ours_to_mend ? "check its auth settings" : "the user must sign in");
        flow_end(flow);
    }
}

static void ask_as_itself(struct oauth_flow *flow)
{
    grant_set(&flow->grant.scope, flow->scopes.p);
    form_add(&flow->sent, "grant_type", "client_credentials");
    form_add(&flow->sent, "scope", flow->grant.scope);
    flow_get_tokens(flow, on_renewed);
}

static void on_discovered(struct oauth_flow *flow)
{
    flow_choose_client(flow, ask_as_itself);
}

static void renew(struct oauth_flow *flow)
{
    flow->rescue = on_not_renewed;
    flow->renewed = false;
    if (acts_as_itself(flow)) {
        if (flow->lacks_scope)
            scopes_add(&flow->scopes, flow->grant.scope);
        flow_discover(flow, on_discovered);
        return;
    }
    grant_set(&flow->spent_token, flow->grant.refresh_token);
    redactor_add(&flow->sent_secrets, str_of(flow->grant.access_token));
    form_add(&flow->sent, "grant_type", "refresh_token");
    flow_add_secret(flow, "refresh_token", flow->spent_token);
    flow_get_tokens(flow, on_renewed);
}

static void claim(struct oauth_flow *flow)
{
    if (!flow->note) {
        flow->note = xprintf("refresh:%s", flow->server->name);
        flow->give_up_at = now_ms() + (int64_t)2 * CLAIM_MS;
        uuid_random(flow->claim);
    }
    flow->must_finish = true;
    flow_swap(flow, flow->note, "", flow->claim, CLAIM_MS, decide);
}

static void decide_on_grant(struct oauth_flow *flow)
{
    const struct grant *grant = &flow->grant;
    bool renewable = acts_as_itself(flow) || grant->refresh_token;
    bool is_anothers_job = flow->note && !flow_has_claim(flow);
    if (is_usable(flow) && (!renewable || !has_come(grant->refresh_at) || is_anothers_job)) {
        give_token(flow);
    } else if (!renewable) {
        ask_for_sign_in(flow, grant->binding ? "their last sign-in has expired or was revoked"
                                             : "they have not connected an account");
    } else if (!flow->note) {
        claim(flow);
    } else if (!is_anothers_job) {
        renew(flow);
    } else if (flow->done && now_ms() < flow->give_up_at) {
        flow->must_finish = false;
        flow_pause(flow, POLL_MS, claim);
    } else {
        flow_fail(flow, ERR_TRANSIENT, "unavailable", "its token is still being refreshed");
    }
}

static void decide(struct oauth_flow *flow)
{
    const struct refusal *refusal = &flow->refusal;
    struct err err;
    if (!flow_open_grant(flow, &flow->grant, &err))
        flow_fail_with(flow, &err);
    else if (flow->lacks_scope && !acts_as_itself(flow) && (refusal->final || was_refused(flow)))
        note_missing_scope(flow);
    else if ((refusal->status == 403 && !flow->lacks_scope) ||
             (refusal->final && acts_as_itself(flow)))
        flow_fail(flow, ERR_FATAL, "unauthorized", "it refused the request (HTTP %ld)",
                  refusal->status);
    else if (refusal->final)
        ask_for_sign_in(flow, "it refuses their token even after a refresh");
    else
        decide_on_grant(flow);
}

struct oauth_flow *oauth_access(const struct config *config, const struct server_config *server,
                                struct vault *vault, const struct refusal *refusal,
                                store_done *done, void *arg)
{
    struct oauth_flow *flow = flow_new(config, done, arg);
    AUTO_FREE char *error = challenge_param(refusal->challenge, "error");
    AUTO_FREE char *scope = challenge_param(refusal->challenge, "scope");
    flow->server = server;
    flow->vault = vault;
    flow->refusal = *refusal;
    flow->refusal.challenge = NULL;
    flow->lacks_scope = refusal->status && str_is(str_of(error), "insufficient_scope");
    if (flow->lacks_scope)
        scopes_add(&flow->scopes, scope);
    flow_look(flow, decide);
    return flow;
}
