/* The app's own tools, those with a url and those without. */
#include <sodium.h>

#include "common/loop.h"
#include "tests/e2e/app_endpoint.h"
#include "tests/e2e/faults.h"

#define SIGNING_KEY "0123456789abcdefghijklmn"
#define SIGNING_SECRET "whsec_MDEyMzQ1Njc4OWFiY2RlZmdoaWprbG1u"
#define TRACEPARENT "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
#define REFUND_SCHEMA                                                                              \
    "{'type':'object','properties':{'order':{'type':'string','pattern':'^never$'},"                \
    "'how':{'enum':['card','credit']},'items':{'type':'array','items':{'type':'object',"           \
    "'required':['sku']}}},'required':['order'],'x-unknown':1}"

static void open_shop(const char *changes)
{
    start_app();
    stage(.idle = true, .config = "{'signing_secret':'" SIGNING_SECRET "','app_tools':{"
                                  "'refund':{'description':'Refunds.','url':'${APP}/refund',"
                                  "'input_schema':" REFUND_SCHEMA "},"
                                  "'pay':{'url':'${APP}/pay'},"
                                  "'look':{'url':'${APP}/look','read_only':true},"
                                  "'tag':{'url':'${APP}/tag','idempotent':true},"
                                  "'ask':{'input_schema':{'type':'object','required':['what']}}}}");
    if (changes)
        reconfigure(changes);
    start_serve();
}

static struct str one_call(const char *tool, const char *input)
{
    return result_text(run_turn(.script = calls("{'call':'%s','input':%s}", tool, input)), 0);
}

static size_t request_count(void)
{
    return json_count(app_requests());
}

TEST(existing_local_tools_still_dispatch_correctly_and_duplicate_names_are_rejected)
{
    open_shop("{'app_tools':{'write':{'url':'${APP}/write'}},"
              "'agents':{'default':{'app_tools':['refund']},'clashing':{'app_tools':['write']}}}");
    struct str turn = run_turn(.script = calls("{'call':'refund','input':{'order':'o-1'}},"
                                               "{'call':'write','input':{'text':'from MCP'}}"));
    assert_json(pluck(at(model_request(0), "tools"), "name"), "['read','write','put','refund']");
    assert_json(at(model_request(0), "tools.3.description"), "'Refunds.'");
    assert_json(at(model_request(0), "tools.3.input_schema"), REFUND_SCHEMA);
    assert_text(result_text(turn, 0), "done");
    assert_text(result_text(turn, 1), "from MCP");
    assert_json(pluck(app_requests(), "path"), "['/refund']");
    assert_json(pluck(mcp_requests("tools/call"), "body.params.name"), "['write']");

    struct str error = at(fail_turn(.more = "{'agent':'clashing'}"), "error");
    assert_json(at(error, "code"), "'duplicate_tool'");
    assert_contains(error, "main");
    assert_contains(error, "app_tools");
    ck_assert_int_eq(tally("model_calls"), 2);
}

TEST(a_call_is_a_signed_post_that_says_whose_it_is)
{
    open_shop(NULL);
    run_turn(.chat = "trip", .more = "{'tenant':'acme','traceparent':'" TRACEPARENT "'}",
             .script = calls("{'call':'refund','input':{'order':'o-1'}}"));
    struct str request = at(app_requests(), "0");
    const char *key = text_at(request, "headers.idempotency-key").p;
    ck_assert_uint_eq(strlen(key), 36);
    assert_json(at(request, "body"),
                fmt("{'tenant':'acme','user':'" ADA "','chat':'trip','tool':'refund',"
                    "'arguments':{'order':'o-1'},'idempotency_key':'%s'}",
                    key));
    assert_json(at(request, "headers.content-type"), "'application/json'");
    assert_starts(text_at(request, "headers.traceparent"), "00-0af7651916cd43dd8448eb211c80319c-");
    assert_signed(request, str_of(SIGNING_KEY));

    one_call("pay", "{}");
    assert_json(at(app_requests(), "1.body.tenant"), "null");
    assert_json(at(app_requests(), "1.body.chat"), "null");
}

