#include "workers/tools/app_call.h"

#include "common/http.h"
#include "common/json.h"
#include "common/loop.h"
#include "common/signing.h"
#include "workers/claude/content.h"
#include "workers/tools/resend.h"

enum { MOST_RETRIES = 3, MOST_WAIT_MS = 15000, MAX_REPLY_BYTES = 16 * 1024 * 1024 };

enum call_state {
    APP_CALL_UNDER_WAY, /* Getting credentials, then posting. The timer is the deadline. */
    APP_CALL_PAUSED,    /* Until the timer starts the next attempt. */
};

struct app_call {
    const struct app_caller *caller;
    const struct app_tool_config *tool;
    struct server_config endpoint; /* The tool, in the form that credentials are looked up for. */
    char *key, *traceparent;
    struct buf body, reply;
    bool repeatable, may_have_run;
    int retries;
    int64_t deadline_ms;

    enum call_state state;
    struct timer timer;
    struct credentials_lookup *lookup;
    struct http_call *http;
    app_called *done;
    void *arg;
};

void app_call_cancel(struct app_call *call)
{
    if (!call)
        return;
    credentials_cancel(call->lookup);
    http_cancel(call->http);
    timer_free(&call->timer);
    buf_free(&call->body);
    buf_free(&call->reply);
    free(call->key);
    free(call->traceparent);
    free(call);
}

static void finish(struct app_call *call, const struct source_result *result)
{
    call->done(call->arg, result);
    app_call_cancel(call);
}

static void fail(struct app_call *call, const struct err *err, int64_t retry_after_ms)
{
    finish(call,
           &(struct source_result){ .outcome = call->may_have_run ? CALL_UNKNOWN : CALL_FAILED,
                                    .err = *err,
                                    .retry_after_ms = retry_after_ms });
}

static void retry_or_fail(struct app_call *call, const struct failed_attempt *failed,
                          const struct err *err)
{
    int64_t half_left_ms = (call->deadline_ms - now_ms()) / 2; /* Half is for the attempt. */
    struct resend_budget budget = {
        .repeatable = call->repeatable,
        .retry = call->retries < MOST_RETRIES,
        .backoff_ms = backoff_ms(call->retries + 1),
        .most_wait_ms = half_left_ms < MOST_WAIT_MS ? half_left_ms : MOST_WAIT_MS,
    };
    struct resend_verdict verdict = resend_decide(failed, &budget);
    call->may_have_run |= verdict.may_have_run;
    if (verdict.step != RESEND_LATER) {
        fail(call, err, failed->retry_after_ms);
        return;
    }
    call->retries++;
    call->state = APP_CALL_PAUSED;
    timer_set(&call->timer, verdict.wait_ms);
}

/* The reply as a JSON string, made in `out`. It is redacted whole: a cut could split a secret. */
static struct str reply_text(const struct app_call *call, struct buf *out)
{
    AUTO_BUF clean = { 0 };
    json_put_text(out, NULL, call->reply.n ? str_trim(buf_str(&call->reply)) : str_of(""));
    if (credentials_redact(call->caller->credentials, buf_str(out), &clean).p != out->p)
        buf_move(out, &clean);
    return buf_str(out);
}

/* Even with nothing to show this is a success, or else the model would make the call again. */
static void take_answer(struct app_call *call)
{
    AUTO_BUF text = { 0 };
    AUTO_BUF content = { 0 };
    struct content_size most = { (size_t)call->caller->config->limits.result_bytes, 0 };
    if (call->reply.n > MAX_REPLY_BYTES)
        json_put_string(&content, NULL, "The call succeeded, but its reply was too large to read.");
    else if (content_is_blank(reply_text(call, &text)))
        json_put_string(&content, NULL, "The call succeeded and returned no content.");
    else
        content_fit(&content, buf_str(&text), most);
    finish(call, &(struct source_result){ .outcome = CALL_ANSWERED, .content = buf_str(&content) });
}

static void explain_status(struct err *err, long status)
{
    if (status == 401 || status == 403)
        err_set(err, ERR_FATAL, "unauthorized", "refused the credentials");
    else if (status == 429)
        err_set(err, ERR_TRANSIENT, "rate_limited", "is limiting requests");
    else if (status >= 500 || status == 408 || status == 499)
        err_set(err, ERR_TRANSIENT, "unavailable", "is unavailable");
    else if (status < 400)
        err_set(err, ERR_PERMANENT, "tool_error", "sent a redirect, which is not followed");
    else
        err_set(err, ERR_PERMANENT, "tool_error", "refused the call");
}

static void take_rejection(struct app_call *call, long status, int64_t retry_after_ms)
{
    AUTO_BUF text = { 0 };
    AUTO_BUF said = { 0 };
    struct err meaning, err;
    explain_status(&meaning, status);
    if (call->reply.n <= MAX_REPLY_BYTES)
        json_decode(&said, reply_text(call, &text));
    err_set(&err, meaning.cls, meaning.code, "the app tool \"%s\" %s (HTTP %ld)%s%.*s",
            call->tool->name, meaning.message, status, said.n ? ": " : "",
            STR_ARG(str_head(buf_str(&said), sizeof err.message)));
    struct failed_attempt failed = { .fate = FATE_REJECTED,
                                     .status = status,
                                     .retry_after_ms = retry_after_ms };
    retry_or_fail(call, &failed, &err);
}

