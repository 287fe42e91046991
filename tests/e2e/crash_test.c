/* tests/e2e/crash_test.c: workers and dispatchers that die, hang or are told to stop. */
#include "tests/e2e/faults.h"

static const char held_reply[] = "[{'gate':'held','content':[{'call':'write'}]},'Done.']";
static const char held_write[] = "{'call':'write','input':{'gate':'held'}}";

/* Once its nth attempt is at the gate. */
static void crash_attempt(const char *id, int nth)
{
    await(json_count(events_of(id, "started")) == (size_t)nth);
    await_gate("held", 1);
    kill_worker();
}

TEST(a_resumed_turn_repeats_only_what_is_unfinished_and_harmless)
{
    stage();
    enqueue(.chat = "c", .script = calls("{'call':'write','input':{'key':'done','text':'kept'}},"
                                         "{'call':'write','input':{'gate':'held'}},"
                                         "{'call':'read','input':{'gate':'held'}},"
                                         "{'call':'put','input':{'gate':'held'}}"));
    await_gate("held", 3);
    await_event("t-1", "tool_finished");
    kill_worker();
    await(tally("calls/read/runs") == 2 && tally("calls/put/runs") == 2);
    open_gate("held");
    struct str turn = await_state("t-1", "completed");

    assert_text(result_text(turn, 0), "kept");
    assert_contains(result_text(turn, 1), "outcome_unknown");
    ck_assert_int_eq(tally("calls/done/runs"), 1);
    ck_assert_int_eq(tally("calls/write/runs"), 1);
    assert_same(ledger("calls/put/idempotency_keys/1"), ledger("calls/put/idempotency_keys/0"));
    ck_assert_int_eq(tally("model_calls"), 2);
    assert_json(at(turn, "attempts"), "2");
    assert_json(warnings_of("t-1"), "['outcome_unknown']");
    ck_assert_uint_eq(endings_of("t-1"), 1);
    chat_goes_on();
}

TEST(a_call_of_unknown_outcome_is_refused_in_its_turn_and_keeps_its_key_in_the_next)
{
    stage();
    enqueue(.chat = "c",
            .script = fmt("[{'content':[%s]},{'content':[%s]},'Done.']", held_write, held_write));
    crash_attempt("t-1", 1);
    assert_contains(at(await_state("t-1", "completed"), "messages.4"), "Not run");
    ck_assert_int_eq(tally("calls/write/runs"), 1);

    open_gate("held");
    run_turn(.chat = "c", .script = calls("%s", held_write));
    run_turn(.chat = "c", .script = calls("%s", held_write));
    struct str keys = ledger("calls/write/idempotency_keys");
    assert_same(at(keys, "1"), at(keys, "0"));
    assert_lacks(at(keys, "2"), text_at(keys, "0").p);
}

TEST(a_reply_that_a_crash_cut_is_reset_and_its_usage_still_counts)
{
    stage();
    enqueue(.chat = "c", .script = "[[{'content':['Lost words',{'gate':'held'}]},'Whole.']]");
    await_event("t-1", "text");
    kill_worker();
    struct str turn = await_state("t-1", "completed");

    assert_json(events_of("t-1", "reset"), "[{'call':1}]");
    assert_text(streamed_text("t-1"), "Whole.");
    assert_json(at(turn, "usage.input_tokens"), "200");
    assert_json(at(chat_goes_on(), "1.content.0.text"), "'Whole.'");
}

/* The round before leaves a connection to reuse, which is when libcurl would send again. */
TEST(a_side_effect_is_not_resent_when_its_connection_drops)
{
    stage();
    struct str turn =
        run_turn(.chat = "c", .script = "[{'content':[{'call':'put'}]},"
                                        "{'content':[{'call':'write','input':{'drop':true}}]},"
                                        "{'content':[{'call':'read','input':{'attempts':"
                                        "[{'drop':true},{'text':'again'}]}}]},'Done.']");
    assert_contains(at(turn, "messages.4"), "outcome_unknown");
    ck_assert_int_eq(tally("calls/write/runs"), 1);
    assert_contains(at(turn, "messages.6"), "again");
    chat_goes_on();
}

TEST(a_dead_hosts_workers_die_with_it_and_another_host_resumes_in_order)
{
    stage(.config = SHORT_LEASE);
    enqueue(.chat = "c", .script = calls("%s", held_write));
    enqueue(.chat = "c", .script = "['Second.']");
    await_gate("held", 1);
    pid_t first = dispatcher(), template = template_of(first), worker = worker_of(first, 0);
    start_serve();
    stop(first, SIGKILL);
    await(!is_alive(worker) && !is_alive(template));

    assert_contains(result_text(await_state("t-1", "completed"), 0), "outcome_unknown");
    await_state("t-2", "completed");
    assert_json(ledger("turns/c"), "['t-1','t-2']");
    ck_assert_int_eq(tally("calls/write/runs"), 1);
}

TEST(a_dead_template_is_replaced)
{
    stage();
    enqueue(.chat = "c", .script = held_reply);
    await_gate("held", 1);
    pid_t template = template_of(dispatcher());
    ck_assert_int_gt(template, 0);
    kill(template, SIGKILL);
    await(!is_alive(template));
    open_gate("held");
    await_state("t-1", "completed");
    run_turn(.user = BOB);
}

