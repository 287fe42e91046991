/* tests/e2e/schedule_test.c: which turn goes next, and on which host. */
#include "tests/e2e/fleet.h"

#define HIGH "{'priority':'high'}"
#define LOW "{'priority':'low'}"

/* The hosts start later, so that all is queued by then. A first start loads the functions. */
static void stage_queue(const char *config)
{
    stage(.config = config);
    stop(dispatcher(), SIGTERM);
}

/* With one turn at a time, they end in the order in which they started. */
static struct str ids_as_they_end(int64_t count)
{
    AUTO_BUF ids = { 0 };
    await(turns_that_are("completed") == count);
    const redisReply *results = redis("XRANGE " KEY ":results - +");
    for (size_t i = 0; i < results->elements; i++)
        buf_adds(&ids, fmt("%s ", stream_field(results->element[i], "id").p));
    return keep(str_trim(buf_str(&ids)));
}

TEST(tenants_take_turns_and_within_each_its_users_do)
{
    static const char *const ids[] = { "Ax1", "Ax2", "Ax3", "Ay1", "Ay2", "Bx1", "Bx2", "Cz1" };
    stage_queue("{'concurrency':1}");
    for (size_t i = 0; i < COUNT(ids); i++)
        enqueue(.id = ids[i], .user = fmt("%c", ids[i][1]),
                .more = fmt("{'tenant':'%c'}", ids[i][0]));
    start_serve();
    assert_text(ids_as_they_end(8), "Ax1 Bx1 Cz1 Ay1 Bx2 Ax2 Ay2 Ax3");
}

TEST(higher_priorities_go_first_but_never_out_of_a_chats_order)
{
    stage_queue("{'concurrency':1}");
    enqueue(.id = "low", .chat = "c", .more = LOW);
    enqueue(.id = "high-behind-low", .chat = "c", .more = HIGH);
    enqueue(.id = "normal");
    enqueue(.id = "high", .more = HIGH);
    start_serve();
    assert_text(ids_as_they_end(4), "high normal low high-behind-low");
}

TEST(no_priority_starves)
{
    stage_queue("{'concurrency':1}");
    enqueue(.id = "low", .more = LOW);
    enqueue(.id = "normal");
    for (int i = 0; i < 10; i++)
        enqueue(.id = fmt("%d", i), .more = HIGH);
    start_serve();
    assert_text(ids_as_they_end(12), "0 1 2 3 4 5 6 7 low normal 8 9");
}

TEST_EACH(low_turns_leave_a_fifth_of_a_host_free, 2)
{
    stage(.config = _i ? "{'max_workers':10}" : "{'concurrency':10}");
    for (int i = 0; i < 12; i++)
        enqueue(.user = fmt("batch-%d", i), .script = HELD, .more = LOW);
    await_gate("held", 8);
    enqueue(.user = ADA, .script = HELD);
    enqueue(.user = BOB, .script = HELD, .more = HIGH);
    await_gate("held", 10);
    ck_assert_int_eq(turns_that_are("queued"), 4);
    open_gate("held");
    await(turns_that_are("completed") == 14);
}

TEST(a_users_cap_holds_across_hosts_and_holds_up_nobody_else)
{
    stage(.config = "{'limits':{'user_turns':2}}");
    start_serve();
    for (int i = 0; i < 6; i++)
        enqueue(.script = HELD, .more = i % 2 ? HIGH : NULL);
    await_gate("held", 2);
    run_turn(.user = BOB);
    run_turn(.more = "{'tenant':'another'}");
    ck_assert_int_eq(turns_that_are("running"), 2);
    open_gate("held");
    await(turns_that_are("completed") == 8);
}

TEST(a_tenants_cap_holds_across_hosts_and_spares_users_without_a_tenant)
{
    stage(.config = "{'limits':{'tenant_turns':2}}");
    start_serve();
    for (int i = 0; i < 5; i++) {
        enqueue(.user = fmt("user-%d", i), .script = HELD, .more = "{'tenant':'big'}");
        enqueue(.user = fmt("user-%d", i), .script = "[{'gate':'no-tenant','content':'Done.'}]");
    }
    await_gate("no-tenant", 5);
    await_gate("held", 2);
    run_turn(.more = "{'tenant':'small'}");
    ck_assert_int_eq(turns_that_are("queued"), 3);
    open_gate("*");
    await(turns_that_are("completed") == 11);
}

