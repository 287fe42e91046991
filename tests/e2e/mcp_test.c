/* tests/e2e/mcp_test.c: MCP over Streamable HTTP, in both eras. */
#include "tests/e2e/stage.h"

#define TOOL(name) "{'name':'" name "','inputSchema':{'type':'object'}}"
#define MODERN "{'era':'modern'}"

static const char *const dialects[] = {
    "{}",
    "{'sse':true}",
    "{'sessions':false}",
    "{'version':'2025-06-18'}",
    "{'version':'2025-03-26'}",
    MODERN,
    "{'era':'modern','sse':true}",
};

static const char *const eras[] = { "{}", MODERN };

static const char *main_is(const char *settings)
{
    return fmt("{'servers':{'main':%s}}", settings);
}

static struct str tool_names(void)
{
    return pluck(at(model_request(-1), "tools"), "name");
}

TEST_EACH(a_turn_uses_the_tools_and_instructions_of_any_kind_of_server, COUNT(dialects))
{
    stage(.standin = main_is(dialects[_i]));
    standin_set(main_is("{'instructions':'Read before you write.'}"));
    struct str turn = run_turn(.script = calls("{'call':'read','input':{'text':'a'}},"
                                               "{'call':'write','input':{'text':'b'}}"));

    assert_json(tool_names(), "['read','write','put']");
    assert_contains(at(model_request(0), "system"), "Read before you write.");
    assert_text(result_text(turn, 0), "a");
    assert_text(result_text(turn, 1), "b");
}

TEST(a_modern_server_is_never_initialized)
{
    stage(.standin = main_is(MODERN));
    run_turn(.script = calls("{'call':'read'}"));
    ck_assert_int_eq(tally("initializes"), 0);
}

TEST(a_legacy_servers_era_is_remembered)
{
    stage();
    run_turn(.chat = "a");
    run_turn(.chat = "b");
    ck_assert_int_eq(tally("probes"), 1);
    ck_assert_int_eq(tally("initializes"), 2);
}

TEST(a_pinned_era_is_not_probed)
{
    stage(.config = "{'mcpServers':{'main':{'era':'legacy'}}}");
    run_turn(.script = calls("{'call':'read'}"));
    ck_assert_int_eq(tally("probes"), 0);
    ck_assert_int_eq(tally("calls/read/runs"), 1);
}

TEST(any_odd_answer_to_the_probe_leads_to_initialize)
{
    static const char *const answers[] = { "{'status':404}", "{'status':202}", "{'status':403}",
                                           "{'status':200,'result':{}}" };
    stage(.idle = true);
    for (size_t i = 0; i < COUNT(answers); i++) {
        standin_set(main_is(fmt("{'on':{'server/discover':%s}}", answers[i])));
        start_serve();
        run_turn();
        assert_json(tool_names(), "['read','write','put']");
        stop(dispatcher(), SIGTERM);
    }
}

TEST(a_server_that_changes_era_is_followed)
{
    stage();
    run_turn(.chat = "a");
    standin_set(main_is(MODERN));

    struct str turn =
        run_turn(.chat = "b", .script = calls("{'call':'read','input':{'text':'x'}}"));
    assert_text(result_text(turn, 0), "x");
}

TEST_EACH(every_page_of_the_catalog_is_read_in_order, COUNT(eras))
{
    stage(.standin = main_is(eras[_i]));
    standin_set(main_is("{'page':2,'tools':[" TOOL("e") "," TOOL("d") "," TOOL("a") "," TOOL(
        "c") "," TOOL("b") "]}"));
    run_turn();
    assert_json(tool_names(), "['e','d','a','c','b']");
    ck_assert_uint_eq(json_count(mcp_requests("tools/list")), 3);
}

TEST_EACH(progress_becomes_events_while_the_call_runs, COUNT(eras))
{
    stage(.standin = main_is(eras[_i]));
    enqueue(.script = calls("{'call':'read','id':'a','input':{'progress':1,'gate':'g'}}"));

    struct str progress = await_event("t-1", "tool_progress");
    assert_json(at(progress, "id"), "'a'");
    assert_json(at(progress, "progress"), "1");
    open_gate("g");
    await_state("t-1", "completed");
}

TEST(a_servers_ping_is_answered_in_the_middle_of_a_call)
{
    stage();
    struct str turn =
        run_turn(.script = calls("{'call':'write','input':{'ask':'ping','text':'x'}}"));
    assert_text(result_text(turn, 0), "x");
    assert_json(pluck(ledger("mcp"), "body.result"), "[{}]");
}

TEST(a_servers_other_requests_are_declined)
{
    stage();
    run_turn(.script = calls("{'call':'write','input':{'ask':'sampling/createMessage'}}"));
    assert_json(pluck(ledger("mcp"), "body.error.code"), "[-32601]");
}

