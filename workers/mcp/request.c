#include "workers/mcp/request.h"

#include "common/loop.h"
#include "workers/mcp/failure.h"

enum {
    FREE_REPORTS = 32, /* Of progress. After these, one is passed on each REPORT_GAP_MS. */
    REPORT_GAP_MS = 250,
    MAX_REPORT_BYTES = 1024,
};

struct patience {
    int retries;
    int64_t haste; /* Divides the usual backoff. */
    int64_t most_wait_ms;
};

/* A turn goes on without a server that cannot be listed, so its user should not wait long. */
static const struct patience for_listing = { 2, 4, 1000 }, for_call = { 3, 1, 15000 };

enum request_state {
    REQUEST_WAITING, /* For the session to open. In this and the next, the timer is the deadline. */
    REQUEST_SENT,
    REQUEST_PAUSED, /* Until the timer starts the next attempt. */
    REQUEST_DOOMED, /* Until the timer reports `reply`. */
};

struct mcp_request {
    struct mcp_session *session;
    TAILQ_ENTRY(mcp_request) link;
    struct mcp_ask ask;
    enum request_state state;
    struct timer timer;
    struct mcp_reply reply;

    /* The attempt under way. */
    struct mcp_exchange *exchange;
    int64_t id, epoch;
    bool modern, in_session;
    struct refusal refusal; /* Owns its challenge. */

    int retries, refusals;
    bool reopened;
    int64_t reports, reported_at;
};

static void on_delivered(void *arg, const struct mcp_delivery *delivery);

static bool is_opening_step(const struct mcp_request *request)
{
    return request->ask.params.method != MCP_LIST && request->ask.params.method != MCP_CALL;
}

static void enter(struct mcp_request *request, enum request_state state, int64_t wait_ms)
{
    request->state = state;
    timer_set(&request->timer, wait_ms);
}

static void transmit(struct mcp_request *request)
{
    struct mcp_session *session = request->session;
    const struct mcp_params *params = &request->ask.params;
    request->modern = mcp_is_modern(session->version);
    if (!request->modern && (params->answers.n || params->state.n)) {
        mcp_fail(&request->reply.err, session->peer.server, ERR_PERMANENT, "protocol_error",
                 "no longer speaks the protocol version in which it asked for input");
        enter(request, REQUEST_DOOMED, 0);
        return;
    }
    request->state = REQUEST_SENT;
    request->id = params->method == MCP_INITIALIZED ? 0 : ++session->last_id;
    request->epoch = session->epoch;
    request->in_session = session->id != NULL;
    struct mcp_message message = {
        .method = params->method,
        .id = request->id,
        .route = { session->id, params->method == MCP_INITIALIZE ? NULL : session->version },
        .refusal = request->refusal,
    };
    mcp_encode(&message.body, params, request->id, session->version);
    if (!mcp_session_is_stdio(session))
        message.headers = mcp_encode_headers(params, session->version);
    request->exchange =
        session->transport->methods->send(session->transport, &message, on_delivered, request);
}

static void attempt(struct mcp_request *request)
{
    int64_t left_ms = request->ask.deadline_ms - now_ms();
    enter(request, REQUEST_WAITING, left_ms);
    if (left_ms > 0 && (is_opening_step(request) || mcp_session_prepare(request->session)))
        transmit(request);
}

static void forget_refusal(struct mcp_request *request)
{
    free((char *)request->refusal.challenge);
    request->refusal = (struct refusal){ 0 };
}

static void request_free(struct mcp_request *request)
{
    timer_free(&request->timer);
    forget_refusal(request);
    free(request);
}

static void finish(struct mcp_request *request, bool failed)
{
    TAILQ_REMOVE(&request->session->requests, request, link);
    request->reply.failed = failed;
    request->ask.done(request->ask.arg, &request->reply);
    request_free(request);
}

static struct resend_budget budget_of(const struct mcp_request *request)
{
    const struct patience *patience =
        request->ask.params.method == MCP_CALL ? &for_call : &for_listing;
    int64_t half_left_ms = (request->ask.deadline_ms - now_ms()) / 2; /* Half is for the attempt. */
    return (struct resend_budget){
        .repeatable = request->ask.repeatable,
        .retry = !is_opening_step(request) && request->retries < patience->retries,
        .backoff_ms = backoff_ms(request->retries + 1) / patience->haste,
        .most_wait_ms =
            half_left_ms < patience->most_wait_ms ? half_left_ms : patience->most_wait_ms,
        .renew = request->refusals < 2, /* A second is only explained: see `final`. */
        .reopen = !is_opening_step(request) && !request->reopened,
        .relist = request->ask.may_relist,
    };
}

