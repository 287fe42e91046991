/* workers/turn/model.c: asking the model, and what each kind of reply leads to. */
#include <inttypes.h>

#include "common/loop.h"
#include "workers/claude/content.h"
#include "workers/turn/machine.h"

static bool is_last_call(const struct turn *turn)
{
    return turn->replies + 1 >= turn->agent->max_iterations;
}

bool model_next(struct turn *turn, int64_t now, struct turn_action *action)
{
    struct err err;
    if (now < turn->retry_at || turn->rereading_spent)
        return false;
    if (!budget_allows_call(turn, &err)) {
        turn_fail(turn, &err);
        return false;
    }
    turn->phase = PHASE_MODEL;
    turn->call_usage = (struct usage){ 0 };
    turn->output.delta_due = 0; /* A call's first delta goes out at once. */
    action->act = ACT_ASK_MODEL;
    action->request = (struct claude_request){
        .agent = turn->agent,
        .system = catalog_system(turn->chat->catalog),
        .tools = catalog_tools(turn->chat->catalog),
        .messages = chat_request(turn->chat),
        .container = buf_str(&turn->container),
        .output_schema = buf_str(&turn->job.output_schema),
        .forbid_tools = is_last_call(turn),
    };
    return true;
}

static void try_again(struct turn *turn, int64_t at)
{
    output_end_stream(turn, true);
    turn->retry_at = at;
    turn->phase = PHASE_MODEL_DUE;
}

static void on_failure(struct turn *turn, const struct claude_reply *reply, int64_t now)
{
    if (reply->fault != FAULT_NONE) {
        output_end_stream(turn, true);
        journal_write(turn, "rejected", str_of("true"));
    } else if (reply->err.cls == ERR_TRANSIENT && turn->failures++ < turn->agent->max_retries) {
        int64_t wait = reply->retry_after_ms ? reply->retry_after_ms : backoff_ms(turn->failures);
        if (now + wait < turn->deadline) {
            try_again(turn, now + wait);
            output_warning(turn, "retrying", "%s; trying again in %" PRId64 " ms",
                           reply->err.message, wait);
            return;
        }
    }
    turn_fail(turn, &reply->err);
}

static void keep_reply(struct turn *turn, const struct claude_reply *reply)
{
    output_end_stream(turn, false);
    turn->failures = turn->empty_replies = turn->rejections = 0;
    if (reply->container.p)
        journal_write(turn, "container", reply->container);
    journal_write(turn, "message", reply->message);
}

/* Appends the final answer as JSON, if that is what it is. */
static bool read_output(struct buf *output, const struct turn *turn, struct str message,
                        struct err *err)
{
    AUTO_BUF string = { 0 };
    json_open(&string, NULL, '"');
    buf_add(&string, buf_str(&turn->answer));
    content_text(&string, message);
    json_close(&string, '"');
    json_decode(output, buf_str(&string));
    return json_check(buf_str(output), err) ||
           err_set(err, ERR_TRANSIENT, "invalid_output",
                   "output_schema is set, but the answer is %s", err->message);
}

static void on_answer(struct turn *turn, const struct claude_reply *reply, int64_t now)
{
    AUTO_BUF output = { 0 };
    struct err err;
    if (!reply->message.p && turn->empty_replies++ == 0) {
        try_again(turn, now);
    } else if (!reply->message.p) {
        err_set(&err, ERR_TRANSIENT, "empty_reply", "the model gave an empty reply twice");
        turn_fail(turn, &err);
    } else if (turn->job.output_schema.p && !read_output(&output, turn, reply->message, &err)) {
        turn_fail(turn, &err);
    } else {
        keep_reply(turn, reply);
        if (output.n)
            batch_set(output_now(turn), "output", str_trim(buf_str(&output)));
        batch_set(output_now(turn), "text", buf_str(&turn->answer));
        batch_finish(output_now(turn), "completed");
        turn_leave(turn, "completed");
    }
}

static void on_more_to_do(struct turn *turn, const struct claude_reply *reply)
{
    struct err err;
    if (is_last_call(turn)) {
        err_set(&err, ERR_PERMANENT, "max_iterations",
                "the model had no answer after %" PRId64 " calls", turn->agent->max_iterations);
        turn_fail(turn, &err);
    } else if (!reply->message.p) {
        err_set(&err, ERR_TRANSIENT, "empty_reply", "the model paused with nothing to go on from");
        turn_fail(turn, &err);
    } else {
        keep_reply(turn, reply);
        batch_set(output_now(turn), "text", buf_str(&turn->seen));
        round_announce(turn);
    }
}

void turn_replied(struct turn *turn, const struct claude_reply *reply, int64_t now)
{
    turn_counted(turn, &reply->usage, now);
    if (reply->fault != FAULT_NONE && recover(turn, reply)) {
        try_again(turn, now);
        return;
    }
    if (reply->stop == STOP_FAILED) {
        on_failure(turn, reply, now);
        return;
    }
    if (reply->fault == FAULT_NONE)
        recovery_accept(turn);
    batch_set(output_now(turn), "stop_reason", reply->stop_reason);
    if (reply->stop == STOP_ANSWER) {
        on_answer(turn, reply, now);
    } else if (reply->stop == STOP_TOOL_USE || reply->stop == STOP_CONTINUE) {
        on_more_to_do(turn, reply);
    } else {
        /* Left open, the stream's text is kept as the turn's. */
        if (reply->stop == STOP_DISCARDED)
            output_end_stream(turn, true);
        turn_fail(turn, &reply->err);
    }
}
