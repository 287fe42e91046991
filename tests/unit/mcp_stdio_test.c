/* stdio servers. The server is this program, run again with STYLE in its environment. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/home.h"
#include "common/lease.h"
#include "tests/unit/mcp_rig.h"

static void say(struct str id, const char *key, const char *value)
{
    printf("{\"%s\":%s,\"id\":%.*s}\n", key, quoted(value), STR_ARG(id));
}

static void say_text(struct str id, const char *text)
{
    AUTO_FREE char *result = xprintf("{'content':[{'type':'text','text':'%s'}]}", text);
    say(id, "result", result);
}

static void describe_surroundings(struct buf *out)
{
    for (char **setting = environ; *setting; setting++)
        buf_addf(out, "%s ", *setting);
    for (int fd = 3; fd < 1024; fd++)
        if (fcntl(fd, F_GETFD) >= 0)
            buf_addf(out, "inherited=%d ", fd);
}

static pid_t start_stubborn_child(void)
{
    signal(SIGTERM, SIG_IGN);
    pid_t child = fork();
    if (child == 0) {
        closefrom(0);
        alarm(200); /* Outlasts the test, so only a kill ends it in time. */
        pause();
    }
    return child;
}

/* The tool does as its argument "do" says. Unless that is to tell something else, it says
 * its pid. */
static void serve_call(struct str id, struct str order)
{
    static struct buf held;
    AUTO_BUF text = { 0 };
    if (json_is(order, "crash"))
        _exit(3);
    if (json_is(order, "hang") && signal(SIGTERM, SIG_IGN) != SIG_ERR)
        pause();
    if (json_is(order, "hold")) {
        buf_set(&held, id);
        printf(quoted("{'method':'notifications/progress','params':{'progressToken':%s,"
                      "'progress':1}}\n"),
               held.p);
        return;
    }
    if (json_is(order, "release"))
        say_text(buf_str(&held), "released");
    if (json_is(order, "ping"))
        printf("{\"id\":%.*s,\"method\":\"ping\"}\n", STR_ARG(id));
    if (json_is(order, "noise")) {
        fprintf(stderr, "%1000000s", "log");
        puts("Listening...");
    }
    if (json_is(order, "huge")) {
        printf("{\"id\":%.*s,\"result\":\"%34000000s\"}\n", STR_ARG(id), "");
        return;
    }
    if (json_is(order, "huge, id last")) {
        printf("{\"result\":{\"id\":999,\"a\":\"%34000000s\"},\"id\":%.*s}\n", "", STR_ARG(id));
        return;
    }
    if (json_is(order, "look"))
        describe_surroundings(&text);
    else
        buf_addf(&text, "%d", json_is(order, "fork") ? start_stubborn_child() : getpid());
    say_text(id, text.p);
}

static void serve_message(const char *style, struct str message, struct buf *others)
{
    struct str id = json_get(message, "id"), method = json_get(message, "method");
    struct str order = json_get(json_get(json_get(message, "params"), "arguments"), "do");
    bool probe = json_is(method, "server/discover");
    if (probe && strcmp(style, "modern") == 0)
        say(id, "result", "{'supportedVersions':['2026-07-28']}");
    else if (probe && strcmp(style, "legacy") == 0)
        say(id, "error", "{'code':-32601}");
    else if (probe && strcmp(style, "exits") == 0)
        _exit(1);
    else if (json_is(method, "initialize"))
        say(id, "result", "{'protocolVersion':'2024-11-05'}");
    else if (json_is(method, "tools/list"))
        say(id, "result", "{'tools':[{'name':'save'}]}");
    else if (json_is(order, "recall"))
        printf("{\"id\":%.*s,\"result\":{\"structuredContent\":[%.*s]}}\n", STR_ARG(id),
               STR_ARG(buf_str(others)));
    else if (json_is(method, "tools/call"))
        serve_call(id, order);
    else
        json_put(others, NULL, message);
}

__attribute__((constructor)) static void serve_if_asked(void)
{
    const char *style = getenv("STYLE");
    if (!style)
        return;
    alarm(200);
    struct buf others = { 0 };
    char *line = NULL;
    for (size_t size; getline(&line, &size, stdin) > 0; fflush(stdout)) {
        if (!json_check(str_of(line), NULL))
            _exit(2);
        serve_message(style, str_trim(str_of(line)), &others);
    }
    _exit(0);
}

static struct pair settings[] = { { "STYLE", NULL }, { "OWNER", "${user}" } };

static void start(const char *style)
{
    rig_setup();
    settings[0].value = style;
    rig.server.command = "/proc/self/exe";
    rig.server.env = (struct pairs){ settings, COUNT(settings) };
    rig.source = rig_source();
}

static pid_t pid_in(struct ending *call)
{
    assert_ending(rig_await(call), CALL_ANSWERED, "");
    return (pid_t)json_int(json_inside(call->content), 0);
}

