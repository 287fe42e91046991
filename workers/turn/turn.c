/* workers/turn/turn.c: a turn's life, and which part of the machine acts next. */
#include <inttypes.h>
#include <stdio.h>

#include "workers/turn/machine.h"

struct turn *turn_new(const struct config *config, const struct claim *claim,
                      const struct stored_turn *stored, struct chat *chat, int64_t now)
{
    struct turn *turn = xcalloc(1, sizeof *turn);
    turn->config = config;
    turn->claim = claim;
    turn->origin = xstrdup(stored->origin);
    turn->chat = chat;
    turn->deadline = now + config->timeouts.turn_ms;
    turn->phase = PHASE_MODEL_DUE;
    turn->output.due = INT64_MAX;
    budget_read_usage(turn, stored->usage);
    budget_read_spent(turn, stored->spent);
    struct err err;
    if (!open_turn(turn, stored, &err))
        turn_fail(turn, &err);
    else if (turn->replies == 0)
        listing_begin(turn);
    return turn;
}

void turn_free(struct turn *turn)
{
    if (!turn)
        return;
    round_close(turn);
    for (struct call_history *history; (history = turn->newest_history);) {
        turn->newest_history = history->older;
        map_remove(&turn->histories, history);
        buf_free(&history->first_result);
        free(history->digest);
        free(history);
    }
    output_free(&turn->output);
    catalog_free(turn->listing.catalog);
    buf_free(&turn->listing.prefix_before);
    buf_free(&turn->job.output_schema);
    buf_free(&turn->on_trial);
    buf_free(&turn->container);
    buf_free(&turn->seen);
    buf_free(&turn->answer);
    buf_free(&turn->unknown_at);
    free(turn->job.traceparent);
    free(turn->origin);
    free(turn);
}

/* The caller has added the step that ends the claim. */
void turn_leave(struct turn *turn, const char *outcome)
{
    snprintf(turn->outcome, sizeof turn->outcome, "%s", outcome);
    turn->must_abandon = true;
    turn->phase = PHASE_LEAVING;
}

void turn_fail(struct turn *turn, const struct err *err)
{
    AUTO_BUF error = { 0 };
    json_put_err(&error, NULL, err);
    batch_set(output_now(turn), "error", buf_str(&error));
    batch_finish(output_now(turn), "failed");
    turn_leave(turn, err->code);
}

void turn_hand_over(struct turn *turn)
{
    turn->handing_over = turn->round.changed = true;
}

static void check_whole_turn(struct turn *turn, int64_t now)
{
    struct err err;
    if (turn->phase == PHASE_LEAVING)
        return;
    if (now >= turn->deadline) {
        err_set(&err, ERR_TRANSIENT, "timeout",
                "the turn ran for longer than timeouts.turn_ms (%" PRId64 ")",
                turn->config->timeouts.turn_ms);
        turn_fail(turn, &err);
    } else if (turn->handing_over && !round_has_effects_under_way(turn)) {
        batch_yield(output_now(turn));
        turn_leave(turn, "handed_over");
    }
}

static bool work_next(struct turn *turn, int64_t now, struct turn_action *action)
{
    check_whole_turn(turn, now);
    if (turn->phase == PHASE_LISTING && listing_next(turn, action))
        return true;
    if (turn->phase == PHASE_ROUND && round_next(turn, now, action))
        return true;
    if (turn->phase == PHASE_MODEL_DUE && model_next(turn, now, action))
        return true;
    if (!turn->must_abandon)
        return false;
    turn->must_abandon = false;
    action->act = ACT_ABANDON;
    return true;
}

struct turn_action turn_next(struct turn *turn, int64_t now)
{
    struct turn_action action = { .act = ACT_WAIT };
    if (work_next(turn, now, &action) || output_next(turn, now, &action))
        return action;
    if (turn->phase == PHASE_LEAVING) {
        action.act = turn->output.is_saving ? ACT_WAIT : ACT_LEAVE;
        action.completed = strcmp(turn->outcome, "completed") == 0;
        action.wake_at = INT64_MAX;
        return action;
    }
    bool pausing = turn->phase == PHASE_MODEL_DUE && !turn->rereading_spent;
    action.wake_at = pausing ? turn->retry_at : turn->deadline;
    if (output_wake_at(turn) < action.wake_at)
        action.wake_at = output_wake_at(turn);
    return action;
}

const struct agent_config *turn_agent(const struct turn *turn)
{
    return turn->agent;
}

const char *turn_outcome(const struct turn *turn)
{
    return turn->outcome;
}

struct str turn_unknown_at(const struct turn *turn)
{
    return buf_str(&turn->unknown_at);
}
