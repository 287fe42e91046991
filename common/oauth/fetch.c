/* common/oauth/fetch.c: every request that OAuth makes, and the guard on where it may go.
 * The operator chose the server's origin and the issuer's. Any other came from a server. */
#include "common/oauth/flow.h"
#include "common/url.h"

enum { MOST_REPLY_BYTES = 256 * 1024, MOST_URL_BYTES = 2048, MOST_QUOTED_BYTES = 200 };

static bool is_configured(const struct oauth_flow *flow, const char *url)
{
    return url_same_origin(url, flow->server->url) ||
           url_same_origin(url, flow->server->auth.oauth.issuer);
}

static bool is_https(const char *url)
{
    return strncasecmp(url, "https:", 6) == 0;
}

static bool address_is_private(const struct sockaddr *address)
{
    return !address_is_public(address);
}

bool flow_check_url(struct oauth_flow *flow, const char *what, const char *url)
{
    AUTO_FREE char *origin = url_origin(url);
    if (!origin || strlen(url) > MOST_URL_BYTES)
        flow_fail(flow, ERR_PERMANENT, "oauth_failed", "%s is missing, or is not a web address",
                  what);
    else if (!is_https(url) && !is_configured(flow, url) && !flow->server->auth.oauth.allow_private)
        flow_fail(flow, ERR_PERMANENT, "forbidden_address",
                  "%s is at %s, which is not https; if that host is your own, set "
                  "auth.allow_private_addresses",
                  what, origin);
    else
        return true;
    return false;
}

static void take_reply(struct oauth_flow *flow, const struct http_call *http)
{
    AUTO(buf_wipe) struct buf raw = { 0 }, spare = { 0 };
    timer_clear(&flow->timer);
    buf_wipe(&flow->sent);
    buf_move(&raw, &flow->reply);
    if (raw.n && raw.n <= MOST_REPLY_BYTES)
        buf_set(&flow->reply, json_accept(str_without_bom(buf_str(&raw)), &spare, NULL));
    flow->status = http_status(http);
    grant_set(&flow->challenge, http_challenge(http));
    if (flow->status >= 500 || flow->status == 429 || flow->status == 408)
        flow_fail(flow, ERR_TRANSIENT, "unavailable", "an OAuth request got HTTP %ld",
                  flow->status);
    else
        flow_pause(flow, 0, flow->after_fetch);
}

static void on_data(void *arg, struct str bytes)
{
    struct oauth_flow *flow = arg;
    buf_add(&flow->reply, bytes);
    if (flow->reply.n <= MOST_REPLY_BYTES)
        return;
    take_reply(flow, flow->http);
    http_cancel(flow->http);
    flow->http = NULL;
}

static void on_end(void *arg, enum http_outcome outcome, const struct err *cause)
{
    struct oauth_flow *flow = arg;
    const struct http_call *http = flow->http;
    flow->http = NULL;
    if (outcome == HTTP_COMPLETE) {
        take_reply(flow, http);
        return;
    }
    buf_wipe(&flow->reply);
    if (err_is(cause, "forbidden_address"))
        flow_fail(flow, ERR_PERMANENT, "forbidden_address", "its OAuth metadata leads to %s",
                  flow->server->auth.oauth.allow_private
                      ? "a public address without https"
                      : "a private address; if that host is your own, set "
                        "auth.allow_private_addresses");
    else
        flow_fail(flow, cause->cls, "unavailable", "an OAuth request failed: %s", cause->message);
}

static void time_out(struct oauth_flow *flow)
{
    http_cancel(flow->http);
    flow->http = NULL;
    buf_wipe(&flow->reply);
    flow_fail(flow, ERR_TRANSIENT, "unavailable", "an OAuth request got no answer within %d s",
              FETCH_MS / 1000);
}

void flow_fetch(struct oauth_flow *flow, const char *url, struct curl_slist *headers,
                flow_step *next)
{
    static const struct http_handler reader = { on_data, on_end };
    struct str body = buf_str(&flow->sent);
    struct http_request request = { .method = body.n ? "POST" : "GET",
                                    .url = url,
                                    .headers = headers,
                                    .body = &body,
                                    .pieces = body.n > 0 };
    buf_wipe(&flow->reply);
    if (!flow_check_url(flow, "an OAuth endpoint", url)) {
        curl_slist_free_all(headers);
        return;
    }
    if (!is_configured(flow, url))
        request.may_connect = !is_https(url)                           ? address_is_private
                              : flow->server->auth.oauth.allow_private ? NULL
                                                                       : address_is_public;
    /* The MCP server itself is asked for its challenge, and insists on both. */
    http_add_header(&request.headers, "Accept",
                    url == flow->server->url ? "application/json, text/event-stream"
                                             : "application/json");
    flow->after_fetch = next;
    flow->http = http_start(&request, &reader, flow);
    flow_pause(flow, FETCH_MS, time_out);
}

struct str flow_field(const struct oauth_flow *flow, const char *name)
{
    return flow->reply.n ? json_get(buf_str(&flow->reply), name) : NO_STR;
}

char *flow_objection(const struct oauth_flow *flow)
{
    static const char *const telling[] = { "error", "error_description" };
    struct buf words = { 0 };
    buf_addf(&words, "HTTP %ld", flow->status);
    for (size_t i = 0; i < COUNT(telling); i++) {
        AUTO_BUF spare = { 0 }, text = { 0 };
        struct str value = flow_field(flow, telling[i]);
        if (json_kind(value) != JSON_STRING)
            continue;
        json_decode(&text, redactor_apply(&flow->sent_secrets, value, &spare));
        buf_addf(&words, ", %.*s", STR_ARG(str_head(buf_str(&text), MOST_QUOTED_BYTES)));
    }
    return words.p;
}
