/* workers/mcp/result.h: from a tool's result to the content of a tool_result. Does no I/O. */
#pragma once

#include "common/json.h"

struct mcp_result {
    struct str type, content, structured, meta;
    bool is_error;
};

struct mcp_result mcp_result_read(struct str result);

/* Gives content that the Messages API accepts, with at most about `most_text` bytes of text. That
 * is a part of the result itself, or else made in `spare`. */
struct str mcp_result_content(const struct mcp_result *result, size_t most_text, struct buf *spare);
