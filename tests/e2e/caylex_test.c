/* tests/e2e/caylex_test.c: the Caylex Navigator. The tests up to the one on closing connections
 * are the lines of Caylex's own verification checklist, in its order. */
#include "tests/e2e/stage.h"

#include <sodium.h>
#include <uuid/uuid.h>

#define CAYLEX_KEY "dummy-caylex-key"
#define TOOL(name, description)                                                                    \
    "{'name':'" name "','description':'" description "','inputSchema':{'type':'object'}}"

static void navigator_says(const char *settings)
{
    standin_set(fmt("{'servers':{'navigator':%s}}", settings));
}

static void stage_caylex(const char *config)
{
    stage(.config = "{'mcpServers':{'main':null,'caylex':{'url':'${STANDIN}/mcp/navigator',"
                    "'auth':{'type':'caylex','api_key':'${CAYLEX_API_KEY}'}}},"
                    "'agents':{'default':{'system':'Be helpful.'}}}",
          .env = "CAYLEX_API_KEY=" CAYLEX_KEY, .idle = true);
    navigator_says("{'caylex_key':'" CAYLEX_KEY "','sse':true,'instructions':'Guide for $USER.',"
                   "'tools':[" TOOL("suggest_tools", "Servers of $USER: mail") "," TOOL(
                       "invoke_tools", "Runs tools.") "]}");
    reconfigure(config);
    start_serve();
}

static void user_connects_a_calendar(void)
{
    navigator_says("{'instructions':'A new guide.','tools':[" TOOL(
        "invoke_tools", "Runs tools.") "," TOOL("suggest_tools", "Servers: mail, calendar") "]}");
}

/* What was packed into the token of the last tool call. */
static struct str last_token(void)
{
    struct str header = text_at(mcp_requests("tools/call"), "-1.headers.authorization");
    struct str packed = str_skip(header, strlen("Bearer "));
    char json[1000];
    size_t size;
    ck_assert(sodium_base642bin((void *)json, sizeof json, packed.p, packed.n, NULL, &size, NULL,
                                sodium_base64_VARIANT_URLSAFE_NO_PADDING) == 0);
    return keep((struct str){ json, size });
}

static struct str session_of(const char *user, const char *chat)
{
    run_turn(.user = user, .chat = chat, .script = calls("{'call':'invoke_tools'}"));
    assert_text(text_at(last_token(), "user_email"), user);
    return text_at(last_token(), "session_id");
}

TEST(tools_are_listed_once_when_a_chat_begins_and_not_on_ordinary_turns)
{
    stage_caylex("{}");
    ck_assert_int_eq(tally("lists"), 0);
    run_turn(.chat = "c");
    run_turn(.chat = "c", .script = calls("{'call':'invoke_tools'}"));
    stop(dispatcher(), SIGTERM);
    start_serve();
    run_turn(.chat = "c");
    ck_assert_int_eq(tally("lists"), 1);

    run_turn(.chat = "another");
    ck_assert_int_eq(tally("lists"), 2);
}

TEST(a_server_connected_in_mid_chat_works_without_a_catalog_refresh)
{
    stage_caylex("{}");
    run_turn(.chat = "c");
    user_connects_a_calendar();

    struct str turn =
        run_turn(.chat = "c", .script = calls("{'call':'invoke_tools','input':"
                                              "{'server':'calendar','text':'Free'}}"));
    assert_text(result_text(turn, 0), "Free");
    ck_assert_int_eq(tally("lists"), 1);
}

TEST(the_catalog_and_the_system_prompt_stay_byte_stable_across_turns)
{
    stage_caylex("{}");
    run_turn(.chat = "c", .script = calls("{'call':'invoke_tools'}"));
    user_connects_a_calendar();
    stop(dispatcher(), SIGTERM);
    reconfigure("{'agents':{'default':{'system':'Be different.'}}}");
    start_serve();
    run_turn(.chat = "c", .script = calls("{'call':'invoke_tools'}"));

    struct str first = model_request(0);
    assert_json(pluck(at(first, "tools"), "name"), "['suggest_tools','invoke_tools']");
    assert_contains(at(first, "system"), "Be helpful.");
    assert_contains(at(first, "system"), "Guide for " ADA);
    for (int i = 1; i < 4; i++) {
        assert_same(at(model_request(i), "tools"), at(first, "tools"));
        assert_same(at(model_request(i), "system"), at(first, "system"));
    }
}

