/* workers/api/route.h: all that a file of this folder needs to add routes and background work.
 *
 *   static void get_turn(struct request *request)
 *   {
 *       store_get(api.store, request->params[0], reply_stored, request);
 *   }
 *   ROUTE("GET", "/v1/turns/{id}", get_turn, .query = "");
 *
 * A request lasts until it is replied to, exactly once, at once or later. That holds also when the
 * client has left, so nothing that is under way needs to be cancelled. */
#pragma once

#include "common/json.h"
#include "common/owner.h"
#include "common/store/store.h"

/* The process (api.c) */

extern struct api {
    const struct config *config;
    const struct store_place *place;
    struct store *store; /* Shared: never block on it. Its calls fail in a long outage. */
    bool stopping;
} api;

/* Each is optional. api.h describes the two messages. */
struct api_hooks {
    void (*start)(void); /* Also where HTTP is off. */
    void (*health)(struct str host);
    void (*report)(struct str report);
    void (*stop)(void);
};

/* API_HOOKS(name) = { .start = ... }; */
#define API_HOOKS(name)                                                                            \
    static const struct api_hooks name##_hooks;                                                    \
    __attribute__((constructor)) static void add_##name##_hooks(void)                              \
    {                                                                                              \
        api_add_hooks(&name##_hooks);                                                              \
    }                                                                                              \
    static const struct api_hooks name##_hooks

void api_add_hooks(const struct api_hooks *more);

/* Around work that should finish: a process that stops waits up to 1.5 s for the last release. */
void api_hold(void);
void api_release(void);

/* Routes (route.c) */

enum route_auth {
    FOR_BACKEND, /* The default: it needs the API token. */
    FOR_ANYONE,
    FOR_BROWSER, /* Open to cors_origins. Unless `trusted`, the handler checks a stream token. */
};

struct request;

struct route {
    const char *method;
    const char *path; /* A segment in braces is a parameter. */
    void (*handle)(struct request *request);
    enum route_auth auth;
    const char *query; /* The names that it takes, between spaces; NULL for any. */
};

/* Each one also goes into docs/openapi.json, which a test holds against these lines. */
#define ROUTE(...) ROUTE_ON_LINE(__LINE__, __VA_ARGS__)
#define ROUTE_ON_LINE(line, ...) ROUTE_NUMBERED(line, __VA_ARGS__)
#define ROUTE_NUMBERED(number, verb, pattern, handler, ...)                                        \
    static const struct route route_##number;                                                      \
    __attribute__((constructor)) static void add_route_##number(void)                              \
    {                                                                                              \
        route_add(&route_##number);                                                                \
    }                                                                                              \
    static const struct route route_##number = {                                                   \
        .method = verb, .path = pattern, .handle = handler, __VA_ARGS__                            \
    }

void route_add(const struct route *route);

/* Requests and replies (request.c). What a request gives lasts as long as it does. */

enum { MOST_PARAMS = 2 };

struct request {
    char *params[MOST_PARAMS]; /* Decoded: 1 to NAME_MAX_BYTES of UTF-8 without a NUL. */
    struct pairs query;        /* Decoded, also without NULs. */
    struct str body;           /* Unchecked, less any BOM; not NUL-terminated. */
    bool trusted;              /* It bears the API token. */

    struct evhttp_request *http;   /* The rest is the server's own. */
    struct connection *connection; /* NULL once the client has left. */
    void (*left)(void *arg), (*drained)(void *arg);
    void *arg;
};

const char *request_query(const struct request *request, const char *name);  /* Or NULL. */
const char *request_header(const struct request *request, const char *name); /* Or NULL. */

/* Leaves *number as it is if the query lacks the name. Where that is not a whole number from 0 to
 * `most`, replies and returns false. */
bool request_number(struct request *request, const char *name, int64_t most, int64_t *number);

struct owner request_owner(const struct request *request); /* The first parameter, and ?tenant=. */

/* Before the reply, which is "Cache-Control: no-store" unless this says otherwise. */
void reply_header(struct request *request, const char *name, const char *value);

/* Each of these ends the request. */
void reply(struct request *request, int status, const char *content_type, struct str body);
void reply_json(struct request *request, int status, struct str json);
void reply_empty(struct request *request, int status);
PRINTF(4, 5)
void reply_error(struct request *request, int status, const char *code, const char *format, ...);
void reply_err(struct request *request, const struct err *err); /* Its code gives the status. */
store_done reply_stored; /* With the request as `arg`: 200, the error, or 404 for no such turn. */

/* For a reply that may take long. If the client leaves first, `left` is called, from the loop, and
 * must end the request. */
void request_linger(struct request *request, void (*left)(void *arg), void *arg);

/* A reply in pieces, for a request that lingers. `drained` is called, with the `arg` given there,
 * each time that the client has taken all that was sent. */
void reply_start(struct request *request, const char *content_type);
void reply_piece(struct request *request, struct str bytes, void (*drained)(void *arg));
size_t reply_backlog(const struct request *request); /* Bytes that the client has not taken. */
void reply_end(struct request *request);             /* Ends the request. */
