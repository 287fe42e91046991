/* common/config/agents.c: the agents block. */
#include "common/config/section.h"
#include "common/json.h"

static const char hosted[] =
    "the hosted MCP connector is not supported; list the server in mcpServers";

static void check_params(struct section *section, const struct agent_config *agent)
{
    static const char *const ours[] = { "model", "max_tokens", "system", "messages", "stream" };
    struct str params = str_of(agent->params);
    struct str tools = json_get(params, "tools");
    if (tools.p && json_kind(tools) != JSON_ARRAY)
        section_fail(section, "params.tools", "must be an array");
    JSON_EACH(tool, tools) {
        struct str type = json_get(tool.value, "type");
        if (json_is(type, "mcp_toolset"))
            section_fail(section, "params.tools", "mcp_toolset: %s", hosted);
        if (!type.p || json_is(type, "custom"))
            section_fail(section, "params.tools",
                         "is for tools that the API runs itself; put your own in app_tools");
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

static void read_sources(struct section *section, struct agent_config *agent)
{
    const struct config *config = section->reading->config;
    struct names servers = section_names(section, "servers"), *sources = &agent->sources;
    for (size_t i = 0; i < (servers.items ? servers.count : config->server_count); i++) {
        const char *name = servers.items ? servers.items[i] : config->servers[i].name;
        if (!config_server(config, name))
            section_fail(section, "servers", "mcpServers has no \"%s\"", name);
        *ARRAY_PUSH(sources->items, sources->count) = name;
    }
    struct names tools = section_names(section, "app_tools"), *chosen = &agent->app_tools;
    for (size_t i = 0; i < (tools.items ? tools.count : config->app_tool_count); i++) {
        const char *name = tools.items ? tools.items[i] : config->app_tools[i].name;
        if (!config_app_tool(config, name))
            section_fail(section, "app_tools", "app_tools has no \"%s\"", name);
        *ARRAY_PUSH(chosen->items, chosen->count) = name;
    }
    if (chosen->count)
        *ARRAY_PUSH(sources->items, sources->count) = APP_TOOLS;
    section_own(section, sources->items);
    section_own(section, chosen->items);
}

static void read_approval_rule(struct section *section, struct approval_rule *rule)
{
    static const char *const hints[] = { "destructiveHint", "openWorldHint", "!readOnlyHint",
                                         "!idempotentHint", NULL };
    rule->tool = section_string(section, "tool", NULL);
    rule->arguments = section_string(section, "arguments", NULL);
    int hint = section_choice(section, "annotation", -1, hints);
    rule->annotation = hint < 0 ? NULL : hints[hint];
    section_close(section);
}

static void read_approval_rules(struct section *section, struct agent_config *agent)
{
    json_object *rules = section_get(section, "require_approval");
    if (rules && !json_object_is_type(rules, json_type_array)) {
        section_fail(section, "require_approval", "must be an array of patterns or rules");
        return;
    }
    for (size_t i = 0; rules && i < json_object_array_length(rules); i++) {
        json_object *given = json_object_array_get_idx(rules, i);
        if (json_object_is_type(given, json_type_string)) { /* Short for a rule on the name. */
            json_object *pattern = json_object_get(given);
            json_object_array_put_idx(rules, i, given = must(json_object_new_object()));
            json_object_object_add(given, "tool", pattern);
        }
        AUTO_FREE char *place = xprintf("require_approval[%zu]", i);
        struct section rule = section_of(section, place, given);
        read_approval_rule(&rule, ARRAY_PUSH(agent->approval_rules, agent->approval_rule_count));
    }
    section_own(section, agent->approval_rules);
}

static void read_agent(struct section *section, struct agent_config *agent)
{
    agent->model = section_string(section, "model", "claude-opus-4-8");
    agent->system = section_string(section, "system", "");
    agent->max_tokens = section_int(section, "max_tokens", 16000, 1, 10000000);
    agent->max_iterations = section_int(section, "max_iterations", 20, 1, 1000);
    agent->max_parallel_tools = section_int(section, "max_parallel_tools", 64, 1, 1000);
    agent->max_retries = section_int(section, "max_retries", 10, 0, 100000);
    agent->max_turn_tokens = section_int(section, "max_turn_tokens", 0, 0, MAX_TOKENS);
    agent->refresh_tools = section_bool(section, "refresh_tools", false);
    agent->prompt_caching = section_bool(section, "prompt_caching", true);
    agent->params = section_json(section, "params", "{}");
    agent->betas = section_names(section, "betas");
    read_sources(section, agent);
    read_approval_rules(section, agent);
    check_params(section, agent);
    section_close(section);
}

void read_agents(struct section *top)
{
    struct config *config = top->reading->config;
    struct section agents = section_open(top, "agents");
    if (!agents.object)
        return;
    json_object *rules =
        json_object_object_get(section_open(&agents, "default").object, "require_approval");
    json_object_object_foreach(agents.object, name, value) {
        struct section section = section_of(&agents, name, value);
        struct agent_config *agent = ARRAY_PUSH(config->agents, config->agent_count);
        agent->name = name;
        /* A new agent gets every tool, so it must not lose what guards them. */
        agent->inherits_rules =
            rules && section.object && !json_object_object_get(section.object, "require_approval");
        if (agent->inherits_rules)
            json_object_object_add(section.object, "require_approval", json_object_get(rules));
        read_agent(&section, agent);
    }
    section_own(top, config->agents);
}
