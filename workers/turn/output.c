/* workers/turn/output.c: gathering records and events into batches. One batch is under way at a
 * time, so they arrive in order, and whatever happens meanwhile shares the next round trip. */
#include <stdio.h>

#include "workers/turn/machine.h"

static void put_call_number(struct buf *data, const struct turn *turn)
{
    json_open(data, NULL, '{');
    json_put_int(data, "call", turn->replies + 1);
}

static void flush_delta(struct turn *turn)
{
    struct output *output = &turn->output;
    if (output->delta.n == 0)
        return;
    if (!output->streaming) { /* So that whoever ends the turn can find the text, or void it. */
        AUTO_BUF number = { 0 };
        json_put_int(&number, NULL, turn->replies + 1);
        batch_set(&output->next, "streaming", buf_str(&number));
        output->streaming = true;
    }
    AUTO_BUF data = { 0 };
    put_call_number(&data, turn);
    json_put_escaped(&data, "text", buf_str(&output->delta));
    json_close(&data, '}');
    batch_event(&output->next, output->delta_is_thinking ? "thinking" : "text", buf_str(&data));
    buf_cut(&output->delta, 0);
}

static void flush_progress(struct turn *turn)
{
    for (size_t i = 0; turn->output.progress_waiting && i < turn->round.count; i++) {
        struct buf *report = &turn->round.calls[i].progress;
        if (report->n)
            batch_event(&turn->output.next, "tool_progress", buf_str(report));
        buf_free(report);
    }
    turn->output.progress_waiting = false;
}

struct batch *output_by(struct turn *turn, int64_t due)
{
    if (due < turn->output.due)
        turn->output.due = due;
    return &turn->output.next;
}

struct batch *output_now(struct turn *turn)
{
    flush_delta(turn);
    flush_progress(turn);
    return output_by(turn, 0);
}

void output_event(struct turn *turn, const char *type, struct str data)
{
    batch_event(output_now(turn), type, data);
}

void output_warning(struct turn *turn, const char *code, const char *format, ...)
{
    char message[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    AUTO_BUF data = { 0 };
    json_open(&data, NULL, '{');
    json_put_string(&data, "code", code);
    json_put_string(&data, "message", message);
    json_close(&data, '}');
    output_event(turn, "warning", buf_str(&data));
}

void output_warnings(struct turn *turn, struct str array)
{
    JSON_EACH(warning, array)
        output_event(turn, "warning", warning.value);
}

bool turn_streamed(struct turn *turn, bool thinking, struct str escaped)
{
    struct output *output = &turn->output;
    if (thinking != output->delta_is_thinking)
        flush_delta(turn);
    bool first = output->delta.n == 0 && escaped.n;
    output->delta_is_thinking = thinking;
    buf_add(&output->delta, escaped);
    if (first)
        output_by(turn, output->delta_due);
    return first;
}

void turn_progressed(struct turn *turn, size_t index, struct str report, int64_t now)
{
    struct call *call = &turn->round.calls[index];
    buf_set(&call->progress, str_of("{"));
    json_put(&call->progress, "id", call->id);
    JSON_EACH(member, report)
        json_put_member(&call->progress, &member);
    json_close(&call->progress, '}');
    turn->output.progress_waiting = true;
    output_by(turn, turn->output.delta_due > now ? turn->output.delta_due : now);
}

void output_end_stream(struct turn *turn, bool discard)
{
    struct output *output = &turn->output;
    struct batch *batch = output_now(turn);
    if (output->streaming && discard) {
        AUTO_BUF data = { 0 };
        put_call_number(&data, turn);
        json_close(&data, '}');
        batch_event(batch, "reset", buf_str(&data));
    }
    if (output->streaming)
        batch_set(batch, "streaming", NO_STR);
    output->streaming = false;
}

/* The host's turns keep to one beat, so that Redis wakes once for many of them. A timer fires a
 * little late, which must not cost a turn its place. */
static int64_t next_beat(int64_t now, int64_t interval)
{
    int64_t beat = interval / 2 ? interval / 2 : 1;
    return (now + interval - interval / 10 + beat - 1) / beat * beat;
}

bool output_next(struct turn *turn, int64_t now, struct turn_action *action)
{
    struct output *output = &turn->output;
    if (output_wake_at(turn) > now)
        return false;
    if (output->delta.n || output->progress_waiting)
        output->delta_due = next_beat(now, turn->config->stream_interval_ms);
    output->saving = *output_now(turn);
    output->next = (struct batch){ 0 };
    output->due = INT64_MAX;
    output->is_saving = true;
    turn->saving_spend = turn->unsaved_spend;
    round_saving(turn);
    *action = (struct turn_action){ .act = ACT_SAVE, .batch = &output->saving };
    return true;
}

int64_t output_wake_at(const struct turn *turn)
{
    return turn->output.is_saving ? INT64_MAX : turn->output.due;
}

void turn_saved(struct turn *turn, bool replicated, struct str spent)
{
    batch_free(&turn->output.saving);
    turn->output.is_saving = false;
    turn->unsaved_spend -= turn->saving_spend;
    budget_read_spent(turn, spent);
    if (turn->output.due == INT64_MAX) /* Nothing is left to write. */
        turn->rereading_spent = false;
    if (turn->phase == PHASE_ROUND)
        round_saved(turn, replicated);
}

void output_free(struct output *output)
{
    batch_free(&output->next);
    batch_free(&output->saving);
    buf_free(&output->delta);
}

void output_trouble(struct turn *turn, const char *source, const struct err *err)
{
    AUTO_BUF data = { 0 };
    json_open(&data, NULL, '{');
    json_put_string(&data, "code", err->code);
    json_put_string(&data, "class", err_class_name(err->cls));
    json_put_string(&data, "message", err->message);
    json_put_string(&data, "server", source);
    json_close(&data, '}');
    output_event(turn, "warning", buf_str(&data));
}
