/* tests/e2e/rejection_test.c: requests that the API rejects, and what later ones leave out. */
#include "tests/e2e/faults.h"

static const char thinks[] = "[{'content':[{'type':'thinking','thinking':'Hm.'},'Thought.']}]";

static const char *rejection(const char *message)
{
    return fmt("{'status':400,'error':{'message':'%s'}}", message);
}

static bool has_thinking(struct str messages)
{
    return str_contains(messages, "signature");
}

TEST(thinking_is_dropped_only_when_a_refresh_changes_the_tools)
{
    stage();
    run_turn(.chat = "c", .script = thinks);
    run_turn(.chat = "c", .more = "{'refresh_tools':true}");
    ck_assert(has_thinking(model_request(-1)));

    standin_set("{'servers':{'main':{'instructions':'New rules.'}}}");
    run_turn(.chat = "c", .more = "{'refresh_tools':true}");
    ck_assert(!has_thinking(model_request(-1)));
    run_turn(.chat = "c", .script = thinks);
    stop(dispatcher(), SIGTERM);
    start_serve();
    ck_assert(has_thinking(at(chat_goes_on(), "7")));
}

TEST(thinking_in_a_history_that_the_app_supplies_is_dropped)
{
    stage();
    run_turn(.chat = "c", .script = thinks);
    run_turn(.chat = "c", .more = fmt("{'history':[{'role':'user','content':'Edited'},%s]}",
                                      keep(at(get_turn("t-1"), "messages.1")).p));
    struct str messages = chat_goes_on();
    assert_contains(at(messages, "0"), "Edited");
    ck_assert(!has_thinking(messages));
}

TEST(thinking_that_the_api_calls_unbound_is_dropped_for_good)
{
    stage();
    run_turn(.chat = "c", .script = thinks);
    run_turn(.chat = "c",
             .script = fmt("[[%s,'Fine.']]",
                           rejection("messages.1.content.0: bound to a different conversation")));
    assert_json(warnings_of("t-2"), "['thinking_dropped']");
    ck_assert(!has_thinking(chat_goes_on()));
}

TEST(the_oldest_turns_leave_a_prompt_that_is_too_long_but_stay_stored)
{
    stage(.standin = "{'context_tokens':4000}");
    expect_rejection("prompt is too long");
    for (int i = 0; i < 4; i++)
        run_turn(.chat = "c", .script = calls("{'type':'thinking','thinking':'Hm.'},"
                                              "{'call':'read','input':{'size':4000}}"));
    assert_json(warnings_of("t-4"), "['history_shortened']");
    size_t rejected = json_count(ledger("rejected"));
    struct str messages = chat_goes_on();
    assert_lacks(messages, "c/t-1");
    assert_contains(messages, "c/t-4");
    ck_assert_uint_eq(json_count(ledger("rejected")), rejected);

    /* It can be found, so it is still there. */
    run_turn(.chat = "c", .more = "{'replaces':'t-1'}");
    ck_assert_uint_eq(json_count(chat_goes_on()), 3);
}

TEST(a_message_or_a_result_that_can_never_fit_costs_the_chat_nothing_else)
{
    stage(.standin = "{'context_tokens':2000}");
    expect_rejection("prompt is too long");
    run_turn(.chat = "c", .message = "Remember me");
    struct str turn = fail_turn(.chat = "c", .message = fmt("%010000d", 0));
    assert_json(at(turn, "error.code"), "'prompt_too_long'");
    fail_turn(.chat = "c", .script = calls("{'call':'write','input':{'size':10000}}"));

    struct str messages = chat_goes_on();
    assert_contains(messages, "Remember me");
    assert_contains(messages, "result_withheld");
}

TEST(the_apis_own_compaction_works_through_params)
{
    stage(.config = "{'agents':{'default':{'betas':['compact-2026-01-12'],'params':"
                    "{'context_management':{'edits':[{'type':'compact_20260112'}]}}}}}");
    run_turn(.chat = "c", .script = "[{'stop':'compaction','content':[{'type':'compaction',"
                                    "'content':null,'deltas':[{'type':'compaction_delta',"
                                    "'content':'In short.'}]}]},'Done.']");
    assert_json(at(chat_goes_on(), "1.content"), "[{'type':'compaction','content':'In short.'}]");
    assert_contains(at(model_request(-1), "context_management"), "compact_20260112");
}

