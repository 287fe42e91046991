/* workers/turn/round.c: one reply's tool calls, run side by side and answered in order. */
#include "workers/claude/content.h"
#include "workers/turn/machine.h"

void round_open(struct turn *turn, struct str message)
{
    struct round *round = &turn->round;
    if (!str_contains(message, "tool_use"))
        return;
    buf_set(&round->message, message);
    JSON_EACH(block, json_get(buf_str(&round->message), "content")) {
        if (!json_is(json_get(block.value, "type"), "tool_use"))
            continue;
        struct call *call = ARRAY_PUSH(round->calls, round->count);
        call->id = json_get(block.value, "id");
        call->input = json_get(block.value, "input");
        char *name = json_strdup(json_get(block.value, "name"));
        call->name = name ? name : xstrdup("");
        call_identify(turn, call);
    }
    round->changed = true;
}

void round_close(struct turn *turn)
{
    struct round *round = &turn->round;
    for (size_t i = 0; i < round->count; i++)
        call_free(&round->calls[i]);
    free(round->calls);
    buf_free(&round->message);
    *round = (struct round){ 0 };
}

void round_announce(struct turn *turn)
{
    for (size_t i = 0; i < turn->round.count; i++) {
        const struct call *call = &turn->round.calls[i];
        AUTO_BUF data = { 0 };
        json_open(&data, NULL, '{');
        json_put_int(&data, "call", turn->replies);
        json_put(&data, "id", call->id);
        json_put_string(&data, "name", call->name);
        json_put(&data, "input", call->input);
        json_close(&data, '}');
        output_event(turn, "tool_use", buf_str(&data));
    }
}

static bool is_under_way(const struct call *call)
{
    return call->state >= CALL_ANNOUNCING && call->state <= CALL_RUNNING;
}

bool round_has_effects_under_way(const struct turn *turn)
{
    for (size_t i = 0; i < turn->round.count; i++)
        if (is_under_way(&turn->round.calls[i]) && !turn->round.calls[i].repeatable)
            return true;
    return false;
}

static void finish_round(struct turn *turn)
{
    const struct round *round = &turn->round;
    AUTO_BUF message = { 0 };
    AUTO_BUF data = { 0 };
    AUTO_FREE struct tool_result *results = xcalloc(round->count, sizeof *results);
    for (size_t i = 0; i < round->count; i++) {
        const struct call *call = &round->calls[i];
        results[i] = (struct tool_result){ call->id, buf_str(&call->content), call->is_error };
    }
    buf_adds(&message, "{\"role\":\"user\",\"content\":");
    size_t start = message.n;
    json_open(&message, NULL, '[');
    content_round(&message, results, round->count, (size_t)turn->config->limits.round_bytes);
    json_close(&message, ']');
    json_open(&data, NULL, '{');
    json_put_int(&data, "call", turn->replies);
    json_put(&data, "results", str_skip(buf_str(&message), start));
    json_close(&data, '}');
    json_close(&message, '}');
    journal_write(turn, "message", buf_str(&message));
    output_event(turn, "tool_results", buf_str(&data));
    budget_reread_spent(turn);
}

static void look_over(struct turn *turn)
{
    struct round *round = &turn->round;
    size_t under_way = 0, done = 0;
    for (size_t i = 0; i < round->count; i++)
        under_way += is_under_way(&round->calls[i]);
    for (size_t i = 0; i < round->count; i++) {
        struct call *call = &round->calls[i];
        if (call->state == CALL_NEW) {
            call_plan(turn, call,
                      !turn->handing_over && under_way < (size_t)turn->agent->max_parallel_tools);
            under_way += is_under_way(call);
        }
        done += call->state == CALL_DONE;
    }
    round->changed = false;
    if (done == round->count)
        finish_round(turn);
    else if (under_way == 0)
        pending_park(turn);
}

bool round_next(struct turn *turn, int64_t now, struct turn_action *action)
{
    struct round *round = &turn->round;
    if (round->changed)
        look_over(turn);
    for (; round->cursor < round->count; round->cursor++) {
        struct call *call = &round->calls[round->cursor];
        if (call->state != CALL_CLEARED)
            continue;
        call->state = CALL_RUNNING;
        call->started_at = now;
        *action = (struct turn_action){ .act = ACT_CALL,
                                        .source = call->tool->source,
                                        .index = round->cursor };
        action->call = (struct source_call){
            .tool = call->tool->tool,
            .input = call->input,
            .hints = call->tool->hints,
            .key = call->identity.key,
            .traceparent = turn->job.traceparent,
            .repeatable = call->repeatable,
            .answers = buf_str(&call->answers),
            .state = buf_str(&call->question_state),
        };
        return true;
    }
    return false;
}

void round_saving(struct turn *turn)
{
    for (size_t i = 0; i < turn->round.count; i++)
        if (turn->round.calls[i].state == CALL_ANNOUNCING)
            turn->round.calls[i].state = CALL_SAVING;
}

void round_saved(struct turn *turn, bool replicated)
{
    static const char unreplicated[] =
        "The call was not run: Redis's replicas did not confirm it in time.";
    for (size_t i = 0; i < turn->round.count; i++) {
        struct call *call = &turn->round.calls[i];
        if (call->state != CALL_SAVING)
            continue;
        call->state = CALL_CLEARED;
        turn->round.cursor = 0;
        if (!replicated && !call->repeatable) {
            output_warning(turn, "not_replicated", "%s: %s", call->name, unreplicated);
            call_refuse(turn, call, "not_run", unreplicated);
        }
    }
}
