/* Tool calls over HTTP. */
#include <netinet/in.h>
#include <stdio.h>
#include <unistd.h>

#include "common/url.h"
#include "tests/unit/mcp_rig.h"

#define PROGRESS(fields)                                                                           \
    EVENT("{'method':'notifications/progress','params':{'progressToken':$ID," fields "}}")

TEST(an_event_stream_brings_progress_and_then_the_result)
{
    rig_http(ERA_MODERN);
    RIG_ON("tools/call", .events = "id: 1\r\ndata:\r\n\r\n" EVENT("junk")
                             EVENT("{'id':999,'result':{}}") PROGRESS("'progress':0.5,'total':2")
                                 PROGRESS("'progress':1,'message':'" RIG_KEY "'") DONE_EVENT);
    struct ending *call = rig_call("{}");
    assert_answer(call, "'done'");
    assert_text(buf_str(&call->progress),
                quoted("{'progress':0.5,'total':2},{'progress':1,'message':'[redacted]'}"));
}

TEST(a_flood_of_progress_is_thinned)
{
    rig_http(ERA_MODERN);
    AUTO_BUF flood = { 0 };
    for (int i = 0; i < 2000; i++)
        buf_adds(&flood, PROGRESS("'progress':1"));
    buf_adds(&flood, DONE_EVENT);
    RIG_ON("tools/call", .events = flood.p);
    struct ending *call = rig_call("{}");
    assert_answer(call, "'done'");
    ck_assert_uint_lt(call->progress.n / strlen("{'progress':1},"), 1000);
}

TEST(a_stream_that_ends_after_its_result_leaves_its_connection_for_the_next_call)
{
    rig_http(ERA_MODERN);
    RIG_ON("tools/call", .events = DONE_EVENT, .hold = true);
    assert_answer(rig_call("{}"), "'done'");
    struct seen *first = rig_seen("tools/call", 0);
    rig_release(first, ":\n\n");
    for (int i = 0; i < 10; i++)
        event_base_loop(loop_base(), EVLOOP_NONBLOCK);
    assert_answer(rig_call("{}"), "'done'");
    ck_assert_int_eq(rig_seen("tools/call", 1)->port, first->port);
}

TEST(a_stream_that_stays_open_after_its_result_is_closed)
{
    rig_http(ERA_MODERN);
    RIG_ON("tools/call", .events = DONE_EVENT, .hold = true);
    assert_answer(rig_call("{}"), "'done'");
    rig_close(rig.source);
    RIG_WAIT(rig_seen("tools/call", 0)->abandoned);
}

TEST(a_servers_requests_are_answered_while_the_call_stays_open)
{
    rig_http(ERA_LEGACY);
    RIG_ON("tools/call", .events = EVENT("{'id':$ID,'method':'ping'}"), .hold = true);
    struct ending *call = rig_call_start(rig.source, (struct source_call){ 0 });
    struct seen *pong = rig_seen("response", 0);
    assert_text(pong->body, quoted("{'jsonrpc':'2.0','id':3,'result':{}}"));
    assert_contains(pong->headers, "Mcp-Session-Id: s1\n");
    ck_assert(!call->done);
    rig_release(rig_seen("tools/call", 0),
                EVENT("[{'id':$ID,'result':" DONE "},{'id':'x','method':'roots/list'}]"));
    assert_answer(rig_await(call), "'done'");
    assert_contains(rig_seen("response", 1)->body, quoted("'id':'x','error':{'code':-32601"));
}

TEST(a_legacy_stream_is_resumed_from_its_last_event_and_not_posted_again)
{
    rig_http(ERA_LEGACY);
    RIG_ON("tools/call", .events = "id: e1\nretry: 10\ndata:\n\nid: torn\ndata: {");
    RIG_ON("GET", .events = "id: e2\ndata:\n\n");
    RIG_ON("GET", .events = DONE_EVENT);
    assert_answer(rig_call("{}"), "'done'");
    assert_text(rig_trace(), OPENING " tools/call GET GET");
    assert_contains(rig_seen("GET", 0)->headers, "Last-Event-ID: e1\n");
    assert_contains(rig_seen("GET", 1)->headers, "Last-Event-ID: e2\n");
    assert_contains(rig_seen("GET", 1)->headers, "Mcp-Session-Id: s1\nX-Api-Key: " RIG_KEY);
}

