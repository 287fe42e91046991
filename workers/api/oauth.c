/* workers/api/oauth.c: the ends of a sign-in: the app asks for a link, the browser comes back. */
#include "common/oauth/oauth.h"
#include "common/oauth/rules.h"
#include "workers/api/route.h"

enum { MOST_UNDER_WAY = 256 };

static size_t under_way;

static bool admit(struct request *request)
{
    if (under_way == MOST_UNDER_WAY) {
        reply_error(request, 503, "unavailable", "%d sign-ins are under way", MOST_UNDER_WAY);
        return false;
    }
    under_way++;
    api_hold();
    return true;
}

static void dismiss(void)
{
    under_way--;
    api_release();
}

static bool is_upstreams_fault(const struct err *err)
{
    return err_is(err, "oauth_failed") || err_is(err, "forbidden_address") ||
           err_is(err, "unavailable");
}

static void on_link(void *arg, struct str link, const struct err *err)
{
    if (is_upstreams_fault(err))
        reply_error(arg, 502, err->code, "%s", err->message);
    else
        reply_stored(arg, link, err);
    dismiss();
}

static void connect_user(struct request *request)
{
    struct sign_in wanted = { request_owner(request), request->params[1],
                              request_query(request, "return_url") };
    if (admit(request))
        oauth_sign_in(api.config, api.store, &wanted, on_link, request);
}
ROUTE("POST", "/v1/users/{user}/connect/{server}", connect_user, .query = "tenant return_url");

static void send_back(struct request *request, const char *url, const char *server,
                      const struct err *err)
{
    AUTO_BUF location = { 0 };
    query_open(&location, url);
    form_add(&location, "server", server);
    form_add(&location, "error", err ? err->code : NULL);
    buf_adds(&location, url + strcspn(url, "#"));
    reply_header(request, "Location", location.p);
    reply_empty(request, 303);
}

/* The page is plain text, so nothing that an issuer says can become markup. */
static void on_finished(void *arg, struct str json, const struct err *err)
{
    struct request *request = arg;
    AUTO_FREE char *server = json_strdup(json_get(json, "server"));
    AUTO_FREE char *return_url = json_strdup(json_get(json, "return_url"));
    AUTO_FREE char *page = err ? xprintf("Not connected: %s.\n", err->message)
                               : xprintf("Connected to %s. You can close this page.\n", server);
    bool users_doing = err_is(err, "invalid_sign_in") || err_is(err, "sign_in_denied");
    int status = !err ? 200 : users_doing ? 400 : is_upstreams_fault(err) ? 502 : 503;
    reply_header(request, "Referrer-Policy", "no-referrer");
    if (return_url)
        send_back(request, return_url, server, err);
    else
        reply(request, status, "text/plain; charset=utf-8", str_of(page));
    dismiss();
}

static void finish_sign_in(struct request *request)
{
    struct oauth_callback callback = { request_query(request, "state"),
                                       request_query(request, "code"),
                                       request_query(request, "iss"),
                                       request_query(request, "error") };
    if (admit(request))
        oauth_finish(api.config, api.store, &callback, on_finished, request);
}
ROUTE("GET", "/v1/oauth/callback", finish_sign_in, .auth = FOR_ANYONE);
