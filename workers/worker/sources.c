#include "workers/worker/sources.h"

#include "workers/mcp/mcp.h"
#include "workers/tools/app.h"

struct source *source_open(const struct config *config, const struct agent_config *agent,
                           const char *name, struct credentials *credentials, const char *chat,
                           const char *session_id)
{
    const struct server_config *server = config_server(config, name);
    if (server)
        return mcp_source_new(config, server, credentials, session_id);
    return strcmp(name, APP_TOOLS) == 0 ? app_source_new(config, agent, credentials, chat) : NULL;
}
