/* tests/e2e/control_test.c: cancelling and retrying a turn, and the limits that end one. */
#include "tests/e2e/faults.h"

#include <arpa/inet.h>

static void cancel(const char *id)
{
    assert_json(at(fcall("cancel", id, NULL), "state"), "'cancelled'");
}

TEST(a_cancel_in_mid_stream_drops_the_stream_and_keeps_what_was_seen)
{
    stage();
    enqueue(.chat = "c", .script = "[{'content':['So far',{'gate':'held'},'never']}]");
    await(str_is(streamed_text("t-1"), "So far"));
    cancel("t-1");
    await_gate("held", 0);

    assert_json(at(get_turn("t-1"), "text"), "'So far'");
    await(tally("sessions") == 0);
    assert_json(at(chat_goes_on(), "1.content.0.text"), "'So far'");
    assert_json(at(events("t-1"), "-1.type"), "'cancelled'");
}

TEST_EACH(a_cancel_in_mid_call_tells_the_server_and_closes_each_call_truthfully, 2)
{
    stage(.config = "{'agents':{'default':{'max_parallel_tools':1}}}",
          .standin = _i ? "{'servers':{'main':{'era':'modern'}}}" : NULL);
    enqueue(.chat = "c", .script = calls("{'call':'write','input':{'key':'a','text':'paid'}},"
                                         "{'call':'write','input':{'key':'b','gate':'held'}},"
                                         "{'call':'write','input':{'key':'c'}}"));
    await_gate("held", 1);
    cancel("t-1");
    await_gate("held", 0); /* For a modern server, that is how it is told. */
    await(tally("cancellations") == !_i && tally("sessions") == 0);

    struct str results = at(chat_goes_on(), "2.content");
    assert_contains(at(results, "0"), "paid");
    assert_contains(at(results, "1"), "outcome_unknown");
    assert_contains(at(results, "2"), "not_run");
    ck_assert_int_eq(tally("calls/c/runs"), 0);
    ck_assert_uint_eq(endings_of("t-1"), 1);
}

TEST(a_queued_turn_that_is_cancelled_never_runs_and_an_ended_one_stays_as_it_is)
{
    stage();
    enqueue(.chat = "c", .script = "[{'gate':'held','content':'Late.'}]");
    enqueue(.chat = "c", .message = "Withdrawn");
    cancel("t-2");
    open_gate("held");
    assert_lacks(chat_goes_on(), "Withdrawn");
    assert_json(at(fcall("cancel", "t-1", NULL), "state"), "'completed'");
    assert_starts(fcall("cancel", "nobody", NULL), "not_found");
}

TEST(a_retry_goes_on_from_the_journal_and_takes_the_failed_turns_place)
{
    stage(.config = "{'agents':{'default':{'max_retries':0}}}");
    fail_turn(.chat = "c", .script = "[{'content':[{'type':'thinking','thinking':'Hm.'},"
                                     "{'call':'write'}]},[{'status':529},'Done.']]");
    const char *id = retry_turn("t-1");
    struct str turn = await_state(id, "completed");

    assert_json(at(turn, "retry_of"), "'t-1'");
    ck_assert_int_eq(tally("calls/write/runs"), 1);
    ck_assert_int_eq(tally("model_calls"), 3);
    assert_text(str_of(retry_turn("t-1")), id);
    assert_json(pluck(chat_goes_on(), "role"), "['user','assistant','user','assistant','user']");
}

TEST(a_retry_of_a_cancelled_turn_does_not_send_its_side_effect_again)
{
    stage();
    enqueue(.chat = "c", .script = calls("{'call':'write','input':{'gate':'held'}},"
                                         "{'call':'read','input':{'gate':'held','text':'seen'}}"));
    await_gate("held", 2);
    cancel("t-1");
    await_gate("held", 0);
    open_gate("held");
    struct str turn = await_state(retry_turn("t-1"), "completed");

    assert_contains(result_text(turn, 0), "outcome_unknown");
    assert_text(result_text(turn, 1), "seen");
    ck_assert_int_eq(tally("calls/write/runs"), 1);
    chat_goes_on();
}

