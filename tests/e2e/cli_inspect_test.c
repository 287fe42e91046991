/* tests/e2e/cli_inspect_test.c: status, show, history, usage and doctor, and the help. */
#include <sys/resource.h>

#include "common/confine.h"
#include "tests/e2e/oauth_rig.h"

#define HELD "[{'gate':'held','content':'Late.'}]"

static void assert_waits_because(const char *id, const char *why)
{
    await(str_contains(turnq("show", id).out, why));
}

TEST(status_and_show_say_why_a_turn_waits)
{
    stage(.idle = true, .config = "{'concurrency':2,'limits':{'user_turns':1}}");
    assert_contains(turnq("status").out, "No host is running");
    enqueue(.chat = "c", .script = HELD);
    assert_contains(turnq("status").out, "Oldest queued, t-1: no host is running");
    start_serve();
    await_gate("held", 1);
    assert_waits_because("t-1", "waiting for the model");
    assert_waits_because(enqueue(.chat = "c"), "turnq show t-1");
    assert_waits_because(enqueue(), "limits.user_turns");
    assert_waits_because(enqueue(.user = "d", .more = "{'delay_ms':3600000}"), "due in 59m");
    enqueue(.user = BOB, .script = HELD);
    await_gate("held", 2);
    assert_waits_because(enqueue(.user = "e"), "every host is full");
    turnq("pause", "--user", "it's");
    assert_waits_because(enqueue(.user = "it's"), "turnq resume --user 'it'\\''s'");
    assert_contains(turnq("status").out, "Held: user it's is paused");

    struct str status = canonical(turnq("status", "--json").out);
    ck_assert_int_eq(int_at(status, "queued"), 5);
    ck_assert_int_eq(int_at(status, "delayed"), 1);
    ck_assert_int_eq(int_at(status, "load"), 6);
    assert_json(at(status, "oldest_queued"), "'t-2'");
}

TEST(status_says_when_the_api_holds_the_queue)
{
    stage();
    enqueue(.script = "[{'status':429,'headers':{'retry-after':'30'}}]");
    await(str_contains(turnq("status").out, "for Claude's API (rate_limited)"));
    assert_waits_because("t-1", "for Claude's API (rate_limited)");
    assert_waits_because(enqueue(), "rate_limited");
    turnq("cancel", "t-1", "t-2");
}

TEST(show_says_when_a_running_turns_host_is_gone)
{
    stage(.config = "{'timeouts':{'lease_ms':2000}}");
    enqueue(.script = HELD);
    await_gate("held", 1);
    assert_lacks(turnq("show", "t-1").out, "is gone");
    stop(dispatcher(), SIGKILL);
    assert_waits_because("t-1", "its host is gone, and it goes on once another runs");
}

TEST(status_watch_follows_the_counts_and_rates)
{
    stage();
    struct cli watch = turnq_start("status", "--watch", "--json");
    await(read_file(watch.out).n > 0);
    run_turn();
    await(str_contains(read_file(watch.out), "\"mean_run_ms\""));
    stop(watch.pid, SIGTERM);
    ck_assert_int_eq(int_at(canonical(turnq("status", "--json").out), "recent.completed"), 1);
}

TEST(show_names_the_call_under_way_and_then_has_it_in_the_timeline)
{
    stage();
    enqueue(.script = calls("{'call':'write','input':{'gate':'g'}},{'call':'read'}"));
    await_event("t-1", "tool_finished");
    struct str running = turnq("show", "t-1").out;
    assert_contains(running, "calling write");
    assert_lacks(running, "calling read");
    open_gate("g");
    await_state("t-1", "completed");

    struct str ended = turnq("show", "t-1").out;
    assert_contains(ended, "320 in (31% from the cache), 40 out");
    assert_contains(ended, "tool  write");
    assert_contains(ended, "160     31%   20\n");
    assert_json(pluck(canonical(turnq("show", "t-1", "--timeline", "--json").out), "kind"),
                "['list','model','tool','tool','model']");
}