TEST(without_a_signing_secret_one_is_made_in_the_state_dir)
{
    open_shop("{'signing_secret':null}");
    one_call("pay", "{}");
    struct str secret = str_trim(read_file("state/signing.secret"));
    secret = str_skip(secret, str_starts(secret, "whsec_") ? strlen("whsec_") : 0);
    unsigned char key[256];
    size_t size;
    ck_assert_int_eq(sodium_base642bin(key, sizeof key, secret.p, secret.n, NULL, &size, NULL,
                                       sodium_base64_VARIANT_ORIGINAL),
                     0);
    assert_signed(at(app_requests(), "0"), (struct str){ (char *)key, size });
}

TEST(bad_arguments_are_named_and_never_sent_and_an_unknown_keyword_rejects_nothing)
{
    open_shop(NULL);
    struct str turn =
        run_turn(.script = calls("{'call':'refund','input':{}},"
                                 "{'call':'refund','input':{'order':7}},"
                                 "{'call':'refund','input':{'order':'o','how':'cash'}},"
                                 "{'call':'refund','input':{'order':'o','items':[{'sku':1},{}]}},"
                                 "{'call':'ask','input':{}},"
                                 "{'call':'refund','input':{'order':'o','extra':true}}"));
    static const char *const faults[] = { "order is required", "order must be of type",
                                          "how must be one of", "items[1].sku is required",
                                          "what is required" };
    for (int i = 0; i < (int)COUNT(faults); i++) {
        assert_json(at(result_text(turn, i), "error"), "'invalid_arguments'");
        assert_starts(text_at(result_text(turn, i), "message"), faults[i]);
    }
    assert_text(result_text(turn, 5), "done");
    ck_assert_uint_eq(request_count(), 1);
}

TEST(an_identical_call_in_one_turn_gets_the_first_result_unless_the_tool_is_read_only)
{
    open_shop(NULL);
    static const char script[] = "[{'content':[{'call':'pay','input':{'a':1,'body':'paid'}},"
                                 "{'call':'pay','input':{'body':'paid','a':1}},"
                                 "{'call':'look','input':{}},{'call':'look','input':{}}]},"
                                 "{'content':[{'call':'pay','input':{'a':1,'body':'paid'}},"
                                 "{'call':'pay','input':{'a':2}}]},'Done.']";
    struct str turn = run_turn(.chat = "c", .script = script);
    assert_text(result_text(turn, 0), "paid");
    assert_starts(result_text(turn, 1), "This call was not run again");
    assert_contains(result_text(turn, 1), "\npaid");
    assert_same(text_at(turn, "messages.4.content.0.content"), result_text(turn, 1));
    ck_assert_uint_eq(json_count(where(app_requests(), "path", "/pay")), 2);
    ck_assert_uint_eq(json_count(where(app_requests(), "path", "/look")), 2);

    run_turn(.chat = "c", .script = calls("{'call':'pay','input':{'a':1,'body':'paid'}}"));
    struct str keys = pluck(where(app_requests(), "path", "/pay"), "body.idempotency_key");
    ck_assert_uint_eq(json_count(keys), 3);
    ck_assert(!str_eq(at(keys, "0"), at(keys, "2")));
}

TEST(mcp_tools_opt_into_deduplication_by_name)
{
    stage(.config = "{'mcpServers':{'main':{'deduplicate':['wr*']}}}");
    struct str turn = run_turn(.script = calls("{'call':'write'},{'call':'write'},"
                                               "{'call':'put'},{'call':'put'}"));
    assert_starts(result_text(turn, 1), "This call was not run again");
    ck_assert_int_eq(tally("calls/write/runs"), 1);
    ck_assert_int_eq(tally("calls/put/runs"), 2);
}