TEST(a_retry_is_a_conflict_once_the_chat_has_moved_on)
{
    stage();
    fail_turn(.chat = "c", .script = "[{'content':'Half','stop':'max_tokens'}]");
    chat_goes_on();
    assert_starts(fcall("retry", "t-1", NULL), "conflict");
    assert_starts(fcall("retry", "t-2", NULL), "conflict");
}

TEST_EACH(each_limit_on_time_ends_the_turn_and_closes_its_connections, 3)
{
    static const char *const cases[][3] = {
        { "silence_ms", "{'gate':'held'}", "sent nothing" },
        { "progress_ms", "{'gate':'held','pings':true}", "no progress" },
        { "turn_ms", "{'call':'write','input':{'gate':'held'}}", "turn_ms" },
    };
    stage(.config =
              fmt("{'timeouts':{'%s':700},'agents':{'default':{'max_retries':0}}}", cases[_i][0]));
    struct str turn = fail_turn(.chat = "c", .script = calls("'So far',%s", cases[_i][1]));

    assert_json(at(turn, "error.code"), "'timeout'");
    assert_contains(at(turn, "error.message"), cases[_i][2]);
    assert_json(at(turn, "text"), "'So far'");
    await_gate("held", 0);
    await(tally("sessions") == 0);
    chat_goes_on();
}

/* The socket listens but is never read, so the TLS handshake cannot end. */
TEST(connecting_has_a_limit_of_its_own)
{
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert(bind(fd, (void *)&address, size) == 0 && listen(fd, 8) == 0);
    getsockname(fd, (void *)&address, &size);
    stage(.config = fmt("{'anthropic':{'base_url':'https://127.0.0.1:%d'},'mcpServers':null,"
                        "'timeouts':{'connect_ms':200},'agents':{'default':{'max_retries':0}}}",
                        ntohs(address.sin_port)));
    struct str turn = fail_turn();
    assert_json(at(turn, "error.class"), "'transient'");
    assert_contains(at(turn, "error.message"), "could not reach");
}

TEST(a_tool_that_takes_too_long_is_cancelled_and_the_turn_goes_on)
{
    stage(.config = "{'timeouts':{'tool_ms':500}}");
    struct str turn =
        run_turn(.chat = "c", .script = calls("{'call':'write','input':{'gate':'held'}},"
                                              "{'call':'read','input':{'gate':'held'}}"));
    assert_contains(result_text(turn, 0), "outcome_unknown");
    assert_contains(result_text(turn, 1), "timeout");
    ck_assert_int_eq(tally("calls/write/runs"), 1);
    await(tally("cancellations") >= 2);
    chat_goes_on();
}

TEST(sessions_close_soon_after_a_success)
{
    stage(.config = "{'timeouts':{'session_idle_ms':50}}");
    run_turn(.chat = "c", .script = calls("{'call':'read'}"));
    ck_assert_int_eq(tally("initializes"), 1);
    await(tally("sessions") == 0);
}

TEST(the_last_of_max_iterations_may_use_no_tools)
{
    stage(.config = "{'agents':{'default':{'max_iterations':3}}}");
    struct str turn = run_turn(.chat = "c", .script = "[{'content':[{'call':'read'}]}]");

    assert_json(at(turn, "text"), "'No more tools.'");
    ck_assert_int_eq(tally("calls/read/runs"), 2);
    assert_json(at(model_request(2), "tool_choice.type"), "'none'");
    assert_same(at(model_request(2), "tools"), at(model_request(0), "tools"));
    chat_goes_on();
}

TEST(a_model_that_pauses_for_ever_runs_out_of_iterations)
{
    stage(.config = "{'agents':{'default':{'max_iterations':3}}}");
    struct str turn =
        fail_turn(.chat = "c", .script = "[{'stop':'pause_turn','content':[{'type':"
                                         "'server_tool_use','name':'web_search','input':{}}]}]");
    assert_json(at(turn, "error.code"), "'max_iterations'");
    assert_lacks(chat_goes_on(), "\"type\":\"server_tool_use\"");
}

TEST(a_dropped_connection_is_tried_again_until_the_retries_run_out)
{
    stage(.config = "{'agents':{'default':{'max_retries':1}}}");
    struct str turn = fail_turn(.chat = "c", .script = "[{'drop':true}]");
    assert_json(at(turn, "error.class"), "'transient'");
    assert_json(warnings_of("t-1"), "['retrying']");
    chat_goes_on();
}

