/* workers/mcp/request.h: one request in a session, through all of its attempts. */
#pragma once

#include "workers/mcp/session.h"

/* Its JSON has been redacted. */
struct mcp_reply {
    bool failed;
    struct str result; /* An object, unless it failed or was a notification. */
    const char *session;

    /* If it failed: */
    struct err err;
    bool may_have_run; /* In any attempt. */
    bool relist;       /* It may be asked again, with the tool's hints as they are now. */
    bool refused;      /* The server turned down the credentials. */
    int64_t retry_after_ms;
    enum fate fate; /* This and the rest are the last attempt's. */
    long status;
    struct str error;
    int64_t code;
};

typedef void mcp_replied(void *arg, const struct mcp_reply *reply);

struct mcp_ask {
    struct mcp_params params; /* What it points to must last until the request ends. */
    int64_t delay_ms, deadline_ms;
    bool repeatable, may_relist;
    void (*progress)(void *arg, struct str report); /* Or NULL. */
    mcp_replied *done;
    void *arg;
};

/* A listing or a call waits for the session to open. The steps of an opening go at once, and are
 * not retried: that is for those who wait to decide. */
struct mcp_request *mcp_request_start(struct mcp_session *session, const struct mcp_ask *ask);
void mcp_request_cancel(struct mcp_request *request); /* Accepts NULL. */

/* For the session: an opening has ended, in `failure` unless that is NULL. Calls no `done`. */
void mcp_requests_wake(struct mcp_session *session, const struct mcp_reply *failure);
void mcp_requests_progress(struct mcp_session *session, struct str params);
