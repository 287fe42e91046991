/* workers/tools/source.h: one chat's line to something that has tools, such as an MCP server.
 * A source resends a call only where that cannot run it twice, and ends every operation within
 * its time limit. Nothing that it reports holds a credential. */
#pragma once

#include <stdint.h>

#include "common/error.h"

struct source;
struct source_op;

struct source_listing {
    /* A JSON array, in the source's order, of MCP tool objects: name, description, inputSchema,
     * annotations. One may also have "turnq/hints", any JSON that a call of it is to be given. */
    struct str tools;
    struct str instructions; /* A JSON string, or NO_STR. */
    struct str warnings;     /* A JSON array of {"code","message"}, or NO_STR. */
};

struct source_call {
    const char *tool; /* The source's own name for it. */
    struct str input; /* A JSON object. */
    struct str hints;
    const char *key;         /* The idempotency key. */
    const char *traceparent; /* Or NULL. */
    bool repeatable;         /* May it be sent again when it might have run? */

    /* To go on after CALL_NEEDS_INPUT: a JSON object of answers under the questions' keys, and
     * the `state` that came with them. */
    struct str answers, state;
};

enum call_outcome {
    CALL_ANSWERED,    /* The tool gave `content`, perhaps as an error. */
    CALL_FAILED,      /* It did not run, or ran and gave nothing usable; `err` says which. */
    CALL_UNKNOWN,     /* It may or may not have run; `err` says what went wrong. */
    CALL_NEEDS_INPUT, /* It asks the user `questions` first. */
};

struct source_result {
    enum call_outcome outcome;
    struct str content; /* Valid as the content of a tool_result, and within limits.result_bytes. */
    bool is_error;
    struct err err;
    int64_t retry_after_ms;
    struct str questions, state; /* A JSON object of elicitation requests; any JSON or NO_STR. */
    struct str warnings;         /* As in a listing. */
};

/* `listing` is NULL if it failed. */
typedef void source_listed(void *arg, const struct source_listing *listing, const struct err *err);

struct source_call_handler {
    /* A JSON object with `progress` and perhaps `total` and `message`. Must not cancel or close. */
    void (*progress)(void *arg, struct str report);
    void (*done)(void *arg, const struct source_result *result);
};

/* Operations may overlap, and copy what they are given. `done` may call any of these. */
struct source_methods {
    struct source_op *(*list)(struct source *source, source_listed *done, void *arg);
    struct source_op *(*call)(struct source *source, const struct source_call *call,
                              const struct source_call_handler *handler, void *arg);

    /* A call is on its way: get ready for it. */
    void (*prepare)(struct source *source);

    /* Tells the other side, if it can. */
    void (*cancel)(struct source *source, struct source_op *op);

    /* Once its operations have ended or been cancelled. The source says its goodbyes in the
     * background, for a bounded time, then frees itself and calls `closed` from the loop. */
    void (*close)(struct source *source, void (*closed)(void *arg), void *arg);
};

struct source {
    const struct source_methods *methods;
};