TEST(a_wait_that_would_pass_the_deadline_is_not_begun)
{
    stage();
    struct str turn =
        fail_turn(.chat = "c", .script = "[{'status':429,'headers':{'retry-after':'7200'}}]");
    assert_json(at(turn, "error.code"), "'rate_limited'");
    ck_assert_int_eq(tally("model_calls"), 1);
    chat_goes_on();
}

TEST(a_bad_key_or_a_spend_cap_fails_at_once_and_says_what_to_do)
{
    stage();
    struct str key = fail_turn(.chat = "c", .script = "[{'status':401}]");
    struct str cap =
        fail_turn(.chat = "c", .script = "[{'status':429,'error':{'details':"
                                         "{'error_code':'enforced_spend_limit_reached'}}}]");
    assert_json(at(key, "error.class"), "'fatal'");
    assert_contains(at(key, "error.message"), "ANTHROPIC_API_KEY");
    assert_json(at(cap, "error.class"), "'fatal'");
    assert_contains(at(cap, "error.message"), "raise it");
    ck_assert_int_eq(tally("model_calls"), 2);
    chat_goes_on();
}

TEST(a_server_that_is_down_when_a_chat_starts_pins_no_empty_catalog)
{
    stage(.standin = "{'servers':{'main':{'on':{'tools/list':{'status':403}}}}}");
    fail_turn(.chat = "c");
    ck_assert_int_eq(tally("model_calls"), 0);
    standin_set("{'servers':{'main':{'on':null}}}");
    chat_goes_on();
    ck_assert_uint_eq(json_count(at(model_request(-1), "tools")), 3);
}

TEST(a_server_that_was_missing_joins_the_chat_when_it_is_back)
{
    stage(.config = "{'mcpServers':{'late':{'url':'${STANDIN}/mcp/late','prefix':'late_'}}}",
          .standin = "{'servers':{'late':{'on':{'tools/list':{'status':403}}}}}");
    run_turn(.chat = "c", .script = "[{'content':[{'type':'thinking','thinking':'Hm.'},'Hi.']}]");
    assert_json(pluck(events_of("t-1", "warning"), "server"), "['late']");
    standin_set("{'servers':{'late':{'on':null}}}");
    chat_goes_on();
    ck_assert_uint_eq(json_count(at(model_request(-1), "tools")), 6);
}

TEST(a_round_that_a_cancel_closes_keeps_within_the_limit_on_its_results)
{
    stage(.config = "{'limits':{'result_bytes':4096,'round_bytes':4096}}");
    enqueue(.chat = "c", .script = calls("{'call':'read','input':{'size':4000}},"
                                         "{'call':'write','input':{'size':4000}},"
                                         "{'call':'write','input':{'gate':'held'}}"));
    await(json_count(events_of("t-1", "tool_finished")) == 2);
    cancel("t-1");
    struct str results = at(chat_goes_on(), "2.content");
    assert_contains(at(results, "0"), "Cut short");
    assert_contains(at(results, "2"), "outcome_unknown");
    ck_assert_uint_lt(results.n, 5000);
}

#define SEARCH(id) "{'type':'server_tool_use','id':'" id "','name':'web_search','input':{}}"

/* The API lets nothing but results follow such a call, and no one will ever finish it. */
TEST_EACH(a_call_that_the_api_has_yet_to_run_is_gone_once_its_turn_ends, 2)
{
    stage(.config = "{'agents':{'default':{'max_retries':0}}}");
    enqueue(.chat = "c",
            .script =
                fmt("[{'content':[" SEARCH(
                        "done") ",{'type':'web_search_tool_result',"
                                "'tool_use_id':'done','content':[]}," SEARCH(
                                    "open") ",{'type':'tool_use',"
                                            "'id':'pay','name':'write','input':{},'caller':{'type':"
                                            "'code_execution_20250825','tool_id':'open'}}]},%s]",
                    _i ? "{'status':529}" : "{'gate':'held','content':'Late.'}"));
    await(tally("model_calls") == 2);
    if (!_i)
        cancel("t-1");
    struct str blocks = at(chat_goes_on(), "1.content");
    assert_json(pluck(blocks, "type"), "['server_tool_use','web_search_tool_result','tool_use']");
    assert_lacks(blocks, "open");
}