TEST(what_is_safe_is_sent_again_under_the_same_key_and_nothing_else_is)
{
    open_shop(NULL);
    struct str turn =
        run_turn(.script = calls("{'call':'pay','input':{'attempts':[{'status':429},{}]}},"
                                 "{'call':'look','input':{'attempts':[{'status':503},{}]}},"
                                 "{'call':'tag','input':{'attempts':[{'drop':true},{}]}},"
                                 "{'call':'refund','input':{'order':'a','status':503}},"
                                 "{'call':'refund','input':{'order':'b','drop':true}}"));
    static const char *const resent[] = { "/pay", "/look", "/tag" };
    for (int i = 0; i < (int)COUNT(resent); i++) {
        struct str keys = pluck(where(app_requests(), "path", resent[i]), "body.idempotency_key");
        assert_text(result_text(turn, i), "done");
        ck_assert_uint_eq(json_count(keys), 2);
        assert_same(at(keys, "1"), at(keys, "0"));
    }
    assert_json(at(result_text(turn, 3), "error"), "'outcome_unknown'");
    assert_json(at(result_text(turn, 4), "error"), "'outcome_unknown'");
    ck_assert_uint_eq(json_count(where(app_requests(), "path", "/refund")), 2);
}

TEST(each_failure_has_its_code_and_the_apps_words)
{
    open_shop(NULL);
    const char *id =
        enqueue(.script = calls("{'call':'pay','input':{'status':404,'body':'No such order.'}},"
                                "{'call':'pay','input':{'status':429,'retry_after':30}},"
                                "{'call':'pay','input':{'status':401}},"
                                "{'call':'pay','input':{'status':307}},"
                                "{'call':'look','input':{'status':503,'retry_after':60}}"));
    struct str turn = await_state(id, "completed");
    assert_json(result_text(turn, 0),
                "{'ok':false,'error':'tool_error','message':"
                "'the app tool \\'pay\\' refused the call (HTTP 404): No such order.'}");
    assert_json(at(result_of(turn, 0), "is_error"), "true");
    assert_json(at(result_text(turn, 1), "error"), "'rate_limited'");
    assert_json(at(result_text(turn, 1), "retry_after"), "30");
    assert_json(at(result_text(turn, 2), "error"), "'unauthorized'");
    assert_contains(result_text(turn, 3), "redirect");
    assert_json(at(result_text(turn, 4), "error"), "'unavailable'");
    assert_json(at(result_text(turn, 4), "retry_after"), "60");
    assert_json(warnings_of(id), "['unauthorized']");
    ck_assert_uint_eq(request_count(), 5);
}

TEST(retries_and_silence_both_end_at_the_tools_time_limit)
{
    open_shop("{'app_tools':{'pay':{'timeout':1500},'look':{'timeout':1500}}}");
    struct str turn = run_turn(.script = calls("{'call':'pay','input':{'hang':true}},"
                                               "{'call':'look','input':{'hang':true}},"
                                               "{'call':'pay','input':{'status':429}}"));
    assert_json(at(result_text(turn, 0), "error"), "'outcome_unknown'");
    assert_contains(result_text(turn, 0), "within 1.5 s");
    assert_json(at(result_text(turn, 1), "error"), "'timeout'");
    assert_json(at(result_text(turn, 2), "error"), "'rate_limited'");
    ck_assert_uint_le(request_count(), 4);
}

TEST(an_app_that_is_down_is_known_not_to_have_run_the_call)
{
    stage(.config = "{'app_tools':{'pay':{'url':'${CLOSED}/pay','timeout':500}}}", .idle = true);
    add_env(fmt("CLOSED=%s", url_of_a_closed_port()));
    start_serve();
    struct str result = one_call("pay", "{}");
    assert_json(at(result, "error"), "'unavailable'");
    assert_contains(result, "could not be reached");
}

