/* common/http.h: HTTP requests on the loop, over connections that the process shares.
 * A request goes out at most once: nothing here retries, resends or follows a redirect. */
#pragma once

#include <curl/curl.h>
#include <stdint.h>

#include "common/error.h"

struct http_call;

struct http_request {
    const char *method;
    const char *url;
    struct curl_slist *headers; /* Handed over. */
    const struct str *body;     /* Pieces sent in order; their bytes must outlive the call. */
    size_t pieces;

    /* If set, it must approve each address before a connection to it is made; the call then has
     * a connection of its own, and fails with "forbidden_address" if none is approved. */
    bool (*may_connect)(const struct sockaddr *address);

    bool trickles; /* The response is slow and comes in small pieces, so a small buffer will do. */
};

enum http_outcome {
    HTTP_COMPLETE, /* A whole response came, of any status. */
    HTTP_NOT_SENT, /* No byte of the request left this host. */
    HTTP_BROKEN,   /* It was sent, in whole or part; the response, if any, is cut short. */
};

/* Both run from the loop and may start or cancel any call; `data` may cancel its own. */
struct http_handler {
    void (*data)(void *arg, struct str bytes); /* The body, as it arrives. */
    void (*done)(void *arg, enum http_outcome outcome, const struct err *err); /* NULL: complete. */
};

/* Loads the roots (the system's if `ca_file` is NULL) and warms TLS. Makes no loop, thread or
 * connection, so the process may still fork. */
bool http_setup(const char *ca_file, int64_t connect_ms, struct err *err);

struct http_call *http_start(const struct http_request *request, const struct http_handler *handler,
                             void *arg);
void http_cancel(struct http_call *call); /* Accepts NULL. */

/* These hold from the first `data` until `done` returns. */
long http_status(const struct http_call *call); /* 0 if no response came. */
const char *http_header(const struct http_call *call, const char *name); /* Until the next use. */
const char *http_challenge(const struct http_call *call);  /* Likewise: the one for Bearer. */
int64_t http_retry_after_ms(const struct http_call *call); /* 0 if none is asked. */

bool http_was_sent(const struct http_call *call); /* May any of the request have left by now? */

bool http_is_header_value(const char *value); /* Does it hold no control character? */

/* Appends a header. Adds nothing and returns false if either part could break out of it. */
bool http_add_header(struct curl_slist **headers, const char *name, const char *value);
