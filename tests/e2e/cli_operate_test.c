/* tests/e2e/cli_operate_test.c: finding turns, and acting on many. */
#include "tests/e2e/stage.h"

#define HELD "[{'gate':'held','content':'Late.'}]"
#define REFUSED "[[{'status':400,'error':{'message':'No'}},'Yes.']]"
#define ids(...) pluck(at(canonical(turnq("ls", "--json", __VA_ARGS__).out), "turns"), "id")

/* With no host, but with the functions that one loads. */
static void stage_without_host(void)
{
    stage(.idle = true);
    ck_assert_int_eq(turnq("status").status, 0);
}

static void enqueue_in_one_transaction(int count, const char *tenant)
{
    redis("MULTI");
    for (int i = 0; i < count; i++)
        redis("FCALL turnq_enqueue 1 " KEY " %s",
              requote(fmt("{'id':'%s-%d','tenant':'%s','user':'u','message':'Hi'}", tenant, i,
                          tenant)));
    redis("EXEC");
}

TEST(ls_filters_on_every_field)
{
    stage(.config = "{'agents':{'other':{}}}");
    run_turn(.chat = "c");
    run_turn(.user = BOB, .more = "{'agent':'other'}");
    struct str failed = fail_turn(.script = REFUSED, .more = "{'tenant':'acme'}");
    const char *code = text_at(failed, "error.code").p;

    assert_json(ids("--all"), "['t-3','t-2','t-1']");
    assert_json(ids("--state", "completed"), "['t-2','t-1']");
    assert_json(ids("--user", ADA), "['t-1']");
    assert_json(ids("--user", ADA, "--tenant", "acme"), "['t-3']");
    assert_json(ids("--tenant", "acme"), "['t-3']");
    assert_json(ids("--user", ADA, "--chat", "c"), "['t-1']");
    assert_json(ids("--agent", "other"), "['t-2']");
    assert_json(ids("--agent", "default", "--state", "completed"), "['t-1']");
    assert_json(ids("--error", code), "['t-3']");
    assert_json(ids("--newer-than", "1h", "--older-than", "0s"), "['t-3','t-2','t-1']");
    assert_json(ids("--older-than", "1h"), "[]");
    assert_json(ids("--newer-than", "0ms"), "[]");
    assert_contains(turnq("ls").out, code);
}

TEST(ls_pages_through_each_turn_once)
{
    stage_without_host();
    enqueue_in_one_transaction(450, "a");
    struct str first = canonical(turnq("ls", "--json", "--limit", "300").out);
    assert_json(at(first, "turns.299.id"), "'a-150'");
    struct str rest = ids("--all", "--cursor", text_at(first, "cursor").p);
    ck_assert_uint_eq(json_count(rest), 150);
    assert_json(at(rest, "0"), "'a-149'");
    assert_contains(turnq("ls").err, "--cursor");
}

TEST(ls_stops_a_long_search_and_says_how_to_go_on)
{
    stage_without_host();
    enqueue(.more = "{'agent':'default'}");
    AUTO_BUF jobs = { 0 };
    for (int i = 0; i < 4100; i++)
        buf_adds(&jobs, "{\"user\":\"u\",\"agent\":\"other\",\"message\":\"Hi\"}\n");
    turnq_with_input(jobs.p, "enqueue");
    assert_contains(turnq("ls", "--agent", "default").err, "Older turns may match");
    assert_json(ids("--agent", "default", "--all"), "['t-1']");
}

TEST(a_bad_filter_is_bad_usage_and_changes_nothing)
{
    stage_without_host();
    enqueue();
    ck_assert_int_eq(turnq("ls", "--older-than", "5").status, 2);
    ck_assert_int_eq(turnq("ls", "--limit", "0").status, 2);
    ck_assert_int_eq(turnq("ls", "--state", "queue").status, 2);
    assert_contains(turnq("cancel", "--yes", "--state", "stuck").err, "one of queued|running");
    ck_assert_int_eq(turnq("ls", "--chat", "c").status, 2);
    ck_assert_int_eq(turnq("cancel", "--yes").status, 2);
    ck_assert_int_eq(turnq("cancel", "--yes", "--user", "").status, 2);
    ck_assert_int_eq(turnq("cancel", "--yes", "--state", "completed").status, 2);
    ck_assert_int_eq(turnq("cancel", "t-1", "--user", ADA).status, 2);
    ck_assert_int_eq(turnq("pause", "--tenant", "").status, 2);
    assert_json(at(fcall("stats", 0, 0), "holds"), "[]");
    await_state("t-1", "queued");
}

TEST(a_user_named_without_their_tenant_gets_a_hint)
{
    stage_without_host();
    enqueue(.more = "{'tenant':'acme'}");
    assert_contains(turnq("ls", "--user", ADA).err, "add --tenant");
    assert_contains(turnq("cancel", "--user", ADA, "--yes").err, "add --tenant");
    assert_contains(turnq("pause", "--user", ADA).err, "add --tenant");
    assert_lacks(turnq("ls", "--user", BOB, "--tenant", "acme").err, "add --tenant");
}

TEST(cancel_leaves_an_ended_turn_as_it_is_and_says_so)
{
    stage();
    run_turn();
    assert_text(turnq("cancel", "t-1").out, "t-1 is already completed\n");
}

