/* common/config/agents.c: the agents block. */
#include "common/config/section.h"
#include "common/json.h"

static const char hosted[] =
    "the hosted MCP connector is not supported; list the server in mcpServers";

static void check_params(struct section *section, const struct agent_config *agent)
{
    static const char *const ours[] = { "model",    "max_tokens", "system",
                                        "messages", "tools",      "stream" };
    struct str params = str_of(agent->params);
    JSON_EACH(tool, json_get(params, "tools")) {
        if (json_is(json_get(tool.value, "type"), "mcp_toolset"))
            section_fail(section, "params.tools", "mcp_toolset: %s", hosted);
    }
    if (json_get(params, "mcp_servers").p)
        section_fail(section, "params.mcp_servers", "%s", hosted);
    for (size_t i = 0; i < COUNT(ours); i++) {
        if (json_get(params, ours[i]).p)
            section_fail(section, "params", "may not hold %s, which turnq sets", ours[i]);
    }
    for (size_t i = 0; i < agent->betas.count; i++) {
        const char *beta = agent->betas.items[i];
        if (strstr(beta, "mcp-client-"))
            section_fail(section, "betas", "%s: %s", beta, hosted);
        if (!*beta || strpbrk(beta, " ,\r\n"))
            section_fail(section, "betas", "give each beta's name as a string of its own");
    }
}

static struct names read_agent_servers(struct section *section)
{
    const struct config *config = section->reading->config;
    struct names names = section_names(section, "servers");
    if (!names.items) {
        for (size_t i = 0; i < config->server_count; i++)
            *ARRAY_PUSH(names.items, names.count) = config->servers[i].name;
        section_own(section, names.items);
    }
    for (size_t i = 0; i < names.count; i++) {
        if (!config_server(config, names.items[i]))
            section_fail(section, "servers", "mcpServers has no \"%s\"", names.items[i]);
    }
    return names;
}

static void read_agent(struct section *section, struct agent_config *agent)
{
    agent->model = section_string(section, "model", "claude-opus-4-8");
    agent->system = section_string(section, "system", "");
    agent->max_tokens = section_int(section, "max_tokens", 16000, 1, 10000000);
    agent->max_iterations = section_int(section, "max_iterations", 20, 1, 1000);
    agent->max_parallel_tools = section_int(section, "max_parallel_tools", 64, 1, 1000);
    agent->refresh_tools = section_bool(section, "refresh_tools", false);
    agent->prompt_caching = section_bool(section, "prompt_caching", true);
    agent->params = section_json(section, "params", "{}");
    agent->betas = section_names(section, "betas");
    agent->servers = read_agent_servers(section);
    check_params(section, agent);
    section_close(section);
}

void read_agents(struct section *top)
{
    struct config *config = top->reading->config;
    struct section agents = section_open(top, "agents");
    if (!agents.object)
        return;
    section_open(&agents, "default");
    json_object_object_foreach(agents.object, name, value) {
        struct section section = section_of(&agents, name, value);
        struct agent_config *agent = ARRAY_PUSH(config->agents, config->agent_count);
        agent->name = name;
        read_agent(&section, agent);
    }
    section_own(top, config->agents);
}
