/* common/sse.h: server-sent events, from bytes that may be split anywhere. Does no I/O. */
#pragma once

#include <stdint.h>

#include "common/text.h"

/* A zeroed sse is ready. It holds an unfinished event whole: bound what you feed it. */
struct sse {
    struct buf last_id; /* As the last finished event left it. */
    int64_t retry_ms;   /* 0 until the server sets it. */

    struct buf line, name, data, id;
    bool started, after_cr, has_data;
};

struct sse_event {
    struct str name; /* Empty if it has none. */
    struct str data;
};

/* Takes bytes from the front of *input up to the end of the next event that has data. Returns
 * false when they run out. The event is valid until the next call. */
bool sse_next(struct sse *sse, struct str *input, struct sse_event *event);

size_t sse_pending(const struct sse *sse); /* The bytes held of an unfinished event. */
void sse_free(struct sse *sse);