TEST_EACH(a_resume_that_fails_leaves_the_outcome_unknown, 2)
{
    rig_http(ERA_LEGACY);
    RIG_ON("tools/call", .events = "id: e1\nretry: 10\ndata:\n\n");
    RIG_ON("GET", .times = 99, .status = _i ? 404 : 200);
    assert_ending(rig_call("{}"), CALL_UNKNOWN, "unavailable");
    ck_assert_uint_eq(rig_count("tools/call"), 1);
}

static const struct {
    struct canned answer;
    enum call_outcome outcome;
    const char *code, *words;
} failures[] = {
    { { .drop = true }, CALL_UNKNOWN, "unavailable", "broke off" },
    { { .events = "id: 1\ndata:\n\n" }, CALL_UNKNOWN, "unavailable", "broke off" },
    { { .status = 502, .body = "<html>" }, CALL_UNKNOWN, "unavailable", "(HTTP 502)" },
    { { .body = "<html>" }, CALL_UNKNOWN, "protocol_error", "no JSON-RPC response" },
    { { .result = "7" }, CALL_UNKNOWN, "protocol_error", "no result" },
    { { .result = "{'resultType':'task'}" }, CALL_UNKNOWN, "protocol_error", "unknown type" },
    { { .error = "{'code':-32603,'message':'Oops'}" }, CALL_UNKNOWN, "tool_error", ": Oops" },
    { { .error = "{'code':-32602,'message':'No " RIG_KEY "'}" },
      CALL_FAILED,
      "invalid_arguments",
      ": No [redacted]" },
    { { .status = 413 }, CALL_FAILED, "invalid_arguments", "(HTTP 413)" },
    { { .status = 401 }, CALL_FAILED, "unauthorized", "401" },
    { { .status = 302, .header = "Location", .value = "/login" },
      CALL_UNKNOWN,
      "protocol_error",
      "redirects" },
    { { .result = "{'resultType':'input_required','inputRequests':{'a':{'method':'roots/list'}}}" },
      CALL_UNKNOWN,
      "protocol_error",
      "does not offer" },
};

TEST_EACH(a_failed_call_with_side_effects_is_sent_once_and_explained, COUNT(failures))
{
    rig_http(ERA_MODERN);
    struct canned answer = failures[_i].answer;
    answer.on = "tools/call";
    rig_on(answer);
    struct ending *call = rig_call("{}");
    assert_ending(call, failures[_i].outcome, failures[_i].code);
    assert_contains(str_of(call->err.message), failures[_i].words);
    assert_contains(str_of(call->err.message), "\"notes\"");
    ck_assert(!strstr(call->err.message, "127.0.0.1"));
    assert_text(rig_trace(), "server/discover tools/call");
}

TEST(a_repeatable_call_is_sent_again_under_the_same_key)
{
    rig_http(ERA_MODERN);
    RIG_ON("tools/call", .drop = true);
    assert_answer(rig_call_repeatable("{}"), "'done'");
    assert_contains(rig_seen("tools/call", 1)->headers, "Idempotency-Key: idem-1\n");
}

TEST(a_call_that_may_have_run_once_stays_unknown_when_its_resend_is_refused)
{
    rig_http(ERA_MODERN);
    RIG_ON("tools/call", .status = 500);
    RIG_ON("tools/call", .status = 413);
    assert_ending(rig_call_repeatable("{}"), CALL_UNKNOWN, "invalid_arguments");
}

TEST(a_short_rate_limit_is_waited_out_and_a_long_one_passed_on)
{
    rig_http(ERA_MODERN);
    RIG_ON("tools/call", .status = 429);
    RIG_ON("tools/call", .status = 429, .header = "Retry-After", .value = "120");
    struct ending *call = rig_call("{}");
    assert_ending(call, CALL_FAILED, "rate_limited");
    ck_assert_int_eq(call->retry_after_ms, 120000);
    ck_assert_uint_eq(rig_count("tools/call"), 2);
}

TEST(a_server_that_cannot_be_reached_has_not_run_the_call)
{
    rig_http(ERA_MODERN);
    int deaf = socket(AF_INET, SOCK_STREAM, 0); /* Bound, so that the port is ours. */
    struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    socklen_t size = sizeof address;
    ck_assert_int_eq(bind(deaf, (struct sockaddr *)&address, size), 0);
    getsockname(deaf, (struct sockaddr *)&address, &size);
    AUTO_FREE char *url = xprintf("http://127.0.0.1:%d/", ntohs(address.sin_port));
    rig.server.url = url;
    rig.server.tool_ms = 2000;
    assert_ending(rig_call("{}"), CALL_FAILED, "unavailable");
    close(deaf);
}

