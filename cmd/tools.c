#include "cmd/survey.h"
#include "common/http.h"
#include "workers/tools/policy.h"

static void print_catalog(const struct cli *cli, const struct catalog *catalog)
{
    struct str tools = catalog_tools(catalog);
    if (cli_flag(cli, "json")) {
        say_json(tools.p ? tools : str_of("[]"));
        return;
    }
    if (!tools.p)
        say(stderr, "There are no tools.\n");
    struct table table = table_new("TOOL|SOURCE|SENT|DESCRIPTION");
    JSON_EACH(tool, tools) {
        AUTO_FREE char *name = json_strdup(json_get(tool.value, "name"));
        const struct catalog_tool *route = catalog_find(catalog, name);
        bool repeatable = tool_is_repeatable(route, cli->config);
        table_add(&table, PLAIN, name);
        table_add(&table, PLAIN, route->source);
        table_add(&table, PLAIN, repeatable ? "repeatable" : "once");
        table_add(&table, PLAIN, shown(json_get(tool.value, "description"), 70));
    }
    table_print(&table);
}

static int run(struct cli *cli)
{
    const struct config *config = cli->config;
    const char *name = cli_flag(cli, "agent") ? cli_value(cli, "agent") : "default";
    const struct agent_config *agent = config_agent(config, name);
    struct owner owner;
    struct err err;
    if (!cli_owner(cli, &owner))
        return EXIT_USAGE;
    if (!agent)
        return cli_usage(cli, "the config has no agent named \"%s\"", name);
    if (!http_setup(config->ca_file, config->timeouts.connect_ms, &err))
        return cli_fail(cli, &err);
    struct survey survey;
    int status = EXIT_DONE;
    survey_begin(&survey, cli, agent, owner);
    for (size_t i = 0; i < agent->sources.count; i++) {
        if (!survey_source(&survey, i)) {
            say(stderr, "turnq: %s\n", survey.err.message);
            status = EXIT_FAILED;
        }
        JSON_EACH(warning, buf_str(&survey.warnings))
            say(stderr, "warning: %s\n", shown(json_get(warning.value, "message"), 600));
    }
    print_catalog(cli, survey.catalog);
    survey_end(&survey);
    return status;
}

COMMAND(tools) = {
    .name = "tools",
    .group = GROUP_USE,
    .operands = "",
    .summary = "list the tools that a user's new chat would get",
    .examples = "tools --user ada@example.com",
    .scope = CONFIG_ALL,
    .options = { OPTION_USER, OPTION_TENANT, { "agent", "AGENT", "an agent of the config" }, OPTION_JSON, },
    .run = run,
};
