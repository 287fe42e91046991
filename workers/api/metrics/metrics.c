#include "workers/api/metrics/metrics.h"

#include <inttypes.h>

#include "common/json.h"
#include "common/version.h"
#include "workers/api/metrics/series.h"

enum {
    OUTCOMES,
    QUEUE_WAIT,
    TURN_TIME,
    MODEL_CALLS,
    MODEL_RETRIES,
    FIRST_TOKEN,
    MODEL_TIME,
    TOKENS,
    TOOL_CALLS,
    TOOL_TIME,
    UNKNOWN_OUTCOMES,
    LISTINGS,
    SPANS,
};

#define COUNTER(title, text, ...)                                                                  \
    {                                                                                              \
        .name = "turnq_" title "_total", .help = (text), .labels = { __VA_ARGS__ }                 \
    }
#define HISTOGRAM(title, text, label)                                                              \
    {                                                                                              \
        .name = "turnq_" title "_seconds", .help = (text), .labels = { label },                    \
        .is_histogram = true                                                                       \
    }

static struct family families[] = {
    [OUTCOMES] = COUNTER("turn_outcomes", "How turns left a worker.", "agent", "outcome"),
    [QUEUE_WAIT] = HISTOGRAM("queue_wait", "From being due to being claimed.", "agent"),
    [TURN_TIME] = HISTOGRAM("turn_duration", "How long a worker held a turn.", "agent"),
    [MODEL_CALLS] = COUNTER("model_calls", "Model calls.", "model", "outcome"),
    [MODEL_RETRIES] = COUNTER("model_retries", "Model calls that followed a failed one.", "model"),
    [FIRST_TOKEN] = HISTOGRAM("first_token", "From a model call to its first output.", "model"),
    [MODEL_TIME] = HISTOGRAM("model_call_duration", "How long good model calls took.", "model"),
    [TOKENS] = COUNTER("tokens", "Tokens, also of calls that failed.", "model", "type"),
    [TOOL_CALLS] = COUNTER("tool_calls", "Tool calls.", "server", "outcome"),
    [TOOL_TIME] = HISTOGRAM("tool_call_duration", "How long tool calls took.", "server"),
    [UNKNOWN_OUTCOMES] =
        COUNTER("unknown_outcomes", "Tool calls that may or may not have run.", "server"),
    [LISTINGS] = COUNTER("tool_listings", "Listings of a server's tools.", "server", "outcome"),
    [SPANS] = COUNTER("trace_spans", "Spans that were exported or dropped.", "outcome"),
};

static const struct token_type {
    const char *label, *member;
} token_types[] = {
    { "input", "input_tokens" },
    { "output", "output_tokens" },
    { "cache_read", "cache_read_input_tokens" },
    { "cache_creation", "cache_creation_input_tokens" },
};

void metrics_start(const struct config *config)
{
    for (size_t i = 0; i < config->agent_count; i++) {
        const struct agent_config *agent = &config->agents[i];
        family_count(&families[OUTCOMES], str_of(agent->name), str_of("completed"), 0);
        family_count(&families[MODEL_CALLS], str_of(agent->model), str_of("ok"), 0);
        family_count(&families[MODEL_RETRIES], str_of(agent->model), NO_STR, 0);
        for (size_t k = 0; k < agent->sources.count; k++)
            family_count(&families[UNKNOWN_OUTCOMES], str_of(agent->sources.items[k]), NO_STR, 0);
    }
    if (config->api.otlp_url)
        metrics_count_spans("dropped", 0);
}

void metrics_count_spans(const char *outcome, int64_t count)
{
    family_count(&families[SPANS], str_of(outcome), NO_STR, count);
}

static int64_t number(struct str object, const char *key)
{
    return json_int(json_get(object, key), 0);
}

/* Valid until `text` next changes. */
static struct str decoded(struct buf *text, struct str object, const char *key)
{
    json_decode(text, json_get(object, key));
    return buf_str(text);
}

/* A good call's outcome is its stop reason, which is the provider's word and so is no label. */
static void take_model_call(struct str span, bool failed, bool is_retry)
{
    AUTO_BUF name = { 0 };
    struct str model = decoded(&name, span, "name"), usage = json_get(span, "usage");
    family_count(&families[MODEL_CALLS], model,
                 failed ? json_inside(json_get(span, "outcome")) : str_of("ok"), 1);
    if (is_retry)
        family_count(&families[MODEL_RETRIES], model, NO_STR, 1);
    if (!failed)
        family_observe(&families[MODEL_TIME], model, number(span, "ms"));
    int64_t first_token_ms = json_int(json_get(span, "first_token_ms"), -1);
    if (first_token_ms >= 0)
        family_observe(&families[FIRST_TOKEN], model, first_token_ms);
    for (size_t i = 0; i < COUNT(token_types); i++)
        family_count(&families[TOKENS], model, str_of(token_types[i].label),
                     number(usage, token_types[i].member));
}

static void take_errand(struct str span, bool is_listing)
{
    AUTO_BUF name = { 0 };
    struct str server = decoded(&name, span, "server");
    struct str outcome = json_inside(json_get(span, "outcome"));
    family_count(&families[is_listing ? LISTINGS : TOOL_CALLS], server, outcome, 1);
    if (!is_listing)
        family_observe(&families[TOOL_TIME], server, number(span, "ms"));
}

