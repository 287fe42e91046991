#include "workers/mcp/era.h"

#include "workers/mcp/mcp.h"

struct belief {
    const struct server_config *server;
    enum mcp_era era;
    bool first_hand;
};

static struct belief *beliefs;
static size_t belief_count;

static struct belief *belief_about(const struct server_config *server)
{
    for (size_t i = 0; i < belief_count; i++)
        if (beliefs[i].server == server)
            return &beliefs[i];
    struct belief *belief = ARRAY_PUSH(beliefs, belief_count);
    belief->server = server;
    return belief;
}

enum mcp_era mcp_era_expected(const struct server_config *server)
{
    return server->era != ERA_AUTO ? server->era : belief_about(server)->era;
}

void mcp_era_learn(const struct server_config *server, enum mcp_era era)
{
    *belief_about(server) = (struct belief){ server, era, .first_hand = true };
}

enum mcp_era mcp_era_known(const struct server_config *server)
{
    const struct belief *belief = belief_about(server);
    return belief->first_hand ? belief->era : ERA_AUTO;
}

void mcp_era_suggest(const struct server_config *server, enum mcp_era era)
{
    struct belief *belief = belief_about(server);
    if (!belief->first_hand)
        belief->era = era;
}
