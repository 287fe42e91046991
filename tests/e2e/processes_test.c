/* tests/e2e/processes_test.c: the dispatcher, its template and its workers. */
#include "tests/e2e/stage.h"

#include <unistd.h>

static const char held[] = "[{'gate':'held','content':'Late.'}]";

TEST(each_user_gets_a_worker_forked_from_the_template)
{
    stage();
    run_turn(.user = ADA);
    ck_assert_uint_eq(count_workers(dispatcher()), 1);
    run_turn(.user = BOB);
    ck_assert_uint_eq(count_workers(dispatcher()), 2);
    ck_assert(child_named(template_of(dispatcher()), "turnq-worker"));
}

TEST(a_worker_stays_warm_between_turns)
{
    stage();
    run_turn(.chat = "a");
    pid_t worker = worker_of(dispatcher(), 0);
    run_turn(.chat = "b");
    ck_assert_uint_eq(count_workers(dispatcher()), 1);
    ck_assert_int_eq(worker_of(dispatcher(), 0), worker);
}

TEST(one_worker_runs_many_turns_at_once)
{
    enum { TURNS = 50 };
    stage();
    for (int i = 0; i < TURNS; i++)
        enqueue(.script = calls("{'call':'write','input':{'gate':'all','barrier':%d}}", TURNS));
    for (int i = 1; i <= TURNS; i++)
        await_state(fmt("t-%d", i), "completed");
    ck_assert_uint_eq(count_workers(dispatcher()), 1);
}

TEST(a_thousand_turns_run_at_once_on_shared_workers)
{
    enum { TURNS = 1000 };
    stage(.config = "{'isolation':'shared','log_level':'warn'}", .standin = "{'record':false}");
    for (int i = 0; i < TURNS; i++)
        enqueue(.user = fmt("user-%d", i % 100),
                .script = fmt("[{'gate':'all','barrier':%d,'content':[{'call':'write'}]},'Done.']",
                              TURNS));
    for (int i = 1; i <= TURNS; i++)
        await_state(fmt("t-%d", i), "completed");

    ck_assert_int_eq(tally("calls/write/runs"), TURNS);
    ck_assert_int_le((long)count_workers(dispatcher()), sysconf(_SC_NPROCESSORS_ONLN));
}

TEST(a_host_runs_no_more_than_its_concurrency)
{
    stage(.config = "{'concurrency':2}");
    for (int i = 0; i < 3; i++)
        enqueue(.script = held);
    await_gate("held", 2);
    assert_json(at(get_turn("t-3"), "state"), "'queued'");

    start_serve();
    await_gate("held", 3);
}

TEST(an_idle_worker_retires)
{
    stage(.config = "{'timeouts':{'worker_idle_ms':100}}");
    enqueue(.script = held);
    await_gate("held", 1);
    pid_t worker = worker_of(dispatcher(), 0);
    open_gate("held");

    await(!is_alive(worker));
    await_state("t-1", "completed");
    ck_assert_int_eq(tally("sessions"), 0);
    run_turn();
}

TEST(an_idle_worker_makes_room_for_another_user)
{
    stage(.config = "{'max_workers':1}");
    run_turn(.user = ADA);
    pid_t first = worker_of(dispatcher(), 0);
    run_turn(.user = BOB);
    await(!is_alive(first));
    ck_assert_uint_eq(count_workers(dispatcher()), 1);
}

TEST(sigterm_lets_running_turns_finish_and_starts_no_more)
{
    stage();
    enqueue(.chat = "c", .script = calls("{'call':'write','input':{'gate':'held'}}"));
    enqueue(.chat = "c");
    await_gate("held", 1);
    pid_t template = template_of(dispatcher()), worker = worker_of(dispatcher(), 0);

    kill(dispatcher(), SIGTERM);
    await(str_contains(serve_log(), "drain"));
    open_gate("held");
    ck_assert_int_eq(await_exit(dispatcher()), 0);

    assert_json(at(get_turn("t-1"), "state"), "'completed'");
    assert_json(at(get_turn("t-2"), "state"), "'queued'");
    ck_assert_uint_eq(json_count(at(fcall("stats", 0, 0), "hosts")), 0);
    await(!is_alive(worker) && !is_alive(template));
    ck_assert_int_eq(tally("sessions"), 0);
}

TEST(the_log_is_json_lines_and_holds_no_secret_or_chat_content)
{
    stage(.config = "{'log_level':'debug','mcpServers':{'main':{'headers':"
                    "{'Authorization':'Bearer hush-token'}}}}");
    run_turn(.message = "hush-question",
             .script =
                 "[{'content':[{'call':'read','input':{'text':'hush-result'}}]},'hush-answer']");
    fail_turn(.script = "[{'content':'hush-half','stop':'max_tokens'}]");
    stop(dispatcher(), SIGTERM);

    assert_contains(serve_log(), "t-2");
    assert_lacks(serve_log(), "hush-");
    assert_lacks(serve_log(), ANTHROPIC_KEY);
    for (char *rest = (char *)serve_log().p, *line; *(line = strsep(&rest, "\n"));)
        ck_assert_int_eq(json_kind(canonical(str_of(line))), JSON_OBJECT);
}

TEST(a_redis_that_evicts_is_refused)
{
    stage(.idle = true);
    redis("CONFIG SET maxmemory 1gb maxmemory-policy allkeys-lru");
    struct outcome serve = turnq("serve");
    ck_assert_int_ne(serve.status, 0);
    assert_contains(serve.err, "noeviction");
}
