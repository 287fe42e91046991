/* workers/mcp/failure.h: putting what went wrong into words, for the model and for people.
 * Messages name the server as the config does, and never by its URL, which may hold a key. */
#pragma once

#include "common/config/config.h"
#include "workers/mcp/wire.h"

/* Fills `err` with `MCP server "NAME" ` and the rest of the sentence. Returns false. */
PRINTF(5, 6)
bool mcp_fail(struct err *err, const struct server_config *server, enum err_class cls,
              const char *code, const char *format, ...);

void mcp_fail_too_large(struct err *err, const struct server_config *server,
                        enum mcp_method method);

/* For a refusal: an HTTP `status` (0 if it was 2xx, or there is none), a JSON-RPC `error` that has
 * been redacted, or both. */
void mcp_explain(struct err *err, const struct server_config *server, enum mcp_method method,
                 long status, struct str error);

/* Appends a {"code","message"} element whose message starts as mcp_fail()'s does. */
PRINTF(4, 5)
void mcp_warn(struct buf *warnings, const struct server_config *server, const char *code,
              const char *format, ...);
