#include "cmd/cli.h"
#include "common/http.h"
#include "common/ids.h"
#include "common/loop.h"
#include "workers/mcp/mcp.h"
#include "workers/tools/catalog.h"
#include "workers/worker/sources.h"

struct survey {
    const struct config *config;
    struct catalog *catalog;
    size_t source;
    bool failed;
};

static void print_warnings(struct str warnings)
{
    JSON_EACH(warning, warnings)
        say(stderr, "warning: %s\n", shown(json_get(warning.value, "message"), 600));
}

static void on_listed(void *arg, const struct source_listing *listing, const struct err *err)
{
    struct survey *survey = arg;
    const struct server_config *server =
        config_server(survey->config, catalog_source_name(survey->catalog, survey->source));
    AUTO_BUF warnings = { 0 };
    struct err clash;
    json_open(&warnings, NULL, '[');
    if (listing && !catalog_fill(survey->catalog, survey->source, server ? server->prefix : "",
                                 listing, &warnings, &clash))
        err = &clash;
    json_close(&warnings, ']');
    print_warnings(listing ? listing->warnings : NO_STR);
    print_warnings(buf_str(&warnings));
    if (err)
        say(stderr, "turnq: %s\n", err->message);
    survey->failed |= err != NULL;
    loop_stop();
}

static void on_gone(UNUSED void *arg)
{
    loop_stop();
}

static void print_catalog(const struct cli *cli, const struct catalog *catalog)
{
    struct str tools = catalog_tools(catalog);
    if (cli_flag(cli, "json")) {
        say_json(tools.p ? tools : str_of("[]"));
        return;
    }
    if (!tools.p)
        say(stderr, "There are no tools.\n");
    JSON_EACH(tool, tools) {
        AUTO_FREE char *name = json_strdup(json_get(tool.value, "name"));
        const struct catalog_tool *route = catalog_find(catalog, name);
        bool repeatable = catalog_is_repeatable(route, config_server(cli->config, route->source));
        say(stdout, "%-32s %-12s %-10s %s\n", name, route->source,
            repeatable ? "repeatable" : "once", shown(json_get(tool.value, "description"), 70));
    }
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
    char session_id[UUID_STR_LEN];
    uuid_random(session_id);
    struct credentials *credentials = cli_credentials(cli, owner);
    struct survey survey = { config, catalog_new("", &agent->sources), 0, false };
    for (; survey.source < agent->sources.count; survey.source++) {
        struct source *source = source_open(config, agent, agent->sources.items[survey.source],
                                            credentials, NULL, session_id);
        source->methods->list(source, on_listed, &survey);
        loop_run();
        source->methods->close(source, on_gone, NULL);
        loop_run();
    }
    mcp_stop_servers(credentials, on_gone, NULL);
    loop_run();
    print_catalog(cli, survey.catalog);
    catalog_free(survey.catalog);
    credentials_free(credentials);
    return survey.failed ? EXIT_FAILED : EXIT_DONE;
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
