/* common/oauth/client.c: who we are to an issuer: the client in the config, else the one that our
 * metadata document describes, else one that we register (RFC 7591). */
#include "common/oauth/flow.h"

void oauth_put_client(struct buf *out, const struct config *config, const char *url,
                      const char *auth_method, const char *scope)
{
    AUTO_FREE char *callback = xprintf("%s" OAUTH_CALLBACK, config->api.public_url);
    json_open(out, NULL, '{');
    json_put_string(out, "client_id", url);
    json_put_string(out, "client_name", "turnq");
    /* OpenID providers let only a native client be called back without https. */
    json_put_string(out, "application_type",
                    strncasecmp(callback, "https:", 6) == 0 ? "web" : "native");
    json_open(out, "redirect_uris", '[');
    json_put_string(out, NULL, callback);
    json_close(out, ']');
    json_put(out, "grant_types", str_of("[\"authorization_code\",\"refresh_token\"]"));
    json_put(out, "response_types", str_of("[\"code\"]"));
    json_put_string(out, "token_endpoint_auth_method", auth_method);
    json_put_string(out, "scope", scope);
    json_close(out, '}');
}

static bool accepts(const struct oauth_flow *flow, const char *auth_method)
{
    return issuer_lists(flow, "token_endpoint_auth_methods_supported", auth_method);
}

static const char *method_for_secret(const struct oauth_flow *flow)
{
    bool in_form = flow->server->auth.oauth.secret_in_form ||
                   (accepts(flow, "client_secret_post") && !accepts(flow, "client_secret_basic"));
    return in_form ? "client_secret_post" : "client_secret_basic";
}

/* Basic comes last: some issuers that list it look for the client's id only in the form. */
static const char *method_to_register(const struct oauth_flow *flow)
{
    return accepts(flow, "none")                 ? "none"
           : accepts(flow, "client_secret_post") ? "client_secret_post"
                                                 : "client_secret_basic";
}

static void on_registered(struct oauth_flow *flow)
{
    struct grant *grant = &flow->grant;
    grant_take(&grant->client_id, flow_field(flow, "client_id"));
    grant_take(&grant->client_secret, flow_field(flow, "client_secret"));
    grant_take(&grant->auth_method, flow_field(flow, "token_endpoint_auth_method"));
    if (!grant->client_secret)
        grant_set(&grant->auth_method, "none");
    if (flow->status < 300 && grant->client_id) {
        flow->then(flow);
        return;
    }
    AUTO_FREE char *objection = flow_objection(flow);
    flow_fail(flow, ERR_PERMANENT, "oauth_failed",
              "%s would not register a client (%s); register one and set auth.client_id",
              grant->issuer, objection);
}

static void register_client(struct oauth_flow *flow)
{
    AUTO_FREE char *endpoint =
        json_strdup(json_get(buf_str(&flow->metadata), "registration_endpoint"));
    if (!endpoint) {
        flow_fail(flow, ERR_PERMANENT, "oauth_failed",
                  "%s does not register clients by itself; register one with the redirect URI "
                  "%s" OAUTH_CALLBACK ", and set auth.client_id",
                  flow->grant.issuer, flow->config->api.public_url);
        return;
    }
    struct curl_slist *headers = NULL;
    http_add_header(&headers, "Content-Type", "application/json");
    grant_set(&flow->grant.auth_method, method_to_register(flow));
    oauth_put_client(&flow->sent, flow->config, NULL, flow->grant.auth_method, flow->scopes.p);
    flow_fetch(flow, endpoint, headers, on_registered);
}

void flow_choose_client(struct oauth_flow *flow, flow_step *then)
{
    const struct oauth_config *oauth = &flow->server->auth.oauth;
    const char *id = oauth->client_id;
    if (!id &&
        json_true(json_get(buf_str(&flow->metadata), "client_id_metadata_document_supported")))
        id = oauth->client_metadata_url;
    if (!id) {
        flow->then = then;
        register_client(flow);
        return;
    }
    grant_set(&flow->grant.client_id, id);
    grant_set(&flow->grant.auth_method, oauth->private_key     ? "private_key_jwt"
                                        : oauth->client_secret ? method_for_secret(flow)
                                                               : "none");
    then(flow);
}
