/* tests/e2e/api.h: a stage with HTTP, and requests to it. stage.h's conventions hold. */
#pragma once

#include "tests/e2e/stage.h"

#define API_TOKEN "dummy-api-token"
#define BEARER "Authorization: Bearer " API_TOKEN "\r\n"

/* As stage(), with HTTP on a free port; unless it is idle, waits until the host is ready. */
#define stage_http(...) stage_http_start((struct setup){ __VA_ARGS__ })
void stage_http_start(struct setup wanted);

void use_api_of(pid_t dispatcher); /* Requests go to it from now on; waits until it is ready. */

struct api_call {
    const char *method, *path; /* The path is sent as it is. */
    const char *json;          /* A body, with ' for ", sent as application/json. */
    const char *body;          /* A body, sent as it is. */
    const char *token;         /* Default: API_TOKEN. "" for none. */
    const char *headers[3];    /* Each "Name: value". */
};

struct api_reply {
    long status;
    struct str head, body;
};

/* call_api("POST", "/v1/turns", .json = "{'user':'ada','message':'Hi'}") */
#define call_api(verb, ...) api_send((struct api_call){ .method = verb, .path = __VA_ARGS__ })
struct api_reply api_send(struct api_call call);

struct str header_of(struct api_reply reply, const char *name); /* NO_STR if it has none. */

#define assert_status(reply, expected)                                                             \
    do {                                                                                           \
        struct api_reply reply_ = (reply);                                                         \
        ck_assert_msg(reply_.status == (expected), "%s gave %ld and not %d:\n  %.*s", #reply,      \
                      reply_.status, expected, STR_ARG(str_head(reply_.body, 1500)));              \
    } while (0)

#define assert_refused(reply, expected, code)                                                      \
    do {                                                                                           \
        struct api_reply refusal_ = (reply);                                                       \
        assert_status(refusal_, expected);                                                         \
        assert_text(text_at(refusal_.body, "error.code"), code);                                   \
        ck_assert(text_at(refusal_.body, "error.message").n > 0);                                  \
    } while (0)

/* A request whose reply is read only when the test says so, on a socket with little room. It is
 * HTTP/1.0, so the body comes unframed and its end is the connection's. `headers` may be "". */
struct api_stream {
    int fd;
    struct buf got; /* Head and body. */
};

struct api_stream *open_request(const char *verb, const char *path, const char *headers,
                                const char *body);
struct api_stream *open_events(const char *id, const char *headers); /* With the API token. */
struct str read_until(struct api_stream *stream, const char *part);  /* NULL: until it ends. */
struct str events_in(struct str got); /* [{"id","type","data"}, ...]: those that are whole. */
