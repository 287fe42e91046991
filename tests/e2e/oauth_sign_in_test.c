/* tests/e2e/oauth_sign_in_test.c: from no grant to a grant. */
#include "tests/e2e/oauth_rig.h"

#define NOTES KEY ":oauth:0:15:" ADA

static struct str last_asked(const char *parameter)
{
    return text_at(at(ledger("oauth/asked"), "-1"), parameter);
}

static const char *replaced(const char *text, const char *part, const char *with)
{
    const char *found = must(strstr(text, part));
    return fmt("%.*s%s%s", (int)(found - text), text, with, found + strlen(part));
}

static void assert_no_grant(void)
{
    assert_json(str_trim(turnq("secret", "ls", "--user", ADA, "--json").out), "[]");
}

TEST(a_user_is_asked_to_sign_in_and_the_same_chat_then_has_the_tools)
{
    stage_oauth(NULL, NULL);
    assert_sign_in_required(run_turn(.chat = "c"));
    assert_json(ledger("mcp"), "[]");

    struct api_reply page = visit(new_callback());
    assert_text(page.body, "Connected to main. You can close this page.\n");
    assert_text(last_asked("resource"), fmt("%s/mcp/main", standin_url()));
    assert_text(call_write(), "Written");
    ck_assert_int_eq(tally("oauth/registrations"), 1);
    assert_sign_in_required(run_turn(.user = BOB));
    assert_sign_in_required(run_turn(.more = "{'tenant':'acme'}"));
}

TEST(connect_prints_the_link_and_waits_for_the_outcome)
{
    stage_oauth(NULL, NULL);
    for (int granted = 0; granted < 2; granted++) {
        struct cli cli = turnq_start("connect", "--user", ADA, "--tenant", "acme", "main");
        await(str_contains(read_file(cli.out), "\n"));
        const char *callback = consent(str_trim(read_file(cli.out)));
        visit(granted ? callback : replaced(callback, "code=", "error=access_denied&code="));
        struct outcome outcome = cli_finish(cli);
        ck_assert_int_eq(outcome.status, !granted);
        assert_contains(outcome.err, granted ? "Connected " ADA : "not granted (access_denied)");
    }
    assert_contains(turnq("tools", "--user", ADA, "--tenant", "acme").out, "write");
    ck_assert_int_eq(turnq("connect", "--user", ADA, "nowhere").status, 2);
}

TEST(the_browser_is_sent_back_to_the_app)
{
    stage_oauth(NULL, NULL);
    const char *path = CONNECT_ADA "?return_url=https://app.example.com/done%3Ftab=2%23top";
    const char *callback = consent(text_at(call_api("POST", path).body, "url"));
    assert_text(header_of(visit(callback), "Location"),
                "https://app.example.com/done?tab=2&server=main#top");
    callback = consent(text_at(call_api("POST", path).body, "url"));
    assert_text(header_of(visit(replaced(callback, "code=", "error=")), "Location"),
                "https://app.example.com/done?tab=2&server=main&error=sign_in_denied#top");
}

TEST(bad_requests_for_a_link_are_refused)
{
    stage_oauth(NULL, "{'mcpServers':{'open':{'url':'${STANDIN}/mcp/open'}}}");
    assert_refused(call_api("POST", CONNECT_ADA, .token = ""), 401, "unauthorized");
    assert_refused(call_api("POST", "/v1/users/ada/connect/none"), 404, "not_found");
    assert_refused(call_api("POST", "/v1/users/ada/connect/open"), 400, "invalid_request");
    assert_refused(call_api("POST", CONNECT_ADA "?return_url=/done"), 400, "invalid_request");
    assert_refused(call_api("POST", CONNECT_ADA "?return_url=https://a.example/%0D%0AX:y"), 400,
                   "invalid_request");
}

TEST(a_callback_counts_once_and_only_from_the_issuer)
{
    stage_oauth(NULL, NULL);
    assert_status(visit("/v1/oauth/callback"), 400);
    assert_status(visit("/v1/oauth/callback?state=x&code=y"), 400);
    assert_status(visit(replaced(new_callback(), "%3A", "%3AAAAA")), 400);
    assert_contains(visit(replaced(new_callback(), "iss=", "other=")).body, "did not come from");
    assert_contains(visit(fmt("%s/", new_callback())).body, "did not come from");
    assert_lacks(visit(replaced(new_callback(), "code=", "error=%3Cb%3E")).body, "<");
    ck_assert_int_eq(tally("oauth/authorization_code"), 0);
    assert_no_grant();

    const char *callback = new_callback();
    assert_status(visit(callback), 200);
    assert_contains(visit(callback).body, "unknown, used or expired");
    ck_assert_int_eq(tally("oauth/authorization_code"), 1);
}

