#include "cmd/survey.h"

#include "common/ids.h"
#include "common/loop.h"
#include "workers/mcp/mcp.h"
#include "workers/worker/sources.h"

void survey_begin(struct survey *survey, struct cli *cli, const struct agent_config *agent,
                  struct owner owner)
{
    *survey = (struct survey){ .config = cli->config,
                               .agent = agent,
                               .credentials = cli_credentials(cli, owner),
                               .catalog = catalog_new("", &agent->sources) };
}

static void on_listed(void *arg, const struct source_listing *listing, const struct err *err)
{
    struct survey *survey = arg;
    const struct server_config *server =
        config_server(survey->config, catalog_source_name(survey->catalog, survey->source));
    survey->tools = listing ? json_count(listing->tools) : 0;
    JSON_EACH(warning, listing ? listing->warnings : NO_STR)
        json_put(&survey->warnings, NULL, warning.value);
    if (!listing)
        survey->err = *err;
    survey->failed =
        !listing || !catalog_fill(survey->catalog, survey->source, server ? server->prefix : "",
                                  listing, &survey->warnings, &survey->err);
    loop_stop();
}

static void on_gone(UNUSED void *arg)
{
    loop_stop();
}

bool survey_source(struct survey *survey, size_t index)
{
    char session_id[UUID_STR_LEN];
    uuid_random(session_id);
    struct source *source =
        source_open(survey->config, survey->agent, survey->agent->sources.items[index],
                    survey->credentials, NULL, session_id);
    survey->source = index;
    buf_set(&survey->warnings, str_of("["));
    source->methods->list(source, on_listed, survey);
    loop_run();
    json_close(&survey->warnings, ']');
    source->methods->close(source, on_gone, NULL);
    loop_run();
    return !survey->failed;
}

void survey_end(struct survey *survey)
{
    mcp_stop_servers(survey->credentials, on_gone, NULL);
    loop_run();
    catalog_free(survey->catalog);
    credentials_free(survey->credentials);
    buf_free(&survey->warnings);
}