/* Arranges another attempt, if there is to be one. */
static bool try_again(struct mcp_request *request, const struct failed_attempt *failed,
                      struct refusal refusal)
{
    struct resend_budget budget = budget_of(request);
    struct resend_verdict verdict = resend_decide(failed, &budget);
    request->reply.may_have_run |= verdict.may_have_run;
    request->reply.retry_after_ms = failed->retry_after_ms;
    request->reply.relist = verdict.step == RESEND_RELISTED;
    switch (verdict.step) {
    case RESEND_LATER:
        request->retries++;
        request->reopened = false;
        break;
    case RESEND_RENEWED:
        request->reply.refused = true;
        request->refusal = refusal;
        request->refusal.challenge = xstrdup(refusal.challenge);
        request->refusal.final = request->refusals++ > 0;
        break;
    case RESEND_REOPENED:
        request->reopened = true;
        mcp_session_lost(request->session, request->epoch);
        break;
    default:
        return false;
    }
    enter(request, REQUEST_PAUSED, verdict.wait_ms);
    return true;
}

static void take_failure(struct mcp_request *request, const struct mcp_delivery *delivery)
{
    struct mcp_session *session = request->session;
    struct mcp_reply *reply = &request->reply;
    AUTO_BUF spare = { 0 };
    struct str error = delivery->frame.error;
    if (error.p)
        error = credentials_redact(session->peer.credentials, error, &spare);
    struct failed_attempt failed = {
        .fate = delivery->fate,
        .transient = delivery->err && delivery->err->cls == ERR_TRANSIENT,
        .status = delivery->status,
        .retry_after_ms = delivery->retry_after_ms,
        .rpc_code = json_int(json_get(error, "code"), 0),
        .matched = mcp_answers(&delivery->frame, request->id),
        .in_session = request->in_session,
        .session_gone = delivery->session_gone,
    };
    if (try_again(request, &failed, delivery->refusal))
        return;
    /* This may be how a legacy server objects to the wrong era. Next time, ask first. */
    if (session->state == SESSION_PRESUMED && error.p && !reply->relist)
        mcp_session_lost(session, request->epoch);
    reply->error = error;
    reply->code = failed.rpc_code;
    if (delivery->err)
        reply->err = *delivery->err;
    else
        mcp_explain(&reply->err, session->peer.server, request->ask.params.method,
                    delivery->fate == FATE_REJECTED ? delivery->status : 0, error);
    finish(request, true);
}

static void take_answer(struct mcp_request *request, const struct mcp_delivery *delivery)
{
    const struct mcp_peer *peer = &request->session->peer;
    struct mcp_reply *reply = &request->reply;
    AUTO_BUF spare = { 0 };
    if (delivery->err) { /* It ran, though we cannot say what it gave. */
        reply->err = *delivery->err;
        reply->may_have_run = false;
    } else if (json_kind(delivery->frame.result) == JSON_OBJECT) {
        reply->result = credentials_redact(peer->credentials, delivery->frame.result, &spare);
    } else if (request->id) {
        mcp_fail(&reply->err, peer->server, ERR_PERMANENT, "protocol_error",
                 "sent a response with no result");
        reply->may_have_run = true;
    }
    finish(request, request->id && !reply->result.p);
}

static void on_delivered(void *arg, const struct mcp_delivery *delivery)
{
    struct mcp_request *request = arg;
    request->exchange = NULL;
    if (delivery->fate != FATE_NOT_SENT) /* The renewed credentials have had their turn. */
        forget_refusal(request);
    request->reply.fate = delivery->fate;
    request->reply.status = delivery->status;
    request->reply.session = delivery->session;
    if (delivery->fate == FATE_ANSWERED && !delivery->frame.error.p)
        take_answer(request, delivery);
    else
        take_failure(request, delivery);
}

/* Withdraws the attempt under way, if there is one. May it have reached the server? */
static bool withdraw(struct mcp_request *request, bool overdue)
{
    if (!request->exchange)
        return false;
    /* To a modern server, closing the HTTP stream says it. An opening is never cancelled. */
    AUTO_BUF notice = { 0 };
    if (!is_opening_step(request) && (!request->modern || mcp_session_is_stdio(request->session)))
        mcp_encode_cancellation(&notice, request->id);
    return request->session->transport->methods->cancel(request->exchange, buf_str(&notice),
                                                        overdue);
}

