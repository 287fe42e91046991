/* workers/mcp/mcp.h: an MCP server, of either era, as one chat's tool source. */
#pragma once

#include "workers/tools/credentials.h"
#include "workers/tools/source.h"

/* Connects on first need. All but `session_id`, the chat's UUID, must last until it has closed. */
struct source *mcp_source_new(const struct config *config, const struct server_config *server,
                              struct credentials *credentials, const char *session_id);
