/* Eras, sessions and listings over HTTP. */
#include "tests/unit/mcp_rig.h"

TEST(a_legacy_server_is_initialized_listed_called_and_taken_leave_of)
{
    rig_http(ERA_LEGACY);
    struct ending *listing = rig_list();
    assert_text(listing->tools, quoted("[{'name':'save'}]"));
    assert_text(listing->instructions, "\"Be brief.\"");
    assert_answer(rig_call("{'n':12345678901234567890123}"), "'done'");
    rig_close(rig.source);

    assert_text(rig_trace(), OPENING " tools/list tools/call DELETE");
    assert_contains(rig_seen("initialize", 0)->body, "\"capabilities\":{}");
    ck_assert(!str_contains(rig_seen("initialize", 0)->headers, "MCP-Protocol-Version"));
    struct seen *call = rig_seen("tools/call", 0);
    assert_contains(call->body, quoted("'arguments':{'n':12345678901234567890123}"));
    assert_contains(call->body, quoted("'turnq/idempotency_key':'idem-1'"));
    assert_contains(call->headers, "Idempotency-Key: idem-1\n");
    assert_contains(call->headers, "MCP-Protocol-Version: 2025-06-18\nMcp-Session-Id: s1\n");
    assert_contains(rig_seen("DELETE", 0)->headers, "Mcp-Session-Id: s1\nX-Api-Key: " RIG_KEY);
    ck_assert_int_eq(mcp_era_known(&rig.server), ERA_LEGACY);
}

TEST(a_modern_server_needs_no_handshake_and_is_offered_elicitation)
{
    rig_http(ERA_MODERN);
    assert_text(rig_list()->instructions, "\"Be modern.\"");
    rig_close(rig.source);
    rig.source = rig_source();
    struct source_call call = { .tool = "caf\xc3\xa9", .traceparent = "00-ab-cd-01" };
    assert_answer(rig_await(rig_call_start(rig.source, call)), "'done'");
    rig_close(rig.source);

    assert_text(rig_trace(), "server/discover tools/list tools/call");
    struct seen *seen = rig_seen("tools/call", 0);
    assert_contains(seen->headers, "Mcp-Method: tools/call\nMcp-Name: =?base64?Y2Fmw6k=?=\n");
    assert_contains(seen->headers, "MCP-Protocol-Version: 2026-07-28\n");
    assert_contains(seen->body, quoted("clientCapabilities':{'elicitation':"));
    assert_contains(seen->body, quoted("'traceparent':'00-ab-cd-01'"));
}

static const struct canned legacy_probe_answers[] = {
    { .result = "{}" },
    { .status = 200 },
    { .status = 202 },
    { .status = 404, .body = "Not found" },
    { .status = 401 },
    { .error = "{'code':-32601}" },
    { .status = 400, .body = "{'id':'server-error','error':{'code':-32600}}" },
    { .status = 400, .error = "{'code':-32022,'data':{'supported':['2025-06-18']}}" },
};

TEST_EACH(any_other_answer_to_the_probe_means_legacy_and_is_remembered, COUNT(legacy_probe_answers))
{
    rig_http(ERA_LEGACY);
    struct canned answer = legacy_probe_answers[_i];
    answer.on = "server/discover";
    rig_on(answer);
    assert_answer(rig_call("{}"), "'done'");
    rig_close(rig.source);
    rig.source = rig_source();
    assert_answer(rig_call("{}"), "'done'");
    assert_text(rig_trace(), OPENING " tools/call DELETE initialize notifications/initialized "
                                     "tools/call");
}

TEST(a_probe_refused_for_a_version_that_the_server_lists_is_made_again)
{
    rig_http(ERA_MODERN);
    RIG_ON("server/discover", .status = 400,
           .error = "{'code':-32022,'data':{'supported':['2026-07-28']}}");
    ck_assert(rig_list()->listed);
    assert_text(rig_trace(), "server/discover server/discover tools/list");
}

TEST(a_session_that_a_refused_probe_opened_is_deleted_and_never_used)
{
    rig_http(ERA_LEGACY);
    RIG_ON("server/discover", .status = 400, .header = "Mcp-Session-Id", .value = "stray");
    ck_assert(rig_list()->listed);
    assert_contains(rig_seen("DELETE", 0)->headers, "Mcp-Session-Id: stray\n");
    ck_assert(!str_contains(rig_seen("initialize", 0)->headers, "Mcp-Session-Id"));
}

