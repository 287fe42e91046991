/* workers/claude/claude.c: the I/O of a call: its credentials, its request and its clock. */
#include "workers/claude/claude.h"

#include "common/http.h"
#include "common/json.h"
#include "common/loop.h"
#include "workers/claude/rejection.h"
#include "workers/claude/request.h"
#include "workers/claude/stream.h"

enum {
    ERROR_BODY_MAX = 64 * 1024,

    /* A response normally ends with its last event. Seeing that end keeps an HTTP/1.1 connection
     * for the next call, which is worth this much of a wait and no more. */
    LINGER_MS = 20,
};

struct claude_call {
    const struct config *config;
    const struct agent_config *agent;
    struct credentials *credentials;
    struct credentials_lookup *lookup;
    struct http_call *http;
    struct request_body body;
    struct stream stream;
    long status; /* 0 until the response starts. */
    struct buf error_body;
    struct timer timer;
    int64_t heard_at, progress_at;
    bool ending;
};

static void stop_io(struct claude_call *call)
{
    credentials_cancel(call->lookup);
    http_cancel(call->http);
    timer_free(&call->timer);
}

static void call_free(struct claude_call *call)
{
    stream_free(&call->stream);
    buf_free(&call->body.head);
    buf_free(&call->error_body);
    free(call);
}

static void end(struct claude_call *call, const struct claude_reply *reply)
{
    stop_io(call);
    call->ending = true;
    call->stream.handler->done(call->stream.arg, reply);
    call_free(call);
}

static void fail(struct claude_call *call, const struct err *err)
{
    end(call,
        &(struct claude_reply){ .stop = STOP_FAILED, .usage = call->stream.usage, .err = *err });
}

static void end_with_stream(struct claude_call *call)
{
    struct claude_reply reply;
    stream_finish(&call->stream, call->credentials, &reply);
    end(call, &reply);
}

static void end_with_rejection(struct claude_call *call)
{
    AUTO_BUF mended = { 0 };
    AUTO_BUF redacted = { 0 };
    struct claude_reply reply = { .retry_after_ms = http_retry_after_ms(call->http) };
    struct str body = json_accept(buf_str(&call->error_body), &mended, NULL);
    struct rejection rejection = {
        .status = call->status,
        .should_retry = http_header(call->http, "x-should-retry"),
        .body = body.n ? credentials_redact(call->credentials, body, &redacted) : NO_STR,
    };
    rejection_explain(&rejection, &reply);
    end(call, &reply);
}

static bool was_rejected(const struct claude_call *call)
{
    return call->status != 0 && call->status != 200;
}

static void on_data(void *arg, struct str bytes)
{
    struct claude_call *call = arg;
    call->heard_at = now_ms();
    if (!call->status)
        call->status = http_status(call->http);
    if (was_rejected(call)) {
        buf_add(&call->error_body, bytes);
        if (call->error_body.n > ERROR_BODY_MAX)
            end_with_rejection(call);
        return;
    }
    if (call->stream.state == STREAM_STOPPED)
        return;
    size_t progress = call->stream.progress;
    stream_feed(&call->stream, bytes);
    if (call->stream.progress != progress)
        call->progress_at = call->heard_at;
    if (call->stream.state == STREAM_STOPPED)
        timer_set(&call->timer, LINGER_MS);
    else if (call->stream.state == STREAM_FAILED)
        end_with_stream(call);
}

static bool is_something_else(const struct claude_call *call)
{
    const char *type = http_header(call->http, "content-type");
    return call->stream.state == STREAM_WAITING && call->stream.bytes && type &&
           !strcasestr(type, "text/event-stream");
}

static void on_response(void *arg, enum http_outcome outcome, const struct err *cause)
{
    struct claude_call *call = arg;
    struct err err;
    call->status = http_status(call->http);
    if (was_rejected(call)) {
        end_with_rejection(call);
    } else if (outcome != HTTP_COMPLETE && call->stream.state != STREAM_STOPPED) {
        err_set(&err, cause->cls, cause->code, "%s Claude's API: %s",
                outcome == HTTP_NOT_SENT ? "could not reach" : "lost", cause->message);
        fail(call, &err);
    } else if (is_something_else(call)) {
        err_set(&err, ERR_PERMANENT, "api_error",
                "the reply is not an event stream; check that anthropic.base_url is Claude's API");
        fail(call, &err);
    } else {
        end_with_stream(call);
    }
}

