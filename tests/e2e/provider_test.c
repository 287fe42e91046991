/* tests/e2e/provider_test.c: the fleet's one view of an API key. Times are only ever lower bounds,
 * which a slow machine cannot break. */
#include "tests/e2e/fleet.h"

#include "common/loop.h"

#define LIMITED_FOR(seconds) "[[{'status':429,'headers':{'retry-after':'" #seconds "'}},'Done.']]"
#define OVERLOADED "{'script':[{'status':529}]}"
#define RECOVERED "{'script':null}"

static struct str await_hold(void)
{
    await(at(stats(), "holds.0").p);
    return at(stats(), "holds.0");
}

static void await_more_calls(int64_t more)
{
    int64_t before = tally("model_calls");
    await(tally("model_calls") >= before + more);
}

TEST(a_429_on_one_host_holds_queued_and_running_turns_on_every_host)
{
    stage(.config = "{'concurrency':2}");
    enqueue(.id = "running", .script = calls("{'call':'write','input':{'gate':'held'}}"));
    enqueue(.id = "beside", .script = HELD);
    await_gate("held", 2);
    start_serve();
    enqueue(.id = "refused", .script = LIMITED_FOR(1));
    struct str hold = await_hold();
    assert_json(at(hold, "reason"), "'rate_limited'");
    enqueue(.id = "queued");
    fcall("cancel", "beside", NULL); /* Once the worker has heard this, it has heard of the 429. */
    await_gate("held", 1);
    open_gate("held");
    await(turns_that_are("completed") == 3);
    ck_assert_int_ge(turn_number("queued", "started_at"), int_at(hold, "since") + 1000);
    ck_assert_int_ge(turn_number("running", "finished_at"), int_at(hold, "since") + 1000);
    assert_json(at(stats(), "holds"), "[]");
}

TEST(a_429_leaves_a_host_with_another_key_alone)
{
    stage(.standin = "{'api_key':null}", .config = "{'timeouts':{'drain_ms':1}}");
    enqueue(.script = LIMITED_FOR(60));
    await_hold();
    enqueue();
    reconfigure("{'anthropic':{'api_key':'another-dummy-key'}}");
    const char *other = host_id(start_serve());
    await_state("t-2", "completed");
    assert_text(host_of("t-2"), other);
}

TEST_EACH(where_each_brings_a_key_a_429_holds_only_its_holder, 2)
{
    const char *field = _i ? "user" : "tenant", *option = fmt("--%s", field);
    stage(.config = fmt("{'anthropic':{'api_key':'${%s.key}'}}", _i ? "secret" : "tenant_secret"));
    for (const char *holder = "ab"; *holder; holder++)
        ck_assert_int_eq(
            turnq_with_input(ANTHROPIC_KEY, "secret", "set", option, fmt("%c", *holder), "key")
                .status,
            0);
    enqueue(.script = LIMITED_FOR(1), .more = fmt("{'%s':'a'}", field));
    struct str hold = await_hold();
    assert_text(text_at(hold, field), "a");
    enqueue(.id = "held", .more = fmt("{'%s':'a'}", field));
    enqueue(.id = "free", .more = fmt("{'%s':'b'}", field));
    await(turns_that_are("completed") == 3);
    ck_assert_int_ge(turn_number("held", "started_at"), int_at(hold, "since") + 1000);
    ck_assert_int_le(turn_number("free", "started_at"), turn_number("held", "started_at"));
}

TEST(one_request_that_keeps_failing_is_no_outage)
{
    stage(.config = "{'agents':{'default':{'max_retries':1}}}");
    fail_turn(.script = "[{'status':500}]");
    run_turn();
    fail_turn(.script = "[{'status':500}]");
    fail_turn(.script = "[{'status':500}]");
    assert_json(at(stats(), "holds"), "[]");
}

TEST(in_an_outage_the_queue_waits_while_one_call_probes_and_then_restarts_by_degrees)
{
    enum { RUNNING = 6, QUEUED = 40 };
    stage(.standin = "{'script':[{'status':529,'gate':'all','barrier':6}]}");
    start_serve();
    for (int i = 0; i < RUNNING; i++)
        enqueue(.user = fmt("user-%d", i % 2));
    assert_json(at(await_hold(), "reason"), "'overloaded'");
    for (int i = 0; i < QUEUED; i++)
        enqueue(.id = fmt("q-%d", i));
    await(tally("model_calls") > RUNNING);
    int64_t probed_at = now_ms(), calls_before = tally("model_calls");
    await_more_calls(1);
    ck_assert_int_le(tally("model_calls") - calls_before, 1 + (now_ms() - probed_at) / 500);
    ck_assert_int_ge(turns_that_are("queued"), QUEUED - 4);

    standin_set(RECOVERED);
    await(turns_that_are("completed") == RUNNING + QUEUED);
    for (int i = 0; i < QUEUED; i++) {
        ck_assert_int_eq(turn_number(fmt("q-%d", i), "attempts"), 1);
        assert_json(warnings_of(fmt("q-%d", i)), "[]");
    }
    /* What may pass doubles every 400 ms, from 4. */
    ck_assert_int_ge(turn_number("q-39", "started_at") - turn_number("q-8", "started_at"), 400);
}

TEST(a_queued_turn_that_is_made_the_probe_spends_none_of_its_retries)
{
    stage(.standin = OVERLOADED, .config = "{'agents':{'default':{'max_retries':0}}}");
    for (int i = 0; i < 3; i++)
        fail_turn();
    await_hold();
    int64_t calls_before = tally("model_calls");
    const char *id = enqueue();
    await(tally("model_calls") > calls_before);
    standin_set(RECOVERED);
    await_state(id, "completed");
    assert_json(warnings_of(id), "[]");
    assert_json(at(stats(), "holds"), "[]");
}

static int64_t ms_from_first_to_last(int count)
{
    int64_t last = 0;
    await(turns_that_are("completed") == count);
    for (int i = 1; i <= count; i++) {
        int64_t finished_at = turn_number(fmt("t-%d", i), "finished_at");
        last = finished_at > last ? finished_at : last;
    }
    return last - turn_number("t-1", "created_at");
}

/* One each 100 ms, after a burst of 30 that would be enough for each host alone. */
TEST(requests_per_minute_hold_across_hosts)
{
    stage(.config = "{'anthropic':{'requests_per_minute':630}}");
    start_serve();
    for (int i = 0; i < 20; i++)
        enqueue(.script = calls("{'call':'read'}"));
    ck_assert_int_ge(ms_from_first_to_last(20), 1000);
    ck_assert_int_eq(tally("model_calls"), 40);
}

/* 100,000 a second, after a burst of 300,000. Only a reply tells what its call cost. */
TEST(tokens_per_minute_hold_across_hosts_and_leave_out_cache_reads)
{
    stage(.config = "{'anthropic':{'tokens_per_minute':6300000}}");
    start_serve();
    for (int i = 0; i < 5; i++)
        run_turn(.script = "[{'content':'Long.','usage':{'input_tokens':60000,"
                           "'output_tokens':40000,'cache_read_input_tokens':9000000}}]");
    ck_assert_int_ge(ms_from_first_to_last(5), 1000);
}