TEST_EACH(a_message_that_is_rejected_stays_out_of_the_chats_way, 2)
{
    stage();
    fail_turn(.chat = "c", .script = _i ? "[{'content':['Half',{'error':'invalid_request_error'}]}]"
                                        : fmt("[%s]", rejection("Something is wrong")));
    ck_assert_uint_eq(json_count(chat_goes_on()), 1);
}

TEST(an_earlier_turn_that_the_api_names_is_left_out)
{
    stage();
    run_turn(.chat = "c", .message = "First");
    run_turn(.chat = "c", .message = "Second");
    run_turn(.chat = "c", .script = fmt("[[%s,'Fine.']]", rejection("messages.3.content.0: bad")));
    assert_json(warnings_of("t-3"), "['turn_omitted']");
    struct str messages = chat_goes_on();
    assert_contains(messages, "First");
    assert_lacks(messages, "Second");
}

TEST_EACH(a_second_rejection_in_a_row_is_sought_in_the_earlier_turns, 2)
{
    const char *refusal = rejection(_i ? "messages.4.content.0: bad" : "Something is wrong");
    stage();
    run_turn(.chat = "c", .message = "First");
    run_turn(.chat = "c", .message = "Second");
    fail_turn(.chat = "c", .script = fmt("[%s]", refusal));
    run_turn(.chat = "c", .script = fmt("[[%s,'Fine.']]", refusal));
    struct str messages = chat_goes_on();
    assert_contains(messages, "First");
    assert_lacks(messages, "Second");
}

TEST(what_was_left_out_in_vain_comes_back)
{
    stage();
    run_turn(.chat = "c", .message = "First");
    for (int i = 0; i < 2; i++)
        fail_turn(.chat = "c", .script = fmt("[%s]", rejection("Something is wrong")));
    assert_contains(chat_goes_on(), "First");
}

TEST(a_tool_that_the_api_rejects_is_withheld_from_then_on)
{
    stage();
    run_turn(.chat = "c", .script = fmt("[[%s,'Fine.']]", rejection("tools.1.input_schema: bad")));
    assert_json(warnings_of("t-1"), "['tool_withheld']");
    stop(dispatcher(), SIGTERM);
    start_serve();
    chat_goes_on();
    assert_json(pluck(at(model_request(-1), "tools"), "name"), "['read','put']");
}

#define OVERFLOW "{'content':['So far',{'call':'write'}],'stop':'model_context_window_exceeded'}"

TEST(a_prompt_that_leaves_no_room_for_the_reply_is_shortened_too)
{
    stage();
    run_turn(.chat = "c", .message = fmt("Oldest %01000d", 0));
    run_turn(.chat = "c", .message = "Newer");
    struct str turn = fail_turn(.chat = "c", .script = "[" OVERFLOW "]");
    assert_json(at(turn, "error.code"), "'context_window_exceeded'");
    assert_json(at(turn, "text"), "'So far'");
    assert_contains(chat_goes_on(), "Oldest");

    const char *id = enqueue(.chat = "c", .script = "[[" OVERFLOW ",'Fine.']]");
    await(endings_of(id) == 1);
    assert_text(streamed_text(id), "Fine.");
    assert_json(warnings_of(id), "['history_shortened']");
    assert_lacks(chat_goes_on(), "Oldest");
    assert_contains(model_request(-1), "Newer");
    ck_assert_int_eq(tally("calls/write/runs"), 0);
}

TEST(editing_a_turn_that_no_longer_fit_brings_back_those_before_it)
{
    stage();
    run_turn(.chat = "c", .message = "First", .script = thinks);
    run_turn(.chat = "c", .message = fmt("%01000d", 0));
    run_turn(.chat = "c", .script = fmt("[[%s,'Fine.']]", rejection("prompt is too long")));
    assert_lacks(model_request(-1), "First");
    run_turn(.chat = "c", .message = "Shorter", .more = "{'replaces':'t-2'}");
    assert_contains(model_request(-1), "First");
    ck_assert_uint_eq(json_count(chat_goes_on()), 5);
}

TEST(a_withheld_round_does_not_say_that_a_call_which_failed_was_made)
{
    stage();
    fail_turn(.chat = "c", .script = fmt("[{'content':[{'call':'write'},{'call':'no_such'}]},%s]",
                                         rejection("Something is wrong")));
    struct str results = at(chat_goes_on(), "2.content");
    assert_contains(at(results, "0"), "The call was made");
    assert_lacks(at(results, "1"), "The call was made");
}