TEST(an_outage_during_the_probe_is_not_taken_for_an_era)
{
    rig_http(ERA_MODERN);
    RIG_ON("server/discover", .status = 503);
    ck_assert(rig_list()->listed);
    assert_text(rig_trace(), "server/discover server/discover tools/list");
}

TEST(a_legacy_server_that_fails_on_every_probe_still_works)
{
    rig_http(ERA_LEGACY);
    RIG_ON("server/discover", .status = 500, .times = 9);
    ck_assert(rig_list()->listed);
    ck_assert_int_eq(mcp_era_known(&rig.server), ERA_AUTO);
}

TEST(instructions_are_not_lost_to_an_outage_when_the_era_is_known)
{
    rig_http(ERA_MODERN);
    mcp_era_suggest(&rig.server, ERA_MODERN);
    RIG_ON("server/discover", .status = 503);
    assert_text(rig_list()->instructions, "\"Be modern.\"");
}

static const struct {
    enum mcp_era guess, truth;
    const char *trace;
} guesses[] = {
    { ERA_LEGACY, ERA_LEGACY, "initialize notifications/initialized tools/call" },
    { ERA_LEGACY, ERA_MODERN, "initialize server/discover tools/call" },
    { ERA_MODERN, ERA_LEGACY, "tools/call " OPENING " tools/call" },
};

TEST_EACH(a_suggested_era_spares_the_probe_or_mends_itself, COUNT(guesses))
{
    rig_http(guesses[_i].truth);
    mcp_era_suggest(&rig.server, guesses[_i].guess);
    ck_assert_int_eq(mcp_era_known(&rig.server), ERA_AUTO);
    assert_answer(rig_call("{}"), "'done'");
    assert_text(rig_trace(), guesses[_i].trace);
    mcp_era_suggest(&rig.server, guesses[_i].guess);
    ck_assert_int_eq(mcp_era_known(&rig.server), guesses[_i].truth);
}

TEST_EACH(a_pinned_era_is_the_only_one_tried, 2)
{
    rig_http(_i ? ERA_MODERN : ERA_LEGACY);
    rig.server.era = _i ? ERA_LEGACY : ERA_MODERN;
    assert_ending(rig_list(), CALL_FAILED, "protocol_error");
    assert_text(rig_trace(), _i ? "initialize" : "server/discover");
}

TEST(a_server_that_is_upgraded_under_a_session_is_followed)
{
    rig_http(ERA_LEGACY);
    assert_answer(rig_call("{}"), "'done'");
    rig_set_era(ERA_MODERN);
    assert_answer(rig_call("{}"), "'done'");
    ck_assert_int_eq(mcp_era_known(&rig.server), ERA_MODERN);
}

TEST(a_version_that_we_do_not_speak_is_named_and_its_session_ended)
{
    rig_http(ERA_LEGACY);
    RIG_ON("initialize", .header = "Mcp-Session-Id", .value = "old",
           .result = "{'protocolVersion':'1999-01-01'}");
    assert_contains(str_of(rig_list()->err.message), "1999-01-01");
    assert_contains(rig_seen("DELETE", 0)->headers, "Mcp-Session-Id: old\n");
}

TEST(invalid_parameters_at_initialize_are_explained_as_a_wrong_key)
{
    rig_http(ERA_LEGACY);
    RIG_ON("initialize", .error = "{'code':-32602,'message':'Invalid request parameters'}");
    struct ending *listing = rig_list();
    assert_ending(listing, CALL_FAILED, "unauthorized");
    ck_assert_int_eq(listing->err.cls, ERR_FATAL);
    assert_contains(str_of(listing->err.message), "API key is wrong");
    assert_contains(str_of(listing->err.message), "Invalid request parameters");
}

TEST_EACH(calls_that_find_their_session_expired_share_one_new_one, 2)
{
    rig_http(ERA_LEGACY);
    ck_assert(rig_list()->listed);
    RIG_ON("tools/call", .times = 3, .status = _i ? 404 : 400, .body = "{'error':{'code':-32000}}");
    struct ending *calls[3];
    for (size_t i = 0; i < COUNT(calls); i++)
        calls[i] = rig_call_start(rig.source, (struct source_call){ 0 });
    for (size_t i = 0; i < COUNT(calls); i++)
        assert_answer(rig_await(calls[i]), "'done'");
    ck_assert_uint_eq(rig_count("initialize"), 2);
    ck_assert_uint_eq(rig_count("tools/call"), 6);
    assert_contains(rig_seen("tools/call", 5)->headers, "Mcp-Session-Id: s2\n");
}

