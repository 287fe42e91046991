/* workers/mcp/mcp.h: an MCP server, of either era, as one chat's tool source.
 *
 *   source.c, listing.c, call.c  the operations, with hints.c and result.c for their content
 *   session.c, request.c, era.c  the era, ids, deadlines and resends, with failure.c for words
 *   wire.c                       each era's encoding
 *   streamable*.c                the HTTP transport; like the next, it only moves messages
 *   stdio.c, child.c, spawn.c    the stdio transport and its processes */
#pragma once

#include "workers/tools/credentials.h"
#include "workers/tools/source.h"

/* Connects on first need. All but `session_id`, the chat's UUID, must last until it has closed. */
struct source *mcp_source_new(const struct config *config, const struct server_config *server,
                              struct credentials *credentials, const char *session_id);

/* Stops a user's stdio servers, once that user's sources have closed. `credentials` may be freed
 * as soon as this returns. `stopped`, unless NULL, is called from the loop when they have exited,
 * within about two seconds. Any that still run when this process ends are killed. It also waits
 * for a refresh of the user's OAuth tokens that no request waits for any more. */
void mcp_stop_servers(const struct credentials *credentials, void (*stopped)(void *arg), void *arg);

/* The era that this process has seen the server speak, or ERA_AUTO. */
enum mcp_era mcp_era_known(const struct server_config *server);

/* Spares this process the probe, unless it has a view of its own. A wrong guess mends itself. */
void mcp_era_suggest(const struct server_config *server, enum mcp_era era);