TEST(cancel_by_filter_counts_first_and_needs_a_yes)
{
    stage_without_host();
    enqueue_in_one_transaction(450, "a");
    enqueue_in_one_transaction(2, "b");
    struct outcome asked = turnq("cancel", "--tenant", "a");
    ck_assert_int_eq(asked.status, 2);
    assert_contains(asked.err, "cancel 450 turns");
    assert_text(turnq("cancel", "--tenant", "a", "--dry-run").out, "Would cancel 450 turns.\n");
    ck_assert_int_eq(int_at(fcall("stats", 0, 0), "queued"), 452);

    assert_text(turnq("cancel", "--tenant", "a", "--yes").out, "450 of 450 turns cancelled.\n");
    assert_json(ids("--state", "queued"), "['b-1','b-0']");
}

TEST(cancel_takes_several_ids_and_fails_for_an_unknown_one)
{
    stage_without_host();
    enqueue();
    enqueue();
    struct outcome done = turnq("cancel", "t-1", "nobody", "t-2");
    ck_assert_int_eq(done.status, 1);
    assert_text(done.out, "t-1 cancelled\nt-2 cancelled\n");
    assert_contains(done.err, "nobody");
}

TEST(retry_by_filter_makes_one_retry_of_each_failed_turn)
{
    stage();
    fail_turn(.script = REFUSED);
    fail_turn(.script = REFUSED);
    assert_json(turnq("retry", "--user", ADA, "--yes", "--json").out,
                "{'matched':2,'done':2,'unchanged':0,'refused':0}");
    await(int_at(fcall("stats", 0, 0), "completed") == 2);
    assert_json(turnq("retry", "--user", ADA, "--yes", "--json").out,
                "{'matched':2,'done':0,'unchanged':2,'refused':0}");
}

TEST(a_chats_cancelled_turns_are_retried_in_their_order)
{
    stage();
    turnq("pause");
    for (int i = 0; i < 3; i++)
        enqueue(.chat = "c", .script = "['Yes.']");
    turnq("cancel", "--user", ADA, "--yes");
    turnq("resume");
    ck_assert_int_eq(turnq("retry", "--state", "cancelled", "--yes").status, 0);
    await(int_at(fcall("stats", 0, 0), "completed") == 3);
    assert_json(ledger("turns/c"), "['t-1','t-2','t-3']");
}

static const char *const standing[][5] = {
    { "tenant paused", "--tenant", "acme" },
    { "user paused", "--tenant", "acme", "--user", ADA },
    { "agent paused", "--agent", "other" },
};

TEST_EACH(a_standing_pause_holds_later_turns_and_no_others, COUNT(standing))
{
    const char *const *row = standing[_i];
    stage(.config = "{'agents':{'other':{}}}");
    ck_assert_int_eq(turnq("pause", row[1], row[2], row[3], row[4]).status, 0);
    enqueue(.more = "{'tenant':'acme','agent':'other'}");
    run_turn();
    assert_contains(turnq("ls", "--state", "queued").out, row[0]);
    assert_contains(turnq("resume").err, fmt("turnq resume %s %s", row[1], row[2]));
    turnq("resume", row[1], row[2], row[3], row[4]);
    await_state("t-1", "completed");
}

TEST(pausing_the_queue_lets_running_turns_end)
{
    stage();
    enqueue(.script = HELD);
    await_gate("held", 1);
    turnq("pause");
    enqueue();
    open_gate("held");
    await_state("t-1", "completed");
    assert_contains(turnq("ls", "--state", "queued").out, "queue paused");
    turnq("resume");
    await_state("t-2", "completed");
}

TEST(single_turns_are_paused_by_id_or_filter_and_keep_their_chats_order)
{
    stage_without_host();
    enqueue(.chat = "c", .script = "['Yes.']");
    enqueue(.chat = "c", .script = "['Yes.']");
    enqueue(.user = BOB);
    assert_text(turnq("pause", "t-1").out, "t-1 paused\n");
    assert_text(turnq("pause", "t-1").out, "t-1 unchanged\n");
    assert_contains(turnq("pause", "--user", BOB, "--state", "queued", "--yes").out, "1 of 1 turn");
    start_serve();
    run_turn();
    assert_contains(turnq("ls", "--state", "queued").out, "behind t-1");
    assert_text(turnq("resume", "--state", "queued", "--yes").out, "2 of 2 turns resumed.\n");
    await_state("t-2", "completed");
    await_state("t-3", "completed");
    assert_json(ledger("turns/c"), "['t-1','t-2']");
    ck_assert_int_eq(turnq("pause", "t-1").status, 1);
}

TEST(drain_lets_the_named_host_finish_and_leave)
{
    stage();
    pid_t first = dispatcher();
    enqueue(.script = HELD);
    await_gate("held", 1);
    const char *host = text_at(await_event("t-1", "started"), "host").p;
    start_serve();
    ck_assert_int_eq(turnq("drain").status, 2);
    ck_assert_int_eq(turnq("drain", "nobody").status, 1);

    struct cli drain = turnq_start("drain", host, "--wait");
    await(str_contains(serve_log(), "draining"));
    ck_assert(is_alive(drain.pid));
    open_gate("held");
    ck_assert_int_eq(cli_finish(drain).status, 0);
    ck_assert_uint_eq(json_count(at(fcall("stats", 0, 0), "hosts")), 1);
    ck_assert_int_eq(await_exit(first), 0);
    ck_assert_int_eq(int_at(await_state("t-1", "completed"), "attempts"), 1);
}

TEST(drain_waits_for_a_host_that_takes_its_redis_along)
{
    stage(.private_redis = true);
    ck_assert_int_eq(turnq("drain", "--wait").status, 0);
    ck_assert_int_eq(await_exit(dispatcher()), 0);
}