void metrics_take_report(struct str report)
{
    AUTO_BUF name = { 0 };
    struct str agent = decoded(&name, report, "agent"); /* Empty if the config has no such one. */
    family_count(&families[OUTCOMES], agent, json_inside(json_get(report, "outcome")), 1);
    family_observe(&families[QUEUE_WAIT], agent, number(report, "waited_ms"));
    family_observe(&families[TURN_TIME], agent, number(report, "ms"));
    bool model_failed = false;
    JSON_EACH(span, json_get(report, "spans")) {
        struct str kind = json_get(span.value, "kind");
        if (json_is(kind, "model")) {
            bool is_retry = model_failed;
            model_failed = json_true(json_get(span.value, "failed"));
            take_model_call(span.value, model_failed, is_retry);
        } else {
            take_errand(span.value, json_is(kind, "list"));
        }
    }
    JSON_EACH(server, json_get(report, "unknown_at")) {
        AUTO_FREE char *text = json_strdup(server.value);
        family_count(&families[UNKNOWN_OUTCOMES], str_of(text), NO_STR, 1);
    }
}

static void write_one(struct buf *out, const char *name, const char *help, int64_t value)
{
    write_heading(out, name, help);
    buf_addf(out, "%s %" PRId64 "\n", name, value);
}

static void write_host(struct buf *out, struct str health)
{
    write_heading(out, "turnq_build_info", "The version of turnq.");
    buf_adds(out, "turnq_build_info{version=\"" TURNQ_VERSION "\"} 1\n");
    write_one(out, "turnq_ready", "Whether this host is claiming turns.",
              json_true(json_get(health, "ready")));
    if (!health.p) /* A zero would look like a restart of the counter. */
        return;
    write_one(out, "turnq_draining", "Whether this host is shutting down.",
              json_true(json_get(health, "draining")));
    write_one(out, "turnq_running_turns", "Turns running on this host.", number(health, "running"));
    write_one(out, "turnq_max_running_turns", "The setting `concurrency`.",
              number(health, "concurrency"));
    write_one(out, "turnq_workers", "Worker processes.", number(health, "workers"));
    write_one(out, "turnq_max_workers", "How many worker processes there may be.",
              number(health, "max_workers"));
    write_one(out, "turnq_worker_restarts_total", "Workers that crashed or were killed.",
              number(health, "worker_deaths"));
}

/* A gate on one tenant's or user's own key is their trouble, and not the operator's. */
static void write_holds(struct buf *out, struct str holds)
{
    int64_t counts[2][2] = { 0 };
    JSON_EACH(hold, holds) {
        bool is_partial = json_get(hold.value, "tenant").p || json_get(hold.value, "user").p ||
                          json_get(hold.value, "agent").p;
        counts[json_is(json_get(hold.value, "reason"), "paused")][is_partial]++;
    }
    write_heading(out, "turnq_holds", "Reasons why queued turns are not starting.");
    for (int paused = 0; paused < 2; paused++) {
        for (int partial = 0; partial < 2; partial++)
            buf_addf(out, "turnq_holds{reason=\"%s\",scope=\"%s\"} %" PRId64 "\n",
                     paused ? "paused" : "provider", partial ? "some" : "all",
                     counts[paused][partial]);
    }
}

static void write_fleet(struct buf *out, struct str stats)
{
    static const char *const states[] = { "queued",    "running", "needs_action",
                                          "completed", "failed",  "cancelled" };
    enum { FIRST_ENDED = 3 };
    write_heading(out, "turnq_turns", "The fleet's stored turns.");
    for (size_t i = 0; i < COUNT(states); i++)
        buf_addf(out, "turnq_turns{state=\"%s\"} %" PRId64 "\n", states[i],
                 number(stats, states[i]));
    write_heading(out, "turnq_turns_ended_total", "The fleet's turns that ever ended.");
    for (size_t i = FIRST_ENDED; i < COUNT(states); i++)
        buf_addf(out, "turnq_turns_ended_total{state=\"%s\"} %" PRId64 "\n", states[i],
                 number(json_get(stats, "totals"), states[i]));
    write_one(out, "turnq_delayed_turns", "The fleet's queued turns that are not due yet.",
              number(stats, "delayed"));
    write_heading(out, "turnq_oldest_queued_seconds", "The age of the fleet's backlog.");
    buf_adds(out, "turnq_oldest_queued_seconds");
    write_seconds(out, number(stats, "oldest_queued_ms"));
    write_one(out, "turnq_hosts", "The fleet's live hosts.",
              (int64_t)json_count(json_get(stats, "hosts")));
    write_holds(out, json_get(stats, "holds"));
}

void metrics_write(struct buf *out, struct str health, struct str stats)
{
    write_one(out, "turnq_redis_up", "Whether Redis answered this scrape.", stats.p != NULL);
    if (stats.p)
        write_fleet(out, stats);
    write_host(out, health);
    for (size_t i = 0; i < COUNT(families); i++)
        family_write(out, &families[i]);
}
