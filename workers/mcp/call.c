/* workers/mcp/call.c: one tool call, which may take several requests. */
#include "common/loop.h"
#include "workers/mcp/failure.h"
#include "workers/mcp/operation.h"
#include "workers/mcp/request.h"
#include "workers/mcp/result.h"

enum {
    MAX_SILENT_ROUNDS = 10, /* In which the server wants to be called again, and asks nothing. */
    ROUND_PAUSE_MS = 25,    /* Times the number of such rounds so far. */
    MAX_QUESTION_BYTES = 1024 * 1024,
    MAX_QUOTED_BYTES = 300,
};

struct call {
    struct source_op op;
    struct mcp_session *session;
    const struct source_call_handler *handler;
    void *arg;

    char *tool, *key, *traceparent;
    struct buf input, hints, answers, state;
    bool repeatable;
    int64_t deadline_ms;

    struct mcp_request *request;
    struct source_op *listing;
    int silent_rounds;
    bool relisted, may_have_run;
};

static void on_reply(void *arg, const struct mcp_reply *reply);

static void on_progress(void *arg, struct str report)
{
    struct call *call = arg;
    call->handler->progress(call->arg, report);
}

static void ask(struct call *call)
{
    struct mcp_ask ask = {
        .params = { .method = MCP_CALL,
                    .tool = call->tool,
                    .key = call->key,
                    .traceparent = call->traceparent,
                    .input = buf_str(&call->input),
                    .hints = buf_str(&call->hints),
                    .answers = buf_str(&call->answers),
                    .state = buf_str(&call->state) },
        .delay_ms = call->silent_rounds * ROUND_PAUSE_MS,
        .deadline_ms = call->deadline_ms,
        .repeatable = call->repeatable,
        .may_relist = !call->relisted,
        .progress = call->handler->progress ? on_progress : NULL,
        .done = on_reply,
        .arg = call,
    };
    call->request = mcp_request_start(call->session, &ask);
}

static void cancel(struct source_op *op)
{
    struct call *call = (struct call *)op;
    mcp_request_cancel(call->request);
    if (call->listing)
        call->listing->cancel(call->listing);
    free(call->tool);
    free(call->key);
    free(call->traceparent);
    buf_free(&call->input);
    buf_free(&call->hints);
    buf_free(&call->answers);
    buf_free(&call->state);
    free(call);
}

static void finish(struct call *call, const struct source_result *result)
{
    call->handler->done(call->arg, result);
    cancel(&call->op);
}

static void fail(struct call *call, const struct err *err, int64_t retry_after_ms)
{
    finish(call,
           &(struct source_result){ .outcome = call->may_have_run ? CALL_UNKNOWN : CALL_FAILED,
                                    .err = *err,
                                    .retry_after_ms = retry_after_ms });
}

/* For a result that is neither an answer nor a way to get one. The tool has been entered. */
static void fail_midway(struct call *call, const char *what)
{
    struct err err;
    mcp_fail(&err, call->session->peer.server, ERR_PERMANENT, "protocol_error", "%s", what);
    call->may_have_run = true;
    fail(call, &err, 0);
}

static void on_relisted(void *arg, const struct source_listing *listing, const struct err *err)
{
    struct call *call = arg;
    call->listing = NULL;
    if (!listing) {
        fail(call, err, 0);
        return;
    }
    JSON_EACH(tool, listing->tools) {
        if (json_is(json_get(tool.value, "name"), call->tool))
            buf_set(&call->hints, json_get(tool.value, "turnq/hints"));
    }
    ask(call);
}

static bool are_elicitations(struct str questions)
{
    JSON_EACH(question, questions) {
        if (!json_is(json_get(question.value, "method"), "elicitation/create"))
            return false;
    }
    return json_kind(questions) == JSON_OBJECT;
}

static void take_questions(struct call *call, struct str result)
{
    struct str questions = json_get(result, "inputRequests");
    struct str state = json_get(result, "requestState");
    if (!json_present(state))
        state = NO_STR;
    if (questions.n + state.n > MAX_QUESTION_BYTES || !json_is_shallow(result)) {
        fail_midway(call, "asked for input in more than 1 MiB or 100 levels of JSON");
    } else if (json_count(questions) > 0 && !are_elicitations(questions)) {
        fail_midway(call, "asked for input of a kind that turnq does not offer");
    } else if (json_count(questions) > 0) {
        finish(call, &(struct source_result){
                         .outcome = CALL_NEEDS_INPUT, .questions = questions, .state = state });
    } else if (!state.p || call->silent_rounds++ == MAX_SILENT_ROUNDS) {
        fail_midway(call, "kept the call unfinished without asking anything");
    } else {
        buf_set(&call->state, state);
        buf_free(&call->answers);
        ask(call);
    }
}

static void take_answer(struct call *call, const struct mcp_result *found)
{
    const struct mcp_peer *peer = &call->session->peer;
    AUTO_BUF content = { 0 };
    AUTO_BUF warnings = { 0 };
    struct str ignored = json_get(found->meta, "caylex/ignored_arguments");
    if (json_count(ignored) > 0 || (json_kind(ignored) == JSON_STRING && ignored.n > 2)) {
        json_open(&warnings, NULL, '[');
        mcp_warn(&warnings, peer->server, "ignored_arguments", "ignored arguments of %s: %.*s",
                 call->tool, STR_ARG(str_head(ignored, MAX_QUOTED_BYTES)));
        json_close(&warnings, ']');
    }
    size_t most_text = (size_t)peer->config->limits.result_bytes;
    finish(call, &(struct source_result){ .outcome = CALL_ANSWERED,
                                          .content = mcp_result_content(found, most_text, &content),
                                          .is_error = found->is_error,
                                          .warnings = buf_str(&warnings) });
}

static void on_reply(void *arg, const struct mcp_reply *reply)
{
    struct call *call = arg;
    call->request = NULL;
    call->may_have_run |= reply->may_have_run;
    struct mcp_result found = mcp_result_read(reply->result);
    if (reply->relist) {
        call->relisted = true;
        call->listing = mcp_listing_start(call->session, call->deadline_ms, on_relisted, call);
    } else if (reply->failed) {
        fail(call, &reply->err, reply->retry_after_ms);
    } else if (!json_present(found.type) || json_is(found.type, "complete")) {
        take_answer(call, &found);
    } else if (json_is(found.type, "input_required")) {
        take_questions(call, reply->result);
    } else {
        fail_midway(call, "sent a result of an unknown type");
    }
}

static struct buf copy_of(struct str bytes)
{
    struct buf copy = { 0 };
    if (bytes.n)
        buf_add(&copy, bytes);
    return copy;
}

struct source_op *mcp_call_start(struct mcp_session *session, const struct source_call *wanted,
                                 const struct source_call_handler *handler, void *arg)
{
    struct call *call = xcalloc(1, sizeof *call);
    *call = (struct call){ .op = { cancel },
                           .session = session,
                           .handler = handler,
                           .arg = arg,
                           .tool = xstrdup(wanted->tool),
                           .key = xstrdup(wanted->key),
                           .traceparent = xstrdup(wanted->traceparent),
                           .input = copy_of(wanted->input),
                           .hints = copy_of(wanted->hints),
                           .answers = copy_of(wanted->answers),
                           .state = copy_of(wanted->state),
                           .repeatable = wanted->repeatable,
                           .deadline_ms = now_ms() + session->peer.server->tool_ms };
    ask(call);
    return &call->op;
}
