/* workers/mcp/era.h: what this process believes about each configured server's era. */
#pragma once

#include "common/config/config.h"

/* The pinned era, else the one seen or suggested, else ERA_AUTO. */
enum mcp_era mcp_era_expected(const struct server_config *server);

void mcp_era_learn(const struct server_config *server, enum mcp_era era); /* ERA_AUTO forgets. */
