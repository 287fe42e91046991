/* tests/e2e/rolling_test.c: hosts that drain, restart, reload, or differ from each other. */
#include <unistd.h>

#include "tests/e2e/app_endpoint.h"
#include "tests/e2e/fleet.h"

#define SALES "{'agent':'sales'}"

static void reload(const char *expected)
{
    ck_assert_int_eq(truncate(fmt("%s/serve.log", test_dir()), 0), 0);
    kill(dispatcher(), SIGHUP);
    await(str_contains(serve_log(), expected));
}

TEST(a_host_that_is_told_to_drain_finishes_its_turns_and_leaves_new_ones_to_the_others)
{
    stage();
    pid_t leaving = dispatcher();
    enqueue(.script = HELD);
    await_gate("held", 1);
    const char *staying = host_id(start_serve());
    assert_text(fcall("drain", host_id(leaving), NULL), "{}");
    await(str_contains(serve_log(), "draining"));
    for (int i = 0; i < 4; i++)
        assert_text(host_of(enqueue(.script = HELD)), staying);
    open_gate("held");
    ck_assert_int_eq(await_exit(leaving), 0);
    assert_state("t-1", "completed");
    ck_assert_uint_eq(json_count(events_of("t-1", "started")), 1);
    ck_assert_uint_eq(json_count(at(stats(), "hosts")), 1);
}

TEST(a_rolling_restart_under_load_fails_no_turn_and_leaves_no_outcome_unknown)
{
    enum { HOSTS = 3, TURNS_PER_RESTART = 30, TURNS = 2 * HOSTS * TURNS_PER_RESTART };
    stage(.config = "{'timeouts':{'drain_ms':1}}", .standin = "{'record':false}");
    pid_t hosts[HOSTS] = { dispatcher(), start_serve(), start_serve() };
    for (int n = 0; n < TURNS; n++) {
        const char *write = fmt("{'call':'write','input':{'key':'w%d','delay_ms':100}}", n);
        enqueue(.id = fmt("t-%d", n), .user = fmt("user-%d", n % 4), .chat = fmt("c%d", n % 40),
                .script = fmt("[{'content':[%s]},{'content':[{'delay_ms':100},'Done.']}]", write));
        if ((n + 1) % TURNS_PER_RESTART == 0) {
            pid_t *host = &hosts[n / TURNS_PER_RESTART % HOSTS];
            await(tally("calls/w%d/runs", n + 1 - TURNS_PER_RESTART));
            ck_assert_int_eq(stop(*host, SIGTERM), 0);
            *host = start_serve();
        }
    }
    size_t handed_over = 0;
    for (int n = 0; n < TURNS; n++) {
        struct str turn = await_state(fmt("t-%d", n), "completed");
        assert_contains(result_text(turn, 0), fmt("w%d", n));
        assert_json(at(turn, "attempts"), "1");
        ck_assert_int_eq(tally("calls/w%d/runs", n), 1);
        handed_over += json_count(events_of(fmt("t-%d", n), "started")) > 1;
    }
    ck_assert_uint_gt(handed_over, 0);
}

/* The call outlasts timeouts.tool_ms and the 3 s that a host adds to it. */
TEST(a_hand_over_waits_for_a_servers_own_limit_even_if_a_reload_has_lowered_it)
{
    stage(.config = "{'timeouts':{'drain_ms':1,'tool_ms':1},"
                    "'mcpServers':{'main':{'timeout':60000}}}");
    enqueue(.script = calls("{'call':'write','input':{'delay_ms':3600,'text':'paid'}}"));
    await(tally("calls/write/runs"));
    reconfigure("{'mcpServers':{'main':{'timeout':null}}}");
    reload("reloaded the config");
    ck_assert_int_eq(stop(dispatcher(), SIGTERM), 0);
    start_serve();
    assert_text(result_text(await_state("t-1", "completed"), 0), "paid");
}

TEST(a_hand_over_allows_for_an_app_tools_own_limit)
{
    start_app();
    stage(.config = "{'timeouts':{'drain_ms':1,'tool_ms':1},'mcpServers':null,"
                    "'app_tools':{'refund':{'url':'${APP}/refund','timeout':60000}}}");
    enqueue(.script = calls("{'call':'refund','input':{'hang':true}}"));
    await(json_count(app_requests()) == 1);
    kill(dispatcher(), SIGTERM);
    await(str_contains(serve_log(), "\"wait_ms\":63000"));
    ck_assert_int_eq(stop(dispatcher(), SIGTERM), 0); /* Another signal ends the wait. */
    assert_state("t-1", "queued");
}

