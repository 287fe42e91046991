/* tests/e2e/cli_test.c: the command line and the config file. */
#include "tests/e2e/stage.h"

static const char *script(const char *replies)
{
    return fmt("Go %s", requote(replies));
}

TEST(send_prints_the_answer_and_tells_of_tool_calls_on_stderr)
{
    stage();
    struct outcome sent =
        turnq("send", "--user", ADA, script(calls("{'call':'read'},{'call':'put'}")));
    ck_assert_int_eq(sent.status, 0);
    assert_text(sent.out, "Done.\n");
    assert_contains(sent.err, "read");
    assert_contains(sent.err, "put");
}

TEST(send_shows_calls_and_text_as_they_happen)
{
    stage();
    struct cli send = turnq_start("send", "--user", ADA,
                                  script("[{'content':[{'call':'write','input':{'gate':'tool'}}]},"
                                         "{'content':[{'type':'text','deltas':"
                                         "['Nearly',{'gate':'text'},' there']}]}]"));
    await(str_contains(read_file(send.err), "write"));
    open_gate("tool");
    await(str_is(read_file(send.out), "Nearly"));
    open_gate("text");
    assert_text(cli_finish(send).out, "Nearly there\n");
}

TEST(send_goes_on_with_a_chat_of_that_user_and_tenant)
{
    stage();
    run_turn(.chat = "c", .more = "{'tenant':'acme'}");
    turnq("send", "--tenant", "acme", "--user", ADA, "--chat", "c", "More");
    ck_assert_uint_eq(json_count(at(model_request(1), "messages")), 3);
}

TEST(send_exits_with_1_and_the_reason_when_the_turn_fails)
{
    stage();
    struct outcome sent =
        turnq("send", "--user", ADA, script("[{'status':400,'error':{'message':'No such luck'}}]"));
    ck_assert_int_eq(sent.status, 1);
    assert_contains(sent.err, "No such luck");
}

TEST(enqueue_reads_json_lines_from_standard_input)
{
    stage();
    struct outcome done = turnq_with_input(requote("{'id':'one','user':'u','message':'1'}\n\n"
                                                   "{'id':'two','user':'u','message':'2'}\n"),
                                           "enqueue");
    ck_assert_int_eq(done.status, 0);
    assert_contains(done.out, "one");
    assert_contains(done.out, "two");
    assert_json(at(await_state("one", "completed"), "text"), "'You said: 1'");
    assert_json(at(await_state("two", "completed"), "text"), "'You said: 2'");
}

TEST(enqueue_reads_a_file_and_makes_up_a_missing_id)
{
    stage();
    const char *file = write_file("job.json", requote("{\n  'user': 'u',\n  'message': 'Hi'\n}\n"));
    struct outcome done = turnq("enqueue", "--json", file);

    struct str id = text_at(canonical(done.out), "id");
    ck_assert_uint_eq(id.n, 36);
    await_state(id.p, "completed");
}

TEST(enqueue_names_the_field_of_a_bad_job)
{
    stage();
    struct outcome done = turnq_with_input(requote("{'user':'u','mesage':'Hi'}"), "enqueue");
    ck_assert_int_eq(done.status, 1);
    assert_contains(done.err, "mesage");
}

TEST(tail_replays_a_turn_and_follows_it_to_its_end)
{
    stage();
    enqueue(.script = "[{'content':[{'type':'text','deltas':['Early',{'gate':'g'},' late']}]}]");
    await_event("t-1", "text");

    struct cli tail = turnq_start("tail", "t-1");
    await(str_contains(read_file(tail.out), "Early"));
    open_gate("g");
    struct outcome done = cli_finish(tail);
    ck_assert_int_eq(done.status, 0);
    assert_contains(done.out, "late");
}

TEST(show_prints_the_turn)
{
    stage();
    struct str turn = run_turn();
    assert_same(canonical(turnq("show", "--json", "t-1").out), canonical(turn));
    assert_contains(turnq("show", "t-1").out, "completed");
    assert_contains(turnq("show", "t-1").out, "You said: Hello");
}

TEST(show_and_tail_fail_on_an_unknown_turn)
{
    stage();
    ck_assert_int_eq(turnq("show", "nobody").status, 1);
    ck_assert_int_eq(turnq("tail", "nobody").status, 1);
    assert_contains(turnq("show", "nobody").err, "nobody");
}

TEST(status_counts_the_turns)
{
    stage();
    enqueue(.script = "[{'gate':'held','content':'Late.'}]");
    await_gate("held", 1);
    assert_json(at(canonical(turnq("status", "--json").out), "running"), "1");
    assert_contains(turnq("status").out, "running");
}

TEST(tools_lists_what_a_user_would_get_and_closes_its_session)
{
    stage();
    struct outcome listed = turnq("tools", "--user", ADA);
    ck_assert_int_eq(listed.status, 0);
    assert_contains(listed.out, "write");
    assert_contains(canonical(turnq("tools", "--user", ADA, "--json").out), "input_schema");
    ck_assert_int_eq(tally("sessions"), 0);
}

TEST(every_subcommand_has_help)
{
    static const char *const names[] = { "serve", "send",   "enqueue", "tail",
                                         "show",  "status", "tools" };
    for (size_t i = 0; i < COUNT(names); i++) {
        struct outcome help = turnq(names[i], "--help");
        ck_assert_int_eq(help.status, 0);
        assert_contains(help.out, fmt("turnq %s", names[i]));
        assert_contains(turnq("--help").out, names[i]);
    }
}

TEST(bad_usage_exits_with_2)
{
    stage();
    ck_assert_int_eq(turnq("frobnicate").status, 2);
    ck_assert_int_eq(turnq("status", "--frobnicate").status, 2);
    ck_assert_int_eq(turnq("show").status, 2);
    struct outcome sent = turnq("send", "Hello");
    ck_assert_int_eq(sent.status, 2);
    assert_contains(sent.err, "--user");
}

TEST(a_mistake_in_the_config_is_reported_with_its_path)
{
    stage(.idle = true, .config = "{'agents':{'default':{'max_tokens':'many'}}}");
    struct outcome serve = turnq("serve");
    ck_assert_int_eq(serve.status, 2);
    assert_contains(serve.err, "agents.default.max_tokens");
}

TEST(a_named_config_may_have_comments_and_variables)
{
    stage();
    run_turn();
    add_env(fmt("WHERE=%s", redis_url()));
    write_file("turnq.json", "not the one");
    const char *file = write_file("other.json", requote("{ // A comment.\n'redis': '${WHERE}',"
                                                        "'namespace': '${UNSET:-default}'}"));
    assert_contains(turnq("show", "-c", file, "t-1").out, "You said: Hello");
}

TEST(the_redis_url_may_come_from_the_environment)
{
    stage(.idle = true, .config = "{'redis':null}");
    add_env(fmt("TURNQ_REDIS_URL=%s", redis_url()));
    start_serve();
    run_turn();
}
