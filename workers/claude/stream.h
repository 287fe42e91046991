/* workers/claude/stream.h: a reply, from the bytes of its event stream. Does no I/O. */
#pragma once

#include "common/sse.h"
#include "workers/claude/draft.h"

enum { STREAM_BYTES_MAX = 64 * 1024 * 1024, STREAM_BLOCKS_MAX = 4096 };

/* Zero it, then set `handler` and `arg`. The handler's `done` is not used. */
struct stream {
    const struct claude_handler *handler;
    void *arg;

    enum { STREAM_WAITING, STREAM_OPEN, STREAM_STOPPED, STREAM_FAILED } state;
    size_t progress; /* How many events have come, pings and unknown ones aside. */
    struct usage usage;

    struct sse sse;
    size_t bytes;
    struct draft draft;
    struct buf stop_reason, container, message, spare;
    struct buf said; /* An error event, or the stop_details. */
    struct err err;  /* Has a code if it was we who gave up. */
};

/* Returns false once the stream has stopped or failed; further bytes are ignored. */
bool stream_feed(struct stream *stream, struct str bytes);

/* Call it once, when no more will be fed. `reply` borrows from the stream. What the API said is
 * cleared of `credentials`, which may be NULL. */
void stream_finish(struct stream *stream, const struct credentials *credentials,
                   struct claude_reply *reply);

void stream_free(struct stream *stream);
