/* workers/mcp/operation.h: the two things that a source does in a session. */
#pragma once

#include "workers/mcp/session.h"
#include "workers/tools/source.h"

/* The first member of a listing and of a call. */
struct source_op {
    void (*cancel)(struct source_op *op);
};

struct source_op *mcp_listing_start(struct mcp_session *session, int64_t deadline_ms,
                                    source_listed *done, void *arg);
struct source_op *mcp_call_start(struct mcp_session *session, const struct source_call *wanted,
                                 const struct source_call_handler *handler, void *arg);
