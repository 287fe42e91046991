#include "workers/worker/sources.h"

#include "workers/mcp/mcp.h"

struct source *source_open(const struct config *config, UNUSED const struct agent_config *agent,
                           const char *name, struct credentials *credentials,
                           const char *session_id)
{
    const struct server_config *server = config_server(config, name);
    return server ? mcp_source_new(config, server, credentials, session_id) : NULL;
}
