/* workers/mcp/wire.h: messages as each era writes them. Does no I/O. */
#pragma once

#include <curl/curl.h>

#include "common/json.h"

#define MCP_MODERN "2026-07-28" /* No handshake: every request says what it needs. */
#define MCP_LEGACY "2025-11-25" /* The newest of those that open with `initialize`. */

enum mcp_method { MCP_DISCOVER, MCP_INITIALIZE, MCP_INITIALIZED, MCP_LIST, MCP_CALL };

/* What is being asked, in terms of neither era. Any field after `method` may be absent. */
struct mcp_params {
    enum mcp_method method;
    struct str cursor;
    const char *tool, *key, *traceparent;
    struct str input, hints, answers, state;
};

bool mcp_is_modern(const char *version); /* False for NULL. */

/* These give a static string, or NULL if we speak no such legacy version. */
const char *mcp_legacy_version(struct str version);
const char *mcp_best_legacy_version(struct str versions);

bool mcp_lists_version(struct str versions, const char *version);

/* A call's progress token is its `id`. A notification has the id 0. */
void mcp_encode(struct buf *out, const struct mcp_params *params, int64_t id, const char *version);
void mcp_encode_cancellation(struct buf *out, int64_t id);

/* The HTTP headers that repeat parts of that message. The caller frees them. */
struct curl_slist *mcp_encode_headers(const struct mcp_params *params, const char *version);

/* The members of a JSON-RPC message. With a `method` it is no response, whatever its id. */
struct mcp_frame {
    struct str id, method, params, result, error;
};

struct mcp_frame mcp_decode(struct str message);
bool mcp_answers(const struct mcp_frame *frame, int64_t id);

/* Appends our response to a server's request. We serve only `ping`. */
void mcp_encode_response(struct buf *out, const struct mcp_frame *request);

/* Finds several members in one pass over an object, which may be large. */
struct mcp_member {
    const char *key;
    struct str *value;
};

void mcp_pick(struct str object, const struct mcp_member *members, size_t count);
