#include "tests/unit/spelling.h"
#include "workers/claude/request.h"

#define TOOLS "[{'name':'a'},{'name':'b'}]"
#define MESSAGE "{'role':'user','content':'q'}"

static struct agent_config agent = { .model = "m", .max_tokens = 9, .params = "{}" };
static struct request_body body;
static struct buf joined;

static struct str build(struct claude_request request)
{
    request.agent = &agent;
    request.messages = SPELL(MESSAGE);
    buf_free(&body.head);
    request_build(&body, &request);
    buf_cut(&joined, 0);
    bool borrowed = false;
    for (size_t i = 0; i < body.count; i++) {
        buf_add(&joined, body.pieces[i]);
        borrowed |= body.pieces[i].p == request.messages.p;
    }
    ck_assert_msg(borrowed, "the messages were copied");
    ck_assert_msg(json_check(buf_str(&joined), NULL), "%s", joined.p);
    return buf_str(&joined);
}

TEST(without_caching_everything_goes_as_it_is)
{
    agent.params = spell("{'metadata':{'n':1.0},'new_field':null}");
    assert_json(build((struct claude_request){ .system = SPELL("'s'"), .tools = SPELL(TOOLS) }),
                "{'model':'m','max_tokens':9,'stream':true,'metadata':{'n':1.0},'new_field':null,"
                "'tools':" TOOLS ",'system':'s','messages':[" MESSAGE "]}");
}

TEST(caching_marks_the_request_and_the_end_of_system)
{
    agent.prompt_caching = true;
    struct str json =
        build((struct claude_request){ .system = SPELL("'s'"), .tools = SPELL(TOOLS) });
    assert_json(json_get(json, "cache_control"), "{'type':'ephemeral'}");
    assert_json(json_get(json, "tools"), TOOLS);
    assert_json(json_get(json, "system"),
                "[{'type':'text','text':'s','cache_control':{'type':'ephemeral'}}]");
}

TEST(with_no_system_the_last_tool_is_marked_with_the_ttl_in_params)
{
    agent.prompt_caching = true;
    agent.params = spell("{'cache_control':{'ttl':'1h'}}");
    assert_json(build((struct claude_request){ .tools = SPELL(TOOLS) }),
                "{'model':'m','max_tokens':9,'stream':true,'cache_control':{'ttl':'1h'},'tools':"
                "[{'name':'a'},{'name':'b','cache_control':{'ttl':'1h'}}],'messages':[" MESSAGE
                "]}");
    ck_assert_uint_eq(json_count(build((struct claude_request){ 0 })), 5);
}

TEST(the_apis_own_tools_follow_ours)
{
    agent.params = spell("{'tools':[{'type':'web_search'}],'tool_choice':{'type':'any'}}");
    struct str json = build((struct claude_request){ 0 });
    assert_json(json_get(json, "tools"), "[{'type':'web_search'}]");
    assert_json(json_get(json, "tool_choice"), "{'type':'any'}");

    agent.prompt_caching = true;
    json = build((struct claude_request){ .system = SPELL("'s'"), .tools = SPELL(TOOLS) });
    assert_json(json_get(json, "tools"), "[{'name':'a'},{'name':'b'},{'type':'web_search'}]");
    assert_json(json_get(build((struct claude_request){ .tools = SPELL(TOOLS) }), "tools"),
                "[{'name':'a'},{'name':'b'},"
                "{'type':'web_search','cache_control':{'type':'ephemeral'}}]");
}

TEST(tool_choice_is_overridden_and_sent_only_with_tools)
{
    agent.params = spell("{'tool_choice':{'type':'any'}}");
    struct claude_request request = { .tools = SPELL(TOOLS) };
    assert_json(json_get(build(request), "tool_choice"), "{'type':'any'}");
    request.forbid_tools = true;
    assert_json(json_get(build(request), "tool_choice"), "{'type':'none'}");
    ck_assert(!str_contains(buf_str(&joined), "any"));
    request.tools = NO_STR;
    ck_assert(!str_contains(build(request), "tool_choice"));
}

TEST(the_output_schema_and_the_container_merge_into_params)
{
    struct claude_request request = { .output_schema = SPELL("{'a':1}"),
                                      .container = SPELL("'c'") };
    assert_json(json_get(build(request), "container"), "'c'");
    agent.params =
        spell("{'output_config':{'format':1,'effort':'low'},'container':{'id':'x','skills':[]}}");
    struct str json = build(request);
    assert_json(json_get(json, "output_config"),
                "{'effort':'low','format':{'type':'json_schema','schema':{'a':1}}}");
    assert_json(json_get(json, "container"), "{'skills':[],'id':'c'}");
    ck_assert_uint_eq(json_count(json), 6);
}
