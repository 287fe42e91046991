/* tests/e2e/claude_test.c: requests to the Messages API, and all that may come back. */
#include "tests/e2e/stage.h"

#define AT_ONCE "'headers':{'retry-after-ms':'1'}"

TEST(the_request_streams_and_carries_the_agents_settings)
{
    stage(.config = "{'agents':{'default':{'model':'claude-sonnet-5-6','max_tokens':777,"
                    "'system':'Be kind.','betas':['one-2027','two-2027'],"
                    "'params':{'output_config':{'effort':'high'}}}}}");
    run_turn();

    struct str body = model_request(0), headers = ledger("model/0/headers");
    assert_json(at(body, "stream"), "true");
    assert_json(at(body, "model"), "'claude-sonnet-5-6'");
    assert_json(at(body, "max_tokens"), "777");
    assert_json(at(body, "output_config"), "{'effort':'high'}");
    assert_contains(at(body, "system"), "Be kind.");
    assert_json(at(headers, "anthropic-version"), "'2026-10-21'");
    assert_json(at(headers, "anthropic-beta"), "'one-2027,two-2027'");
}

TEST(prompt_caching_is_on_unless_the_agent_says_no)
{
    stage(.config = "{'agents':{'plain':{'prompt_caching':false}}}");
    run_turn();
    assert_contains(model_request(0), "\"cache_control\"");
    run_turn(.more = "{'agent':'plain'}");
    assert_lacks(model_request(1), "\"cache_control\"");
}

TEST(text_reaches_the_events_stream_while_the_model_still_speaks)
{
    stage();
    enqueue(.script =
                "[{'content':[{'type':'text','deltas':['One ','two ',{'gate':'g'},'end']}]}]");

    await(str_is(streamed_text("t-1"), "One two "));
    open_gate("g");
    assert_json(at(await_state("t-1", "completed"), "text"), "'One two end'");
    assert_text(streamed_text("t-1"), "One two end");
}

TEST(deltas_are_coalesced)
{
    AUTO_BUF words = { 0 };
    for (int i = 0; i < 300; i++)
        buf_addf(&words, "w%d ", i);
    stage(.config = "{'stream_interval_ms':60000}");
    run_turn(.script = fmt("['%s']", words.p));

    assert_text(streamed_text("t-1"), words.p);
    ck_assert_uint_le(json_count(events_of("t-1", "text")), 2);
}

TEST(thinking_is_streamed_and_echoed_with_its_signature)
{
    stage();
    struct str turn =
        run_turn(.chat = "c", .script = calls("{'type':'thinking','thinking':'Hm.'},"
                                              "{'type':'thinking','thinking':''},"
                                              "{'type':'redacted_thinking','data':'b3BhcXVl'},"
                                              "{'call':'read'}"));
    run_turn(.chat = "c");

    assert_json(events_of("t-1", "thinking"), "[{'call':1,'text':'Hm.'}]");
    assert_json(at(turn, "text"), "'Done.'");
    struct str echoed = at(model_request(-1), "messages.1.content");
    assert_json(pluck(echoed, "type"), "['thinking','thinking','redacted_thinking','tool_use']");
    assert_json(at(echoed, "2.data"), "'b3BhcXVl'");
}

TEST(unknown_blocks_and_fields_are_echoed_unchanged)
{
    const char *novel = "{'type':'hologram','depth':1.50,'parts':[{'a':null}]}";
    stage();
    run_turn(.script = calls("%s,{'call':'read','caller':{'type':'direct'}}", novel));

    struct str echoed = at(model_request(1), "messages.1.content");
    assert_text(at(echoed, "0"), requote(novel));
    assert_json(at(echoed, "1.caller"), "{'type':'direct'}");
}

TEST(citations_join_their_text_block)
{
    stage();
    struct str turn =
        run_turn(.script =
                     "[{'content':[{'type':'text','deltas':[{'type':'citations_delta','citation':"
                     "{'type':'char_location','cited_text':'x'}},'So it says.']}]}]");
    assert_json(at(turn, "messages.1.content"),
                "[{'type':'text','text':'So it says.',"
                "'citations':[{'type':'char_location','cited_text':'x'}]}]");
}

TEST(unknown_events_and_deltas_are_skipped)
{
    stage();
    struct str turn =
        run_turn(.script = "[{'content':[{'raw':'event: novel%0Adata: {}%0A%0A: note%0A%0A'},"
                           "{'type':'text','deltas':['A',{'type':'novel_delta'},'B']}]}]");
    assert_json(at(turn, "text"), "'AB'");
}