TEST(history_lists_chats_and_gives_messages_that_a_job_takes)
{
    stage();
    run_turn(.chat = "c", .script = calls("{'call':'read'}"));
    enqueue(.chat = "c", .script = calls("{'call':'write','input':{'gate':'g'}}"));
    await_gate("g", 1);
    turnq("cancel", "t-2");
    assert_json(turnq("history", "--user", ADA, "--json").out,
                "{'count':1,'chats':[{'chat':'c','turns':2}]}");
    assert_contains(turnq("history", "--user", ADA, "--chat", "c").out, "outcome_unknown");
    ck_assert_int_eq(turnq("history", "--user", BOB, "--chat", "c").status, 1);

    struct str history = turnq("history", "--user", ADA, "--chat", "c", "--json").out;
    fcall("enqueue",
          fmt("{\"id\":\"h\",\"user\":\"u\",\"message\":\"Hi\",\"history\":%s}", history.p), 0);
    await_state("h", "completed");
}

TEST(usage_sums_tokens_by_tenant)
{
    stage();
    run_turn(.more = "{'tenant':'acme'}");
    run_turn(.more = "{'tenant':'acme'}");
    run_turn();
    struct str rows = canonical(turnq("usage", "--tenant", "acme", "--json").out);
    assert_json(pluck(rows, "input_tokens"), "[200]");
    assert_contains(turnq("usage").out, "3    300         150           30      60\n");
    ck_assert_int_eq(turnq("usage", "--days", "401").status, 2);
}

static struct str finding(struct outcome doctor, const char *check)
{
    return at(where(canonical(doctor.out), "check", check), "0");
}

#define assert_finding(doctor, check, status, part)                                                \
    do {                                                                                           \
        assert_contains(finding(doctor, check), "\"status\":\"" status "\"");                      \
        assert_contains(finding(doctor, check), part);                                             \
    } while (0)

TEST(doctor_passes_a_sound_setup_and_calls_no_tool)
{
    stage(.aof = true, .standin = "{'servers':{'new':{'era':'modern'}}}",
          .config =
              "{'concurrency':10,'mcpServers':{'new':{'url':'${STANDIN}/mcp/new','prefix':'n_'}}}");
    struct outcome doctor = turnq("doctor", "--json");
    ck_assert_int_eq(doctor.status, 0);
    assert_finding(doctor, "mcp main", "ok", "legacy era, 3 tools");
    assert_finding(doctor, "mcp new", "ok", "modern era, 3 tools");
    assert_finding(doctor, "agent default", "ok", "took the key");
    assert_finding(doctor, "durability", "ok", "appendonly is on");
    assert_finding(doctor, "queue", "ok", "1 live host");
    assert_contains(finding(doctor, "landlock"), confine_is_available() ? "\"ok\"" : "is missing");
    ck_assert_uint_eq(json_count(mcp_requests("tools/call")), 0);
    ck_assert_int_eq(tally("sessions"), 0);
}

TEST(doctor_warns_of_an_approval_rule_that_fits_no_tool)
{
    stage(.idle = true, .config = "{'agents':{'default':{'require_approval':['wri*','put']},"
                                  "'other':{'require_approval':['write','wirte']}}}");
    struct outcome doctor = turnq("doctor", "--json");
    ck_assert_int_eq(doctor.status, 0);
    assert_finding(doctor, "approvals other", "warn", "wirte");
    assert_lacks(doctor.out, "approvals default");
}

TEST(doctor_names_every_fault_at_once)
{
    stage(.idle = true, .standin = "{'api_key':'another','servers':{'main':{'bearer':'x'}}}");
    expect_rejection("");
    redis("CONFIG SET maxmemory-policy allkeys-lru");
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 256, 256 }), 0);
    struct outcome doctor = turnq("doctor", "--json");
    ck_assert_int_eq(doctor.status, 1);
    assert_finding(doctor, "redis", "fail", "noeviction");
    assert_finding(doctor, "agent default", "fail", "anthropic.api_key");
    assert_finding(doctor, "mcp main", "fail", "mcpServers.main");
    assert_finding(doctor, "descriptors", "warn", "LimitNOFILE");
    assert_lacks(doctor.out, ANTHROPIC_KEY);
}

TEST(doctor_warns_of_what_does_not_stop_turns)
{
    stage(.idle = true, .config = "{'mcpServers':{'main':{'headers':{'X-Key':'${secret.k}'}}}}");
    struct outcome doctor = turnq("doctor", "--json");
    ck_assert_int_eq(doctor.status, 0);
    assert_finding(doctor, "durability", "warn", "appendonly yes");
    assert_finding(doctor, "queue", "warn", "turnq serve");
    assert_finding(doctor, "mcp main", "warn", "--user");
    turnq_with_input("a-secret-value", "secret", "set", "--user", ADA, "k");
    doctor = turnq("doctor", "--json", "--user", ADA);
    assert_finding(doctor, "mcp main", "ok", "3 tools");

    reconfigure(fmt("{'master_key':'%064d'}", 0));
    doctor = turnq("doctor", "--json");
    assert_finding(doctor, "master key", "fail", "the same master_key");
}