TEST(a_reply_of_any_size_is_a_success_within_the_limit)
{
    open_shop("{'limits':{'result_bytes':2048}}");
    struct str turn = run_turn(.script = calls("{'call':'pay','input':{'body':' '}},"
                                               "{'call':'pay','input':{'size':100000}},"
                                               "{'call':'pay','input':{'size':17000000}}"));
    assert_contains(result_text(turn, 0), "no content");
    assert_starts(result_text(turn, 1), "xxxx");
    ck_assert_uint_lt(result_text(turn, 1).n, 2400);
    assert_contains(result_text(turn, 2), "too large to read");
    assert_lacks(at(turn, "messages.2"), "\"is_error\":true");
}

TEST(headers_carry_the_users_secret_which_never_comes_back)
{
    open_shop("{'app_tools':{'pay':{'headers':{'Authorization':'Bearer ${secret.shop}',"
              "'X-User':'${user}'}}}}");
    assert_contains(one_call("pay", "{}"), "turnq secret set --user " ADA " shop");
    ck_assert_uint_eq(request_count(), 0);

    ck_assert_int_eq(turnq_with_input("sh\"op/key", "secret", "set", "--user", ADA, "shop").status,
                     0);
    assert_text(one_call("pay", "{'echo':'authorization'}"), "\"Bearer [redacted]\"");
    assert_contains(one_call("pay", "{'echo':'authorization','status':400}"), "Bearer [redacted]");
    assert_text(text_at(app_requests(), "0.headers.authorization"), "Bearer sh\"op/key");
    assert_json(at(app_requests(), "0.headers.x-user"), "'" ADA "'");
}

TEST(a_crash_or_a_cancel_in_mid_call_sends_nothing_again)
{
    open_shop(NULL);
    const char *id = enqueue(.chat = "c", .script = calls("{'call':'pay','input':{'hang':true}}"));
    await(request_count() == 1);
    kill_worker();
    assert_json(at(result_text(await_state(id, "completed"), 0), "error"), "'outcome_unknown'");

    id = enqueue(.chat = "c", .script = calls("{'call':'tag','input':{'hang':true}}"));
    await(request_count() == 2);
    fcall("cancel", id, NULL);
    assert_contains(chat_goes_on(), "safe to repeat");
    ck_assert_uint_eq(request_count(), 2);
}

TEST(a_tool_without_a_url_is_a_pending_item_that_the_app_answers)
{
    open_shop(NULL);
    const char *id = enqueue(.script = calls("{'call':'ask','input':{'what':'a'}},"
                                             "{'call':'ask','input':{'what':'b'}},"
                                             "{'call':'ask','input':{'what':'a'}}"));
    struct str pending = at(await_state(id, "needs_action"), "pending");
    assert_json(pluck(pending, "kind"), "['app_tool','app_tool']");
    assert_json(pluck(pending, "input"), "[{'what':'a'},{'what':'b'}]");
    ck_assert_uint_eq(text_at(pending, "0.idempotency_key").n, 36);

    assert_starts(answer_item(id, 0, "'action':'approve'"), "invalid_answer");
    answer_item(id, 1, "'action':'error','value':'No GPS.'");
    answer_item(id, 0, "'action':'result','value':{'n':12345678901234567890}");
    struct str turn = await_state(id, "completed");
    assert_text(result_text(turn, 0), "{\"n\":12345678901234567890}");
    assert_json(result_text(turn, 1), "{'ok':false,'error':'tool_error','message':'No GPS.'}");
    assert_starts(result_text(turn, 2), "This call was not run again");
}

TEST(a_chat_that_is_erased_and_begun_again_gets_its_new_agents_tools)
{
    open_shop("{'agents':{'default':{'app_tools':['pay']},'other':{'app_tools':['look']}}}");
    run_turn(.chat = "c");
    ck_assert_int_eq(turnq("forget", "--user", ADA, "--chat", "c").status, 0);
    run_turn(.chat = "c", .more = "{'agent':'other'}");
    assert_json(at(model_request(1), "tools.-1.name"), "'look'");
}

