/* Spans, as a collector and an MCP server see them. */
#include "tests/e2e/app_endpoint.h"
#include "tests/e2e/scrape.h"

#define TRACE "0af7651916cd43dd8448eb211c80319c"
#define PARENT "b7ad6b7169203331"
#define WITH_FLAGS(flags) "{'traceparent':'00-" TRACE "-" PARENT "-" flags "'}"
#define EXPORTED "trace_spans_total{outcome='exported'}"
#define DROPPED "trace_spans_total{outcome='dropped'}"

enum { PLAIN_TURN = 3 }; /* Its own span, a listing's and a model call's. */

static void stage_traced(void)
{
    start_app();
    stage_http(.config = "{'otlp':{'url':'${APP}/otlp','headers':{'X-Key':'dummy-otlp-key'}},"
                         "'agents':{'default':{'model':'m'}}}");
}

static struct str spans(void)
{
    AUTO_BUF all = { 0 };
    json_open(&all, NULL, '[');
    JSON_EACH(request, app_requests()) {
        JSON_EACH(span, at(request.value, "body.resourceSpans.0.scopeSpans.0.spans"))
            json_put(&all, NULL, span.value);
    }
    json_close(&all, ']');
    return keep(buf_str(&all));
}

static struct str span_named(const char *name, int nth)
{
    await(at(where(spans(), "name", name), "%d", nth).p);
    return at(where(spans(), "name", name), "%d", nth);
}

static struct str attribute(struct str holder, const char *key)
{
    return at(where(at(holder, "attributes"), "key", key), "0.value");
}

#define assert_attribute(holder, key, text)                                                        \
    assert_json(attribute(holder, key), "{'stringValue':'" text "'}")

static int64_t time_of(struct str span, const char *member)
{
    return strtoll(text_at(span, member).p, NULL, 10);
}

static struct str traceparent_of_the_call(void)
{
    return text_at(mcp_requests("tools/call"), "0.body.params._meta.traceparent");
}

TEST(a_turn_continues_its_jobs_trace_and_hands_it_to_the_server)
{
    stage_traced();
    run_turn(.message = "private", .more = WITH_FLAGS("01"),
             .script = calls("{'call':'read','input':{'text':'private'}}"));
    struct str turn = span_named("invoke_agent default", 0);
    assert_text(text_at(turn, "parentSpanId"), PARENT);
    assert_attribute(turn, "gen_ai.operation.name", "invoke_agent");
    assert_attribute(turn, "gen_ai.agent.name", "default");
    assert_attribute(turn, "turnq.turn.id", "t-1");
    assert_json(pluck(spans(), "name"),
                "['invoke_agent default','tools/list','chat m','execute_tool read','chat m']");
    ck_assert_uint_eq(json_count(where(spans(), "traceId", TRACE)), 5);
    ck_assert_uint_eq(json_count(where(spans(), "parentSpanId", text_at(turn, "spanId").p)), 4);

    struct str model = span_named("chat m", 0), tool = span_named("execute_tool read", 0);
    assert_attribute(model, "gen_ai.provider.name", "anthropic");
    assert_attribute(model, "gen_ai.request.model", "m");
    assert_json(attribute(model, "gen_ai.usage.input_tokens"), "{'intValue':'160'}");
    assert_json(attribute(model, "gen_ai.usage.cache_read.input_tokens"), "{'intValue':'50'}");
    assert_json(attribute(model, "gen_ai.response.finish_reasons"),
                "{'arrayValue':{'values':[{'stringValue':'tool_use'}]}}");
    assert_attribute(tool, "gen_ai.tool.name", "read");
    ck_assert_int_le(time_of(model, "startTimeUnixNano"), time_of(tool, "startTimeUnixNano"));
    ck_assert_int_ge(time_of(turn, "startTimeUnixNano") / 1000000,
                     int_at(get_turn("t-1"), "created_at"));
    assert_text(traceparent_of_the_call(), fmt("00-" TRACE "-%s-01", text_at(tool, "spanId").p));

    struct str request = at(app_requests(), "0");
    ck_assert(json_check(at(request, "body"), NULL));
    assert_text(text_at(request, "path"), "/otlp/v1/traces");
    assert_text(text_at(request, "headers.x-key"), "dummy-otlp-key");
    assert_attribute(at(request, "body.resourceSpans.0.resource"), "service.name", "turnq");
    assert_lacks(request, "private");
    assert_lacks(request, ADA);
}