TEST(usage_is_summed_over_the_model_calls)
{
    stage();
    struct str turn = run_turn(.script = "[{'content':[{'call':'read'}]},"
                                         "{'content':'Done.','usage':{'output_tokens':7}}]");
    assert_json(at(turn, "usage"), "{'input_tokens':200,'output_tokens':27,"
                                   "'cache_read_input_tokens':100,"
                                   "'cache_creation_input_tokens':20}");
}

TEST(a_stop_sequence_is_a_final_answer)
{
    stage();
    struct str turn = run_turn(.script = "[{'content':'Enough','stop':'stop_sequence'}]");
    assert_json(at(turn, "stop_reason"), "'stop_sequence'");
    assert_json(at(turn, "text"), "'Enough'");
}

TEST(a_paused_reply_is_sent_back_as_it_is)
{
    stage();
    struct str turn =
        run_turn(.script = "[{'stop':'pause_turn','content':[{'type':'server_tool_use',"
                           "'name':'web_search','input':{'query':'q'}}]},'Found.']");

    assert_json(at(turn, "text"), "'Found.'");
    assert_json(pluck(at(model_request(1), "messages"), "role"), "['user','assistant']");
    assert_json(at(model_request(1), "messages.1.content.0.input"), "{'query':'q'}");
    assert_json(ledger("calls"), "{}");
}

TEST(every_other_stop_reason_fails_the_turn_with_its_own_code_and_runs_no_tool)
{
    static const char *const reasons[] = { "max_tokens", "model_context_window_exceeded", "refusal",
                                           "schema_enforcement_failed", "novel_reason" };
    const char *codes = "";
    stage();
    for (size_t i = 0; i < COUNT(reasons); i++) {
        struct str turn = fail_turn(.script = fmt("[{'content':['So far',{'call':'write'}],"
                                                  "'stop':'%s'}]",
                                                  reasons[i]));
        const char *code = keep(at(turn, "error.code")).p;
        assert_text(text_at(turn, "stop_reason"), reasons[i]);
        assert_lacks(str_of(codes), code);
        codes = fmt("%s%s", codes, code);
    }
    assert_json(ledger("calls"), "{}");
}

TEST(a_cut_off_turn_keeps_the_text_that_was_seen)
{
    stage();
    struct str turn = fail_turn(.script = "[{'content':'As I was say','stop':'max_tokens'}]");
    assert_json(at(turn, "text"), "'As I was say'");
    assert_json(at(turn, "error.class"), "'permanent'");
}

TEST(transient_statuses_are_retried)
{
    static const int statuses[] = { 408, 409, 429, 500, 503, 529 };
    stage();
    for (size_t i = 0; i < COUNT(statuses); i++) {
        run_turn(.script = fmt("[[{'status':%d," AT_ONCE "},'Fine.']]", statuses[i]));
        assert_same(model_request(-1), model_request(-2));
    }
    ck_assert_int_eq(tally("model_calls"), 2 * COUNT(statuses));
}

TEST(a_retry_waits_as_long_as_the_api_asks)
{
    stage();
    struct str turn = run_turn(.script = "[[{'status':429,'headers':{'retry-after':'1.2'}},'Ok']]");
    ck_assert_int_ge(int_at(turn, "finished_at") - int_at(turn, "created_at"), 1200);
}

TEST(x_should_retry_beats_the_status)
{
    stage();
    fail_turn(.script = "[[{'status':500,'headers':{'x-should-retry':'false'}},'Fine.']]");
    ck_assert_int_eq(tally("model_calls"), 1);
    run_turn(.script = "[[{'status':400,'headers':{'x-should-retry':'true'}},'Fine.']]");
}

TEST(a_bad_request_fails_the_turn_with_the_apis_words)
{
    stage();
    struct str turn = fail_turn(.script = "[{'status':400,'error':{'message':'No such luck'}}]");
    assert_contains(at(turn, "error.message"), "No such luck");
    assert_json(at(turn, "error.class"), "'permanent'");
    assert_same(at(await_event("t-1", "failed"), "error"), at(turn, "error"));
}

TEST(a_broken_stream_is_retried_and_its_usage_counts)
{
    stage();
    enqueue(.script = "[[{'content':['Half',{'gate':'g'},{'error':'overloaded_error'}]},'Whole']]");
    await_event("t-1", "text");
    open_gate("g");

    struct str turn = await_state("t-1", "completed");
    assert_json(events_of("t-1", "reset"), "[{'call':1}]");
    assert_json(at(turn, "text"), "'Whole'");
    assert_text(streamed_text("t-1"), "Whole");
    assert_json(at(turn, "usage.input_tokens"), "200");
}
