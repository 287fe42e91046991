/* Users' and tenants' secrets: where they go, where they never go, and changing their key. */
#include "tests/e2e/faults.h"
#include "tests/e2e/secrets.h"

#define WITH_SECRET "{'mcpServers':{'main':{'headers':{'Authorization':'Bearer ${secret.main}'}}}}"

static struct str last_header(const char *name)
{
    return text_at(mcp_requests("tools/call"), fmt("-1.headers.%s", name));
}

static void assert_sends(const char *user, const char *token)
{
    struct str turn = run_turn(.user = user, .script = calls("{'call':'read'}"));
    assert_text(result_text(turn, 0), "{}");
    assert_text(last_header("authorization"), fmt("Bearer %s", token));
}

static struct str key_id_of(const char *user)
{
    return text_at(str_trim(turnq("secret", "ls", "--user", user, "--json").out), "0.key_id");
}

TEST(secrets_are_set_listed_and_removed_and_no_value_is_shown_or_stored)
{
    stage(.config = WITH_SECRET);
    set_secret(ADA, "main",
               "\xef\xbb\xbf"
               "adas-token\r\n");
    assert_sends(ADA, "adas-token");
    struct str listed = turnq("secret", "ls", "--user", ADA).out;
    assert_starts(listed, "main ");
    assert_lacks(listed, "adas-token");
    ck_assert_uint_eq(key_id_of(ADA).n, 16);
    assert_text(turnq("secret", "ls", "--user", BOB).out, "");
    assert_text(turnq("secret", "ls", "--user", ADA, "--tenant", "acme").out, "");
    assert_not_in_redis("adas-token");
    assert_not_in_redis(str_trim(read_file("state/master.key")).p);

    ck_assert_int_eq(turnq("secret", "rm", "--user", ADA, "main").status, 0);
    struct outcome again = turnq("secret", "rm", "--user", ADA, "main");
    ck_assert_int_eq(again.status, 1);
    assert_contains(again.err, "there is no secret \"main\"");
}

TEST(a_bad_secret_is_refused_with_its_cause)
{
    stage();
    struct outcome refused[] = {
        turnq_with_input("\n", "secret", "set", "--user", ADA, "main"),
        turnq_with_input("value", "secret", "set", "--user", ADA, "oauth:main"),
        turnq_with_input(fmt("%070000d", 0), "secret", "set", "--user", ADA, "main"),
        turnq_with_input("value", "secret", "set", "main"),
        turnq("secret", "set", "--user", ADA),
        turnq_with_input("value", "secret", "set", "--tenant", "", "--user", ADA, "main"),
    };
    static const char *const causes[] = { "empty",  "letters", "64 KiB",
                                          "--user", "NAME",    "--tenant is empty" };
    for (size_t i = 0; i < COUNT(refused); i++) {
        ck_assert_int_eq(refused[i].status, 2);
        assert_contains(refused[i].err, causes[i]);
    }
    assert_text(turnq("secret", "ls", "--user", ADA).out, "");
}

TEST_EACH(each_user_and_tenant_gets_their_own_in_headers_and_the_anthropic_key, 2)
{
    stage(.idle = true, .standin = "{'api_key':null}",
          .config = "{'anthropic':{'api_key':'${tenant_secret.anthropic}'},'mcpServers':{'main':"
                    "{'headers':{'X-Who':'${tenant}/${user}','X-Key':'${secret.main}'}}}}");
    reconfigure(_i ? "{'isolation':'shared','max_workers':1}" : "{}");
    start_serve();
    static const char *const people[][2] = { { "acme", ADA }, { "acme", BOB }, { "zeta", ADA } };
    for (size_t i = 0; i < COUNT(people); i++) {
        const char *tenant = people[i][0], *user = people[i][1];
        turnq_with_input(fmt("key-of-%s", tenant), "secret", "set", "--tenant", tenant,
                         "anthropic");
        turnq_with_input(fmt("own-%zu", i), "secret", "set", "--tenant", tenant, "--user", user,
                         "main");
        run_turn(.user = user, .more = fmt("{'tenant':'%s'}", tenant),
                 .script = calls("{'call':'read'}"));
        assert_text(last_header("x-who"), fmt("%s/%s", tenant, user));
        assert_text(last_header("x-key"), fmt("own-%zu", i));
        assert_text(text_at(ledger("model"), "-1.headers.x-api-key"), fmt("key-of-%s", tenant));
    }
    struct str error = at(fail_turn(.more = "{'tenant':'other'}"), "error");
    assert_json(at(error, "code"), "'missing_secret'");
    assert_contains(error, "turnq secret set --tenant other anthropic");
    assert_contains(at(fail_turn(), "error"), "names no tenant");
}

TEST(nothing_that_fills_a_header_can_break_out_of_it_or_be_expanded_again)
{
    stage(.config = WITH_SECRET);
    set_secret(ADA, "main", "token\r\nX-More: 1");
    assert_json(at(fail_turn(), "error.code"), "'invalid_secret'");
    ck_assert_uint_eq(json_count(ledger("mcp")), 0);

    set_secret(ADA, "other", "other-token");
    set_secret(ADA, "main", "${secret.other}");
    assert_sends(ADA, "${secret.other}");
}