TEST(an_unsampled_trace_is_passed_on_and_a_job_without_one_starts_one)
{
    stage_traced();
    run_turn(.more = WITH_FLAGS("00"), .script = calls("{'call':'read'}"));
    assert_text(traceparent_of_the_call(), "00-" TRACE "-" PARENT "-00");
    run_turn();
    struct str turn = span_named("invoke_agent default", 0);
    assert_attribute(turn, "turnq.turn.id", "t-2");
    ck_assert_uint_eq(text_at(turn, "traceId").n, 32);
    assert_lacks(turn, "parentSpanId");
    assert_lacks(spans(), TRACE);
}

TEST(without_a_collector_the_jobs_traceparent_goes_on_unchanged)
{
    stage();
    run_turn(.more = WITH_FLAGS("01"), .script = calls("{'call':'read'}"));
    assert_text(traceparent_of_the_call(), "00-" TRACE "-" PARENT "-01");
}

TEST(what_fails_is_marked_with_its_cause)
{
    stage_traced();
    fail_turn(.script = "[[{'status':529},{'content':['No'],'stop':'refusal'}]]");
    assert_json(at(span_named("chat m", 0), "status"), "{'code':2}");
    assert_attribute(span_named("chat m", 0), "error.type", "overloaded");
    assert_attribute(span_named("invoke_agent default", 0), "error.type", "refusal");
    assert_lacks(span_named("tools/list", 0), "status");
}

TEST(a_busy_collector_gets_the_same_batch_again)
{
    stage_traced();
    app_answers("{'status':503}");
    run_turn();
    await(json_count(app_requests()) > 0);
    app_answers("{}");
    await(metric(EXPORTED) == PLAIN_TURN);
    assert_same(at(app_requests(), "-1.body"), at(app_requests(), "0.body"));
    ck_assert_uint_gt(json_count(app_requests()), 1);
    assert_metric(DROPPED, 0);
}

static const struct {
    const char *deed, *cause;
    int dropped;
} REFUSALS[] = {
    { "{'status':400}", "HTTP 400", PLAIN_TURN },
    { "{'status':429,'retry_after':3600}", "HTTP 429", PLAIN_TURN },
    { "{'body':'{\\'partialSuccess\\':{\\'rejectedSpans\\':\\'2\\'}}'}", "rejected them", 2 },
};

TEST_EACH(what_a_collector_refuses_is_dropped_counted_and_logged, COUNT(REFUSALS))
{
    stage_traced();
    app_answers(REFUSALS[_i].deed);
    run_turn();
    await(metric(DROPPED) == REFUSALS[_i].dropped);
    assert_contains(serve_log(), REFUSALS[_i].cause);
    ck_assert_uint_eq(json_count(app_requests()), 1);
}

TEST(a_collector_that_hangs_holds_up_no_turn)
{
    stage_traced();
    app_answers("{'hang':true}");
    run_turn();
    await(json_count(app_requests()) > 0);
    run_turn();
    ck_assert_int_eq(stop(dispatcher(), SIGTERM), 0);
}

TEST(a_host_without_http_sends_its_last_spans_as_it_stops)
{
    start_app();
    stage(.config = "{'otlp':{'url':'${APP}'}}");
    run_turn();
    ck_assert_int_eq(stop(dispatcher(), SIGTERM), 0);
    ck_assert_uint_eq(json_count(spans()), PLAIN_TURN);
}