TEST(an_unusable_credential_is_reported_as_it_is_and_nothing_is_sent)
{
    rig_http(ERA_MODERN);
    rig.server.headers.items[0].value = "two\nlines";
    assert_ending(rig_call("{}"), CALL_FAILED, "invalid_secret");
    ck_assert_uint_eq(rig_trace().n, 0);
}

TEST(a_call_that_takes_too_long_is_unknown_and_the_server_is_told)
{
    rig_http(ERA_LEGACY);
    ck_assert(rig_list()->listed);
    rig.server.tool_ms = 500;
    RIG_ON("tools/call", .hold = true);
    assert_ending(rig_call("{}"), CALL_UNKNOWN, "timeout");
    rig_close(rig.source);
    assert_text(rig_trace(), OPENING " tools/list tools/call notifications/cancelled DELETE");
}

TEST(a_call_that_times_out_before_the_session_opens_has_not_run)
{
    rig_http(ERA_LEGACY);
    rig.server.tool_ms = 100;
    RIG_ON("initialize", .events = ":\n\n", .hold = true);
    assert_ending(rig_call("{}"), CALL_FAILED, "timeout");
    rig_release(rig_seen("initialize", 0), ":\n\n");
}

TEST_EACH(cancelling_tells_the_server_in_its_eras_way, 2)
{
    rig_http(_i ? ERA_MODERN : ERA_LEGACY);
    RIG_ON("tools/call", .events = ":\n\n", .hold = true);
    struct ending *call = rig_call_start(rig.source, (struct source_call){ 0 });
    struct seen *held = rig_seen("tools/call", 0);
    rig.source->methods->cancel(rig.source, call->op);
    rig_close(rig.source);
    RIG_WAIT(held->abandoned);
    ck_assert(!call->done);
    assert_text(rig_trace(), _i ? "server/discover tools/call"
                                : OPENING " tools/call notifications/cancelled DELETE");
    if (!_i)
        assert_contains(rig_seen("notifications/cancelled", 0)->body, "\"requestId\":3");
}

/* Each round lets the loop run a little further, until the call has ended by itself. */
TEST(a_call_may_be_cancelled_at_any_moment_and_leaves_no_session_behind)
{
    rig_http(ERA_LEGACY);
    for (int steps = 0;; steps++) {
        struct source *source = rig_source();
        struct ending *call = rig_call_start(source, (struct source_call){ 0 });
        for (int i = 0; i < steps && !call->done; i++)
            event_base_loop(loop_base(), EVLOOP_ONCE);
        if (!call->done)
            source->methods->cancel(source, call->op);
        rig_close(source);
        ck_assert_uint_eq(rig_count("DELETE"), rig_count("initialize"));
        if (call->done)
            break;
    }
}

TEST(a_redirect_within_the_origin_is_followed_but_not_for_ever)
{
    rig_http(ERA_MODERN);
    RIG_ON("tools/call", .status = 307, .header = "Location", .value = "/mcp/v2");
    assert_answer(rig_call("{}"), "'done'");
    assert_text(rig_seen("tools/call", 1)->path, "/mcp/v2");
    assert_contains(rig_seen("tools/call", 1)->headers, RIG_KEY);
    RIG_ON("tools/call", .times = 99, .status = 308, .header = "Location", .value = "/mcp");
    assert_ending(rig_call("{}"), CALL_FAILED, "protocol_error");
    ck_assert_uint_eq(rig_count("tools/call"), 2 + 4);
}

TEST(no_redirect_leads_to_another_scheme_host_or_port)
{
    static const char *const elsewhere[] = { "http://a.test/mcp",
                                             "https://b.test/mcp",
                                             "https://a.test:444/",
                                             "//b.test/mcp",
                                             "https://a.test@b.test",
                                             "http://a.test:443/",
                                             NULL };
    for (size_t i = 0; i < COUNT(elsewhere); i++)
        ck_assert_ptr_null(url_redirect_target("https://a.test/mcp/", elsewhere[i]));
    AUTO_FREE char *same = url_redirect_target("https://a.test/mcp/", "https://A.test:443/mcp");
    ck_assert_ptr_nonnull(same);
}