static struct ending *hold(void)
{
    struct source_call call = { .input = str_of("{\"do\":\"hold\"}") };
    struct ending *held = rig_call_start(rig.source, call);
    RIG_WAIT(held->progress.n);
    return held;
}

/* For a process whose death sends the loop no signal. */
static void await_death(pid_t process)
{
    while (is_alive(process)) {
        event_base_loopexit(loop_base(), &(struct timeval){ .tv_usec = 5000 });
        event_base_dispatch(loop_base());
    }
}

static const char *const styles[] = { "modern", "legacy", "exits", "silent" };

TEST_EACH(the_era_is_found_however_the_probe_is_met, COUNT(styles))
{
    start(styles[_i]);
    if (strcmp(styles[_i], "silent") == 0)
        rig.config.timeouts.list_ms = 600;
    ck_assert_int_gt(pid_in(rig_call("{\n'do':'noise'\r\n}")), 0);
    rig.config.timeouts.list_ms = 60000;
    assert_text(rig_list()->tools, quoted("[{'name':'save'}]"));
    ck_assert_int_eq(mcp_era_known(&rig.server), _i == 0 ? ERA_MODERN : ERA_LEGACY);
}

TEST(a_users_chats_share_a_process_and_another_user_has_another)
{
    start("legacy");
    ck_assert_int_eq(child_of(getpid(), 0), 0);
    pid_t first = pid_in(rig_call("{}"));
    rig_close(rig.source);
    rig.source = rig_source();
    ck_assert_int_eq(pid_in(rig_call("{}")), first);

    struct credentials *bob = credentials_new(&rig.config, NULL, (struct owner){ "", "bob" });
    struct source *source = mcp_source_new(&rig.config, &rig.server, bob, "chat");
    pid_t second = pid_in(rig_call_start(source, (struct source_call){ 0 }));
    ck_assert_int_ne(second, first);
    rig_close(source);
    mcp_stop_servers(bob, NULL, NULL);
    credentials_free(bob);
    RIG_WAIT(kill(second, 0) != 0);
    ck_assert(is_alive(first));
}

TEST(a_server_gets_its_own_home_and_nothing_else_of_ours)
{
    start("modern");
    rig.server.name = "../notes";
    setenv("WORKER_SECRET", "1", 1);
    ck_assert_int_ge(dup2(STDERR_FILENO, 100), 0);
    struct ending *call = rig_call("{'do':'look'}");
    AUTO_FREE char *user = home_path(test_dir(), (struct owner){ "", "ada" });
    AUTO_FREE char *home = xprintf("%s/%%2E.%%2Fnotes", user);
    AUTO_FREE char *expected =
        xprintf("'STYLE=modern OWNER=ada PATH=%s LANG=%s HOME=%s TMPDIR=%s/tmp '", getenv("PATH"),
                getenv("LANG") ? getenv("LANG") : "C.UTF-8", home, home);
    assert_answer(call, expected);
    struct stat status;
    ck_assert_int_eq(stat(home, &status), 0);
    ck_assert_uint_eq(status.st_mode & 0777, 0700);
}

TEST(homes_keep_tenant_and_user_apart)
{
    AUTO_FREE char *one = home_path("/s", (struct owner){ "ab", "c" });
    AUTO_FREE char *other = home_path("/s", (struct owner){ "a", "bc" });
    ck_assert_str_ne(one, other);
}

TEST_EACH(a_crash_costs_one_error_and_takes_the_servers_children_along, 2)
{
    start(styles[_i]);
    pid_t orphan = pid_in(rig_call("{'do':'fork'}"));
    struct ending *crashed = rig_call("{'do':'crash'}");
    assert_ending(crashed, CALL_UNKNOWN, "unavailable");
    assert_contains(str_of(crashed->err.message), "exited with status 3");
    ck_assert_int_gt(pid_in(rig_call("{}")), 0);
    await_death(orphan);
}

TEST(a_server_that_died_while_idle_costs_nothing_even_if_that_is_not_yet_noticed)
{
    start("legacy");
    pid_t first = pid_in(rig_call("{}"));
    kill(first, SIGKILL);
    ck_assert_int_eq(waitid(P_PID, (id_t)first, &(siginfo_t){ 0 }, WEXITED | WNOWAIT), 0);
    ck_assert_int_ne(pid_in(rig_call("{}")), first);
}

