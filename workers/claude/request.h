/* workers/claude/request.h: the body of a request, as pieces that borrow the large parts. */
#pragma once

#include "workers/claude/claude.h"

struct request_body {
    struct str pieces[14];
    size_t count;
    struct buf head; /* The first piece; the caller frees it. */
};

void request_build(struct request_body *body, const struct claude_request *request);
