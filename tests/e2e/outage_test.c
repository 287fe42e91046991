/* tests/e2e/outage_test.c: a Redis that restarts, stalls, loses its functions or fills up. */
#include "tests/e2e/faults.h"

static void start_held_call(void)
{
    enqueue(.chat = "c", .script = calls("{'call':'write','input':{'gate':'held','text':'paid'}}"));
    await_gate("held", 1);
}

static void assert_unharmed(void)
{
    struct str turn = await_state("t-1", "completed");
    assert_text(result_text(turn, 0), "paid");
    assert_json(at(turn, "attempts"), "1");
    ck_assert_int_eq(tally("calls/write/runs"), 1);
    ck_assert_uint_eq(endings_of("t-1"), 1);
    chat_goes_on();
}

static bool has_functions(void)
{
    return str_starts(fcall("stats", 0, 0), "{");
}

TEST(a_result_that_comes_while_redis_is_down_is_kept_until_it_is_back)
{
    stage(.aof = true);
    start_held_call();
    stop(redis_process(), SIGKILL);
    open_gate("held");
    await(tally("model_calls") == 2);
    start_redis();
    assert_unharmed();
}

TEST(no_side_effect_is_sent_while_redis_cannot_record_it)
{
    stage(.aof = true);
    enqueue(.chat = "c",
            .script =
                "[{'gate':'held','content':[{'call':'write','input':{'text':'paid'}}]},'Done.']");
    await_gate("held", 1);
    stop(redis_process(), SIGKILL);
    open_gate("held");
    await_gate("held", 0);
    ck_assert_int_eq(turnq("status").status, 1);
    ck_assert_int_eq(tally("calls/write/runs"), 0);
    start_redis();
    assert_unharmed();
}

TEST(after_a_stall_longer_than_the_lease_no_host_is_declared_dead)
{
    stage(.config = SHORT_LEASE);
    start_serve();
    start_held_call();
    redis("CLIENT PAUSE 2500 ALL");
    open_gate("held");
    assert_unharmed();
}

TEST(a_dispatcher_that_starts_before_redis_says_so_and_waits)
{
    stage(.idle = true, .tcp = true);
    stop(redis_process(), SIGKILL);
    struct cli serve = turnq_start("serve");
    await(str_contains(read_file(serve.err), "waiting for Redis\",\"cause\":\"Connection refused"));
    start_redis();
    await(str_contains(read_file(serve.err), "\"ready\""));
    ck_assert_int_eq(stop(serve.pid, SIGTERM), 0);
}

TEST(lost_functions_are_loaded_again)
{
    stage();
    start_held_call();
    redis("FUNCTION FLUSH");
    open_gate("held");
    await(has_functions());
    assert_unharmed();
}

TEST(an_idle_dispatcher_loads_lost_functions_too)
{
    stage(.config = SHORT_LEASE);
    redis("FUNCTION FLUSH");
    await(has_functions());
    run_turn();
}

TEST(a_redis_that_comes_back_empty_is_set_up_again)
{
    stage(.config = SHORT_LEASE);
    start_held_call();
    stop(redis_process(), SIGKILL);
    start_redis();
    await(has_functions());
    await_gate("held", 0);
    ck_assert_ptr_null(get_turn("t-1").p);
    ck_assert_uint_eq(json_count(chat_goes_on()), 1);
}

TEST(a_full_redis_refuses_new_jobs_and_finishes_those_that_it_has)
{
    stage();
    start_held_call();
    enqueue(.chat = "c");
    redis("CONFIG SET maxmemory 1");
    assert_contains(fcall("enqueue", requote("{'id':'x','user':'u','message':'m'}"), NULL), "OOM");
    open_gate("held");
    await_state("t-2", "completed");
    redis("CONFIG SET maxmemory 0");
    assert_unharmed();
}

TEST(a_dispatcher_starts_on_a_full_redis_and_drains_it)
{
    stage();
    stop(dispatcher(), SIGTERM);
    enqueue(.chat = "c", .script = calls("{'call':'write'}"));
    redis("CONFIG SET maxmemory 1");
    start_serve();
    await_state("t-1", "completed");
}

TEST(connections_that_are_cut_lose_and_repeat_no_step)
{
    enum { TURNS = 20 };
    stage(.config = SHORT_LEASE);
    for (int i = 0; i < TURNS; i++)
        enqueue(.chat = "c", .script = calls("{'call':'write','input':{'delay_ms':5}}"));
    for (int i = 1; i <= TURNS; i += 5) {
        await_event(fmt("t-%d", i), "tool_use");
        redis("CLIENT KILL TYPE normal");
    }
    await_state(fmt("t-%d", TURNS), "completed");

    ck_assert_int_eq(tally("calls/write/runs"), TURNS);
    ck_assert_uint_eq(json_count(chat_goes_on()), 4 * TURNS + 1);
}