static void take_reply(struct app_call *call, const struct http_call *http)
{
    long status = http_status(http);
    if (status / 100 == 2)
        take_answer(call);
    else
        take_rejection(call, status, http_retry_after_ms(http));
}

static void on_data(void *arg, struct str bytes)
{
    struct app_call *call = arg;
    struct http_call *http = call->http;
    buf_add(&call->reply, bytes);
    if (call->reply.n <= MAX_REPLY_BYTES)
        return;
    call->http = NULL;
    take_reply(call, http);
    http_cancel(http);
}

static void on_posted(void *arg, enum http_outcome outcome, const struct err *cause)
{
    struct app_call *call = arg;
    const struct http_call *http = call->http;
    call->http = NULL;
    if (outcome == HTTP_COMPLETE) {
        take_reply(call, http);
        return;
    }
    struct failed_attempt failed = { .fate = outcome == HTTP_BROKEN ? FATE_UNKNOWN : FATE_NOT_SENT,
                                     .transient = cause->cls == ERR_TRANSIENT };
    struct err err;
    err_set(&err, cause->cls, "unavailable", "the app tool \"%s\" %s: %s", call->tool->name,
            outcome == HTTP_BROKEN ? "did not finish its reply" : "could not be reached",
            cause->message);
    retry_or_fail(call, &failed, &err);
}

static void on_credentials(void *arg, const struct pairs *values, const struct err *err)
{
    static const struct http_handler reader = { on_data, on_posted };
    struct app_call *call = arg;
    call->lookup = NULL;
    if (!values) {
        struct failed_attempt failed = { FATE_NOT_SENT, .transient = err->cls == ERR_TRANSIENT };
        retry_or_fail(call, &failed, err);
        return;
    }
    struct str body = buf_str(&call->body);
    struct http_request request = { "POST", call->tool->url, .body = &body, .pieces = 1 };
    http_add_header(&request.headers, "Content-Type", "application/json");
    http_add_header(&request.headers, "Idempotency-Key", call->key);
    if (call->traceparent)
        http_add_header(&request.headers, "traceparent", call->traceparent);
    for (size_t i = 0; i < values->count; i++)
        http_add_header(&request.headers, values->items[i].name, values->items[i].value);
    signing_add_headers(&request.headers, call->caller->config->signing_secret, call->key, body);
    call->http = http_start(&request, &reader, call);
}

static void attempt(struct app_call *call)
{
    struct credentials_request request = { .server = &call->endpoint };
    call->state = APP_CALL_UNDER_WAY;
    buf_free(&call->reply);
    timer_set(&call->timer, call->deadline_ms - now_ms());
    call->lookup = credentials_start(call->caller->credentials, &request, on_credentials, call);
}

static void on_timer(void *arg)
{
    struct app_call *call = arg;
    if (call->state == APP_CALL_PAUSED) {
        attempt(call);
        return;
    }
    struct err err;
    err_set(&err, ERR_TRANSIENT, "timeout", "the app tool \"%s\" did not answer within %g s",
            call->tool->name, (double)call->tool->tool_ms / 1000);
    call->may_have_run |= call->http && http_was_sent(call->http);
    fail(call, &err, 0);
}

static void put_name(struct buf *out, const char *key, const char *name)
{
    if (name && *name)
        json_put_string(out, key, name);
    else
        json_put(out, key, str_of("null"));
}

static void put_body(struct buf *out, const struct app_caller *caller,
                     const struct source_call *wanted)
{
    struct owner owner = credentials_owner(caller->credentials);
    json_open(out, NULL, '{');
    put_name(out, "tenant", owner.tenant);
    put_name(out, "user", owner.user);
    put_name(out, "chat", caller->chat);
    json_put_string(out, "tool", wanted->tool);
    json_put(out, "arguments", wanted->input);
    json_put_string(out, "idempotency_key", wanted->key);
    json_close(out, '}');
}

struct app_call *app_call_start(const struct app_caller *caller, const struct source_call *wanted,
                                app_called *done, void *arg)
{
    const struct app_tool_config *tool = config_app_tool(caller->config, wanted->tool);
    struct app_call *call = xcalloc(1, sizeof *call);
    *call = (struct app_call){
        .caller = caller,
        .tool = tool,
        .endpoint = { .name = tool->name, .url = tool->url, .headers = tool->headers },
        .key = xstrdup(wanted->key),
        .traceparent = xstrdup(wanted->traceparent),
        .repeatable = wanted->repeatable,
        .deadline_ms = now_ms() + tool->tool_ms,
        .done = done,
        .arg = arg,
    };
    put_body(&call->body, caller, wanted);
    timer_init(&call->timer, on_timer, call);
    attempt(call);
    return call;
}
