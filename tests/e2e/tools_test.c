/* tests/e2e/tools_test.c: a round of tool calls, and what the model is told of each. */
#include "tests/e2e/stage.h"

static struct str run_returning(const char *result)
{
    return run_turn(.script = calls("{'call':'read','input':{'result':%s}}", result));
}

TEST(the_calls_of_one_reply_run_at_the_same_time)
{
    enum { CALLS = 20 };
    AUTO_BUF items = { 0 };
    for (int i = 0; i < CALLS; i++)
        buf_addf(&items, "%s{'call':'write','input':{'text':'%d','gate':'all','barrier':%d}}",
                 i ? "," : "", i, CALLS);
    stage();
    struct str turn = run_turn(.script = calls("%s", items.p));

    for (int i = 0; i < CALLS; i++)
        assert_text(result_text(turn, i), fmt("%d", i));
    ck_assert_int_eq(tally("calls/write/runs"), CALLS);
}

TEST(results_keep_the_order_of_the_calls_however_they_finish)
{
    stage();
    enqueue(.script = calls("{'call':'read','id':'a','input':{'gate':'a'}},"
                            "{'call':'write','id':'b','input':{'gate':'b'}},"
                            "{'call':'read','id':'c'}"));
    await_event("t-1", "tool_finished");
    open_gate("b");
    await(json_count(events_of("t-1", "tool_finished")) == 2);
    assert_json(events_of("t-1", "tool_results"), "[]");
    open_gate("a");
    await_state("t-1", "completed");

    assert_json(pluck(events_of("t-1", "tool_finished"), "id"), "['c','b','a']");
    assert_json(pluck(at(model_request(1), "messages.2.content"), "tool_use_id"), "['a','b','c']");
    assert_json(pluck(at(await_event("t-1", "tool_results"), "results"), "tool_use_id"),
                "['a','b','c']");
}

TEST(calls_beyond_the_cap_wait_for_a_free_place)
{
    stage(.config = "{'agents':{'default':{'max_parallel_tools':2}}}");
    enqueue(.script =
                calls("{'call':'read','input':{'gate':'a'}},{'call':'put','input':{'gate':'b'}},"
                      "{'call':'write','input':{'gate':'c'}}"));
    await_gate("a", 1);
    await_gate("b", 1);
    run_turn();
    ck_assert_int_eq(tally("waiting/c"), 0);

    open_gate("a");
    await_gate("c", 1);
}

TEST(a_turn_may_take_several_rounds)
{
    stage();
    struct str turn = run_turn(.script = "[{'content':['First.',{'call':'read'}]},"
                                         "{'content':[{'call':'write'},{'call':'put'}]},'Done.']");
    assert_json(pluck(at(turn, "messages"), "role"),
                "['user','assistant','user','assistant','user','assistant']");
    assert_json(pluck(events_of("t-1", "tool_use"), "call"), "[1,2,2]");
    assert_json(at(turn, "text"), "'Done.'");
}

TEST(identical_calls_run_each_under_its_own_idempotency_key)
{
    stage();
    run_turn(.script = calls("{'call':'write'},{'call':'write'}"));

    struct str keys = ledger("calls/write/idempotency_keys");
    ck_assert_uint_eq(json_count(keys), 2);
    ck_assert_uint_gt(text_at(keys, "0").n, 0);
    ck_assert(!str_eq(at(keys, "0"), at(keys, "1")));
    struct str request = at(mcp_requests("tools/call"), "0");
    assert_contains(at(request, "body.params._meta"),
                    text_at(request, "headers.idempotency-key").p);
}

TEST(structured_content_comes_before_the_blocks)
{
    stage();
    struct str turn = run_returning("{'structuredContent':{'total':3},"
                                    "'content':[{'type':'text','text':'A summary'}]}");
    assert_json(result_text(turn, 0), "{'total':3}");
    assert_lacks(result_of(turn, 0), "A summary");
}

TEST(text_blocks_lose_their_mcp_fields_and_keep_their_order)
{
    stage();
    struct str turn = run_returning("{'content':[{'type':'text','text':'One','annotations':{}},"
                                    "{'type':'resource','resource':{'uri':'a:b','text':'Two'}}]}");
    const char *result = keep(result_of(turn, 0)).p;
    assert_contains(str_of(result), "One");
    assert_contains(str_of(strstr(result, "One")), "Two");
}

TEST(an_image_arrives_as_an_image_block)
{
    stage();
    run_returning("{'content':[{'type':'image','mimeType':'image/png','data':'" PIXEL_PNG "'}]}");
    assert_json(at(model_request(1), "messages.2.content.0.content"),
                "[{'type':'image','source':{'type':'base64','media_type':'image/png',"
                "'data':'" PIXEL_PNG "'}}]");
}

TEST(a_pdf_arrives_as_a_document_block)
{
    stage();
    run_returning("{'content':[{'type':'resource','resource':{'uri':'file:///a.pdf',"
                  "'mimeType':'application/pdf','blob':'JVBERi0xLjQKJSVFT0YK'}}]}");
    struct str blocks = at(model_request(1), "messages.2.content.0.content");
    assert_json(pluck(where(blocks, "type", "document"), "source"),
                "[{'type':'base64','media_type':'application/pdf','data':'JVBERi0xLjQKJSVFT0YK'}]");
}

TEST(a_tools_own_error_text_passes_through)
{
    stage();
    struct str turn =
        run_returning("{'isError':true,'content':[{'type':'text','text':'No stock'}]}");
    assert_json(at(result_of(turn, 0), "is_error"), "true");
    assert_text(result_text(turn, 0), "No stock");
    assert_json(at(await_event("t-1", "tool_finished"), "is_error"), "true");
}

TEST(a_json_rpc_error_reaches_the_model_in_the_one_shape)
{
    stage();
    struct str turn =
        run_turn(.script = calls(
                     "{'call':'write','input':{'error':{'code':-32602,'message':'No city'}}}"));
    assert_json(at(result_of(turn, 0), "is_error"), "true");
    assert_json(at(result_text(turn, 0), "ok"), "false");
    ck_assert_int_eq(json_kind(at(result_text(turn, 0), "error")), JSON_STRING);
    assert_contains(at(result_text(turn, 0), "message"), "No city");
}

TEST(ignored_arguments_become_a_warning)
{
    stage();
    struct str turn = run_returning("{'content':[{'type':'text','text':'Sent'}],"
                                    "'_meta':{'caylex/ignored_arguments':['colour']}}");
    struct str warning = await_event("t-1", "warning");
    assert_contains(at(warning, "code"), "ignored_arguments");
    assert_contains(at(warning, "message"), "colour");
    assert_text(result_text(turn, 0), "Sent");
}