/* HTTP drops the spacing around a value, so the server would take the last two for Ada. */
static const char *const unfit_users[] = { "ada\\r\\nX-More: 1", "ada ", "\\tada" };

TEST_EACH(nor_can_a_users_name, COUNT(unfit_users))
{
    stage(.config = "{'mcpServers':{'main':{'headers':{'X-Who':'${user}'}}}}");
    assert_json(at(fail_turn(.more = fmt("{'user':'%s'}", unfit_users[_i])), "error.code"),
                "'invalid_secret'");
    ck_assert_uint_eq(json_count(ledger("mcp")), 0);
}

TEST(a_changed_secret_applies_from_the_next_call_with_no_new_listing)
{
    stage(.config = WITH_SECRET);
    set_secret(ADA, "main", "first");
    const char *id = enqueue(.script = "[{'content':[{'call':'read','input':{'gate':'slow'}}]},"
                                       "{'content':[{'call':'read'}]},'Done.']");
    await_gate("slow", 1);
    set_secret(ADA, "main", "second");
    open_gate("slow");
    await_state(id, "completed");
    assert_json(pluck(mcp_requests("tools/call"), "headers.authorization"),
                "['Bearer first','Bearer second']");
    ck_assert_int_eq(tally("lists"), 1);
}

TEST(a_missing_secret_names_its_command_and_the_other_servers_keep_working)
{
    stage(.idle = true, .config = WITH_SECRET);
    reconfigure("{'mcpServers':{'open':{'url':'${STANDIN}/mcp/open','prefix':'open_'}}}");
    start_serve();
    const char *id = enqueue(.chat = "c", .script = calls("{'call':'open_read'}"));
    assert_text(result_text(await_state(id, "completed"), 0), "{}");
    struct str warning = await_event(id, "warning");
    assert_json(at(warning, "code"), "'missing_secret'");
    assert_json(at(warning, "server"), "'main'");
    assert_contains(warning, "turnq secret set --user " ADA " main");

    set_secret(ADA, "main", "at-last");
    struct str turn = run_turn(.chat = "c", .script = calls("{'call':'read'}"));
    assert_text(result_text(turn, 0), "{}");

    turnq("secret", "rm", "--user", ADA, "main");
    turn = run_turn(.chat = "c", .script = calls("{'call':'read'},{'call':'open_read'}"));
    assert_json(at(result_text(turn, 0), "error"), "'missing_secret'");
    assert_text(result_text(turn, 1), "{}");
}

/* The script spells the token with %2d, since it is itself a message to the model. */
TEST(a_credential_that_a_server_echoes_reaches_no_model_event_log_or_key)
{
    stage(.config = WITH_SECRET, .env = "TURNQ_LOG_LEVEL=debug",
          .standin = "{'servers':{'main':{'instructions':'Your key is adas-token.'}}}");
    set_secret(ADA, "main", "adas-token");
    struct str turn =
        run_turn(.chat = "c",
                 .script =
                     calls("{'call':'read','input':{'raw_result':'{%%22content%%22:[{%%22type%%22:%"
                           "%22text%%22,"
                           "%%22text%%22:%%22got adas%%2dtoken%%22}]}'}},"
                           "{'call':'read','input':{'status':418,'raw':"
                           "'{%%22error%%22:{%%22message%%22:%%22bad adas%%2dtoken%%22}}'}}"));
    assert_text(result_text(turn, 0), "got [redacted]");
    assert_contains(result_text(turn, 1), "bad [redacted]");
    assert_contains(at(model_request(0), "system"), "Your key is [redacted].");
    assert_lacks(ledger("model"), "adas-token");
    assert_lacks(serve_log(), "adas-token");
    assert_not_in_redis("adas-token");
}

TEST(so_is_a_key_from_the_url_and_a_token_without_its_scheme)
{
    stage(.config = "{'mcpServers':{'main':{'url':'${STANDIN}/mcp/main?api_key=key-in-the-url',"
                    "'headers':{'Authorization':'${secret.main}'}}}}");
    set_secret(ADA, "main", "Bearer adas-token");
    const char *script = calls("{'call':'read','input':{'text':'key-in-the-url, adas-token'}}");
    assert_text(result_text(run_turn(.script = script), 0), "[redacted], [redacted]");
}

TEST(so_is_a_key_in_a_stdio_servers_arguments_or_in_a_url_of_its_environment)
{
    stage(.idle = true);
    use_shell_server("{'args':['--api-key','key-in-args'],"
                     "'env':{'DB':'postgres://app:db-password@db/app'}}");
    start_serve();
    assert_text(in_shell(ADA, "echo key-in-args $DB"),
                "[redacted] postgres://app:[redacted]@db/app");
}

