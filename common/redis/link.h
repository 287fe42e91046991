/* common/redis/link.h: the line to a namespace's primary, wherever it is now. Calls are answered
 * in order. When the connection breaks or stalls, or Redis says "not now" or "not here", the link
 * connects again and resends all that is unanswered, so every call must be safe to repeat. */
#pragma once

#include "common/redis/address.h"
#include "common/redis/protocol.h"

struct redis_link;
struct redis_call;

struct redis_options {
    const char *library; /* Loaded when Redis has lost its functions. */

    /* How long calls wait for a first connection before they fail; they wait longer for a later
     * one. With 0 they wait for ever, and only a command's own error fails them. */
    int64_t patience_ms;

    void (*lost)(void *arg, const char *cause); /* Optional: once an outage. Must not close. */
    void *arg;
};

/* One reply for each command, then NULL; or NULL and `err`, whose code is the first word of Redis's
 * error, or "redis_unavailable". */
typedef void redis_done(void *arg, redisReply *const *replies, const struct err *err);

/* Connects on first need. `address` must outlive the link. */
struct redis_link *redis_open(const struct redis_address *address,
                              const struct redis_options *options);
void redis_close(struct redis_link *link); /* Cancels its calls. Not from within their `done`. */

/* Takes the request's bytes. The call has `room` zeroed bytes, which `done` gets as `arg`. */
struct redis_call *redis_start(struct redis_link *link, struct redis_request *request,
                               redis_done *done, size_t room, void **arg);
void redis_cancel(struct redis_call *call); /* It may still take effect. Accepts NULL. */
