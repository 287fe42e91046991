/* tests/e2e/cli_terminal_test.c: the command line on a terminal, and answering pending items. */
#include <fcntl.h>
#include <unistd.h>

#include "tests/e2e/stage.h"

#define GUARDED "{'agents':{'default':{'require_approval':['write']}},'app_tools':{'look':{}}}"
#define ESCAPES "\\u001b]0;x\\u0007\\u009b2J"

static int keyboard;
static struct buf screen;
static size_t seen;

#define on_terminal(...) start_on_terminal((const char *[]){ __VA_ARGS__, 0 })

static pid_t start_on_terminal(const char *const *arguments)
{
    keyboard = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK);
    ck_assert(keyboard >= 0 && unlockpt(keyboard) == 0);
    const char *line = fmt("%s", ptsname(keyboard));
    AUTO_FREE char *program = realpath(BUILD_DIR "/turnq", NULL);
    const char *argv[16] = { "sh", "-c", fmt("exec \"$0\" \"$@\" <%s", line), program };
    for (size_t i = 0; arguments[i]; i++)
        argv[4 + i] = arguments[i];
    buf_set(&screen, str_of(""));
    seen = 0;
    return spawn(argv, "", line, line);
}

static struct str look(void)
{
    char bytes[4096];
    for (ssize_t got; (got = read(keyboard, bytes, sizeof bytes)) > 0;)
        buf_add(&screen, (struct str){ bytes, (size_t)got });
    return buf_str(&screen);
}

static void see(const char *text)
{
    await(str_contains(str_skip(look(), seen), text));
    seen = (size_t)(strstr(screen.p + seen, text) - screen.p) + strlen(text);
}

static void reply(const char *question, const char *keys)
{
    see(question);
    ck_assert_int_eq(write(keyboard, keys, strlen(keys)), (ssize_t)strlen(keys));
}

static pid_t send_calls(const char *items)
{
    return on_terminal("send", "--id", "t-1", "--user", ADA,
                       fmt("Go %s", requote(calls("%s", items))));
}

TEST(send_asks_for_each_approval_and_result)
{
    stage(.config = GUARDED);
    pid_t send =
        send_calls("{'call':'write','input':{'key':'a'}},{'call':'write','input':{'key':'b'}},"
                   "{'call':'look'}");
    reply("Approve? [y/N]", "y\n");
    reply("Approve? [y/N]", "\n");
    reply("Result", "It is sunny\n");
    see("Done.");
    ck_assert_int_eq(await_exit(send), 0);
    ck_assert_int_eq(tally("calls/a/runs"), 1);
    ck_assert_int_eq(tally("calls/b/runs"), 0);
    assert_text(result_text(get_turn("t-1"), 2), "It is sunny");
}

TEST(send_fills_in_a_servers_form_and_asks_again_for_what_does_not_fit)
{
    stage(.standin = "{'servers':{'main':{'era':'modern'}}}");
    pid_t send = send_calls(
        "{'call':'write','input':{'attempts':[{'result':{'resultType':'input_required',"
        "'inputRequests':{'q':{'method':'elicitation/create','params':{'message':'Your booking?',"
        "'requestedSchema':{'type':'object','required':['seats'],'properties':{"
        "'seats':{'type':'integer'},'day':{'type':'string','enum':['Mon','Tue']},"
        "'pet':{'type':'boolean','default':false},'note':{'type':'string'}}}}}}}},{'text':'Booked.'"
        "}]}}");
    reply("Accept? [y/N]", "yes\n");
    reply("seats (integer): ", "\n");
    reply("seats (integer): ", "2.5\n");
    reply("seats (integer): ", "2\n");
    reply("optional): ", "Wed\n");
    reply("optional): ", "Tue\n");
    reply("[false]: ", "\n");
    reply("note (string, optional): ", "12\n");
    ck_assert_int_eq(await_exit(send), 0);
    assert_json(at(mcp_requests("tools/call"), "-1.body.params.inputResponses.q"),
                "{'action':'accept','content':{'seats':2,'day':'Tue','pet':false,'note':'12'}}");
}

TEST(send_stops_asking_when_someone_else_has_answered)
{
    stage(.config = GUARDED);
    pid_t send = send_calls("{'call':'write'}");
    see("Approve?");
    ck_assert_int_eq(turnq("answer", "t-1", "approve", "--by", "lee").status, 0);
    ck_assert_int_eq(await_exit(send), 0);
    assert_contains(turnq("show", "t-1").out, "approve, by lee");
}

TEST(ctrl_c_at_a_question_cancels_the_turn)
{
    stage(.config = GUARDED);
    pid_t send = send_calls("{'call':'write'}");
    see("Approve?");
    ck_assert_int_eq(stop(send, SIGINT), 1);
    await_state("t-1", "cancelled");
}

