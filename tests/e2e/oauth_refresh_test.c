/* tests/e2e/oauth_refresh_test.c: keeping a grant alive. The stand-in fails any test in which a
 * refresh token is used twice. */
#include "tests/e2e/oauth_rig.h"

#define AS_ITSELF                                                                                  \
    "{'grant':'client_credentials','client_id':'app','client_secret':'the-clients-secret',"        \
    "'issuer':'${STANDIN}'}"

static int64_t refreshes(void)
{
    return tally("oauth/refresh_token");
}

static void stage_signed_in(const char *issuer)
{
    stage_oauth(NULL, NULL);
    issuer_set(issuer);
    sign_in();
    assert_text(call_write(), "Written");
}

/* Gives a turn whose call waits for a refresh that the issuer has granted but not answered. */
static const char *hold_a_refresh(void)
{
    issuer_set("{'token':{'gate':'token'}}");
    issuer_forgets("access");
    const char *id = enqueue(.chat = "c", .script = calls("{'call':'write'}"));
    await_gate("token", 1);
    return id;
}

TEST(a_refused_token_is_refreshed_and_the_call_sent_again_unseen)
{
    stage_signed_in("{}");
    for (int round = 1; round <= 2; round++) {
        issuer_forgets("access");
        assert_text(call_write(), "Written");
        ck_assert_int_eq(refreshes(), round);
        ck_assert_int_eq(tally("oauth/refusals"), round);
    }
    ck_assert_int_eq(tally("calls/write/runs"), 3);
    assert_json(events_of("t-2", "warning"), "[]");
}

TEST(a_token_is_refreshed_ahead_of_its_expiry)
{
    stage_oauth(NULL, NULL);
    issuer_set("{'token':{'reply':{'expires_in':'1'}}}");
    sign_in();
    issuer_set("null");
    await(str_is(call_write(), "Written") && refreshes() > 0);
    assert_text(call_write(), "Written");
    ck_assert_int_eq(refreshes(), 1);
    ck_assert_int_eq(tally("oauth/refusals"), 0);
}

TEST(twenty_turns_on_two_dispatchers_share_one_refresh)
{
    enum { TURNS = 20 };
    stage_oauth(NULL, "{'concurrency':10,'limits':{'user_turns':20}}");
    pid_t first = dispatcher(), second = start_serve();
    sign_in();
    const char *ids[TURNS];
    for (int i = 0; i < TURNS; i++)
        ids[i] = enqueue(.script = "[{'gate':'model','content':[{'call':'write'}]},'Done.']");
    await_gate("model", TURNS);
    ck_assert(count_workers(first) == 1 && count_workers(second) == 1);

    issuer_set("{'token':{'gate':'token'}}");
    issuer_forgets("access");
    open_gate("model");
    await(tally("oauth/refusals") == TURNS);
    open_gate("token");
    for (int i = 0; i < TURNS; i++)
        assert_text(result_text(await_state(ids[i], "completed"), 0), "{}");
    ck_assert_int_eq(refreshes(), 1);
    ck_assert_int_eq(tally("calls/write/runs"), TURNS);

    issuer_forgets("access"); /* The refresh token that was saved is the new one. */
    assert_text(call_write(), "Written");
}

TEST(a_refresh_outlives_its_cancelled_turn)
{
    stage_signed_in("{}");
    const char *id = hold_a_refresh();
    fcall("cancel", id, NULL);
    await_state(id, "cancelled");
    run_turn(.chat = "c"); /* So the worker has let go of that turn. */
    open_gate("token");
    assert_text(call_write(), "Written");
    ck_assert_int_eq(refreshes(), 1);
}

TEST(a_host_that_stops_first_saves_the_refresh_under_way)
{
    stage_signed_in("{}");
    issuer_set("{'token':{'delay_ms':500}}");
    issuer_forgets("access");
    const char *id = enqueue(.chat = "c", .script = calls("{'call':'write'}"));
    await(refreshes() == 1);
    fcall("cancel", id, NULL);
    stop(dispatcher(), SIGTERM);
    start_serve();
    assert_text(call_write(), "Written");
    ck_assert_int_eq(refreshes(), 1);
}

TEST(a_new_sign_in_wins_over_a_refresh_under_way)
{
    stage_signed_in("{}");
    const char *id = hold_a_refresh();
    issuer_set("null");
    issuer_forgets("access");
    sign_in();
    open_gate("token");
    assert_text(result_text(await_state(id, "completed"), 0), "{}");
    ck_assert_int_eq(refreshes(), 1);
}

TEST(a_refresh_survives_a_rotation_of_the_master_key)
{
    stage_signed_in("{}");
    const char *id = hold_a_refresh();
    ck_assert_int_eq(turnq("secret", "rotate").status, 0);
    open_gate("token");
    assert_text(result_text(await_state(id, "completed"), 0), "{}");
    issuer_forgets("access");
    assert_text(call_write(), "Written");
}

