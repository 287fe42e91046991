#include "workers/worker/timeline.h"

#include <sodium.h>
#include <stdio.h>

#include "common/json.h"
#include "common/loop.h"

enum { LONGEST_REPORT = 192 * 1024 }; /* A channel's message has a limit. */

static void random_id(char *id, size_t size)
{
    unsigned char bytes[16];
    randombytes_buf(bytes, size / 2);
    sodium_bin2hex(id, size, bytes, size / 2);
}

void timeline_trace(struct timeline *timeline, struct str job)
{
    AUTO_FREE char *given = json_strdup(json_get(job, "traceparent"));
    if (!given)
        random_id(timeline->trace, sizeof timeline->trace);
    else if (strlen(given) != TRACEPARENT_SIZE - 1 || strtol(given + 53, NULL, 16) % 2 == 0 ||
             sscanf(given, "%*2s-%32[^-]-%16[^-]", timeline->trace, timeline->parent) != 2)
        return;
    random_id(timeline->span, sizeof timeline->span);
}

struct span span_start(const struct timeline *timeline)
{
    struct span span = { wall_ms(), now_ms(), "" };
    if (*timeline->span)
        random_id(span.id, sizeof span.id);
    return span;
}

bool span_traceparent(const struct timeline *timeline, const struct span *span,
                      char out[TRACEPARENT_SIZE])
{
    return *span->id &&
           snprintf(out, TRACEPARENT_SIZE, "00-%s-%s-01", timeline->trace, span->id) > 0;
}

static void open_span(struct buf *out, const struct span *span, const char *kind, const char *name,
                      struct str outcome)
{
    json_open(out, NULL, '{');
    json_put_string(out, "kind", kind);
    json_put_string(out, "name", name);
    json_put_int(out, "at", span->at);
    json_put_int(out, "ms", now_ms() - span->started);
    json_put_text(out, "outcome", outcome);
    json_put_string(out, "span", *span->id ? span->id : NULL);
}

void timeline_add_model(struct timeline *timeline, const struct span *span, const char *model,
                        int64_t first_token_at, const struct claude_reply *reply)
{
    struct buf *out = &timeline->spans;
    open_span(out, span, "model", model,
              reply->stop == STOP_FAILED ? str_of(reply->err.code)
                                         : json_inside(reply->stop_reason));
    if (reply->stop == STOP_FAILED)
        json_put_bool(out, "failed", true);
    if (first_token_at)
        json_put_int(out, "first_token_ms", first_token_at - span->started);
    usage_put(out, "usage", &reply->usage);
    buf_adds(out, "},");
}

void timeline_add_errand(struct timeline *timeline, const struct span *span, const char *server,
                         const char *tool, const char *outcome)
{
    open_span(&timeline->spans, span, tool ? "tool" : "list", tool ? tool : server,
              str_of(outcome));
    if (strcmp(outcome, "ok") != 0 && strcmp(outcome, "needs_input") != 0)
        json_put_bool(&timeline->spans, "failed", true);
    json_put_string(&timeline->spans, "server", server);
    buf_adds(&timeline->spans, "},");
}

void timeline_save(struct timeline *timeline, struct batch *batch)
{
    if (timeline->saved < timeline->spans.n)
        batch_add_spans(batch, str_skip(buf_str(&timeline->spans), timeline->saved));
    timeline->saved = timeline->spans.n;
}

void timeline_put_report(struct buf *report, const struct timeline *timeline)
{
    json_put_string(report, "trace", *timeline->span ? timeline->trace : NULL);
    json_put_string(report, "span", *timeline->span ? timeline->span : NULL);
    json_put_string(report, "parent", *timeline->parent ? timeline->parent : NULL);
    AUTO_BUF all = { 0 };
    buf_addf(&all, "[%.*s]", STR_ARG(buf_str(&timeline->spans)));
    json_open(report, "spans", '[');
    JSON_EACH(span, buf_str(&all)) {
        if (report->n < LONGEST_REPORT)
            json_put(report, NULL, span.value);
    }
    json_close(report, ']');
}