TEST(a_header_mismatch_lists_the_tools_again_and_retries_once)
{
    rig_http(ERA_MODERN);
    RIG_ON("tools/call", .status = 400, .error = "{'code':-32020}");
    RIG_ON("tools/list", .result = "{'tools':[{'name':'save','inputSchema':{'properties':"
                                   "{'r':{'type':'string','x-mcp-header':'Region'}}}}]}");
    assert_answer(rig_call("{'r':'eu'}"), "'done'");
    assert_contains(rig_seen("tools/call", 1)->headers, "Mcp-Param-Region: eu\n");
    RIG_ON("tools/call", .times = 9, .status = 400, .error = "{'code':-32020}");
    assert_ending(rig_call("{}"), CALL_FAILED, "protocol_error");
    ck_assert_uint_eq(rig_count("tools/call"), 4);
}

#define QUESTIONS "{'who':{'method':'elicitation/create','params':{'message':'Who?'}}}"

TEST(questions_go_to_the_caller_and_its_answers_go_back_with_the_state)
{
    rig_http(ERA_MODERN);
    RIG_ON("tools/call", .result = "{'resultType':'input_required','requestState':'one',"
                                   "'inputRequests':" QUESTIONS "}");
    RIG_ON("tools/call", .result = "{'resultType':'input_required','requestState':'two'}");
    struct ending *asked = rig_call("{}");
    ck_assert_int_eq(asked->outcome, CALL_NEEDS_INPUT);
    assert_text(asked->questions, quoted(QUESTIONS));
    struct source_call again = { .answers = str_of(quoted("{'who':{'action':'decline'}}")),
                                 .state = asked->state };
    assert_answer(rig_await(rig_call_start(rig.source, again)), "'done'");
    assert_contains(rig_seen("tools/call", 1)->body,
                    quoted("'inputResponses':{'who':{'action':'decline'}},'requestState':'one'"));
    assert_contains(rig_seen("tools/call", 2)->body, quoted("'arguments':{},'requestState':'two'"));
}

TEST(answers_are_not_sent_to_a_legacy_server_which_would_start_the_tool_afresh)
{
    rig_http(ERA_LEGACY);
    struct source_call again = { .state = str_of("\"one\"") };
    assert_ending(rig_await(rig_call_start(rig.source, again)), CALL_FAILED, "protocol_error");
    ck_assert_uint_eq(rig_count("tools/call"), 0);
}

TEST(rounds_that_ask_nothing_are_capped)
{
    rig_http(ERA_MODERN);
    RIG_ON("tools/call", .times = 99,
           .result = "{'resultType':'input_required','requestState':'again'}");
    assert_ending(rig_call("{}"), CALL_UNKNOWN, "protocol_error");
    ck_assert_uint_eq(rig_count("tools/call"), 11);
}

TEST(a_result_is_mended_redacted_and_its_ignored_arguments_become_a_warning)
{
    rig_http(ERA_LEGACY);
    RIG_ON("tools/call",
           .result = "{'isError':true,'content':[{'type':'text','text':'\xff\\ud83d " RIG_KEY "'}],"
                     "'_meta':{'caylex/ignored_arguments':{'fields':['colour']}}}");
    struct ending *call = rig_call("{}");
    assert_answer(call, "'\\ufffd\\ufffd [redacted]'");
    ck_assert(call->is_error);
    assert_contains(call->warnings, quoted("[{'code':'ignored_arguments','message':"));
    assert_contains(call->warnings, "colour");
}

TEST_EACH(a_huge_reply_is_cut_off_while_it_is_read, 2)
{
    enum { SIZE = 33 * 1024 * 1024 };
    rig_http(ERA_MODERN);
    AUTO_BUF huge = { 0 };
    buf_adds(&huge, "data: ");
    memset(buf_extend(&huge, SIZE), 'x', SIZE);
    RIG_ON("tools/call", .body = _i ? huge.p : NULL, .events = _i ? NULL : huge.p);
    struct ending *call = rig_call_repeatable("{}");
    assert_ending(call, CALL_FAILED, "result_too_large");
    assert_contains(str_of(call->err.message), "ran the call");
    ck_assert_uint_eq(rig_count("tools/call"), 1);
}
