/* workers/api/traces/export.c: sending spans to an OTLP/HTTP collector, a batch at a time.
 * Nothing waits for the collector: what it cannot take is dropped, counted and logged. */
#include <limits.h>
#include <unistd.h>

#include "common/http.h"
#include "common/log.h"
#include "common/loop.h"
#include "workers/api/metrics/metrics.h"
#include "workers/api/route.h"
#include "workers/api/traces/otlp.h"

enum {
    GATHER_MS = 1000,
    FULL_BATCH = 512 * 1024, /* So much is sent without waiting for more. */
    MOST_WAITING = 4 * 1024 * 1024,
    EXPORT_MS = 10000,
    MOST_TRIES = 5,
    LONGEST_RETRY_MS = 30000,
    LONGEST_REPLY = 4096,
};

struct spans {
    struct buf json;
    int64_t count;
};

static struct buf opening, answer;
static struct spans waiting, sending; /* `sending` is in `call`, or waits to be tried again. */
static struct http_call *call;
static struct timer next; /* With a call, its time limit; otherwise when to send. */
static int tries;

static void drop(int64_t count, const char *cause)
{
    metrics_count_spans("dropped", count);
    LOG(LOG_WARN, "dropped trace spans", LOG_NUMBER("spans", count), LOG_TEXT("cause", cause));
}

static void schedule(void)
{
    if (waiting.count)
        timer_set(&next, api.stopping || waiting.json.n >= FULL_BATCH ? 0 : GATHER_MS);
    else if (api.stopping)
        api_release();
}

static void end_batch(void)
{
    buf_free(&sending.json);
    sending.count = tries = 0;
    timer_clear(&next);
    schedule();
}

static void fail_try(const char *cause, bool may_pass, int64_t retry_after_ms)
{
    if (may_pass && tries < MOST_TRIES && !api.stopping && retry_after_ms <= LONGEST_RETRY_MS) {
        timer_set(&next, retry_after_ms ? retry_after_ms : backoff_ms(tries));
        return;
    }
    drop(sending.count, cause);
    end_batch();
}

static void on_data(UNUSED void *arg, struct str bytes)
{
    if (answer.n + bytes.n <= LONGEST_REPLY)
        buf_add(&answer, bytes);
}

/* OTLP writes a 64-bit number as a string, and lets its readers take either. */
static int64_t count_rejected(void)
{
    struct str body = str_trim(buf_str(&answer));
    if (!body.n || !json_check(body, NULL))
        return 0;
    struct str given = json_get(json_get(body, "partialSuccess"), "rejectedSpans");
    int64_t count = given.p ? strtoll(given.p + (*given.p == '"'), NULL, 10) : 0;
    return count < 0 ? 0 : count > sending.count ? sending.count : count;
}

static void on_done(UNUSED void *arg, UNUSED enum http_outcome outcome, const struct err *err)
{
    long status = http_status(call);
    int64_t retry_after_ms = http_retry_after_ms(call);
    call = NULL;
    if (status / 100 == 2) {
        int64_t rejected = count_rejected();
        if (rejected)
            drop(rejected, "the collector rejected them");
        metrics_count_spans("exported", sending.count - rejected);
        end_batch();
    } else if (err) {
        fail_try(err->message, true, 0);
    } else {
        AUTO_FREE char *cause = xprintf("the collector answered HTTP %ld", status);
        fail_try(cause, status == 429 || (status >= 502 && status <= 504), retry_after_ms);
    }
}

static struct curl_slist *make_headers(void)
{
    struct curl_slist *headers = NULL;
    http_add_header(&headers, "Content-Type", "application/json");
    for (size_t i = 0; i < api.config->api.otlp_headers.count; i++) {
        const struct pair *header = &api.config->api.otlp_headers.items[i];
        http_add_header(&headers, header->name, header->value);
    }
    return headers;
}

static void send_batch(void)
{
    static const struct http_handler handler = { on_data, on_done };
    static struct str body[3];
    if (!sending.count) {
        sending = waiting;
        waiting = (struct spans){ 0 };
    }
    body[0] = buf_str(&opening);
    body[1] = buf_str(&sending.json);
    body[2] = str_of(OTLP_CLOSING);
    AUTO_FREE char *url = xprintf("%s/v1/traces", api.config->api.otlp_url);
    struct http_request request = {
        .method = "POST", .url = url, .headers = make_headers(), .body = body, .pieces = COUNT(body)
    };
    tries++;
    buf_free(&answer);
    call = http_start(&request, &handler, NULL);
    timer_set(&next, EXPORT_MS);
}

static void on_time(UNUSED void *arg)
{
    if (!call) {
        send_batch();
        return;
    }
    http_cancel(call);
    call = NULL;
    fail_try("the collector did not answer in time", true, 0);
}

static void on_start(void)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    otlp_put_opening(&opening, api.config->namespace, host);
    timer_init(&next, on_time, NULL);
}

static void on_report(struct str report)
{
    if (!api.config->api.otlp_url) /* A worker may have begun the turn before a reload. */
        return;
    size_t before = waiting.json.n;
    int64_t count = (int64_t)otlp_put_spans(&waiting.json, report);
    if (!count)
        return;
    if (before && waiting.json.n > MOST_WAITING) { /* The batch that is stuck will be logged. */
        buf_cut(&waiting.json, before);
        metrics_count_spans("dropped", count);
        return;
    }
    waiting.count += count;
    if (!sending.count && (!before || waiting.json.n >= FULL_BATCH))
        schedule();
}

/* What is waiting gets one try, at once. */
static void on_stop(void)
{
    api_hold();
    if (!sending.count)
        schedule();
    else if (!call)
        timer_set(&next, 0);
}

API_HOOKS(traces) = { .start = on_start, .report = on_report, .stop = on_stop };