TEST(an_input_schema_reaches_claude_without_alteration)
{
    const char *schema = "{'properties':{'z':{'$ref':'#/$defs/z'},'a':{'anyOf':[{'type':'null'},"
                         "{'type':'number','maximum':1.50,'minimum':-1e3}],'default':null}},"
                         "'$defs':{'z':{'type':'integer','maximum':18446744073709551615}},"
                         "'type':'object','additionalProperties':false,'x-vendor':[]}";
    stage_caylex("{}");
    navigator_says(fmt("{'tools':[{'name':'odd','description':'Odd.','inputSchema':%s}]}", schema));
    run_turn();

    assert_text(at(model_request(0), "tools.0.input_schema"), requote(schema));
    assert_json(at(model_request(0), "tools.0.description"), "'Odd.'");
}

TEST(a_tool_use_calls_the_matching_tool_with_the_same_json_input)
{
    stage_caylex("{}");
    run_turn(.script =
                 calls("{'call':'invoke_tools','deltas':['','{\\'z\\':1.0,\\'big\\':1234567890',"
                       "'12345678901234567890,\\'a\\':[null,\\'\\\\u00','e9\\']}']}"));

    struct str params = at(mcp_requests("tools/call"), "0.body.params");
    assert_json(at(params, "name"), "'invoke_tools'");
    assert_text(at(params, "arguments"),
                requote("{'z':1.0,'big':123456789012345678901234567890,'a':[null,'\\u00e9']}"));
}

TEST(dispatch_works_for_any_discovered_name_and_needs_no_optional_tool)
{
    stage_caylex("{}");
    navigator_says("{'tools':[" TOOL("Zq-9_never_heard_of", "New.") "]}");
    struct str turn =
        run_turn(.script = calls("{'call':'Zq-9_never_heard_of','input':{'text':'x'}}"));

    assert_json(pluck(at(model_request(0), "tools"), "name"), "['Zq-9_never_heard_of']");
    assert_text(result_text(turn, 0), "x");
}

TEST(every_call_gets_a_result_with_its_own_tool_use_id)
{
    stage_caylex("{}");
    run_turn(.script = "[{'content':[{'call':'suggest_tools','id':'toolu_one'}]},"
                       "{'content':[{'call':'invoke_tools','id':'toolu_two'}]},'Done.']");

    struct str sent = at(model_request(-1), "messages");
    assert_json(pluck(at(sent, "2.content"), "tool_use_id"), "['toolu_one']");
    assert_json(pluck(at(sent, "4.content"), "tool_use_id"), "['toolu_two']");
}

TEST(several_calls_in_one_reply_all_get_results)
{
    stage_caylex("{}");
    struct str turn = run_turn(.script = calls("{'call':'invoke_tools','input':{'text':'a'}},"
                                               "{'call':'suggest_tools','input':{'text':'b'}},"
                                               "{'call':'invoke_tools','input':{'text':'c'}}"));

    assert_same(at(model_request(1), "messages.2.content"), at(turn, "messages.2.content"));
    assert_text(result_text(turn, 0), "a");
    assert_text(result_text(turn, 1), "b");
    assert_text(result_text(turn, 2), "c");
}

TEST(mcp_errors_become_error_results_and_do_not_end_the_loop)
{
    stage_caylex("{}");
    struct str turn =
        run_turn(.script = calls(
                     "{'call':'invoke_tools','input':{'result':{'isError':true,"
                     "'content':[{'type':'text','text':'No'}]}}},"
                     "{'call':'invoke_tools','input':{'error':{'code':-32603,'message':'No'}}},"
                     "{'call':'invoke_tools','input':{'status':500}}"));

    assert_json(pluck(at(model_request(1), "messages.2.content"), "is_error"), "[true,true,true]");
    assert_json(at(turn, "text"), "'Done.'");
}

TEST(a_chat_keeps_its_uuid_and_other_chats_and_users_are_isolated)
{
    stage_caylex("{}");
    struct str session = session_of(ADA, "c");
    uuid_t parsed;
    ck_assert_int_eq(uuid_parse(session.p, parsed), 0);
    stop(dispatcher(), SIGTERM);
    start_serve();

    assert_same(session_of(ADA, "c"), session);
    ck_assert(!str_eq(session_of(ADA, "another"), session));
    ck_assert(!str_eq(session_of(BOB, "c"), session));
    assert_contains(model_request(-1), "Servers of " BOB);
    assert_lacks(model_request(-1), ADA);
}