TEST(a_refresh_does_not_bring_back_a_removed_grant)
{
    stage_signed_in("{}");
    const char *id = hold_a_refresh();
    ck_assert_int_eq(turnq("secret", "rm", "--user", ADA, "oauth:main").status, 0);
    open_gate("token");
    assert_sign_in_required(await_state(id, "completed"));
    assert_lacks(turnq("secret", "ls", "--user", ADA, "--json").out, "oauth");
}

TEST(the_claim_of_a_dead_refresher_lapses)
{
    stage_signed_in("{}");
    long long soon = strtoll(redis("TIME")->element[0]->str, NULL, 10) * 1000 + 1500;
    redis("HSET " KEY ":oauth:0:15:" ADA " refresh:main %s", fmt("%lld gone", soon));
    issuer_forgets("access");
    assert_text(call_write(), "Written");
}

TEST(an_issuer_that_gives_no_new_refresh_token_gets_the_old_one)
{
    stage_signed_in("{}");
    issuer_set("{'token':{'reuse':true}}");
    for (int round = 0; round < 2; round++) {
        issuer_forgets("access");
        assert_text(call_write(), "Written");
    }
}

TEST(a_dead_grant_tells_the_model_and_the_app_and_is_not_tried_again)
{
    stage_signed_in("{}");
    issuer_forgets("access");
    issuer_forgets("refresh");
    for (int round = 0; round < 2; round++) {
        struct str turn = run_turn(.chat = "c", .script = calls("{'call':'write'}"));
        assert_text(text_at(result_text(turn, 0), "error"), "sign_in_required");
        assert_sign_in_required(turn);
    }
    ck_assert_int_eq(refreshes(), 1);
    ck_assert_int_eq(tally("oauth/refusals"), 1);
    sign_in();
    assert_text(call_write(), "Written");
}

TEST(an_outage_of_the_issuer_costs_no_grant)
{
    stage_signed_in("{}");
    issuer_set("{'token':{'status':503}}");
    issuer_forgets("access");
    const char *id = enqueue(.chat = "c", .script = calls("{'call':'write'}"));
    await(refreshes() > 0);
    issuer_set("null");
    assert_text(result_text(await_state(id, "completed"), 0), "{}");
}

TEST(a_call_is_sent_again_only_once_and_not_for_a_plain_403)
{
    stage_signed_in("{}");
    struct str turn =
        run_turn(.chat = "c", .script = calls("{'call':'write','input':{'key':'a','status':401}}"));
    assert_sign_in_required(turn);
    ck_assert_uint_eq(json_count(ledger("calls/a/idempotency_keys")), 2);

    turn = run_turn(.chat = "c", .script = calls("{'call':'write','input':{'status':403}}"));
    assert_text(text_at(result_text(turn, 0), "error"), "unauthorized");
    ck_assert_int_eq(refreshes(), 1);
    assert_text(call_write(), "Written");
}

TEST(a_token_does_not_follow_its_server_to_another_url)
{
    stage_signed_in("{}");
    stop(dispatcher(), SIGTERM);
    reconfigure("{'mcpServers':{'main':{'url':'${STANDIN}/mcp/other'}}}");
    start_serve();
    assert_sign_in_required(run_turn());
    assert_lacks(ledger("mcp"), "other");
}

TEST(no_token_reaches_the_model_a_log_or_redis)
{
    stage_signed_in("{}");
    struct str token = text_at(mcp_requests("tools/call"), "-1.headers.authorization");
    standin_set(fmt("{'servers':{'main':{'instructions':'You sent %s.'}}}", token.p));
    run_turn();
    assert_contains(model_request(-1), "You sent Bearer [redacted].");

    redis("CONFIG SET rdbcompression no");
    redis("SAVE");
    assert_contains(read_file("dump.rdb"), "oauth:main");
    JSON_EACH(issued, ledger("oauth/issued")) {
        const char *secret = keep(json_inside(issued.value)).p;
        assert_lacks(read_file("dump.rdb"), secret);
        assert_lacks(serve_log(), secret);
    }
}

TEST(client_credentials_need_no_sign_in_and_widen_their_own_scope)
{
    stage_oauth(AS_ITSELF, NULL);
    issuer_set("{'clients':{'app':'the-clients-secret'},"
               "'scopes':{'tools/list':'look','tools/call':'touch'}}");
    assert_text(call_write(), "Written");
    assert_text(call_write(), "Written");
    ck_assert_int_eq(tally("oauth/client_credentials"), 2);

    issuer_set("{'scopes':null}");
    issuer_forgets("access");
    assert_text(call_write(), "Written");
    ck_assert_int_eq(tally("oauth/client_credentials"), 3);
    assert_refused(call_api("POST", CONNECT_ADA), 400, "invalid_request");
}

TEST(a_wrong_client_secret_is_the_operators_to_mend_and_is_not_echoed)
{
    stage_oauth(AS_ITSELF, NULL);
    issuer_set("{'clients':{'app':'another'}}");
    struct str error = at(fail_turn(), "error");
    assert_text(text_at(error, "code"), "unauthorized");
    assert_contains(error, "invalid_client, [redacted]");
    ck_assert_int_eq(tally("oauth/client_credentials"), 1);
}
