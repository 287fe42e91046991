#include "workers/worker/asking.h"

#include <sodium.h>

#include "common/json.h"
#include "common/log.h"

enum { BYTES_PER_TOKEN = 4, MOST_ESTIMATED = 200000, JITTER_MS = 200 };

static void ask_leave(struct asking *asking, struct str report);

static bool is_limited(const struct asking *asking)
{
    return asking->config->anthropic.requests_per_minute ||
           asking->config->anthropic.tokens_per_minute;
}

static bool is_providers_trouble(const struct claude_reply *reply)
{
    return reply->stop == STOP_FAILED && reply->fault == FAULT_NONE &&
           reply->err.cls == ERR_TRANSIENT;
}

static void report_alive(struct asking *asking)
{
    if (asking->gated)
        batch_report(asking->reports, str_of(asking->probing ? "{\"probe\":true}" : "{}"));
    asking->probing = asking->recruited = false;
}

static void report_tokens(struct asking *asking, const struct usage *usage)
{
    AUTO_BUF report = { 0 };
    json_open(&report, NULL, '{');
    /* The provider does not count what it reads from its cache. */
    json_put_int(&report, "tokens",
                 usage->input + usage->cache_creation + usage->output - asking->estimate);
    json_close(&report, '}');
    batch_report(asking->reports, buf_str(&report));
}

static void put_trouble(struct buf *report, const struct asking *asking,
                        const struct claude_reply *reply)
{
    json_open(report, NULL, '{');
    json_put_string(report, "cause", reply->err.code);
    json_put_int(report, "retry_after_ms", reply->retry_after_ms);
    json_put_bool(report, "probe", asking->probing);
    json_put_bool(report, "first", !asking->failed_before);
    json_close(report, '}');
}

static void on_usage(void *arg, const struct usage *so_far)
{
    struct asking *asking = arg;
    report_alive(asking);
    asking->handler->usage(asking->arg, so_far);
}

static void on_delta(void *arg, bool thinking, struct str escaped)
{
    struct asking *asking = arg;
    if (!asking->first_token_at)
        asking->first_token_at = now_ms();
    asking->handler->delta(asking->arg, thinking, escaped);
}

static void on_tool_coming(void *arg, const char *name)
{
    struct asking *asking = arg;
    if (!asking->first_token_at)
        asking->first_token_at = now_ms();
    asking->handler->tool_coming(asking->arg, name);
}

static void on_reply(void *arg, const struct claude_reply *reply)
{
    struct asking *asking = arg;
    AUTO_BUF trouble = { 0 };
    asking->call = NULL;
    timeline_add_model(asking->timeline, &asking->span, asking->request.agent->model,
                       asking->first_token_at, reply);
    if (reply->stop == STOP_FAILED)
        LOG(LOG_WARN, "a model call failed", LOG_TEXT("turn", asking->claim->id),
            LOG_TEXT("code", reply->err.code));
    if (asking->estimate)
        report_tokens(asking, &reply->usage);
    if (is_providers_trouble(reply))
        put_trouble(&trouble, asking, reply);
    else if (asking->probing)
        report_alive(asking);
    asking->failed_before = trouble.n > 0;
    if (trouble.n && asking->recruited) { /* Its tries are the fleet's, so they cost it nothing. */
        ask_leave(asking, buf_str(&trouble));
        return;
    }
    if (trouble.n)
        batch_report(asking->reports, buf_str(&trouble));
    asking->handler->done(asking->arg, reply);
}

static void call_model(struct asking *asking)
{
    static const struct claude_handler handler = { on_usage, on_delta, on_tool_coming, on_reply };
    asking->has_called = true;
    asking->first_token_at = 0;
    asking->span = span_start(asking->timeline);
    asking->call =
        claude_start(asking->config, asking->credentials, &asking->request, &handler, asking);
}

static void after_wait(void *arg)
{
    struct asking *asking = arg;
    if (asking->granted)
        call_model(asking);
    else
        ask_leave(asking, NO_STR);
}

static void on_permit(void *arg, struct str json, const struct err *err)
{
    struct asking *asking = arg;
    bool closed = json_true(json_get(json, "closed"));
    asking->permit = NULL;
    /* After an error the next write will fail too. */
    asking->granted = err || json_true(json_get(json, "granted"));
    asking->probing = closed && asking->granted;
    asking->recruited |= closed && !asking->has_called;
    if (!asking->wait.event)
        timer_init(&asking->wait, after_wait, asking);
    timer_set(&asking->wait, json_int(json_get(json, "wait_ms"), 0) +
                                 (asking->granted ? 0 : randombytes_uniform(JITTER_MS)));
}

static void ask_leave(struct asking *asking, struct str report)
{
    asking->permit =
        store_permit(asking->store, asking->claim, asking->estimate, report, on_permit, asking);
}

void asking_start(struct asking *asking, const struct claude_request *request)
{
    /* Images make the bytes say far too much, hence the cap. The reply corrects it either way. */
    size_t tokens =
        (request->system.n + request->tools.n + request->messages.n) / BYTES_PER_TOKEN + 1;
    asking->estimate = !asking->config->anthropic.tokens_per_minute ? 0
                       : tokens < MOST_ESTIMATED                    ? (int64_t)tokens
                                                                    : MOST_ESTIMATED;
    asking->request = *request;
    asking->probing = false;
    if (asking->gated || is_limited(asking))
        ask_leave(asking, NO_STR);
    else
        call_model(asking);
}

void asking_cancel(struct asking *asking)
{
    redis_cancel(asking->permit);
    claude_cancel(asking->call);
    asking->permit = NULL;
    asking->call = NULL;
    timer_free(&asking->wait);
}
