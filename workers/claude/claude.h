/* workers/claude/claude.h: one streamed call of the Messages API. It is tried once; the outcome
 * says whether, when and with what change another try could work. */
#pragma once

#include "workers/tools/credentials.h"

struct claude_call;

struct usage {
    int64_t input, output, cache_read, cache_creation;
};

/* Under the API's own names. */
void usage_put(struct buf *out, const char *key, const struct usage *usage);

struct claude_request {
    const struct agent_config *agent;
    struct str system, tools; /* JSON, or NO_STR. */
    struct str messages;      /* JSON messages, comma-separated, without the brackets. */
    struct str container;     /* The JSON id from an earlier reply of this turn, or NO_STR. */
    struct str output_schema; /* Or NO_STR. */
    bool forbid_tools;
};

enum claude_stop {
    STOP_ANSWER,    /* end_turn, stop_sequence */
    STOP_TOOL_USE,  /* There is at least one tool_use block. */
    STOP_CONTINUE,  /* pause_turn, compaction: send the message back as it is. */
    STOP_CUT_OFF,   /* max_tokens, model_context_window_exceeded, or a reason we do not know */
    STOP_DISCARDED, /* refusal, schema_enforcement_failed */
    STOP_FAILED,    /* No whole reply came. */
};

/* What about the request the API rejected, or left it no room to reply. */
enum claude_fault {
    FAULT_NONE,     /* It was not the request, or not its content. */
    FAULT_TOO_LONG, /* Too many tokens, bytes, images or values. */
    FAULT_THINKING, /* A thinking block no longer fits what precedes it. */
    FAULT_TOOL,     /* The tool at `fault_index`. */
    FAULT_MESSAGE,  /* The message at `fault_index`. */
    FAULT_UNNAMED,  /* Some other 400. */
};

struct claude_reply {
    enum claude_stop stop;
    struct usage usage; /* Of this call, also if it failed. */

    /* The assistant message, ready to store and send back; NO_STR if nothing of it may be. It never
     * has blank text or ends in thinking, and has tool_use blocks only with STOP_TOOL_USE. */
    struct str message;
    struct str stop_reason, container; /* JSON strings, or NO_STR. */

    struct err err;         /* From STOP_CUT_OFF on. Only ERR_TRANSIENT is worth a plain retry, */
    int64_t retry_after_ms; /* after this long if the API says so. */
    enum claude_fault fault;
    size_t fault_index;
    double fits; /* With FAULT_TOO_LONG: the share of the prompt that would fit, or 0 if unsaid. */
};

/* All but `done` must leave the call alone. */
struct claude_handler {
    void (*usage)(void *arg, const struct usage *so_far); /* When the reply starts. */

    /* Text as it stands between a JSON string's quotes, in whole characters. */
    void (*delta)(void *arg, bool thinking, struct str escaped);

    void (*tool_coming)(void *arg, const char *name); /* A tool_use block has begun. */
    void (*done)(void *arg, const struct claude_reply *reply);
};

/* The bytes that `request` points to must stay as they are until the call ends. */
struct claude_call *claude_start(const struct config *config, struct credentials *credentials,
                                 const struct claude_request *request,
                                 const struct claude_handler *handler, void *arg);
void claude_cancel(struct claude_call *call); /* Accepts NULL. */