TEST(no_request_to_anthropic_uses_the_hosted_connector)
{
    stage_caylex("{}");
    run_turn(.script = calls("{'call':'invoke_tools'}"));
    assert_lacks(ledger("model"), "mcp_servers");
    assert_lacks(ledger("model"), "mcp_toolset");
    assert_lacks(ledger("model"), "mcp-client");

    reconfigure("{'agents':{'default':{'params':{'mcp_servers':[]}}}}");
    struct outcome refused = turnq("serve");
    ck_assert_int_eq(refused.status, 2);
    assert_contains(refused.err, "mcp_servers");
}

TEST_EACH(the_connection_closes_on_success_error_timeout_and_cancellation, 4)
{
    /* Only success may leave a session idle, so the others get no help from its timer. */
    static const struct {
        const char *timeouts, *call, *then, *state;
    } endings[] = {
        { "'session_idle_ms':50", "{}", "'Done.'", "completed" },
        { "'session_idle_ms':3600000", "{}", "{'status':400}", "failed" },
        { "'session_idle_ms':3600000,'turn_ms':2000", "{'gate':'never'}", "'Done.'", "failed" },
        { "'session_idle_ms':3600000", "{'gate':'never'}", "'Done.'", "cancelled" },
    };
    stage_caylex(fmt("{'timeouts':{%s}}", endings[_i].timeouts));
    enqueue(.chat = "c", .script = fmt("[{'content':[{'call':'invoke_tools','input':%s}]},%s]",
                                       endings[_i].call, endings[_i].then));
    await(tally("calls/invoke_tools/runs") == 1);
    if (strcmp(endings[_i].state, "cancelled") == 0)
        fcall("cancel", "t-1", NULL);

    await_state("t-1", endings[_i].state);
    await(tally("sessions") == 0);
    await_gate("never", 0);
}

TEST(the_token_packs_the_key_the_exact_email_and_a_chats_own_uuid)
{
    const char *chat = "0b9e6f0c-3a51-4f0e-9d0a-5c1f6f1f7a42";
    stage_caylex("{}");
    session_of("Ada+x@Example.com", chat);
    assert_json(last_token(), fmt("{'api_key':'" CAYLEX_KEY "','user_email':'Ada+x@Example.com',"
                                  "'session_id':'%s'}",
                                  chat));
}

TEST(one_off_turns_have_a_session_each)
{
    stage_caylex("{}");
    ck_assert(!str_eq(session_of(ADA, NULL), session_of(ADA, NULL)));
}

TEST(users_who_share_a_worker_share_no_token_or_catalog)
{
    stage_caylex("{'isolation':'shared','max_workers':1}");
    struct str session = session_of(ADA, "c");
    ck_assert(!str_eq(session_of(BOB, "c"), session));
    assert_contains(model_request(-1), "Servers of " BOB);
    assert_lacks(model_request(-1), ADA);
    ck_assert_uint_eq(count_workers(dispatcher()), 1);
}

TEST(refresh_tools_lists_again_and_the_new_catalog_stays)
{
    stage_caylex("{}");
    run_turn(.chat = "c");
    user_connects_a_calendar();
    run_turn(.chat = "c", .more = "{'refresh_tools':true}");
    run_turn(.chat = "c");

    assert_contains(at(model_request(1), "tools"), "calendar");
    assert_contains(at(model_request(1), "system"), "A new guide.");
    assert_same(at(model_request(2), "tools"), at(model_request(1), "tools"));
    ck_assert_int_eq(tally("lists"), 2);
}

TEST(an_agent_may_refresh_before_every_turn)
{
    stage_caylex("{'agents':{'default':{'refresh_tools':true}}}");
    run_turn(.chat = "c");
    user_connects_a_calendar();
    run_turn(.chat = "c", .script = calls("{'call':'invoke_tools'}"));

    assert_contains(at(model_request(-1), "tools"), "calendar");
    ck_assert_int_eq(tally("lists"), 2);
}

TEST(invalid_request_parameters_at_initialize_is_explained_as_a_wrong_key)
{
    stage_caylex("{}");
    navigator_says("{'caylex_key':'another-key'}");
    struct str error = at(fail_turn(), "error");

    assert_contains(at(error, "message"), "API key is wrong");
    assert_json(at(error, "class"), "'fatal'");
    assert_lacks(events("t-1"), CAYLEX_KEY);
}