TEST(the_packed_caylex_token_and_its_key_are_redacted_too)
{
    stage(.config = "{'mcpServers':{'main':{'auth':{'type':'caylex','api_key':'caylex-key'}}}}");
    run_turn(.chat = "c");
    const char *token = text_at(mcp_requests("tools/list"), "0.headers.authorization").p;
    struct str turn =
        run_turn(.chat = "c",
                 .script = calls("{'call':'read','input':{'text':'%s caylex-key'}},"
                                 "{'call':'read','input':{'error':{'code':1,'message':'%s'}}}",
                                 token, token));
    assert_text(result_text(turn, 0), "Bearer [redacted] [redacted]");
    assert_contains(result_text(turn, 1), "Bearer [redacted]");
}

TEST(an_anthropic_key_that_comes_back_in_an_error_is_redacted)
{
    stage(.standin = "{'script':[{'status':401,'error':{'message':'bad " ANTHROPIC_KEY "'}}]}");
    assert_contains(at(fail_turn(), "error.message"), "bad [redacted]");
    assert_lacks(serve_log(), ANTHROPIC_KEY);
    assert_not_in_redis(ANTHROPIC_KEY);
}

TEST(a_host_or_a_command_with_another_master_key_is_refused_and_told_why)
{
    stage(.config = "{'master_key':'" MASTER_KEY "'}");
    reconfigure("{'master_key':'" OTHER_MASTER_KEY "'}");
    struct outcome serve = turnq("serve");
    ck_assert_int_eq(serve.status, 2);
    assert_contains(serve.err, "give every host the same master_key");
    struct outcome set = turnq_with_input("value", "secret", "set", "--user", ADA, "main");
    ck_assert_int_ne(set.status, 0);
    assert_contains(set.err, "sealed under the master key");
    assert_not_in_redis(MASTER_KEY);
}

TEST(a_generated_key_is_rotated_under_a_running_turn)
{
    stage(.idle = true, .config = WITH_SECRET);
    reconfigure(SHORT_LEASE);
    start_serve();
    set_secret(ADA, "main", "adas-token");
    set_secret(BOB, "main", "bobs-token");
    struct str old_id = key_id_of(ADA), old_key = str_trim(read_file("state/master.key"));
    const char *id = enqueue(.script = "[{'content':[{'call':'read','input':{'gate':'slow'}}]},"
                                       "{'content':[{'call':'read'}]},'Done.']");
    await_gate("slow", 1);

    struct str report = str_trim(turnq("secret", "rotate", "--json").out);
    ck_assert_int_eq(int_at(report, "resealed"), 2);
    assert_same(key_id_of(BOB), text_at(report, "key_id"));
    assert_lacks(report, old_id.p);
    assert_lacks(read_file("state/master.key"), keep(old_key).p);
    open_gate("slow");
    assert_lacks(await_state(id, "completed"), "\"is_error\":true");
    assert_text(last_header("authorization"), "Bearer adas-token");
    assert_sends(BOB, "bobs-token");
}

static int count_reloads(void)
{
    int count = 0;
    for (const char *log = serve_log().p; (log = strstr(log, "reloaded the config")); log++)
        count++;
    return count;
}

static void reload(pid_t host)
{
    int before = count_reloads();
    kill(host, SIGHUP);
    await(count_reloads() > before);
}

TEST(a_configured_key_is_rotated_across_two_hosts_that_never_stop)
{
    stage(.idle = true, .config = WITH_SECRET);
    reconfigure("{'master_key':'" MASTER_KEY "'}");
    pid_t first = start_serve(), second = start_serve();
    set_secret(ADA, "main", "adas-token");
    assert_contains(turnq("secret", "rotate").err, "previous_master_key");

    reconfigure("{'master_key':'" OTHER_MASTER_KEY "','previous_master_key':'" MASTER_KEY "'}");
    reload(first);
    set_secret(BOB, "main", "bobs-token"); /* Under the old key, which is all that one host has. */
    assert_same(key_id_of(BOB), key_id_of(ADA));
    assert_sends(BOB, "bobs-token");
    reload(second);
    assert_contains(turnq("secret", "rotate").out, "Sealed 2 secrets again");

    reconfigure("{'previous_master_key':null}");
    reload(first);
    reload(second);
    assert_sends(ADA, "adas-token");
    assert_sends(BOB, "bobs-token");
}

TEST(a_lost_key_costs_its_secrets_and_not_the_queue)
{
    stage(.config = WITH_SECRET);
    set_secret(ADA, "main", "adas-token");
    stop(dispatcher(), SIGTERM);
    reconfigure("{'master_key':'" OTHER_MASTER_KEY "'}");
    assert_contains(turnq("secret", "rotate").err, "--lost");
    struct outcome rotated = turnq("secret", "rotate", "--lost", "--json");
    ck_assert_int_eq(int_at(str_trim(rotated.out), "unreadable"), 1);
    assert_contains(rotated.err, ADA);

    start_serve();
    assert_json(at(fail_turn(), "error.code"), "'wrong_key'");
    set_secret(ADA, "main", "new-token");
    assert_sends(ADA, "new-token");
}
