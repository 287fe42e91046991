/* tests/e2e/survival_test.c: odd replies, tools and results, each of which can wedge a chat. */
#include "tests/e2e/faults.h"

static struct str run_calling(const char *items)
{
    struct str turn = run_turn(.chat = "c", .script = calls("%s", items));
    chat_goes_on();
    return turn;
}

static struct str returning(const char *input)
{
    return result_of(run_calling(fmt("{'call':'read','input':%s}", input)), 0);
}

TEST(an_empty_reply_is_asked_for_again_and_never_stored)
{
    stage();
    assert_json(at(run_turn(.chat = "c", .script = "[[{'content':[]},'Here.']]"), "text"),
                "'Here.'");
    struct str turn = fail_turn(.chat = "c", .script = "[{'content':[{'call':'read'}]},' \\n']");
    assert_json(at(turn, "error.code"), "'empty_reply'");
    fail_turn(.chat = "c", .script = "[{'content':[{'type':'thinking','thinking':'Only.'}]}]");
    chat_goes_on();
}

TEST(blank_text_beside_a_call_with_no_arguments_is_dropped)
{
    stage();
    struct str turn = run_calling("'\\n\\n',{'call':'write','deltas':['']},''");
    assert_json(pluck(at(turn, "messages.1.content"), "input"), "[{}]");
    ck_assert_uint_eq(json_count(at(turn, "messages.1.content")), 1);
    ck_assert_int_eq(tally("calls/write/runs"), 1);
}

TEST_EACH(a_call_that_is_cut_off_or_refused_midway_is_never_run, 2)
{
    stage();
    struct str turn =
        fail_turn(.chat = "c",
                  .script = fmt("[{'stop':'%s','content':['Paying.',{'call':'write'},"
                                "{'call':'write','deltas':['{\\'amount\\':10'],'cut':true}]}]",
                                _i ? "refusal" : "max_tokens"));
    assert_text(text_at(turn, "error.code"), _i ? "refusal" : "max_tokens");
    assert_text(text_at(turn, "text"), _i ? "" : "Paying.");
    assert_text(streamed_text("t-1"), _i ? "" : "Paying.");
    ck_assert_uint_eq(json_count(chat_goes_on()), _i ? 2 : 3);
    assert_json(ledger("calls"), "{}");
}

TEST_EACH(a_stream_that_breaks_inside_a_200_is_reset_and_tried_again, 2)
{
    stage();
    run_turn(.chat = "c", .script = fmt("[[{'content':['Lost',{'call':'write'},%s]},'Whole.']]",
                                        _i ? "{'eof':true}" : "{'error':'overloaded_error'}"));
    assert_json(events_of("t-1", "reset"), "[{'call':1}]");
    assert_text(streamed_text("t-1"), "Whole.");
    assert_json(ledger("calls"), "{}");
    assert_json(at(chat_goes_on(), "1.content"), "[{'type':'text','text':'Whole.'}]");
}

TEST(an_unknown_tool_is_an_error_for_the_model)
{
    stage();
    assert_contains(result_text(run_calling("{'call':'invented'}"), 0), "unknown_tool");
    assert_json(ledger("calls"), "{}");
}

TEST(names_that_claude_forbids_get_aliases_that_last)
{
    stage(.standin = "{'servers':{'main':{'tools':["
                     "{'name':'a.b','inputSchema':{'type':'object'}},"
                     "{'name':'a/b','inputSchema':{'type':'object'}},"
                     "{'name':'a_b','inputSchema':{'type':'object'}}]}}}");
    run_turn(.chat = "other");
    struct str names = pluck(at(model_request(0), "tools"), "name");
    run_calling(fmt("{'call':'%s'},{'call':'%s'},{'call':'a_b'}", text_at(names, "0").p,
                    text_at(names, "1").p));

    assert_same(pluck(at(model_request(-1), "tools"), "name"), names);
    struct str called = pluck(mcp_requests("tools/call"), "body.params.name");
    assert_contains(called, "\"a.b\"");
    assert_contains(called, "/b\"");
    assert_contains(called, "\"a_b\"");
}