static void time_out(struct mcp_request *request)
{
    const struct mcp_peer *peer = &request->session->peer;
    enum mcp_method method = request->ask.params.method;
    bool sent = withdraw(request, method != MCP_DISCOVER || peer->server->era == ERA_MODERN);
    request->reply = (struct mcp_reply){ .fate = sent ? FATE_UNKNOWN : FATE_NOT_SENT,
                                         .may_have_run = request->reply.may_have_run || sent };
    int64_t limit_ms = method == MCP_CALL ? peer->server->tool_ms : peer->config->timeouts.list_ms;
    if (is_opening_step(request))
        mcp_fail(&request->reply.err, peer->server, ERR_TRANSIENT, "timeout",
                 "did not become ready in time");
    else
        mcp_fail(&request->reply.err, peer->server, ERR_TRANSIENT, "timeout",
                 "did not %s within %g s", sent ? "answer" : "become ready",
                 (double)limit_ms / 1000);
    finish(request, true);
}

static void on_timer(void *arg)
{
    struct mcp_request *request = arg;
    if (request->state == REQUEST_PAUSED)
        attempt(request);
    else if (request->state == REQUEST_DOOMED)
        finish(request, true);
    else
        time_out(request);
}

struct mcp_request *mcp_request_start(struct mcp_session *session, const struct mcp_ask *ask)
{
    struct mcp_request *request = xcalloc(1, sizeof *request);
    request->session = session;
    request->ask = *ask;
    timer_init(&request->timer, on_timer, request);
    TAILQ_INSERT_TAIL(&session->requests, request, link);
    if (ask->delay_ms)
        enter(request, REQUEST_PAUSED, ask->delay_ms);
    else
        attempt(request);
    return request;
}

void mcp_request_cancel(struct mcp_request *request)
{
    if (!request)
        return;
    withdraw(request, false);
    TAILQ_REMOVE(&request->session->requests, request, link);
    request_free(request);
}

static void share_failure(struct mcp_request *request, const struct mcp_reply *failure)
{
    struct failed_attempt failed = { .fate = FATE_NOT_SENT,
                                     .transient = failure->err.cls == ERR_TRANSIENT,
                                     .retry_after_ms = failure->retry_after_ms };
    if (try_again(request, &failed, (struct refusal){ 0 }))
        return;
    request->reply.err = failure->err;
    enter(request, REQUEST_DOOMED, 0);
}

void mcp_requests_wake(struct mcp_session *session, const struct mcp_reply *failure)
{
    struct mcp_request *request;
    TAILQ_FOREACH(request, &session->requests, link) {
        if (request->state == REQUEST_WAITING && failure)
            share_failure(request, failure);
        else if (request->state == REQUEST_WAITING)
            attempt(request);
    }
}

static void report_progress(struct mcp_request *request, struct str params)
{
    struct str progress = json_get(params, "progress"), total = json_get(params, "total");
    struct str message = json_get(params, "message");
    int64_t now = now_ms();
    if (json_kind(progress) != JSON_NUMBER || progress.n + total.n > MAX_REPORT_BYTES ||
        (request->reports++ >= FREE_REPORTS && now - request->reported_at < REPORT_GAP_MS))
        return;
    request->reported_at = now;
    AUTO_BUF report = { 0 };
    json_open(&report, NULL, '{');
    json_put(&report, "progress", progress);
    if (json_kind(total) == JSON_NUMBER)
        json_put(&report, "total", total);
    if (json_kind(message) == JSON_STRING) {
        AUTO_BUF spare = { 0 };
        AUTO_BUF text = { 0 };
        json_decode(&text, credentials_redact(request->session->peer.credentials, message, &spare));
        json_put_text(&report, "message", str_head(buf_str(&text), MAX_REPORT_BYTES));
    }
    json_close(&report, '}');
    request->ask.progress(request->ask.arg, buf_str(&report));
}

void mcp_requests_progress(struct mcp_session *session, struct str params)
{
    int64_t token = json_int(json_get(params, "progressToken"), 0);
    struct mcp_request *request;
    TAILQ_FOREACH(request, &session->requests, link) {
        if (request->state == REQUEST_SENT && request->id == token && request->ask.progress) {
            report_progress(request, params);
            return;
        }
    }
}