TEST(the_tools_command_lists_them)
{
    open_shop(NULL);
    struct outcome listed = turnq("tools", "--user", ADA, "--json");
    assert_json(pluck(str_trim(listed.out), "name"),
                "['read','write','put','refund','pay','look','tag','ask']");
}

/* Under a new key, this call would fail again. */
#define LOST_TAG "{'call':'tag','input':{'attempts':[{'status':503,'retry_after':60},{}]}}"

TEST(an_idempotent_call_of_unknown_outcome_is_repeated_under_its_first_key)
{
    open_shop(NULL);
    struct str turn =
        run_turn(.script = "[{'content':[" LOST_TAG "]},{'content':[" LOST_TAG "]},'Done.']");
    assert_json(at(turn, "messages.4.content.0.content"), "'done'");

    run_turn(.chat = "c", .script = calls(LOST_TAG));
    assert_text(result_text(run_turn(.chat = "c", .script = calls(LOST_TAG)), 0), "done");

    const char *script = calls("{'call':'tag','input':{'attempts':[{'hang':true},{}]}}");
    const char *id = enqueue(.chat = "c", .script = script);
    await(request_count() == 5);
    fcall("cancel", id, NULL);
    enqueue(.chat = "c", .script = script);
    await(request_count() == 6);
    assert_same(at(app_requests(), "5.body.idempotency_key"),
                at(app_requests(), "4.body.idempotency_key"));
}

TEST_EACH(a_redirect_that_may_follow_the_deed_is_an_unknown_outcome, 2)
{
    open_shop(NULL);
    assert_json(at(one_call("pay", fmt("{'status':%d}", 302 + _i)), "error"), "'outcome_unknown'");
}

static void restart_with(const char *changes)
{
    stop(dispatcher(), SIGTERM);
    reconfigure(changes);
    start_serve();
}

TEST(a_tool_that_is_no_longer_marked_idempotent_is_not_sent_again_in_an_older_chat)
{
    open_shop(NULL);
    run_turn(.chat = "c");
    restart_with("{'app_tools':{'tag':{'idempotent':false}}}");
    struct str turn =
        run_turn(.chat = "c",
                 .script = calls("{'call':'tag','input':{'attempts':[{'drop':true},{}]}}"));
    ck_assert_uint_eq(request_count(), 1);
    assert_json(at(result_text(turn, 0), "error"), "'outcome_unknown'");
}

TEST(what_is_taken_from_an_agent_cannot_be_called_in_its_older_chats)
{
    open_shop(NULL);
    run_turn(.chat = "c");
    restart_with("{'agents':{'default':{'servers':[],'app_tools':['look']}}}");
    struct str turn =
        run_turn(.chat = "c", .script = calls("{'call':'pay'},{'call':'write'},{'call':'look'}"));
    assert_json(pluck(app_requests(), "path"), "['/look']");
    ck_assert_int_eq(tally("calls/write/runs"), 0);
    assert_json(at(result_text(turn, 0), "error"), "'unavailable'");
    assert_same(at(model_request(-1), "tools"), at(model_request(0), "tools"));
}

TEST(a_pending_tool_that_the_app_was_never_shown_did_not_run)
{
    open_shop(NULL);
    const char *id = enqueue(.chat = "c", .script = calls("{'call':'ask','input':{'what':'a'}},"
                                                          "{'call':'pay','input':{'hang':true}}"));
    await(request_count() == 1);
    fcall("cancel", id, NULL);
    assert_contains(at(chat_goes_on(), "2.content.0"), "not_run");
}

/* Python writes NaN by default, and Redis reads it. */
TEST(a_result_that_is_not_quite_json_is_still_a_result)
{
    open_shop(NULL);
    const char *id = enqueue(.script = calls("{'call':'ask','input':{'what':'a'}}"));
    await_state(id, "needs_action");
    answer_item(id, 0, "'action':'result','value':{'paid':true,'fee':NaN}");
    struct str turn = await_state(id, "completed");
    assert_contains(result_text(turn, 0), "\"paid\":true");
    assert_lacks(result_of(turn, 0), "is_error");
}