TEST(after_a_reload_new_turns_get_the_new_config_and_running_ones_keep_the_old)
{
    stage(.config = "{'concurrency':1,'agents':{'default':{'model':'claude-old'}}}");
    enqueue(.script = calls("{'call':'write','input':{'gate':'held'}}"));
    await_gate("held", 1);
    reconfigure("{'concurrency':2,'agents':{'default':{'model':'claude-new'}}}");
    reload("reloaded the config");
    run_turn();
    assert_json(at(model_request(-1), "model"), "'claude-new'");
    open_gate("held");
    assert_json(at(await_state("t-1", "completed"), "attempts"), "1");
    assert_json(at(model_request(-1), "model"), "'claude-old'");
    await(child_of(dispatcher(), 1) == 0); /* The old template has gone. */
}

TEST(a_reload_of_a_wrong_config_keeps_the_old_and_says_why)
{
    stage(.config = "{'agents':{'default':{'model':'claude-old'}}}");
    reconfigure("{'concurrency':0,'agents':{'default':{'model':'claude-new'}}}");
    reload("concurrency");
    reconfigure("{'concurrency':5,'namespace':'other'}");
    reload("namespace: only a restart can change it");
    write_file("turnq.json", "{");
    reload("not valid JSON");
    assert_contains(serve_log(), "keeping the old config");
    kill(template_of(dispatcher()), SIGKILL); /* The next must get the old config too. */
    await(str_contains(serve_log(), "the template died"));
    assert_json(at(run_turn(), "model"), "'claude-old'");
}

TEST(only_a_host_that_knows_a_turns_agent_claims_it)
{
    stage();
    start_serve();
    reconfigure("{'agents':{'sales':{'system':'Sell.'}}}");
    reload("reloaded the config");
    await(redis("ZSCORE " KEY ":agents sales")->str);
    for (int i = 0; i < 6; i++)
        assert_text(host_of(enqueue(.script = HELD, .more = SALES)), host_id(dispatcher()));
}

TEST(an_agents_turns_wait_while_its_only_host_restarts_and_fail_once_it_is_long_gone)
{
    stage(.config = SHORT_LEASE);
    reconfigure("{'agents':{'sales':{'system':'Sell.'}}}");
    start_serve();
    enqueue(.script = HELD, .more = SALES);
    await_gate("held", 1);
    stop(dispatcher(), SIGKILL);
    await(str_contains(serve_log(), "lease has ended"));
    run_turn();
    assert_state("t-1", "queued");
    open_gate("held");
    start_serve();
    await_state("t-1", "completed");

    stop(dispatcher(), SIGTERM);
    const char *id = enqueue(.more = SALES);
    redis("ZINCRBY " KEY ":agents -3600000 sales");
    assert_json(at(await_state(id, "failed"), "error.code"), "'unknown_agent'");
}

TEST(a_turn_of_a_newer_record_version_is_left_for_a_newer_host)
{
    stage();
    enqueue(.id = "newer", .more = "{'delay_ms':86400000}");
    redis("HSET " KEY ":turn:newer v 2");
    redis("ZADD " KEY ":due 0 start:newer");
    await(redis("SCARD " KEY ":lanes")->integer == 1);
    run_turn();
    assert_state("newer", "queued");
    const char *claim = fmt("{'host':'%s','room':1,'low_room':1,'greedy':true,'version':2,"
                            "'agents':{'default':true},'key':'k','scope':'all'}",
                            host_id(dispatcher()));
    assert_json(at(fcall("claim", requote(claim), NULL), "turns.0.id"), "'newer'");
}

/* The delayed job has each host call sweep during the stall, to be run when every lease is over. */
TEST(a_sweep_that_redis_has_stalled_declares_nobody_dead)
{
    stage(.config = SHORT_LEASE);
    start_serve();
    enqueue(.script = HELD);
    await_gate("held", 1);
    enqueue(.more = "{'delay_ms':300}");
    run_turn(); /* By its end the hosts have heard of the delay. */
    redis("CLIENT PAUSE 2500 ALL");
    await_state("t-2", "completed");
    open_gate("held");
    assert_json(at(await_state("t-1", "completed"), "attempts"), "1");
    assert_lacks(serve_log(), "lease has ended");
}