TEST(without_a_terminal_send_prints_the_command_that_answers)
{
    stage(.config = GUARDED);
    struct cli send = turnq_start("send", "--id", "t-1", "--user", ADA,
                                  fmt("Go %s", requote(calls("{'call':'write'},{'call':'look'}"))));
    struct str items = at(await_state("t-1", "needs_action"), "pending");
    const char *first = text_at(items, "0.id").p;
    await(str_contains(read_file(send.err), fmt("turnq answer t-1 --item %s approve", first)));
    assert_same(canonical(turnq("answer", "t-1", "--json").out), canonical(items));

    ck_assert_int_eq(turnq("answer", "t-1", "approve").status, 2);
    ck_assert_int_eq(turnq("answer", "t-1", "--item", first, "result", "1").status, 1);
    assert_text(turnq("answer", "t-1", "--item", first, "deny", "Too much").out,
                "t-1 needs_action\n");
    ck_assert_int_eq(
        turnq_with_input("\xef\xbb\xbf{\"n\":1}\r\n", "answer", "t-1", "result", "-").status, 0);
    ck_assert_int_eq(cli_finish(send).status, 0);
    assert_contains(result_text(get_turn("t-1"), 0), "Too much");
    assert_text(result_text(get_turn("t-1"), 1), "{\"n\":1}");
    assert_contains(turnq("answer", "t-1", "approve").err, "waits for no answer");
}

TEST(a_bulk_cancel_asks_and_spares_turns_that_moved_on_meanwhile)
{
    stage();
    turnq("pause", "--user", ADA);
    turnq("pause", "--user", BOB);
    enqueue();
    enqueue(.user = BOB, .script = "[{'gate':'held','content':'Late.'}]");
    pid_t cancel = on_terminal("cancel", "--state", "queued");
    reply("Really cancel 2 turns? [y/N]", "n\n");
    ck_assert_int_eq(await_exit(cancel), 1);

    cancel = on_terminal("cancel", "--state", "queued");
    see("Really cancel 2 turns?");
    turnq("resume", "--user", BOB);
    await_gate("held", 1);
    reply("[y/N]", "y\n");
    see("1 of 2 turns cancelled; 1 had moved on.");
    ck_assert_int_eq(await_exit(cancel), 0);
    await_state("t-2", "running");
}

TEST(colour_is_for_terminals_that_want_it)
{
    stage();
    run_turn();
    assert_lacks(turnq("ls").out, "\033");
    await_exit(on_terminal("ls"));
    assert_contains(look(), "\033[32mcompleted");
    add_env("NO_COLOR=1");
    await_exit(on_terminal("ls"));
    assert_contains(look(), "completed");
    assert_lacks(look(), "\033");
}

TEST(no_command_lets_users_text_act_on_the_terminal)
{
    static const char who[] = "\033]0;x\a\xc2\x9b"
                              "2J";
    stage(.config = GUARDED);
    const char *fields = "'user':'" ESCAPES "','tenant':'" ESCAPES "','chat':'" ESCAPES "'";
    enqueue(.message = who, .more = fmt("{%s,'metadata':{'" ESCAPES "':'" ESCAPES "'}}", fields));
    await_state("t-1", "completed");
    enqueue(.script = calls("{'call':'write','input':{'text':'" ESCAPES "'}}"),
            .more = fmt("{%s}", fields));
    await_state("t-2", "needs_action");
    turnq("pause", "--tenant", who, "--user", who);
    const char *const commands[][8] = {
        { "ls" },
        { "status" },
        { "usage" },
        { "show", "t-1" },
        { "show", "t-2" },
        { "tail", "t-1" },
        { "answer", "t-2" },
        { "history", "--tenant", who, "--user", who },
        { "history", "--tenant", who, "--user", who, "--chat", who },
    };
    for (size_t i = 0; i < COUNT(commands) * 2; i++) {
        const char *const *rest = commands[i / 2] + 1;
        struct outcome done = turnq(commands[i / 2][0], i % 2 ? "--json" : "--config=turnq.json",
                                    rest[0], rest[1], rest[2], rest[3], rest[4], rest[5]);
        assert_contains(done.out, "]0;x");
        ck_assert_msg(!strpbrk(done.out.p, "\033\a\x9b"), "%s", commands[i / 2][0]);
    }
}

TEST(columns_line_up_whatever_the_script)
{
    stage(.idle = true);
    turnq("status");
    enqueue(.user = "日本", .chat = "c");
    enqueue(.user = "a\xe2\x80\xae"
                    "bcd",
            .chat = "d"); /* NOLINT(misc-misleading-bidirectional) */
    struct str table = turnq("ls").out;
    assert_contains(table, "日本   c");
    assert_contains(table, "a\uFFFDbcd  d");
}