TEST(links_lapse_and_only_the_newest_twenty_work)
{
    stage_oauth(NULL, NULL);
    const char *callbacks[21];
    for (size_t i = 0; i < COUNT(callbacks); i++)
        callbacks[i] = new_callback();
    assert_status(visit(callbacks[0]), 400);
    assert_status(visit(callbacks[1]), 200);

    const redisReply *notes = redis("HGETALL " NOTES);
    ck_assert_uint_eq(notes->elements, 40);
    for (size_t i = 0; i < notes->elements; i += 2)
        redis("HSET " NOTES " %s %s", notes->element[i]->str,
              fmt("1%s", strchr(notes->element[i + 1]->str, ' ')));
    assert_status(visit(callbacks[20]), 400);
    ck_assert_int_eq(redis("ZADD " KEY ":due XX CH 1 drop:oauth:0:15:" ADA)->integer, 1);
    await(redis("EXISTS " NOTES)->integer == 0);
}

TEST(erasure_ends_a_sign_in_even_in_mid_exchange)
{
    stage_oauth(NULL, NULL);
    const char *unused = new_callback();
    issuer_set("{'token':{'gate':'token'}}");
    struct api_stream *browser = open_request("GET", new_callback(), "", "");
    await_gate("token", 1);
    ck_assert_int_eq(turnq("forget", "--user", ADA).status, 0);
    open_gate("token");
    assert_contains(read_until(browser, "onnected"), "Not connected");
    assert_status(visit(unused), 400);
    ck_assert_uint_eq(redis("KEYS *%s*", ADA)->elements, 0);
}

static const struct {
    const char *auth, *issuer, *client_id;
} clients[] = {
    { "{'client_id':'app'}", "{}", "app" },
    { "{'client_id':'a:b','client_secret':'s &:%','issuer':'${STANDIN}'}",
      "{'clients':{'a:b':'s &:%'}}", "a:b" },
    { "{'client_id':'app','client_secret':'s &:%','issuer':'${STANDIN}'}",
      "{'clients':{'app':'s &:%'},'token':{'no_basic':true},"
      "'issuer':{'token_endpoint_auth_methods_supported':['client_secret_post']}}",
      "app" },
    { "{'client_metadata_url':'https://app.example.com/c.json'}",
      "{'issuer':{'client_id_metadata_document_supported':true}}",
      "https://app.example.com/c.json" },
    { "{'client_metadata_url':'https://app.example.com/c.json'}", "{}", "client-" },
    { NULL, "{'issuer':{'token_endpoint_auth_methods_supported':['none']}}", "client-" },
    { "{'client_id':'app','client_secret':'s','secret_in_form':true,'issuer':'${STANDIN}'}",
      "{'clients':{'app':'s'},'token':{'no_basic':true}}", "app" },
    { NULL, "{'resource':{'absent':true}}", "client-" },
};

TEST_EACH(each_kind_of_client_signs_in_and_refreshes, COUNT(clients))
{
    stage_oauth(clients[_i].auth, NULL);
    issuer_set(clients[_i].issuer);
    sign_in();
    assert_starts(last_asked("client_id"), clients[_i].client_id);
    issuer_forgets("access");
    assert_text(call_write(), "Written");
    ck_assert_int_eq(tally("oauth/refresh_token"), 1);
}

TEST(the_client_metadata_document_is_printed)
{
    stage_oauth("{'client_metadata_url':'https://app.example.com/c.json'}", NULL);
    struct str document = str_trim(turnq("connect", "--client-metadata", "main").out);
    assert_text(text_at(document, "client_id"), "https://app.example.com/c.json");
    assert_json(at(document, "redirect_uris"), "['https://turnq.example.com/v1/oauth/callback']");
}

TEST(metadata_that_cannot_be_trusted_is_refused_with_its_cause)
{
    stage_oauth(NULL, NULL);
    const char *port = strrchr(standin_url(), ':');
    const char *faults[][3] = {
        { "{'resource':{'resource':'https://other.example/mcp'}}", "oauth_failed",
          "another resource" },
        { fmt("{'resource':{'resource':'%s/mcp/ma'}}", standin_url()), "oauth_failed",
          "another resource" },
        { "{'resource':{'authorization_servers':[]}}", "oauth_failed", "is missing" },
        { "{'issuer':{'issuer':'https://other.example'}}", "oauth_failed", "another issuer" },
        { "{'issuer':{'absent':true}}", "oauth_failed", "no authorization server metadata" },
        { "{'issuer':{'code_challenge_methods_supported':['plain']}}", "oauth_failed", "PKCE" },
        { "{'issuer':{'registration_endpoint':false}}", "oauth_failed", "set auth.client_id" },
        { "{'issuer':{'authorization_endpoint':'javascript:1'}}", "oauth_failed", "web address" },
        /* Each of these is the stand-in itself, under an origin that the config does not name. */
        { fmt("{'resource':{'authorization_servers':['http://localhost%s']}}", port),
          "forbidden_address", "not https" },
        { fmt("{'resource':{'authorization_servers':['https://localhost%s']}}", port),
          "forbidden_address", "private address" },
        { fmt("{'issuer':{'registration_endpoint':'https://127.0.0.1%s/oauth/register'}}", port),
          "forbidden_address", "private address" },
        { fmt("{'issuer':{'token_endpoint':'http://localhost%s/oauth/token'}}", port),
          "forbidden_address", "not https" },
    };
    for (size_t i = 0; i < COUNT(faults); i++) {
        issuer_set("null");
        issuer_set(faults[i][0]);
        struct api_reply refusal = call_api("POST", CONNECT_ADA);
        assert_refused(refusal, 502, faults[i][1]);
        assert_contains(refusal.body, faults[i][2]);
    }
    ck_assert_int_eq(tally("oauth/registrations"), 0);
}

