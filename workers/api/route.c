/* workers/api/route.c: from a request to its route. */
#include <sodium.h>

#include "workers/api/server.h"

static const struct route **routes;
static size_t route_count;

void route_add(const struct route *route)
{
    *ARRAY_PUSH(routes, route_count) = route;
}

/* Hashes are compared, so that the time does not give away even the token's length. */
bool bears_api_token(struct str authorization)
{
    const size_t scheme = strlen("Bearer ");
    if (authorization.n <= scheme || strncasecmp(authorization.p, "Bearer ", scheme) != 0)
        return false;
    struct str tokens[] = { str_trim(str_skip(authorization, scheme)),
                            str_of(api.config->api.token) };
    unsigned char hashes[2][crypto_verify_32_BYTES];
    for (size_t i = 0; i < 2; i++)
        crypto_generichash(hashes[i], sizeof hashes[i], (const unsigned char *)tokens[i].p,
                           tokens[i].n, NULL, 0);
    return crypto_verify_32(hashes[0], hashes[1]) == 0;
}

static const char *method_of(const struct request *request)
{
    switch (evhttp_request_get_command(request->http)) {
    case EVHTTP_REQ_GET:
        return "GET";
    case EVHTTP_REQ_HEAD:
        return "HEAD";
    case EVHTTP_REQ_POST:
        return "POST";
    case EVHTTP_REQ_PUT:
        return "PUT";
    case EVHTTP_REQ_DELETE:
        return "DELETE";
    case EVHTTP_REQ_OPTIONS:
        return "OPTIONS";
    default:
        return "";
    }
}

/* Takes what comes before the first of `ends`. */
static struct str take_until(const char **text, const char *ends)
{
    struct str taken = { *text, strcspn(*text, ends) };
    *text += taken.n;
    return taken;
}

/* On the path as it came, so that an encoded slash stays inside its segment. */
static bool fits(const char *pattern, const char *path, struct str params[MOST_PARAMS])
{
    size_t count = 0;
    while (*pattern == '/' && *path == '/') {
        pattern++, path++;
        struct str wanted = take_until(&pattern, "/"), given = take_until(&path, "/");
        if (str_starts(wanted, "{") && given.n && count < MOST_PARAMS)
            params[count++] = given;
        else if (!str_eq(wanted, given))
            return false;
    }
    return !*pattern && !*path;
}

static bool is_text(struct str rest)
{
    while (rest.n && *rest.p && utf8_length(rest))
        rest = str_skip(rest, utf8_length(rest));
    return rest.n == 0;
}

/* NULL unless it is UTF-8 without a NUL. To mend it could make two users one. */
static char *decode(struct str encoded, bool plus_is_space)
{
    size_t size;
    AUTO_FREE char *copy = str_dup(encoded);
    char *text = must(evhttp_uridecode(copy, plus_is_space, &size));
    if (is_text((struct str){ text, size }))
        return text;
    free(text);
    return NULL;
}

static bool is_listed(const char *names, const char *name)
{
    for (; *names; names += *names == ' ')
        if (str_is(take_until(&names, " "), name))
            return true;
    return false;
}

static bool is_name(const char *text)
{
    return text && *text && strlen(text) <= NAME_MAX_BYTES;
}

/* A misspelt or empty ?tenant= must not pass, since the request would then act on another user. */
static bool read_query(struct request *request, const struct route *route, struct err *err)
{
    enum { MOST_NAMES = 64 };
    const char *rest = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request->http));
    for (; rest && *rest; rest += *rest == '&') {
        char *name = decode(take_until(&rest, "=&"), true);
        rest += *rest == '=';
        char *value = decode(take_until(&rest, "&"), true);
        bool repeated = name && request_query(request, name);
        *ARRAY_PUSH(request->query.items, request->query.count) = (struct pair){ name, value };
        if (!name || !value || request->query.count > MOST_NAMES)
            return err_set(err, ERR_PERMANENT, "invalid_request",
                           "a query may have %d parameters, in UTF-8 without NUL", MOST_NAMES);
        if (route->query && !is_listed(route->query, name))
            return err_set(err, ERR_PERMANENT, "invalid_request",
                           "there is no query parameter \"%.80s\"; this route takes: %s", name,
                           *route->query ? route->query : "none");
        if (route->query && repeated)
            return err_set(err, ERR_PERMANENT, "invalid_request", "%s: is given twice", name);
        if (route->query && strcmp(name, "tenant") == 0 && !is_name(value))
            return err_set(err, ERR_PERMANENT, "invalid_request",
                           "tenant: must have 1 to %d bytes; leave it out for none",
                           NAME_MAX_BYTES);
    }
    return true;
}

static bool read_params(struct request *request, const struct str *params, struct err *err)
{
    for (size_t i = 0; i < MOST_PARAMS && params[i].p; i++) {
        request->params[i] = decode(params[i], false);
        if (!is_name(request->params[i]))
            return err_set(err, ERR_PERMANENT, "invalid_request",
                           "a name in the path may have %d bytes, in UTF-8 without NUL",
                           NAME_MAX_BYTES);
    }
    return true;
}

static void allow_origin(struct request *request)
{
    const char *origin = request_header(request, "Origin");
    reply_header(request, "Vary", "Origin");
    if (origin && names_match(&api.config->api.cors_origins, origin))
        reply_header(request, "Access-Control-Allow-Origin", origin);
}

static void answer_preflight(struct request *request)
{
    reply_header(request, "Access-Control-Allow-Headers", "Last-Event-ID, Cache-Control");
    reply_header(request, "Access-Control-Max-Age", "7200");
    reply_empty(request, 204);
}

static bool takes_method(const struct route *route, const char *method)
{
    const char *also = route->auth == FOR_BROWSER ? "OPTIONS" : "HEAD";
    return strcmp(route->method, method) == 0 ||
           (strcmp(route->method, "GET") == 0 && strcmp(method, also) == 0);
}

static void refuse_stranger(struct request *request)
{
    reply_error(request, 401, "unauthorized", "send the api_token as Authorization: Bearer TOKEN");
}

static void follow(struct request *request, const struct route *route, const struct str *params)
{
    struct err err;
    if (route->auth == FOR_BROWSER)
        allow_origin(request);
    if (route->auth == FOR_BACKEND && !request->trusted)
        refuse_stranger(request);
    else if (evhttp_request_get_command(request->http) == EVHTTP_REQ_OPTIONS)
        answer_preflight(request);
    else if (!read_params(request, params, &err) || !read_query(request, route, &err))
        reply_err(request, &err);
    else
        route->handle(request);
}

void route_dispatch(struct evhttp_request *http, UNUSED void *unused)
{
    struct request *request = request_open(http);
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(http));
    AUTO_BUF allowed = { 0 };
    for (size_t i = 0; path && i < route_count; i++) {
        struct str params[MOST_PARAMS] = { 0 };
        if (!fits(routes[i]->path, path, params))
            continue;
        if (takes_method(routes[i], method_of(request))) {
            follow(request, routes[i], params);
            return;
        }
        buf_addf(&allowed, "%s%s", allowed.n ? ", " : "", routes[i]->method);
    }
    if (!request->trusted) {
        refuse_stranger(request);
    } else if (allowed.n) {
        reply_header(request, "Allow", allowed.p);
        reply_error(request, 405, "method_not_allowed", "this path takes %s", allowed.p);
    } else {
        reply_error(request, 404, "not_found", "there is no such route");
    }
}
