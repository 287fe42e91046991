/* tests/unit/canned.h: a loopback server, on the test's own loop, that answers with given bytes. */
#pragma once

#include "common/text.h"

struct canned_reply {
    const char *bytes; /* NULL sends nothing. */
    bool then_close;
    const char *then_repeat; /* Every few milliseconds, for ever. */
};

struct canned {
    char url[32];
    size_t connections, requests;
    struct buf head, body; /* Of the last request. */
};

/* One for each test. The nth request gets the nth of `replies`, and any further one a closed
 * connection. Each request stops the loop if `stop_on_request`. */
const struct canned *canned_start(const struct canned_reply *replies, size_t count,
                                  bool stop_on_request);
void canned_refuse(void); /* Stops listening, but keeps the port so that no one else gets it. */

/* A whole response; `headers` each end in CRLF. It lasts as long as the test. */
const char *canned_response(int status, const char *headers, const char *body);