TEST(a_cancel_makes_room_under_a_cap)
{
    stage(.config = "{'limits':{'user_turns':1}}");
    enqueue(.script = HELD);
    await_gate("held", 1);
    enqueue();
    enqueue();
    run_turn(.user = BOB);
    fcall("cancel", "t-2", NULL);
    fcall("cancel", "t-1", NULL);
    await_state("t-3", "completed");
}

TEST(a_delayed_turn_joins_its_chat_when_it_is_due)
{
    stage_queue(NULL);
    enqueue(.id = "tomorrow", .chat = "c", .more = "{'delay_ms':86400000}");
    enqueue(.id = "now", .chat = "c");
    start_serve();
    enqueue(.id = "soon", .chat = "c", .more = "{'delay_ms':300}");
    assert_text(ids_as_they_end(2), "now soon");
    ck_assert_int_ge(turn_number("soon", "started_at") - turn_number("soon", "created_at"), 300);
    ck_assert_int_eq(turns_that_are("delayed"), 1);
    fcall("cancel", "tomorrow", NULL);
    ck_assert_int_eq(turns_that_are("delayed"), 0);
}

/* A host that is slow to claim loses its share, so a busy machine needs the slack. */
TEST_EACH(load_spreads_over_hosts_by_their_concurrency, 2)
{
    stage(.config = "{'concurrency':100,'limits':{'user_turns':1000}}");
    const char *hosts[] = { host_id(dispatcher()), host_id(start_serve()),
                            (reconfigure("{'concurrency':200}"), host_id(start_serve())) };
    bool all_at_once = _i;
    if (all_at_once)
        fcall("pause", "1", "{}");
    for (int i = 0; i < 80; i++) {
        const char *id = enqueue(.script = HELD);
        if (!all_at_once)
            await_state(id, "running");
    }
    fcall("pause", "0", "{}");
    await_gate("held", 80);
    for (size_t i = 0; i < COUNT(hosts); i++) {
        long long share = i == 2 ? 40 : 20;
        long long held = redis("HLEN " KEY ":held:%s", hosts[i])->integer;
        ck_assert_msg(llabs(held - share) <= 5, "a host has %lld turns, not %lld", held, share);
    }
}

TEST(a_host_that_is_stuck_does_not_keep_its_share_waiting)
{
    stage(.config = "{'timeouts':{'lease_ms':600000}}");
    pid_t stuck = dispatcher();
    start_serve();
    kill(stuck, SIGSTOP);
    for (int i = 0; i < 6; i++)
        enqueue(.script = HELD);
    await_gate("held", 6);
}

TEST(with_more_users_than_workers_each_is_served_before_any_is_served_twice)
{
    stage_queue("{'max_workers':3}");
    for (int user = 0; user < 12; user++)
        for (int nth = 0; nth < 3; nth++)
            enqueue(.id = fmt("%d.%d", user, nth), .user = fmt("user-%d", user));
    start_serve();
    await(turns_that_are("completed") == 36);
    ck_assert_int_le(turn_number("11.0", "started_at"), turn_number("0.1", "started_at"));
    ck_assert_int_le(turn_number("11.1", "started_at"), turn_number("0.2", "started_at"));
    await(count_workers(dispatcher()) <= 3);
}

static void assert_redis_refused_nobody(void)
{
    assert_contains(str_of(redis("INFO stats")->str), "rejected_connections:0\r");
}

static void hold_a_turn_each(int users)
{
    for (int i = 0; i < users; i++)
        enqueue(.user = fmt("user-%d", i), .script = HELD);
}

TEST(hosts_share_maxclients_also_with_one_that_joins_when_they_are_full)
{
    stage(.idle = true, .config = SHORT_LEASE);
    redis("CONFIG SET maxclients 40");
    start_serve();
    hold_a_turn_each(60);
    await(tally("waiting/held") >= 24);
    const char *newcomer = host_id(start_serve());
    await(int_at(at(where(at(stats(), "hosts"), "id", newcomer), "0"), "max_workers") < 16);
    open_gate("held");
    await(turns_that_are("completed") == 60);
    assert_redis_refused_nobody();
}