TEST(a_schema_that_would_fail_the_request_is_mended_or_withheld)
{
    stage(.standin = "{'servers':{'main':{'tools':["
                     "{'name':'untyped','inputSchema':{}},"
                     "{'name':'either','inputSchema':{'oneOf':[{'type':'object'}]}},"
                     "{'name':'keys','inputSchema':{'type':'object','properties':{'a b':{}},"
                     "'required':['a b']}},"
                     "{'name':'fine','inputSchema':{'type':'object','x-own':1}}]}}}");
    chat_goes_on();
    assert_json(at(model_request(0), "tools.-1.input_schema"), "{'type':'object','x-own':1}");
    assert_contains(warnings_of("t-1"), "schema_mended");
    assert_contains(warnings_of("t-1"), "tool_withheld");
}

TEST(an_error_result_is_never_empty_and_holds_only_text)
{
    stage();
    assert_contains(returning("{'result':{'isError':true,'content':[]}}"), "failed");
    struct str pictured = returning("{'result':{'isError':true,'content':[{'type':'image',"
                                    "'mimeType':'image/png','data':'" PIXEL_PNG "'}]}}");
    assert_json(pluck(at(pictured, "content"), "type"), "['text']");
    assert_json(at(pictured, "is_error"), "true");
}

TEST(broken_unicode_in_a_result_is_mended)
{
    stage();
    struct str result = returning("{'raw_result':'{\\'content\\':[{\\'type\\':\\'text\\',"
                                  "\\'text\\':\\'a%FFb%5Cud83dc\\'}]}'}");
    assert_text(text_at(result, "content"), "a\uFFFDb\uFFFDc");
}

TEST(media_that_claude_would_reject_becomes_a_note)
{
    static const char *const cases[][2] = {
        { "'type':'image','mimeType':'image/png','data':'bm90IGFuIGltYWdl'", "Image left out" },
        { "'type':'image','mimeType':'image/png','data':''", "Image left out" },
        { "'type':'image','mimeType':'image/jpeg','data':'" PIXEL_PNG "'", "image/png" },
        /* A GIF of 9000 by 9000. */
        { "'type':'image','mimeType':'image/gif','data':'R0lGODlhKCMoIwAAACwAAAAAAQABAAACADs='",
          "8000" },
        { "'type':'audio','mimeType':'audio/wav','data':'UklGRg=='", "Audio left out" },
        { "'type':'resource_link','uri':'file:///report','name':'report'", "file:///report" },
    };
    stage();
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_contains(returning(fmt("{'result':{'content':[{%s}]}}", cases[i][0])), cases[i][1]);
}

TEST(huge_results_are_cut_on_a_character_for_each_call_and_for_the_round)
{
    AUTO_BUF euros = { 0 };
    for (int i = 0; i < 1000; i++)
        buf_adds(&euros, "\u20AC");
    stage(.config = "{'limits':{'result_bytes':2000,'round_bytes':3000}}");
    struct str one = text_at(returning(fmt("{'text':'%s'}", euros.p)), "content");
    assert_contains(one, "\u20AC\n[Cut short: only the first 1998 of 3000 bytes");

    struct str turn = run_calling("{'call':'read','input':{'size':100000}},"
                                  "{'call':'read','input':{'text':'small'}},"
                                  "{'call':'read','input':{'size':1900}}");
    assert_contains(result_text(turn, 0), "Cut short");
    assert_text(result_text(turn, 1), "small");
    assert_contains(result_text(turn, 2), "Cut short");
    ck_assert_uint_lt(result_text(turn, 0).n + result_text(turn, 2).n, 3200);
}

TEST(a_result_too_large_to_read_is_an_error_and_the_call_is_not_resent)
{
    stage(.standin = "{'record':false}");
    struct str turn =
        run_turn(.chat = "c", .script = calls("{'call':'write','input':{'size':70000000}}"));
    assert_json(at(result_of(turn, 0), "is_error"), "true");
    ck_assert_int_eq(tally("calls/write/runs"), 1);
    standin_set("{'record':true}");
    chat_goes_on();
}
