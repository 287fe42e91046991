/* tests/unit/mcp_rig.h: an MCP source, a scripted HTTP server on the same loop, and what passed
 * between them. In every script and expectation, ' stands for ". */
#pragma once

#include "common/json.h"
#include "common/loop.h"
#include "tests/test.h"
#include "workers/mcp/mcp.h"

#define RIG_KEY "key-that-is-secret"
#define RIG_WAIT(condition)                                                                        \
    while (!(condition))                                                                           \
    event_base_loop(loop_base(), EVLOOP_ONCE)

const char *quoted(const char *text); /* With " for '. It lasts for the test. */

/* The client (mcp_rig.c) */

struct rig {
    struct config config;
    struct server_config server; /* "notes". Over HTTP it sends RIG_KEY as X-Api-Key. */
    struct credentials *credentials;
    struct source *source;
};

extern struct rig rig;

/* What an operation reported. It lasts for the test. */
struct ending {
    struct source_op *op;
    bool done, listed, is_error;
    enum call_outcome outcome;
    struct err err;
    int64_t retry_after_ms;
    struct str content, questions, state, tools, instructions, warnings;
    struct buf progress; /* The reports, joined by commas. */
};

/* Sets up all but rig.server's transport and rig.source. Both are closed when the test ends. */
void rig_setup(void);
struct source *rig_source(void);
void rig_close(struct source *source); /* Waits until it has. */

struct ending *rig_list(void);
struct ending *rig_call_start(struct source *source, struct source_call call);
struct ending *rig_await(struct ending *ending);
struct ending *rig_call(const char *input); /* Of a tool with side effects. */
struct ending *rig_call_repeatable(const char *input);

#define assert_ending(actual, expected_outcome, expected_code)                                     \
    do {                                                                                           \
        const struct ending *ending_ = (actual);                                                   \
        ck_assert_msg(                                                                             \
            ending_->outcome == (expected_outcome) && err_is(&ending_->err, expected_code),        \
            "ended as %d, %s: %s", ending_->outcome, ending_->err.code, ending_->err.message);     \
    } while (0)

#define assert_answer(actual, expected)                                                            \
    do {                                                                                           \
        const struct ending *answer_ = (actual);                                                   \
        assert_ending(answer_, CALL_ANSWERED, "");                                                 \
        assert_text(answer_->content, quoted(expected));                                           \
    } while (0)

/* The HTTP server (mcp_server.c) */

/* Unscripted, it has one tool, which says "done". Legacy sessions are s1, s2 and so on. */
void rig_http(enum mcp_era era);
void rig_set_era(enum mcp_era era);

/* Takes the place of the next `times` (default 1) answers to the method or HTTP verb `on`.
 * $ID in a body is the id of the latest request that had one. */
struct canned {
    const char *on;
    int times, status;
    const char *header, *value;
    const char *result, *error, *body, *events; /* At most one. */
    bool hold; /* The event stream stays open; with no events, nothing is sent at all. */
    bool drop; /* The connection is closed instead. */
};

#define RIG_ON(...) rig_on((struct canned){ __VA_ARGS__ })
void rig_on(struct canned canned);

struct seen {
    const char *what;               /* Its method; "response"; or GET or DELETE. */
    struct str path, body, headers; /* The headers are "Name: value\n" lines. */
    int port;                       /* The client's. */
    bool abandoned;                 /* The client closed the connection while it was held. */
    struct evhttp_request *held;
};

size_t rig_count(const char *what);
struct seen *rig_seen(const char *what, size_t nth); /* Waits for it. */
struct str rig_trace(void);                          /* Every `what` so far, with spaces between. */
void rig_release(struct seen *seen, const char *events); /* Ends a held stream with these. */

#define EVENT(json) "data: " json "\n\n"
#define DONE "{'content':[{'type':'text','text':'done'}]}"
#define DONE_EVENT EVENT("{'jsonrpc':'2.0','id':$ID,'result':" DONE "}")
#define OPENING "server/discover initialize notifications/initialized"
