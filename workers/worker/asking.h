/* workers/worker/asking.h: a turn's model calls, as one of a fleet's. A call first gets leave from
 * its API key's gate (lua/gate.lua) if there is one, and tells the gate what it found. */
#pragma once

#include "common/loop.h"
#include "common/store/claim.h"
#include "workers/worker/timeline.h"

/* Its owner fills in the first group, and keeps all that they point to until it has cancelled. */
struct asking {
    const struct config *config;
    struct store *store;
    const struct claim *claim;
    struct credentials *credentials;
    struct timeline *timeline;
    struct batch *reports; /* The owner sends it with the turn's next write. */
    const struct claude_handler *handler;
    void *arg;
    bool gated; /* As the store last said. */

    struct claude_request request;
    struct redis_call *permit;
    struct claude_call *call;
    struct timer wait;
    struct span span;
    int64_t estimate, first_token_at;
    bool granted, probing, failed_before;
    bool has_called, recruited; /* Recruited: it left the queue only to probe a closed gate. */
};

void asking_start(struct asking *asking, const struct claude_request *request);
void asking_cancel(struct asking *asking); /* Whatever is under way, if anything. */
