/* workers/turn/recovery.c: getting past a request that the API rejects.
 *
 * Each remedy leaves something out of the request, never out of the stored history, and is saved
 * only once the API accepts the result. Where none helps, the turn fails and its own last message
 * is kept out of later requests (closing.c). */
#include "workers/turn/machine.h"

/* Past this many, earlier turns are no longer left out one by one. */
enum { MOST_OMISSIONS = 32 };

static bool on_trial(struct turn *turn, const char *code, const char *what, const char *why)
{
    AUTO_FREE char *message = xprintf("%s: %s", what, why);
    json_open(&turn->on_trial, NULL, '{');
    json_put_string(&turn->on_trial, "code", code);
    json_put_string(&turn->on_trial, "message", message);
    json_close(&turn->on_trial, '}');
    return true;
}

static bool shorten(struct turn *turn, const struct claude_reply *reply)
{
    /* Go well under the limit: each cut costs the prompt cache, so the next should be far off. */
    double keep = reply->fits > 0 && reply->fits < 1 ? reply->fits * 0.8 : 0.6;
    size_t turns =
        chat_skip_oldest(turn->chat, (size_t)((double)turn->chat->messages.n * (1 - keep)));
    AUTO_FREE char *what =
        xprintf("the model no longer sees the oldest %zu turns", turn->chat->view.skipped);
    return turns && on_trial(turn, "history_shortened", what, reply->err.message);
}

static bool omit(struct turn *turn, size_t index, const struct claude_reply *reply)
{
    return turn->rejections <= MOST_OMISSIONS && chat_omit(turn->chat, index) &&
           on_trial(turn, "turn_omitted", "the model no longer sees an earlier turn",
                    reply->err.message);
}

/* One rejection with no remedy is put down to the newest content. When the next turn is
 * rejected too, the cause lies further back: try without the latest turns, then without any. */
static bool search_history(struct turn *turn, const struct claude_reply *reply)
{
    enum { LATEST = 3 };
    if (!turn->follows_rejection || turn->replies > 0)
        return false;
    for (size_t i = turn->chat->turn_count - 1; turn->rejections <= LATEST && i > 0; i--)
        if (omit(turn, i - 1, reply))
            return true;
    return chat_skip_oldest(turn->chat, SIZE_MAX) &&
           on_trial(turn, "history_shortened", "the model no longer sees the earlier turns",
                    reply->err.message);
}

static bool withhold_tool(struct turn *turn, size_t index)
{
    if (!catalog_withhold(turn->chat->catalog, index, &turn->on_trial))
        return false;
    turn->catalog_on_trial = true;
    chat_drop_thinking(turn->chat);
    return true;
}

static bool remedy_what_is_named(struct turn *turn, const struct claude_reply *reply)
{
    switch (reply->fault) {
    case FAULT_TOO_LONG:
        return shorten(turn, reply);
    case FAULT_THINKING:
        return chat_drop_thinking(turn->chat) &&
               on_trial(turn, "thinking_dropped", "earlier thinking is left out",
                        reply->err.message);
    case FAULT_TOOL:
        return withhold_tool(turn, reply->fault_index);
    case FAULT_MESSAGE:
        return omit(turn, chat_turn_of_message(turn->chat, reply->fault_index), reply);
    default:
        return false;
    }
}

/* Every remedy makes the request smaller, so the tries come to an end. */
bool recover(struct turn *turn, const struct claude_reply *reply)
{
    turn->rejections++;
    if (turn->on_trial.n == 0)
        json_open(&turn->on_trial, NULL, '[');
    return remedy_what_is_named(turn, reply) || search_history(turn, reply);
}

void recovery_accept(struct turn *turn)
{
    if (turn->on_trial.n == 0)
        return;
    json_close(&turn->on_trial, ']');
    output_warnings(turn, buf_str(&turn->on_trial));
    buf_free(&turn->on_trial);
    save_notes(turn);
    if (turn->catalog_on_trial)
        save_catalog(turn);
    turn->catalog_on_trial = false;
}
