/* Erasing a user. Ada's ids, chats, words and secrets all start with "adas-". */
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/e2e/api.h"
#include "tests/e2e/faults.h"
#include "tests/e2e/secrets.h"

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

static void assert_no_trace_of_ada(void)
{
    assert_not_in_redis(ADA);
    assert_not_in_redis("adas-");
}

static void forget_ada(void)
{
    ck_assert_int_eq(turnq("forget", "--user", ADA).status, 0);
}

TEST_EACH(nothing_of_a_user_is_left_whatever_state_their_turns_were_in, 2)
{
    stage_http(.idle = true, .standin = "{'api_key':null}",
               .config =
                   "{'chat_ttl_ms':600000,'webhook_url':'${STANDIN}/no-webhooks-here','limits':{"
                   "'user_daily_tokens':100000},'anthropic':{'api_key':'${secret.model}',"
                   "'requests_per_minute':10000},"
                   "'agents':{'default':{'require_approval':['put']}}}");
    reconfigure(_i ? "{'isolation':'shared','max_workers':1}" : "{}");
    use_api_of(start_serve());
    set_secret(ADA, "model", "adas-key");
    set_secret(ADA, "adas-other", "adas-value");
    set_secret(BOB, "model", "bobs-key");
    run_turn(.id = "adas-done", .chat = "adas-trip", .message = "adas-words",
             .more = "{'metadata':{'note':'adas-note'},'system':'adas-system'}");
    pid_t worker = worker_of(dispatcher(), 0);
    struct str bobs = run_turn(.user = BOB, .chat = "c");
    run_turn(.id = "adas-alone");
    fail_turn(.id = "adas-failed", .script = "[{'stop':'refusal'}]");
    await_state(retry_turn("adas-failed"), "failed");
    await_state(enqueue(.id = "adas-parked", .script = calls("{'call':'put'}")), "needs_action");
    enqueue(.id = "adas-later", .chat = "adas-plan", .more = "{'delay_ms':600000}");
    enqueue(.id = "adas-running", .chat = "adas-trip",
            .script = calls("{'call':'write','input':{'gate':'slow'}}"));
    enqueue(.id = "adas-queued", .chat = "adas-trip");
    await_gate("slow", 1);
    int64_t model_calls = tally("model_calls");
    ck_assert(redis_key_with("adas-words") && redis_key_with(ADA));

    struct str erased = _i ? call_api("DELETE", "/v1/users/" ADA).body
                           : turnq("forget", "--user", ADA, "--json").out;
    assert_json(str_trim(erased), "{'turns':8,'chats':1}");
    assert_no_trace_of_ada();
    open_gate("slow");
    await(str_contains(serve_log(), "\"turn\":\"adas-running\""));
    await(_i || !is_alive(worker));
    assert_no_trace_of_ada();
    ck_assert_int_eq(tally("model_calls"), model_calls);

    assert_same(get_turn(text_at(bobs, "id").p), bobs);
    run_turn(.user = BOB, .chat = "c");
    ck_assert_uint_eq(json_count(at(model_request(-1), "messages")), 3);
    ck_assert_int_eq(int_at(fcall("stats", NULL, NULL), "running"), 0);
}

TEST(a_long_queue_and_many_chats_are_erased_in_batches)
{
    stage();
    stop(dispatcher(), SIGTERM);
    for (int i = 0; i < 600; i++)
        enqueue(.id = fmt("adas-%d", i), .chat = fmt("adas-%d", i % 300),
                .more = i % 2 ? "{'priority':'low'}" : NULL);
    assert_json(str_trim(turnq("forget", "--user", ADA, "--json").out),
                "{'turns':600,'chats':300}");
    assert_no_trace_of_ada();
    start_serve();
    run_turn();
    ck_assert_int_eq(tally("model_calls"), 1);
}

TEST(a_worker_that_has_not_heard_of_the_erasure_is_fenced)
{
    stage();
    enqueue(.id = "adas-1", .chat = "adas-trip", .script = "[{'gate':'slow','content':['adas-']}]");
    await_gate("slow", 1);
    kill(dispatcher(), SIGSTOP);
    forget_ada();
    open_gate("slow");
    await(str_contains(serve_log(), "\"turn\":\"adas-1\""));
    kill(dispatcher(), SIGCONT);
    await(count_workers(dispatcher()) == 0);
    assert_no_trace_of_ada();
}

TEST_EACH(their_servers_stop_and_their_files_go_on_a_host_that_is_up_or_comes_back, 4)
{
    enum { UP, SHARED, DOWN, DOWN_WITHOUT_BIRTH_TIMES };
    if (_i == DOWN_WITHOUT_BIRTH_TIMES && skips_without(take_own_mounts(), "mounts of its own"))
        return;
    stage(.idle = true, .config = _i == SHARED ? "{'isolation':'shared','max_workers':1}" : NULL);
    use_shell_server("{}");
    if (_i == DOWN_WITHOUT_BIRTH_TIMES) {
        const char *state = fmt("%s/state", test_dir());
        ck_assert(mkdir(state, 0700) == 0 && mount("none", state, "ramfs", 0, NULL) == 0);
    }
    start_serve();
    pid_t server = (pid_t)strtol(in_shell(ADA, "mkdir -m 500 $HOME/locked; echo $$").p, NULL, 10);
    in_shell(BOB, "echo bobs >$HOME/diary");
    ck_assert(is_alive(server) && exists(home_of(ADA)));
    if (_i >= DOWN)
        stop(dispatcher(), SIGTERM);

    const char *elsewhere = write_file(
        "other-host.json", requote(fmt("{'redis':'%s','state_dir':'other'}", redis_url())));
    ck_assert_int_eq(turnq("forget", "-c", elsewhere, "--user", ADA).status, 0);
    if (_i >= DOWN)
        start_serve();
    await(!is_alive(server) && !exists(home_of(ADA)));
    assert_text(in_shell(BOB, "cat $HOME/diary"), "bobs");

    assert_text(in_shell(ADA, "echo new >$HOME/diary; ls $HOME"), "diary tmp");
    stop(dispatcher(), SIGTERM);
    start_serve();
    assert_text(in_shell(ADA, "cat $HOME/diary"), "new");
}

TEST(the_same_name_under_another_tenant_and_the_users_other_chats_are_spared)
{
    stage();
    const char *acme = text_at(run_turn(.chat = "c", .more = "{'tenant':'acme'}"), "id").p;
    run_turn(.id = "adas-1", .chat = "adas-trip", .message = "adas-words");
    run_turn(.chat = "c");
    ck_assert_int_eq(turnq("forget", "--user", ADA, "--chat", "adas-trip").status, 0);
    assert_not_in_redis("adas-words");
    assert_not_in_redis("adas-trip");
    ck_assert_uint_eq(json_count(chat_goes_on()), 3);

    forget_ada();
    ck_assert_uint_eq(json_count(chat_goes_on()), 1);
    ck_assert_ptr_nonnull(get_turn(acme).p);
}