/* Events only note the time. This looks at it when a limit could first have passed. */
static void on_timer(void *arg)
{
    struct claude_call *call = arg;
    if (call->stream.state == STREAM_STOPPED) {
        end_with_stream(call);
        return;
    }
    const struct timeouts *limits = &call->config->timeouts;
    int64_t silent_at = call->heard_at + limits->silence_ms;
    int64_t stuck_at = call->progress_at + limits->progress_ms;
    bool silent = silent_at <= stuck_at;
    int64_t left = (silent ? silent_at : stuck_at) - now_ms();
    if (left > 0) {
        timer_set(&call->timer, left);
    } else if (was_rejected(call)) {
        end_with_rejection(call);
    } else {
        struct err err;
        err_set(&err, ERR_TRANSIENT, "timeout", "Claude's API %s for %g s",
                silent ? "sent nothing" : "made no progress",
                (double)(silent ? limits->silence_ms : limits->progress_ms) / 1000);
        fail(call, &err);
    }
}

static bool add_headers(const struct claude_call *call, const struct pairs *given,
                        struct curl_slist **headers)
{
    bool good = http_add_header(headers, "content-type", "application/json");
    bool has_version = false;
    for (size_t i = 0; i < given->count; i++) {
        good &= http_add_header(headers, given->items[i].name, given->items[i].value);
        has_version |= strcasecmp(given->items[i].name, "anthropic-version") == 0;
    }
    if (!has_version)
        good &= http_add_header(headers, "anthropic-version", call->config->anthropic.version);
    AUTO_BUF betas = { 0 };
    for (size_t i = 0; i < call->agent->betas.count; i++)
        buf_addf(&betas, "%s%s", i ? "," : "", call->agent->betas.items[i]);
    return good && (!betas.n || http_add_header(headers, "anthropic-beta", betas.p));
}

static void on_credentials(void *arg, const struct pairs *values, const struct err *cause)
{
    static const struct http_handler handler = { on_data, on_response };
    struct claude_call *call = arg;
    call->lookup = NULL;
    if (!values) {
        fail(call, cause);
        return;
    }
    AUTO_FREE char *url = xprintf("%s/v1/messages", call->config->anthropic.base_url);
    struct http_request request = { .method = "POST",
                                    .url = url,
                                    .body = call->body.pieces,
                                    .pieces = call->body.count,
                                    .trickles = true };
    if (add_headers(call, values, &request.headers)) {
        call->http = http_start(&request, &handler, call);
        return;
    }
    curl_slist_free_all(request.headers);
    struct err err;
    err_set(&err, ERR_FATAL, "invalid_request",
            "anthropic.version or one of the agent's betas cannot go in a header");
    fail(call, &err);
}

struct claude_call *claude_start(const struct config *config, struct credentials *credentials,
                                 const struct claude_request *request,
                                 const struct claude_handler *handler, void *arg)
{
    struct claude_call *call = xcalloc(1, sizeof *call);
    call->config = config;
    call->agent = request->agent;
    call->credentials = credentials;
    call->stream.handler = handler;
    call->stream.arg = arg;
    request_build(&call->body, request);

    const struct timeouts *limits = &config->timeouts;
    call->heard_at = call->progress_at = now_ms();
    timer_init(&call->timer, on_timer, call);
    timer_set(&call->timer,
              limits->silence_ms < limits->progress_ms ? limits->silence_ms : limits->progress_ms);
    call->lookup =
        credentials_start(credentials, &(struct credentials_request){ 0 }, on_credentials, call);
    return call;
}

void claude_cancel(struct claude_call *call)
{
    if (!call || call->ending)
        return;
    stop_io(call);
    call_free(call);
}