TEST(doctor_takes_a_missing_sign_in_for_no_fault)
{
    stage_oauth(NULL, NULL);
    struct outcome doctor = turnq("doctor", "--json", "--user", ADA);
    ck_assert_int_eq(doctor.status, 0);
    assert_finding(doctor, "mcp main", "warn", "turnq connect");
    sign_in();
    doctor = turnq("doctor", "--json", "--user", ADA);
    assert_finding(doctor, "mcp main", "ok", "3 tools");
}

TEST(doctor_passes_over_a_tenants_own_key_until_it_is_named)
{
    stage(.config = "{'anthropic':{'api_key':'${tenant_secret.anthropic}'}}");
    struct outcome doctor = turnq("doctor", "--json");
    assert_finding(doctor, "agent default", "warn", "--user");
    turnq_with_input(ANTHROPIC_KEY, "secret", "set", "--tenant", "acme", "anthropic");
    doctor = turnq("doctor", "--json", "--tenant", "acme", "--user", ADA);
    assert_finding(doctor, "agent default", "ok", "took the key");
}

TEST(doctor_works_before_the_first_serve_and_reports_a_bad_config)
{
    stage(.idle = true, .private_redis = true);
    struct outcome doctor = turnq("doctor");
    ck_assert_int_eq(doctor.status, 0);
    assert_contains(doctor.out, "will start a private one");
    reconfigure("{'concurrency':'many'}");
    doctor = turnq("doctor", "--json");
    ck_assert_int_eq(doctor.status, 2);
    assert_finding(doctor, "config", "fail", "concurrency");
}

TEST(typos_get_suggestions)
{
    assert_contains(turnq("stauts").err, "did you mean status?");
    assert_contains(turnq("list").err, "did you mean ls?");
    assert_contains(turnq("ls", "--tennant=a").err, "did you mean --tenant?");
    assert_contains(turnq("ls", "--json=1").err, "--json takes no value");
    assert_contains(turnq("forget", "--tenant", "", "--user", ADA).err, "--tenant is empty");
    assert_contains(turnq("ls", "-la").err, "no option -l");
    assert_lacks(turnq("frobnicate").err, "did you mean");
}

TEST(completion_offers_commands_options_and_choices)
{
    assert_starts(turnq("complete", "doc").out, "doctor\t");
    assert_starts(turnq("complete", "ls", "--ol").out, "--older-than\t");
    assert_text(turnq("complete", "ls", "--state", "c").out, "completed\ncancelled\n");
    assert_text(turnq("complete", "secret", "r").out, "rm\nrotate\n");
    assert_text(turnq("complete", "ls", "--user", "").out, "");
    write_file("completion", turnq("completion", "bash").out.p);
    AUTO_FREE char *folder = realpath(BUILD_DIR, NULL);
    const char *script =
        "PATH=$0:$PATH; . ./completion; COMP_WORDS=(turnq retry --dr); COMP_CWORD=2;"
        "_turnq; echo \"${COMPREPLY[@]}\"";
    await_exit(spawn((const char *[]){ "bash", "-c", script, folder, 0 }, "", "out", "bash.log"));
    assert_text(read_file("out"), "--dry-run\n");
}

TEST(every_command_has_examples_and_a_place_in_the_man_page_and_the_manual)
{
    AUTO_FREE char *path = realpath("docs/cli.md", NULL);
    struct str page = turnq("man").out, manual = read_file(must(path));
    size_t count = 0;
    for (char *rest = (char *)turnq("complete", "").out.p; *rest; strsep(&rest, "\n"), count++) {
        const char *name = strsep(&rest, "\t");
        assert_contains(turnq("help", name).out, fmt("Examples:\n  turnq %s", name));
        assert_contains(page, fmt(".SS turnq %s", name));
        assert_contains(manual, fmt("`%s", name));
    }
    ck_assert_uint_ge(count, 22);
}