TEST(an_expired_session_is_opened_again_and_the_call_runs_once)
{
    stage();
    enqueue(.script = "[{'gate':'g','content':[{'call':'write','input':{'text':'x'}},"
                      "{'call':'put','input':{'text':'y'}}]},'Done.']");
    await_gate("g", 1);
    expire_sessions();
    open_gate("g");

    struct str turn = await_state("t-1", "completed");
    assert_text(result_text(turn, 0), "x");
    assert_text(result_text(turn, 1), "y");
    ck_assert_int_eq(tally("calls/write/runs"), 1);
    ck_assert_int_eq(tally("initializes"), 2);
}

TEST(a_legacy_stream_that_ends_early_is_resumed_and_not_sent_again)
{
    stage();
    struct str turn =
        run_turn(.script = calls("{'call':'write','input':{'resume':true,'text':'x'}}"));
    assert_text(result_text(turn, 0), "x");
    ck_assert_int_eq(tally("calls/write/runs"), 1);
}

TEST(marked_arguments_are_copied_into_headers)
{
    stage(.standin = main_is("{'era':'modern','tools':[{'name':'ship','inputSchema':{"
                             "'type':'object','properties':{"
                             "'region':{'type':'string','x-mcp-header':'Region'},"
                             "'city':{'type':'string','x-mcp-header':'City'},"
                             "'count':{'type':'integer','x-mcp-header':'Count'},"
                             "'note':{'type':'string','x-mcp-header':'Note'}}}}]}"));
    run_turn(.script =
                 calls("{'call':'ship','input':{'region':'eu','city':'K\\u00f6ln','count':3}}"));

    struct str headers = at(mcp_requests("tools/call"), "0.headers");
    assert_json(at(headers, "mcp-param-region"), "'eu'");
    assert_json(at(headers, "mcp-param-city"), "'=?base64?S8O2bG4=?='");
    assert_json(at(headers, "mcp-param-count"), "'3'");
    assert_lacks(headers, "mcp-param-note");
}

TEST(a_redirect_within_the_origin_is_followed)
{
    stage(.standin = main_is("{'on':{'*':{'status':307,'headers':{'Location':'/mcp/moved'}}}}"));
    struct str turn = run_turn(.script = calls("{'call':'write','input':{'text':'x'}}"));
    assert_text(result_text(turn, 0), "x");
    assert_json(at(mcp_requests("tools/call"), "-1.path"), "'/mcp/moved'");
}

TEST(a_redirect_to_another_origin_is_not_followed)
{
    stage();
    /* The stand-in itself, under another name. */
    const char *elsewhere = fmt("http://localhost%s/mcp/moved", strrchr(standin_url(), ':'));
    struct str turn = run_turn(.script = calls("{'call':'write','input':{'status':307,"
                                               "'headers':{'Location':'%s'}}}",
                                               elsewhere));
    assert_json(at(result_of(turn, 0), "is_error"), "true");
    assert_json(where(ledger("mcp"), "path", "/mcp/moved"), "[]");
}

TEST(each_call_goes_to_its_own_server_with_that_servers_headers)
{
    stage(.config = "{'mcpServers':{'second':{'url':'${STANDIN}/mcp/second','prefix':'two_',"
                    "'headers':{'Authorization':'Bearer for-${user}'}}}}",
          .standin = "{'servers':{'second':{'era':'modern','bearer':'for-" ADA "'}}}");
    run_turn(.script = calls("{'call':'two_write'},{'call':'read'}"));

    assert_json(tool_names(), "['read','write','put','two_read','two_write','two_put']");
    struct str sent = mcp_requests("tools/call");
    assert_json(pluck(where(sent, "path", "/mcp/second"), "body.params.name"), "['write']");
    assert_json(pluck(where(sent, "path", "/mcp/main"), "body.params.name"), "['read']");
    assert_lacks(where(ledger("mcp"), "path", "/mcp/main"), "Bearer");
}

TEST(an_agent_has_only_the_servers_that_it_lists)
{
    stage(.config = "{'mcpServers':{'second':{'url':'${STANDIN}/mcp/second'}},"
                    "'agents':{'default':{'servers':['second']},'bare':{'servers':[]}}}");
    run_turn();
    assert_json(where(ledger("mcp"), "path", "/mcp/main"), "[]");
    run_turn(.more = "{'agent':'bare'}");
    assert_json(tool_names(), "[]");
}

TEST(two_tools_with_one_name_fail_the_turn_naming_both_servers)
{
    stage(.config = "{'mcpServers':{'second':{'url':'${STANDIN}/mcp/second'}}}");
    struct str message = at(fail_turn(), "error.message");
    assert_contains(message, "main");
    assert_contains(message, "second");
    assert_contains(message, "read");
    ck_assert_int_eq(tally("model_calls"), 0);
}
