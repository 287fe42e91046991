/* workers/tools/resend.h: after a request has failed, did it run, and may it be sent again?
 * Every resend of a tool call is decided here. Does no I/O and reads no clock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum fate {
    FATE_NOT_SENT, /* No byte of it left. */
    FATE_REJECTED, /* An HTTP status other than 2xx came back. */
    FATE_UNKNOWN,  /* It left, and nothing that can be read came back. */
    FATE_ANSWERED,
};

/* The JSON-RPC error codes that say something about whether a request ran. */
enum {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_NO_SUCH_METHOD = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL_ERROR = -32603,
    RPC_HEADER_MISMATCH = -32020,
    RPC_MISSING_CAPABILITY = -32021,
    RPC_UNSUPPORTED_VERSION = -32022,
    RPC_URL_VISIT_REQUIRED = -32042,
};

struct failed_attempt {
    enum fate fate;
    bool transient; /* Not sent or unknown: may the cause pass? */
    long status;    /* Rejected: the HTTP status. */
    int64_t retry_after_ms;

    /* Plain HTTP leaves the rest zero. */
    int64_t rpc_code;
    bool matched;      /* The error bears the request's id. */
    bool in_session;   /* The request named a session. */
    bool session_gone; /* Not sent, because that session has ended. */
};

/* What the sender is still willing to do. */
struct resend_budget {
    bool repeatable;      /* Running it twice does no harm. */
    bool retry;           /* Send it again unchanged, */
    int64_t backoff_ms;   /* after this long, or longer if the server asks, */
    int64_t most_wait_ms; /* but not after longer than this. */
    bool renew, reopen, relist;
};

enum resend_step {
    RESEND_NEVER,
    RESEND_LATER,    /* Unchanged, after `wait_ms`. */
    RESEND_RENEWED,  /* With new credentials. */
    RESEND_REOPENED, /* In a new session. */
    RESEND_RELISTED, /* After reading the tool's definition again. */
};

struct resend_verdict {
    enum resend_step step;
    bool may_have_run; /* This attempt; the sender remembers earlier ones. */
    int64_t wait_ms;
};

struct resend_verdict resend_decide(const struct failed_attempt *attempt,
                                    const struct resend_budget *budget);
