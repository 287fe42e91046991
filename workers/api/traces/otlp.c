#include "workers/api/traces/otlp.h"

#include <inttypes.h>

#include "common/json.h"
#include "common/version.h"

enum span_kind { KIND_INTERNAL = 1, KIND_CLIENT = 3 };
enum { STATUS_ERROR = 2 };

static void open_attribute(struct buf *out, const char *key)
{
    json_open(out, NULL, '{');
    json_put_string(out, "key", key);
    json_open(out, "value", '{');
}

static void put_json_attribute(struct buf *out, const char *key, struct str string)
{
    if (!string.p)
        return;
    open_attribute(out, key);
    json_put(out, "stringValue", string);
    buf_adds(out, "}}");
}

static void put_text_attribute(struct buf *out, const char *key, const char *text)
{
    open_attribute(out, key);
    json_put_string(out, "stringValue", text);
    buf_adds(out, "}}");
}

static void put_int_attribute(struct buf *out, const char *key, int64_t value)
{
    open_attribute(out, key);
    buf_addf(out, "\"intValue\":\"%" PRId64 "\"}}", value);
}

static int64_t number(struct str object, const char *key)
{
    return json_int(json_get(object, key), 0);
}

struct heading {
    struct str trace, parent;
    enum span_kind kind;
    const char *operation;
    struct str subject; /* It follows the operation in the span's name. */
};

/* `span` is a report or one of its spans. Leaves the attributes open. */
static void open_span(struct buf *out, struct str span, const struct heading *heading)
{
    int64_t at = number(span, "at");
    json_open(out, NULL, '{');
    json_put(out, "traceId", heading->trace);
    json_put(out, "spanId", json_get(span, "span"));
    json_put(out, "parentSpanId", heading->parent);
    buf_addf(out,
             ",\"name\":\"%s%s%.*s\",\"kind\":%d,\"startTimeUnixNano\":\"%" PRId64
             "000000\",\"endTimeUnixNano\":\"%" PRId64 "000000\"",
             heading->operation, heading->subject.p ? " " : "",
             STR_ARG(json_inside(heading->subject)), heading->kind, at, at + number(span, "ms"));
    json_open(out, "attributes", '[');
}

static void close_span(struct buf *out, struct str outcome, bool failed)
{
    put_json_attribute(out, failed ? "error.type" : "turnq.outcome", outcome);
    json_close(out, ']');
    if (failed)
        buf_addf(out, ",\"status\":{\"code\":%d}", STATUS_ERROR);
    json_close(out, '}');
}

static void put_model_attributes(struct buf *out, struct str span)
{
    struct str usage = json_get(span, "usage");
    int64_t read = number(usage, "cache_read_input_tokens");
    int64_t created = number(usage, "cache_creation_input_tokens");
    put_text_attribute(out, "gen_ai.operation.name", "chat");
    put_text_attribute(out, "gen_ai.provider.name", "anthropic");
    put_json_attribute(out, "gen_ai.request.model", json_get(span, "name"));
    /* The conventions count cached tokens as input; the Messages API does not. */
    put_int_attribute(out, "gen_ai.usage.input_tokens",
                      number(usage, "input_tokens") + read + created);
    put_int_attribute(out, "gen_ai.usage.output_tokens", number(usage, "output_tokens"));
    put_int_attribute(out, "gen_ai.usage.cache_read.input_tokens", read);
    put_int_attribute(out, "gen_ai.usage.cache_creation.input_tokens", created);
    if (json_get(span, "first_token_ms").p) {
        open_attribute(out, "gen_ai.response.time_to_first_chunk");
        buf_addf(out, "\"doubleValue\":%.3f}}", (double)number(span, "first_token_ms") / 1000);
    }
    if (!json_true(json_get(span, "failed"))) {
        open_attribute(out, "gen_ai.response.finish_reasons");
        buf_addf(out, "\"arrayValue\":{\"values\":[{\"stringValue\":%.*s}]}}}",
                 STR_ARG(json_get(span, "outcome")));
    }
}

static void put_child(struct buf *out, struct str span, struct str trace, struct str turn)
{
    struct str kind = json_get(span, "kind"), name = json_get(span, "name");
    if (json_is(kind, "model")) {
        open_span(out, span, &(struct heading){ trace, turn, KIND_CLIENT, "chat", name });
        put_model_attributes(out, span);
    } else if (json_is(kind, "tool")) {
        open_span(out, span, &(struct heading){ trace, turn, KIND_CLIENT, "execute_tool", name });
        put_text_attribute(out, "gen_ai.operation.name", "execute_tool");
        put_json_attribute(out, "gen_ai.tool.name", name);
    } else {
        open_span(out, span, &(struct heading){ trace, turn, KIND_CLIENT, "tools/list", NO_STR });
    }
    put_json_attribute(out, "turnq.server", json_get(span, "server"));
    close_span(out, json_get(span, "outcome"), json_true(json_get(span, "failed")));
}

static bool is_failure(struct str outcome)
{
    return !json_is(outcome, "completed") && !json_is(outcome, "needs_action") &&
           !json_is(outcome, "handed_over") && !json_is(outcome, "stopped");
}

size_t otlp_put_spans(struct buf *spans, struct str report)
{
    struct str trace = json_get(report, "trace");
    if (!trace.p)
        return 0;
    struct str turn = json_get(report, "span"), agent = json_get(report, "agent");
    struct str outcome = json_get(report, "outcome");
    open_span(spans, report,
              &(struct heading){ trace, json_get(report, "parent"), KIND_INTERNAL, "invoke_agent",
                                 agent });
    put_text_attribute(spans, "gen_ai.operation.name", "invoke_agent");
    put_text_attribute(spans, "gen_ai.provider.name", "anthropic");
    put_json_attribute(spans, "gen_ai.agent.name", agent);
    put_json_attribute(spans, "gen_ai.request.model", json_get(report, "model"));
    put_json_attribute(spans, "turnq.turn.id", json_get(report, "id"));
    put_int_attribute(spans, "turnq.queue_wait_ms", number(report, "waited_ms"));
    close_span(spans, outcome, is_failure(outcome));
    size_t count = 1;
    JSON_EACH(span, json_get(report, "spans")) {
        put_child(spans, span.value, trace, turn);
        count++;
    }
    return count;
}

void otlp_put_opening(struct buf *out, const char *namespace, const char *host)
{
    buf_adds(out, "{\"resourceSpans\":[{\"resource\":{\"attributes\":[");
    put_text_attribute(out, "service.name", "turnq");
    put_text_attribute(out, "service.version", TURNQ_VERSION);
    put_text_attribute(out, "host.name", host);
    put_text_attribute(out, "turnq.namespace", namespace);
    buf_adds(out, "]},\"scopeSpans\":[{\"scope\":{\"name\":\"turnq\"},\"spans\":[");
}