TEST(a_hung_worker_is_replaced)
{
    stage(.config = SHORT_LEASE);
    enqueue(.chat = "c", .script = held_reply);
    await_gate("held", 1);
    pid_t worker = worker_of(dispatcher(), 0);
    ck_assert_int_gt(worker, 0);
    kill(worker, SIGSTOP);
    open_gate("held");

    await_state("t-1", "completed");
    ck_assert(!is_alive(worker));
    ck_assert_int_eq(tally("calls/write/runs"), 1);
}

TEST(a_worker_whose_lease_has_lapsed_sends_nothing)
{
    stage(.config = SHORT_LEASE);
    enqueue(.chat = "c", .script = held_reply);
    await_gate("held", 1);
    pid_t paused = dispatcher();
    kill(paused, SIGSTOP);
    await(json_count(at(fcall("stats", 0, 0), "hosts")) == 0);
    open_gate("held"); /* Its claim still stands, so only the lease holds it back. */
    start_serve();

    assert_json(at(await_state("t-1", "completed"), "attempts"), "2");
    ck_assert_int_eq(tally("model_calls"), 3);
    kill(paused, SIGCONT);
    stop(dispatcher(), SIGTERM);
    chat_goes_on();
    ck_assert_int_eq(tally("calls/write/runs"), 1);
    ck_assert_uint_eq(endings_of("t-1"), 1);
}

TEST(a_worker_that_wakes_after_its_turn_moved_on_changes_nothing)
{
    stage(.config = SHORT_LEASE);
    enqueue(.chat = "c", .script = calls("{'call':'write','input':{'gate':'held','text':'late'}}"));
    await_gate("held", 1);
    pid_t paused = dispatcher(), worker = worker_of(paused, 0);
    ck_assert_int_gt(worker, 0);
    kill(paused, SIGSTOP);
    kill(worker, SIGSTOP);
    open_gate("held");
    start_serve();
    struct str turn = await_state("t-1", "completed"), before = events("t-1");

    kill(worker, SIGCONT);
    kill(paused, SIGCONT);
    await(str_contains(serve_log(), "\"outcome\":\"stopped\""));
    assert_same(get_turn("t-1"), turn);
    assert_same(events("t-1"), before);
    ck_assert_int_eq(tally("model_calls"), 2);
}

TEST(turns_that_were_in_a_crash_run_alone_next_time)
{
    stage();
    for (int i = 0; i < 3; i++)
        enqueue(.script = held_reply);
    await_gate("held", 3);
    kill_worker();
    await(tally("model_calls") == 6);
    ck_assert_uint_eq(count_workers(dispatcher()), 3);
}

TEST(three_crashes_without_progress_fail_the_turn_and_respawns_slow_down)
{
    stage();
    for (int turn = 1; turn <= 2; turn++) {
        const char *id = enqueue(.chat = "c", .script = held_reply);
        for (int attempt = 1; attempt <= 3; attempt++) {
            await(tally("model_calls") == 3 * (turn - 1) + attempt);
            crash_attempt(id, attempt);
        }
        assert_json(at(await_state(id, "failed"), "error.code"), "'crashed'");
    }
    struct str second = get_turn("t-2");
    ck_assert_int_ge(int_at(second, "finished_at") - int_at(second, "created_at"), 500);
    chat_goes_on();
}

TEST(crashes_with_progress_between_them_do_not_fail_the_turn)
{
    static const char round[] = "{'content':[{'call':'write','input':{'gate':'held','n':%d}}]},";
    AUTO_BUF script = { 0 };
    for (int i = 0; i < 4; i++)
        buf_addf(&script, round, i);
    stage();
    enqueue(.chat = "c", .script = fmt("[%s'Done.']", script.p));
    for (int attempt = 1; attempt <= 4; attempt++) {
        await(tally("calls/write/runs") == attempt);
        crash_attempt("t-1", attempt);
    }
    assert_json(at(await_state("t-1", "completed"), "attempts"), "5");
    ck_assert_int_eq(tally("calls/write/runs"), 4);
}

TEST(a_drain_hands_over_once_no_side_effect_is_under_way)
{
    stage(.config = "{'timeouts':{'drain_ms':50},'agents':{'default':{'max_parallel_tools':1}}}");
    enqueue(.chat = "c", .script = calls("{'call':'write','input':{'gate':'held','text':'paid'}},"
                                         "{'call':'write','input':{'key':'second'}}"));
    enqueue(.script = "[[{'content':['Half',{'gate':'never'}]},'Whole.']]");
    await_gate("held", 1);
    await_event("t-2", "text");
    kill(dispatcher(), SIGTERM);
    await_state("t-2", "queued");
    assert_json(at(get_turn("t-1"), "state"), "'running'");
    open_gate("held");
    ck_assert_int_eq(await_exit(dispatcher()), 0);
    ck_assert_int_eq(tally("calls/second/runs"), 0);

    start_serve();
    struct str turn = await_state("t-1", "completed");
    assert_text(result_text(turn, 0), "paid");
    assert_json(at(turn, "attempts"), "1");
    ck_assert_int_eq(tally("calls/write/runs") + tally("calls/second/runs"), 2);
    await_state("t-2", "completed");
    assert_text(streamed_text("t-2"), "Whole.");
    chat_goes_on();
}
