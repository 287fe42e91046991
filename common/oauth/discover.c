/* common/oauth/discover.c: from a server's url to its authorization server's metadata.
 *
 *   a request with no token ──▶ resource metadata (RFC 9728) ──▶ issuer metadata (RFC 8414, OpenID)
 *
 * Each document may lie at one of a few addresses, which are tried in order. */
#include "common/oauth/flow.h"
#include "common/url.h"

/* Takes the strings, of which any may be NULL. */
static void set_candidates(struct oauth_flow *flow, char *const urls[3])
{
    flow->candidate = 0;
    for (size_t i = 0; i < COUNT(flow->candidates); i++) {
        free(flow->candidates[i]);
        flow->candidates[i] = urls[i];
    }
}

static bool try_next_candidate(struct oauth_flow *flow, flow_step *next)
{
    while (flow->candidate < COUNT(flow->candidates)) {
        const char *url = flow->candidates[flow->candidate++];
        if (url) {
            flow_fetch(flow, url, NULL, next);
            return true;
        }
    }
    return false;
}

static bool has_path(const char *url)
{
    AUTO_FREE char *path = url_path(url);
    return path && *path;
}

static bool lists(struct str array, const char *item)
{
    JSON_EACH(each, array)
        if (json_is(each.value, item))
            return true;
    return false;
}

bool issuer_lists(const struct oauth_flow *flow, const char *key, const char *item)
{
    return lists(json_get(buf_str(&flow->metadata), key), item);
}

static void on_issuer_metadata(struct oauth_flow *flow)
{
    struct grant *grant = &flow->grant;
    struct str issuer = flow_field(flow, "issuer");
    if (flow->status != 200 || !issuer.p) {
        if (!try_next_candidate(flow, on_issuer_metadata))
            flow_fail(flow, ERR_PERMANENT, "oauth_failed",
                      "no authorization server metadata is published for %s", grant->issuer);
        return;
    }
    if (!json_is(issuer, grant->issuer)) {
        flow_fail(flow, ERR_PERMANENT, "oauth_failed",
                  "the metadata of %s is for another issuer, %.*s", grant->issuer, STR_ARG(issuer));
        return;
    }
    grant_take(&grant->token_endpoint, flow_field(flow, "token_endpoint"));
    buf_move(&flow->metadata, &flow->reply);
    if (flow_check_url(flow, "its token endpoint", grant->token_endpoint))
        flow->then(flow);
}

static void find_issuer_metadata(struct oauth_flow *flow)
{
    const struct names *configured = &flow->server->auth.oauth.scopes;
    for (size_t i = 0; i < configured->count; i++)
        scopes_add(&flow->scopes, configured->items[i]);
    if (!configured->items)
        scopes_add(&flow->scopes, flow->offered_scopes.p);

    const char *issuer = flow->grant.issuer;
    if (!flow_check_url(flow, "its authorization server", issuer))
        return;
    AUTO_FREE char *origin = url_origin(issuer), *path = url_path(issuer);
    set_candidates(
        flow, (char *[]){ well_known_url(issuer, "oauth-authorization-server", true),
                          well_known_url(issuer, "openid-configuration", true),
                          *path ? xprintf("%s%s/.well-known/openid-configuration", origin, path)
                                : NULL });
    try_next_candidate(flow, on_issuer_metadata);
}

/* A server from before resource metadata is its own issuer, unless the config names one. */
static void do_without_resource_metadata(struct oauth_flow *flow)
{
    const char *url = flow->server->url, *configured = flow->server->auth.oauth.issuer;
    AUTO_FREE char *origin = url_origin(url), *path = url_path(url);
    flow->grant.resource = xprintf("%s%s", origin, path);
    grant_set(&flow->grant.issuer, configured ? configured : origin);
    find_issuer_metadata(flow);
}

static void take_supported_scopes(struct oauth_flow *flow)
{
    JSON_EACH(supported, flow_field(flow, "scopes_supported")) {
        AUTO_FREE char *scope = json_strdup(supported.value);
        scopes_add(&flow->offered_scopes, scope);
    }
}

static void on_resource_metadata(struct oauth_flow *flow)
{
    struct grant *grant = &flow->grant;
    const char *configured = flow->server->auth.oauth.issuer;
    struct str issuers = flow_field(flow, "authorization_servers");
    struct str resource = flow_field(flow, "resource");
    if (flow->status != 200 || !resource.p) {
        if (!try_next_candidate(flow, on_resource_metadata))
            do_without_resource_metadata(flow);
        return;
    }
    grant_take(&grant->resource, resource);
    grant_take(&grant->issuer, json_at(issuers, 0));
    if (!resource_covers(grant->resource, flow->server->url)) {
        flow_fail(flow, ERR_PERMANENT, "oauth_failed",
                  "its metadata is for another resource than its url");
    } else if (configured && grant->issuer && !lists(issuers, configured)) {
        flow_fail(flow, ERR_PERMANENT, "oauth_failed",
                  "it names the issuer %s, and auth.issuer is %s", grant->issuer, configured);
    } else {
        if (configured)
            grant_set(&grant->issuer, configured);
        if (!flow->offered_scopes.n)
            take_supported_scopes(flow);
        find_issuer_metadata(flow);
    }
}

static void on_challenge(struct oauth_flow *flow)
{
    static const char name[] = "oauth-protected-resource";
    const char *url = flow->server->url;
    AUTO_FREE char *scope = challenge_param(flow->challenge, "scope");
    scopes_add(&flow->offered_scopes, scope);
    set_candidates(flow, (char *[]){ challenge_param(flow->challenge, "resource_metadata"),
                                     has_path(url) ? well_known_url(url, name, true) : NULL,
                                     well_known_url(url, name, false) });
    try_next_candidate(flow, on_resource_metadata);
}

void flow_discover(struct oauth_flow *flow, flow_step *then)
{
    struct curl_slist *headers = NULL;
    grant_clear(&flow->grant);
    flow->grant.binding = grant_binding(flow->server);
    flow->then = then;
    http_add_header(&headers, "Content-Type", "application/json");
    buf_set(&flow->sent, str_of("{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/list\"}"));
    flow_fetch(flow, flow->server->url, headers, on_challenge);
}