TEST(connections_that_others_hold_are_left_out_of_the_share)
{
    stage(.idle = true, .config = SHORT_LEASE);
    redis("CONFIG SET maxclients 40");
    redisContext *others[24];
    for (size_t i = 0; i < COUNT(others); i++)
        others[i] = redisConnectUnix(fmt("%s/redis", test_dir()));
    start_serve();
    hold_a_turn_each(24);
    await(tally("waiting/held") >= 5);
    for (size_t i = 0; i < COUNT(others); i++)
        redisFree(others[i]);
    await_gate("held", 24);
    assert_redis_refused_nobody();
}

/* The commands that Redis has run so far, those of functions included. */
static int64_t commands_run(void)
{
    static const char label[] = "total_commands_processed:";
    return strtoll(strstr(redis("INFO stats")->str, label) + strlen(label), NULL, 10);
}

enum { LONG_LINE = 2000 };

static void stage_long_line(void)
{
    stage_queue(NULL);
    for (int i = 0; i < LONG_LINE; i++)
        enqueue(.id = fmt("%d", i), .chat = "c");
}

TEST(an_interrupt_cancels_a_long_line_in_batches_and_none_of_it_starts)
{
    stage_long_line();
    int64_t before = commands_run();
    enqueue(.id = "stop", .chat = "c", .more = "{'on_busy':'interrupt'}");
    ck_assert_int_lt(commands_run() - before, LONG_LINE);
    fcall("cancel", "100", NULL);
    start_serve();
    await_state("stop", "completed");
    await(turns_that_are("cancelled") == LONG_LINE);
    ck_assert_int_eq(int_at(stats(), "totals.cancelled"), LONG_LINE);
    ck_assert_int_eq(tally("model_calls"), 1);
}

TEST(a_retry_finds_its_place_in_a_long_line_without_reading_it_all)
{
    stage_long_line();
    fcall("cancel", "1500", NULL);
    int64_t before = commands_run();
    const char *retry = retry_turn("1500");
    ck_assert_int_lt(commands_run() - before, 100);
    const char *line = KEY ":line:0:15:" ADA "c";
    assert_text(str_of(redis("LINDEX %s 1500", line)->str), retry);
}

/* Each start that is booked and not used would cost a later turn 21 s. */
TEST(a_user_who_must_wait_uses_up_none_of_the_rate_limit)
{
    stage(.config = "{'anthropic':{'requests_per_minute':3}}");
    fcall("pause", "1", requote("{'user':'" BOB "'}"));
    enqueue(.user = BOB);
    await(redis("EXISTS " KEY ":lanes")->integer == 0);
    ck_assert_uint_eq(redis("KEYS " KEY ":gate:*")->elements, 0);
    run_turn();
}

/* As a host called h would. */
static struct str claim_one(void)
{
    return fcall("claim",
                 requote("{'host':'h','room':1,'low_room':1,'greedy':true,'version':1,"
                         "'agents':{},'key':'k','scope':'all'}"),
                 NULL);
}

TEST(a_low_turn_does_not_lose_its_go_to_one_that_must_wait)
{
    stage_queue(NULL);
    redis("ZADD " KEY ":hosts +inf h");
    redis("DEL " KEY ":agents");
    fcall("pause", "1", requote("{'user':'" BOB "'}"));
    enqueue(.user = BOB, .more = LOW);
    enqueue(.id = "low", .more = LOW);
    for (int i = 0; i < 10; i++)
        enqueue(.more = HIGH);
    for (int i = 0; i < 8; i++)
        claim_one();
    assert_json(at(claim_one(), "turns.0.id"), "'low'");
}

TEST(turns_that_wait_for_a_worker_start_when_the_limit_rises)
{
    stage(.config = "{'isolation':'shared','max_workers':1}");
    enqueue(.script = HELD);
    enqueue(.script = HELD);
    await_gate("held", 2);
    kill_worker(); /* Now each needs a worker to itself. */
    await(tally("model_calls") == 3);
    reconfigure("{'max_workers':2}");
    kill(dispatcher(), SIGHUP);
    await(tally("model_calls") == 4);
}

TEST(a_claim_reads_only_so_many_of_the_agents_that_jobs_name)
{
    stage_queue(NULL);
    redis("ZADD " KEY ":hosts +inf h");
    for (int i = 0; i < LONG_LINE; i++)
        enqueue(.more = fmt("{'agent':'misspelt-%d'}", i));
    int64_t before = commands_run();
    ck_assert_uint_eq(json_count(at(claim_one(), "turns")), 1);
    ck_assert_int_lt(commands_run() - before, LONG_LINE / 2);
}
