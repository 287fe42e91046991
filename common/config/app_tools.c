/* common/config/app_tools.c: the app_tools block. */
#include "common/config/section.h"
#include "common/json.h"

static void read_app_tool(struct section *section, struct app_tool_config *tool)
{
    tool->description = section_string(section, "description", "");
    tool->input_schema = section_json(section, "input_schema", "{\"type\":\"object\"}");
    if (!json_is(json_get(str_of(tool->input_schema), "type"), "object"))
        section_fail(section, "input_schema", "must have \"type\": \"object\"");
    tool->url = section_url(section, "url", NULL);
    tool->headers = section_headers(section, "headers");
    tool->read_only = section_bool(section, "read_only", false);
    tool->idempotent = section_bool(section, "idempotent", false);
    tool->tool_ms = section_ms(section, "timeout", section->reading->config->timeouts.tool_ms);
    section_close(section);
}

void read_app_tools(struct section *top)
{
    struct config *config = top->reading->config;
    struct section tools = section_open(top, "app_tools");
    if (!tools.object)
        return;
    json_object_object_foreach(tools.object, name, value) {
        struct section section = section_of(&tools, name, value);
        struct app_tool_config *tool = ARRAY_PUSH(config->app_tools, config->app_tool_count);
        tool->name = name;
        read_app_tool(&section, tool);
    }
    section_own(top, config->app_tools);
}
