/* tests/e2e/standin_test.c: the stand-in is as strict as other tests rely on it to be. */
#include "tests/e2e/stage.h"

#define USER(blocks) "{'role':'user','content':[" blocks "]}"
#define ASSISTANT(blocks) "{'role':'assistant','content':[" blocks "]}"
#define TEXT "{'type':'text','text':'Hi'}"
#define CACHED "{'type':'text','text':'Hi','cache_control':{'type':'ephemeral'}}"
#define CALL "{'type':'tool_use','id':'a','name':'read','input':{}}"
#define RESULT(fields) "{'type':'tool_result','tool_use_id':'a'" fields "}"
#define IMAGE(type, data)                                                                          \
    "{'type':'image','source':{'type':'base64','media_type':'image/" type "','data':'" data "'}}"
#define SMALL_GIF "R0lGODlhAQABAA=="
#define WIDE_GIF "R0lGODlh/38BAA=="
#define ROUND(blocks) USER(TEXT) "," ASSISTANT(CALL) "," USER(blocks)
#define TOOL(name, schema) ",'tools':[{'name':'" name "','input_schema':" schema "}]"

static struct response ask(const char *messages, const char *more)
{
    const char *headers[] = { "x-api-key: " ANTHROPIC_KEY, "anthropic-version: 2026-10-21",
                              "content-type: application/json", NULL };
    const char *body = fmt("{'model':'m','max_tokens':9,'messages':[%s]%s}", messages, more);
    return http(fmt("%s/v1/messages", standin_url()), headers, requote(body));
}

static const struct {
    const char *messages, *more, *why;
} faults[] = {
    { "", "", "at least one message" },
    { USER(""), "", "non-empty content" },
    { USER("{'type':'text','text':' \\n'}"), "", "non-whitespace" },
    { USER("{'type':'text','text':'\\ud83d'}"), "", "not valid JSON" },
    { USER("{'type':'text','text':'\xed\xa0\x80'}"), "", "not valid JSON" },
    { USER("{'type':'text','text':'\xc3'}"), "", "not valid JSON" },
    { USER("{'type':'text','text':'Hi','annotations':{}}"), "", "annotations: Extra inputs" },
    { USER("{'type':'audio'}"), "", "Input tag" },
    { USER(TEXT) "," ASSISTANT(TEXT), "", "prefill" },
    { ROUND(TEXT), "", "without `tool_result`" },
    { ROUND(TEXT "," RESULT("")), "", "without `tool_result`" },
    { ROUND(RESULT("") "," RESULT("")), "", "unexpected `tool_use_id`" },
    { ROUND(RESULT("")) "," ASSISTANT(CALL) "," USER(RESULT("")), "", "must be unique" },
    { ROUND(RESULT(",'is_error':true,'content':[]")), "", "cannot be empty" },
    { ROUND(RESULT(",'is_error':true,'content':[" IMAGE("gif", SMALL_GIF) "]")), "", "`text`" },
    { ROUND(RESULT(",'content':[" CACHED "]")), "", "cache_control is not allowed" },
    { ROUND(RESULT(",'content':[" IMAGE("png", SMALL_GIF) "]")), "", "media type" },
    { USER(IMAGE("gif", WIDE_GIF)), "", "8000 pixels" },
    { USER(CACHED "," CACHED "," CACHED "," CACHED), ",'system':[" CACHED "]", "maximum of 4" },
    { USER(TEXT), ",'temperature':1", "temperature: Extra inputs" },
    { USER(TEXT), ",'mcp_servers':[]", "mcp_servers: Extra inputs" },
    { USER(TEXT), TOOL("a.b", "{'type':'object'}"), "tools.0.name" },
    { USER(TEXT), TOOL("a", "{}"), "input_schema.type" },
    { USER(TEXT), TOOL("a", "{'type':'object','anyOf':[]}"), "top level" },
    { USER(TEXT), TOOL("a", "{'type':'object','properties':{'$x':{}}}"), "Property keys" },
};

TEST(each_faulty_request_gets_its_400_and_a_line_in_the_ledger)
{
    start_standin(NULL);
    for (size_t i = 0; i < COUNT(faults); i++) {
        struct response response = ask(faults[i].messages, faults[i].more);
        assert_contains(response.body, faults[i].why);
        ck_assert_int_eq(response.status, 400);
    }
    ck_assert_uint_eq(json_count(ledger("rejected")), COUNT(faults));
}

TEST(a_sound_request_is_answered)
{
    start_standin(NULL);
    struct response response =
        ask(ROUND(RESULT(",'content':[" IMAGE("gif", SMALL_GIF) "]")),
            TOOL("read", "{'type':'object'}") ",'system':'\\ud83d\\ude00 é'");
    assert_text(text_at(response.body, "content.0.text"), "You said: Hi");
}

TEST(thinking_is_bound_to_what_came_before_it)
{
    start_standin("{'script':[{'content':[{'type':'thinking','thinking':'Hm.'},'Yes.']}]}");
    struct str reply = at(ask(USER(TEXT), ",'system':'A'").body, "content");
    const char *rest = fmt("{'role':'assistant','content':%.*s}," USER(TEXT), STR_ARG(reply));

    ck_assert_int_eq(ask(fmt(USER(CACHED) ",%s", rest), ",'system':'A'").status, 200);
    assert_contains(ask(fmt(USER(TEXT) ",%s", rest), ",'system':'B'").body, "bound to a different");
    assert_contains(ask(fmt(USER(TEXT "," TEXT) ",%s", rest), ",'system':'A'").body,
                    "messages.1.content.0: ");
}

TEST(a_prompt_beyond_the_context_is_too_long)
{
    start_standin("{'context_tokens':10}");
    assert_contains(ask(USER(TEXT), "").body, " tokens > 10 maximum");
}

TEST(attempts_take_their_replies_in_turn_and_the_last_repeats)
{
    start_standin("{'script':[[{'status':529},'Fine.']]}");
    ck_assert_int_eq(ask(USER(TEXT), "").status, 529);
    ck_assert_int_eq(ask(USER(TEXT), "").status, 200);
    ck_assert_int_eq(ask(USER(TEXT), "").status, 200);
}
