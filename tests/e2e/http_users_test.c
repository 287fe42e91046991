/* The routes for chats, secrets and erasure. */
#include "tests/e2e/api.h"

#define CHAT "/v1/users/" ADA "/chats/a%2Fb"
#define SECRET "/v1/users/" ADA "/secrets/key"
#define ACME "{'tenant':'acme'}"

TEST(a_chat_reads_as_messages_that_the_api_accepts)
{
    stage_http();
    run_turn(.id = "one", .chat = "a/b");
    enqueue(.id = "two", .chat = "a/b", .script = calls("{'call':'write','input':{'gate':'g'}}"));
    await_gate("g", 1);
    fcall("cancel", "two", NULL);
    struct str chat = call_api("GET", CHAT).body;
    assert_json(at(chat, "turns"), "[{'id':'one','state':'completed','messages':2},"
                                   "{'id':'two','state':'cancelled','messages':3}]");
    assert_contains(at(chat, "messages.-1"), "outcome_unknown");
    const char *job = fmt("{\"user\":\"bob\",\"message\":\"Hi\",\"history\":%.*s}",
                          STR_ARG(at(chat, "messages")));
    assert_text(text_at(call_api("POST", "/v1/turns?wait=600", .body = job).body, "state"),
                "completed");
    assert_refused(call_api("GET", CHAT "?tenant=acme"), 404, "not_found");
    assert_json(call_api("GET", "/v1/users/" ADA "/chats").body,
                "{'count':1,'chats':[{'chat':'a/b','turns':2}]}");
}

TEST(erasing_takes_all_of_one_chat_or_user_and_nothing_else)
{
    stage_http();
    run_turn(.chat = "a/b");
    run_turn(.chat = "a/b", .more = ACME);
    for (int i = 0; i < 60; i++)
        enqueue(.chat = "long", .more = "{'delay_ms':600000}");
    assert_status(call_api("PUT", SECRET, .body = "dummy"), 204);
    assert_json(call_api("DELETE", CHAT).body, "{'turns':1,'chats':1}");
    assert_refused(call_api("GET", CHAT), 404, "not_found");
    ck_assert_int_eq(int_at(call_api("DELETE", "/v1/users/" ADA).body, "turns"), 60);
    assert_json(call_api("DELETE", "/v1/users/" ADA).body, "{'turns':0,'chats':0}");
    assert_refused(call_api("DELETE", SECRET), 404, "not_found");
    assert_status(call_api("GET", CHAT "?tenant=acme"), 200);
}

TEST(secrets_reach_their_server_and_never_come_back)
{
    stage_http(.config = "{'mcpServers':{'main':{'headers':"
                         "{'X-Own':'${secret.key}','X-Shared':'${tenant_secret.key}'}}}}");
    assert_status(call_api("PUT", SECRET "?tenant=acme", .body = "dummy-of-ada\r\n"), 204);
    assert_status(
        call_api("PUT", "/v1/tenants/acme/secrets/key", .json = "{'value':'dummy-of-acme\\n'}"),
        204);
    run_turn(.more = ACME);
    assert_text(text_at(mcp_requests("tools/list"), "0.headers.x-own"), "dummy-of-ada");
    assert_text(text_at(mcp_requests("tools/list"), "0.headers.x-shared"), "dummy-of-acme");
    assert_refused(call_api("GET", SECRET "?tenant=acme"), 405, "method_not_allowed");
    assert_lacks(serve_log(), "dummy-of");

    assert_refused(call_api("DELETE", SECRET), 404, "not_found");
    assert_status(call_api("DELETE", SECRET "?tenant=acme"), 204);
    assert_status(call_api("DELETE", "/v1/tenants/acme/secrets/key"), 204);
    assert_json(str_trim(turnq("secret", "ls", "--tenant", "acme", "--json").out), "[]");
}

TEST(a_secret_that_cannot_be_kept_is_refused)
{
    static const char *const bodies[] = { "{",
                                          "{'secret':'a'}",
                                          "{'value':1}",
                                          "{'value':''}",
                                          "{'value':'a\\u0000'}",
                                          "{'value':'a','b':1}" };
    stage_http();
    for (size_t i = 0; i < COUNT(bodies); i++)
        assert_refused(call_api("PUT", SECRET, .json = bodies[i]), 400, "invalid_secret");
    assert_refused(call_api("PUT", SECRET, .body = "{\"value\":\"a\"}"), 400, "invalid_secret");
    assert_status(call_api("PUT", SECRET, .body = "{\"private_key\":\"a\"}"), 204);
    assert_refused(call_api("PUT", SECRET, .body = " \n"), 400, "invalid_secret");
    assert_refused(call_api("PUT", SECRET ":own", .body = "dummy"), 400, "invalid_secret");
    assert_refused(call_api("PUT", SECRET, .body = fmt("%065537d", 0)), 413, "too_large");
}