TEST(a_hang_costs_one_error_and_a_full_pipe_blocks_nothing)
{
    start("legacy");
    pid_t first = pid_in(rig_call("{}"));
    AUTO_FREE char *large = xprintf("{\"a\":\"%4000000s\"}", "");
    ck_assert_int_eq(pid_in(rig_call(large)), first);

    rig.server.tool_ms = 500;
    struct ending *hung =
        rig_call_start(rig.source, (struct source_call){ .input = str_of("{\"do\":\"hang\"}") });
    struct ending *stuck =
        rig_call_start(rig.source, (struct source_call){ .input = str_of(large) });
    struct ending *unsent = rig_call_start(rig.source, (struct source_call){ 0 });
    assert_ending(rig_await(hung), CALL_UNKNOWN, "timeout");
    assert_ending(rig_await(stuck), CALL_UNKNOWN, "timeout");
    assert_ending(rig_await(unsent), CALL_FAILED, "timeout");
    rig.server.tool_ms = 60000;
    ck_assert_int_ne(pid_in(rig_call("{}")), first);
    RIG_WAIT(kill(first, 0) != 0);
}

TEST(a_changed_environment_gets_a_new_process_and_the_old_one_finishes_its_calls)
{
    start("legacy");
    pid_t first = pid_in(rig_call("{}"));
    struct ending *held = hold();
    settings[1].value = "someone else";
    assert_contains(rig_call("{'do':'look'}")->content, "OWNER=someone else");
    ck_assert(is_alive(first) && !held->done);
    rig.source->methods->cancel(rig.source, held->op);
    RIG_WAIT(kill(first, 0) != 0);
}

TEST(calls_overlap_and_may_be_answered_in_any_order)
{
    start("modern");
    struct ending *held = hold();
    ck_assert_int_gt(pid_in(rig_call("{'do':'release'}")), 0);
    assert_answer(rig_await(held), "'released'");
}

TEST_EACH(cancelling_tells_the_server_and_its_late_reply_is_dropped, 2)
{
    start(styles[_i]);
    struct ending *held = hold();
    rig.source->methods->cancel(rig.source, held->op);
    ck_assert_int_gt(pid_in(rig_call("{'do':'release'}")), 0);
    assert_contains(rig_call("{'do':'recall'}")->content, "notifications/cancelled");
    ck_assert(!held->done);
}

TEST(a_ping_is_answered_though_it_bears_our_id)
{
    start("legacy");
    ck_assert_int_gt(pid_in(rig_call("{'do':'ping'}")), 0);
    assert_contains(rig_call("{'do':'recall'}")->content, quoted("\\'id\\':3,\\'result\\':{}"));
}

TEST_EACH(a_huge_line_fails_its_own_call_and_no_other, 2)
{
    start("modern");
    struct ending *held = hold();
    assert_ending(rig_call(_i ? "{'do':'huge'}" : "{'do':'huge, id last'}"), CALL_FAILED,
                  "result_too_large");
    rig_call("{'do':'release'}");
    assert_answer(rig_await(held), "'released'");
}

TEST(a_command_that_does_not_exist_is_named)
{
    start("modern");
    rig.server.command = "no-such-mcp-server";
    struct ending *call = rig_call("{}");
    assert_ending(call, CALL_FAILED, "unavailable");
    ck_assert_int_eq(call->err.cls, ERR_FATAL);
    assert_contains(str_of(call->err.message), "no-such-mcp-server: No such file");
}

TEST(a_server_that_always_exits_fails_the_listing_with_its_status)
{
    static const char *args[] = { "-c", "exit 7" };
    start("modern");
    rig.server.command = "sh";
    rig.server.args = (struct names){ args, COUNT(args) };
    assert_contains(str_of(rig_list()->err.message), "exited with status 7");
}

TEST(nothing_is_written_once_the_lease_has_lapsed)
{
    start("modern");
    pid_t first = pid_in(rig_call("{}"));
    ck_assert_int_ge(lease_create(), 0);
    rig.server.tool_ms = 700;
    struct ending *call = rig_call("{'do':'crash'}");
    ck_assert_int_eq(call->outcome, CALL_FAILED);
    lease_extend(INT64_MAX);
    rig.server.tool_ms = 60000;
    ck_assert_int_eq(pid_in(rig_call("{}")), first);
}

TEST(a_worker_that_is_killed_takes_its_servers_and_their_children_along)
{
    int report[2];
    pid_t doomed[2];
    ck_assert_int_eq(pipe(report), 0);
    pid_t worker = fork();
    if (worker == 0) {
        start("legacy");
        doomed[0] = pid_in(rig_call("{}"));
        doomed[1] = pid_in(rig_call("{'do':'fork'}"));
        if (write(report[1], doomed, sizeof doomed) > 0)
            pause();
        _exit(1);
    }
    close(report[1]);
    ck_assert_int_eq(read(report[0], doomed, sizeof doomed), sizeof doomed);
    ck_assert(is_alive(doomed[0]) && is_alive(doomed[1]));
    kill(worker, SIGKILL);
    waitpid(worker, NULL, 0);
    await_death(doomed[0]);
    await_death(doomed[1]);
}
