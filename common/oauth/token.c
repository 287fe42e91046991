/* common/oauth/token.c: one request to the token endpoint. */
#include <sodium.h>

#include "common/oauth/flow.h"

enum { MOST_TOKEN_BYTES = 16 * 1024, EARLY_MS = 60000, LONGEST_LIFE_S = 1000000000 };

void flow_add_secret(struct oauth_flow *flow, const char *name, const char *value)
{
    redactor_add(&flow->sent_secrets, str_of(value));
    form_add(&flow->sent, name, value);
}

static void add_basic(struct oauth_flow *flow, struct curl_slist **headers, const char *secret)
{
    enum { VARIANT = sodium_base64_VARIANT_ORIGINAL };
    AUTO(buf_wipe) struct buf pair = { 0 }, value = { 0 };
    form_escape(&pair, flow->grant.client_id);
    buf_addc(&pair, ':');
    form_escape(&pair, secret);
    size_t size = sodium_base64_encoded_len(pair.n, VARIANT);
    buf_adds(&value, "Basic ");
    char *packed =
        sodium_bin2base64(buf_extend(&value, size), size, (void *)pair.p, pair.n, VARIANT);
    redactor_add(&flow->sent_secrets, str_of(secret));
    redactor_add(&flow->sent_secrets, str_of(packed));
    http_add_header(headers, "Authorization", value.p);
}

static bool authenticate(struct oauth_flow *flow, struct curl_slist **headers)
{
    const struct oauth_config *oauth = &flow->server->auth.oauth;
    const struct grant *grant = &flow->grant;
    const char *secret = oauth->client_id ? oauth->client_secret : grant->client_secret;
    struct str method = str_of(grant->auth_method);
    if (secret && !str_is(method, "client_secret_post") && !str_is(method, "none")) {
        add_basic(flow, headers, secret);
        return true;
    }
    form_add(&flow->sent, "client_id", grant->client_id);
    if (secret && str_is(method, "client_secret_post"))
        flow_add_secret(flow, "client_secret", secret);
    if (!oauth->private_key)
        return true;
    AUTO(buf_wipe) struct buf jwt = { 0 };
    if (!assertion_add(&jwt, oauth, grant->issuer))
        return false;
    form_add(&flow->sent, "client_assertion_type",
             "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
    flow_add_secret(flow, "client_assertion", jwt.p);
    return true;
}

static void take_lifetime(struct grant *grant, struct str seconds)
{
    /* Some issuers give it as a string. */
    AUTO_FREE char *text = json_strdup(seconds);
    int64_t life = text ? strtoll(text, NULL, 10) : json_int(seconds, 0);
    grant->refresh_at = grant->expires_at = 0;
    if (life <= 0 || life > LONGEST_LIFE_S)
        return;
    life *= 1000;
    grant->expires_at = wall_ms() + life;
    grant->refresh_at = grant->expires_at - (life / 2 < EARLY_MS ? life / 2 : EARLY_MS);
}

static bool is_bearer_token(const struct oauth_flow *flow, struct str token)
{
    AUTO_FREE char *type = json_strdup(flow_field(flow, "token_type"));
    return (!type || strcasecmp(type, "bearer") == 0) && token.n <= MOST_TOKEN_BYTES &&
           strlen(token.p) == token.n && http_is_header_value(token.p);
}

static void on_tokens(struct oauth_flow *flow)
{
    struct grant *grant = &flow->grant;
    AUTO(buf_wipe) struct buf token = { 0 };
    json_decode(&token, flow_field(flow, "access_token"));
    if (flow->status >= 300 || token.n == 0) {
        AUTO_FREE char *objection = flow_objection(flow);
        flow_fail(flow, ERR_PERMANENT, "oauth_failed", "%s gave no token (%s)", grant->issuer,
                  objection);
    } else if (!is_bearer_token(flow, buf_str(&token))) {
        flow_fail(flow, ERR_PERMANENT, "oauth_failed",
                  "%s gave a token that is not a bearer token of at most 16 KiB", grant->issuer);
    } else {
        grant_set(&grant->access_token, token.p);
        grant_take(&grant->refresh_token, flow_field(flow, "refresh_token"));
        take_lifetime(grant, flow_field(flow, "expires_in"));
        flow->then(flow);
    }
}

void flow_get_tokens(struct oauth_flow *flow, flow_step *then)
{
    struct curl_slist *headers = NULL;
    if (!authenticate(flow, &headers)) {
        flow_fail(flow, ERR_FATAL, "config",
                  "auth.private_key must be an unencrypted RSA or P-256 key in PEM");
        return;
    }
    http_add_header(&headers, "Content-Type", "application/x-www-form-urlencoded");
    form_add(&flow->sent, "resource", flow->grant.resource);
    flow->then = then;
    flow_fetch(flow, flow->grant.token_endpoint, headers, on_tokens);
}