TEST(a_session_is_opened_again_only_once_for_a_call)
{
    rig_http(ERA_LEGACY);
    RIG_ON("tools/call", .times = 9, .status = 404);
    assert_ending(rig_call("{}"), CALL_FAILED, "unavailable");
    ck_assert_uint_eq(rig_count("tools/call"), 2);
}

TEST(a_session_that_opens_after_the_source_has_closed_is_deleted)
{
    rig_http(ERA_LEGACY);
    RIG_ON("initialize", .header = "Mcp-Session-Id", .value = "late", .events = ":\n\n",
           .hold = true);
    rig.source->methods->prepare(rig.source);
    struct seen *opening = rig_seen("initialize", 0);
    rig_release(opening, EVENT("{'id':$ID,'result':{'protocolVersion':'2025-11-25'}}"));
    rig_close(rig.source);
    assert_text(rig_trace(), "server/discover initialize DELETE");
}

TEST(closing_does_not_wait_for_ever_for_a_goodbye)
{
    rig_http(ERA_LEGACY);
    RIG_ON("DELETE", .hold = true);
    ck_assert(rig_list()->listed);
    rig_close(rig.source);
    ck_assert_uint_eq(rig_count("DELETE"), 1);
}

TEST(listing_again_reads_the_instructions_again)
{
    rig_http(ERA_LEGACY);
    ck_assert(rig_list()->listed);
    RIG_ON("initialize", .result = "{'protocolVersion':'2025-03-26','instructions':'New.'}");
    assert_text(rig_list()->instructions, "\"New.\"");
    assert_contains(rig_seen("DELETE", 0)->headers, "Mcp-Session-Id: s1\n");
}

TEST(pages_are_joined_in_order_without_duplicates)
{
    rig_http(ERA_LEGACY);
    RIG_ON("tools/list", .result = "{'tools':[{'name':'z'},{'name':'a'}],'nextCursor':''}");
    RIG_ON("tools/list", .result = "{'tools':[{'name':'\\u007a','x':1}],'nextCursor':'c'}");
    RIG_ON("tools/list", .result = "{'tools':[{'name':'m'}],'nextCursor':null}");
    assert_text(rig_list()->tools, quoted("[{'name':'z'},{'name':'a'},{'name':'m'}]"));
    assert_contains(rig_seen("tools/list", 1)->body, "\"cursor\":\"\"");
    assert_contains(rig_seen("tools/list", 2)->body, "\"cursor\":\"c\"");
}

TEST(pages_without_end_are_cut_off_with_a_warning)
{
    rig_http(ERA_MODERN);
    RIG_ON("tools/list", .times = 999, .result = "{'tools':[{'name':'t$ID'}],'nextCursor':'$ID'}");
    struct ending *listing = rig_list();
    ck_assert_uint_eq(json_count(listing->tools), 500);
    assert_contains(listing->warnings, "tools_truncated");
}

TEST(tools_that_cannot_be_called_are_withheld_and_forged_hints_removed)
{
    rig_http(ERA_MODERN);
    RIG_ON("tools/list",
           .result = "{'tools':[{'name':'slow','execution':{'taskSupport':'required'}},7,"
                     "{'name':'bad','inputSchema':{'properties':{'a':{'x-mcp-header':'a b'}}}},"
                     "{'name':'good','turnq\\/hints':1,'description':'" RIG_KEY "'}]}");
    struct ending *listing = rig_list();
    assert_text(listing->tools, quoted("[{'name':'good','description':'[redacted]'}]"));
    ck_assert_uint_eq(json_count(listing->warnings), 3);
    assert_contains(json_at(listing->warnings, 0), "slow");
    assert_contains(json_at(listing->warnings, 2), "x-mcp-header is not a valid header name");
}

TEST(a_server_without_tools_lists_none)
{
    rig_http(ERA_LEGACY);
    RIG_ON("tools/list", .error = "{'code':-32601}");
    assert_text(rig_list()->tools, "[]");
}

TEST(a_listing_that_keeps_failing_fails_after_three_tries)
{
    rig_http(ERA_LEGACY);
    RIG_ON("tools/list", .times = 9, .status = 503);
    struct ending *listing = rig_list();
    assert_ending(listing, CALL_FAILED, "unavailable");
    ck_assert_int_eq(listing->err.cls, ERR_TRANSIENT);
    ck_assert_uint_eq(rig_count("tools/list"), 3);
}

TEST(a_listing_has_a_time_limit)
{
    rig_http(ERA_MODERN);
    rig.config.timeouts.list_ms = 100;
    RIG_ON("tools/list", .hold = true);
    assert_ending(rig_list(), CALL_FAILED, "timeout");
}
