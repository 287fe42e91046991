/* common/redis/protocol.h: writing commands and reading replies. Does no I/O. */
#pragma once

#include <hiredis/hiredis.h>
#include <stdint.h>

#include "common/text.h"

/* Commands that are sent, and resent, together on one connection. Zeroed, it is empty. */
struct redis_request {
    struct buf bytes;
    size_t commands;
    int64_t block_ms; /* How long Redis may rightly stay silent. */

    /* If set, the call waits a bounded time for so many replicas to have its writes, and gets one
     * more reply: the number that do. */
    int64_t replicas;
};

void redis_add(struct redis_request *request, const struct str *words, size_t count);

#define REDIS_ADD(request, ...)                                                                    \
    redis_add(request, (const struct str[]){ __VA_ARGS__ },                                        \
              COUNT(((const struct str[]){ __VA_ARGS__ })))

static inline struct str redis_text(const redisReply *reply) /* NO_STR for nil. */
{
    return (struct str){ reply->str, reply->str ? (size_t)reply->len : 0 };
}

static inline struct str redis_error(const redisReply *reply) /* NO_STR if it is none. */
{
    return reply->type == REDIS_REPLY_ERROR ? redis_text(reply) : NO_STR;
}

/* Does the error say nothing about the command, only about this Redis at this moment? */
bool redis_error_passes(struct str error);
