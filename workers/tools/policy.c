#include "workers/tools/policy.h"

#include <fnmatch.h>

#include "common/json.h"

bool tool_fits(const struct catalog_tool *tool, const char *pattern)
{
    return fnmatch(pattern, tool->tool, 0) == 0 || fnmatch(pattern, tool->wanted, 0) == 0 ||
           fnmatch(pattern, tool->name, 0) == 0;
}

static bool fits_any(const struct catalog_tool *tool, const struct names *patterns)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (tool_fits(tool, patterns->items[i]))
            return true;
    return false;
}

static bool is_among(const char *name, const struct names *names)
{
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i], name) == 0)
            return true;
    return false;
}

static bool is_the_apps(const struct catalog_tool *tool)
{
    return strcmp(tool->source, APP_TOOLS) == 0;
}

bool source_is_granted(const char *source, const struct agent_config *agent)
{
    return is_among(source, &agent->sources);
}

bool tool_is_granted(const struct catalog_tool *tool, const struct agent_config *agent)
{
    return is_the_apps(tool) ? is_among(tool->tool, &agent->app_tools)
                             : source_is_granted(tool->source, agent);
}

const struct app_tool_config *tool_of_app(const struct catalog_tool *tool,
                                          const struct config *config)
{
    return is_the_apps(tool) ? config_app_tool(config, tool->tool) : NULL;
}

struct str tool_annotations(const struct catalog_tool *tool, const struct config *config)
{
    const struct app_tool_config *app_tool = tool_of_app(tool, config);
    const struct server_config *server = config_server(config, tool->source);
    if (app_tool && app_tool->read_only)
        return str_of("{\"readOnlyHint\":true}");
    if (app_tool && app_tool->idempotent)
        return str_of("{\"idempotentHint\":true}");
    return server && server->trust_annotations ? tool->annotations : NO_STR;
}

bool tool_is_repeatable(const struct catalog_tool *tool, const struct config *config)
{
    const struct server_config *server = config_server(config, tool->source);
    struct str annotations = tool_annotations(tool, config);
    if (server && fits_any(tool, &server->never_repeat))
        return false;
    return (server && fits_any(tool, &server->repeatable)) ||
           json_true(json_get(annotations, "readOnlyHint")) ||
           json_true(json_get(annotations, "idempotentHint"));
}

bool tool_is_deduplicated(const struct catalog_tool *tool, const struct config *config)
{
    const struct app_tool_config *app_tool = tool_of_app(tool, config);
    const struct server_config *server = config_server(config, tool->source);
    return app_tool ? !app_tool->read_only : server && fits_any(tool, &server->deduplicate);
}