TEST(a_private_issuer_works_where_the_config_allows_it)
{
    stage_oauth("{'allow_private_addresses':true}", NULL);
    issuer_set(fmt("{'resource':{'authorization_servers':['http://localhost%s']}}",
                   strrchr(standin_url(), ':')));
    sign_in();
    assert_text(call_write(), "Written");
}

TEST(a_clients_secret_goes_to_no_other_issuer)
{
    stage_oauth("{'client_id':'app','client_secret':'secret','issuer':'${STANDIN}/ours'}", NULL);
    assert_contains(call_api("POST", CONNECT_ADA).body, "and auth.issuer is");
    ck_assert_int_eq(tally("oauth/discoveries"), 0);
}

TEST(a_token_that_is_unfit_for_a_header_is_not_kept)
{
    stage_oauth(NULL, NULL);
    const char *replies[] = { "{'access_token':'a\\r\\nX: y'}", "{'access_token':''}",
                              "{'token_type':'DPoP'}", fmt("{'access_token':'%017000d'}", 0),
                              fmt("{'padding':'%0300000d'}", 0) };
    for (size_t i = 0; i < COUNT(replies); i++) {
        issuer_set("null");
        issuer_set(fmt("{'token':{'reply':%s}}", replies[i]));
        assert_status(visit(new_callback()), 502);
    }
    assert_no_grant();
}

TEST(a_missing_scope_is_added_at_the_next_sign_in)
{
    stage_oauth(NULL, NULL);
    issuer_set("{'scopes':{'tools/list':'look','tools/call':'touch'},"
               "'issuer':{'scopes_supported':['offline_access']}}");
    sign_in();
    assert_text(last_asked("scope"), "look offline_access");
    issuer_forgets("access"); /* So that the 403 is the call's second refusal. */
    struct str failure = call_write();
    assert_text(text_at(failure, "error"), "sign_in_required");
    assert_contains(failure, "(touch)");
    ck_assert_int_eq(tally("calls/write/runs"), 0);

    sign_in();
    assert_text(last_asked("scope"), "look offline_access touch");
    issuer_forgets("access");
    standin_set("{'oauth':{'scopes':{'tools/call':'erase'}}}");
    assert_contains(call_write(), "(erase)");
    sign_in();
    assert_text(call_write(), "Written");
}

TEST(a_scope_that_a_modern_servers_probe_lacks_is_not_taken_for_the_wrong_era)
{
    stage_oauth(NULL, NULL);
    standin_set("{'servers':{'main':{'era':'modern'}},'oauth':{'scopes':{'server/discover':'x'}}}");
    sign_in();
    assert_sign_in_required(run_turn());
    sign_in();
    assert_text(call_write(), "Written");
}

TEST(a_challenge_that_names_no_scope_still_asks_for_a_sign_in)
{
    stage_oauth(NULL, NULL);
    sign_in();
    assert_sign_in_required(
        run_turn(.script = calls("{'call':'write','input':{'status':403,'headers':"
                                 "{'WWW-Authenticate':'Bearer error=insufficient_scope'}}}")));
    assert_text(call_write(), "Written");
}

TEST(mistakes_in_auth_are_reported_with_their_path)
{
    static const char *const mistakes[][2] = {
        { "'grant':'password'", "auth.grant" },
        { "'client_secret':'s'", "auth.client_id" },
        { "'client_id':'a','client_secret':'s'", "auth.issuer" },
        { "'client_id':'a','grant':'client_credentials'", "auth.client_secret" },
        { "'client_id':'a','private_key':'key.pem','issuer':'${STANDIN}'", "auth.private_key" },
        { "'client_metadata_url':'http://app.example.com/c'", "auth.client_metadata_url" },
    };
    stage(.idle = true);
    for (size_t i = 0; i < COUNT(mistakes); i++) {
        reconfigure("{'mcpServers':{'main':{'auth':null}}}");
        reconfigure(fmt("{'mcpServers':{'main':{'auth':{'type':'oauth',%s}}}}", mistakes[i][0]));
        struct outcome outcome = turnq("connect", "--user", ADA, "main");
        ck_assert_int_eq(outcome.status, 2);
        assert_contains(outcome.err, mistakes[i][1]);
    }
}
