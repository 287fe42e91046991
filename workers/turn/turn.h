/* workers/turn/turn.h: one turn's tool loop, as a machine without I/O. What happened goes in
 * through the turn_*ed() calls; turn_next() says what to do. A new owner feeds it the journal and
 * goes on from there, so resuming is the same code as running. */
#pragma once

#include "common/store/claim.h"
#include "workers/claude/claude.h"
#include "workers/turn/chat.h"

struct turn;

/* `config`, `claim` and `chat` must outlive the turn, which adds itself to the chat. */
struct turn *turn_new(const struct config *config, const struct claim *claim,
                      const struct stored_turn *stored, struct chat *chat, int64_t now);
void turn_free(struct turn *turn); /* Accepts NULL. */

enum turn_act {
    ACT_WAIT,      /* Until something happens, or until `wake_at`. */
    ACT_SAVE,      /* `batch`; answer with turn_saved(). One is under way at a time. */
    ACT_LIST,      /* `source`'s tools; answer with turn_listed(`index`). */
    ACT_ASK_MODEL, /* `request`; answer with turn_replied(). */
    ACT_CALL,      /* `call` on `source`; answer with turn_called(`index`). */
    ACT_ABANDON,   /* Cancel every listing, model call and tool call; answer none. */
    ACT_LEAVE,     /* The claim has ended and all is saved. */
};

/* What it points to is valid until the next call on the turn; a request's, until it is answered. */
struct turn_action {
    enum turn_act act;
    int64_t wake_at;
    const struct batch *batch;
    const char *source;
    size_t index;
    struct claude_request request;
    struct source_call call;
    bool completed; /* With ACT_LEAVE: the chat now matches the store, and may be kept. */
};

/* Call it after every input, until it says to wait or leave. */
struct turn_action turn_next(struct turn *turn, int64_t now);

/* `replicated` is false if replicas were waited for in vain. `spent` is as the store gave it. */
void turn_saved(struct turn *turn, bool replicated, struct str spent);
void turn_listed(struct turn *turn, size_t index, const struct source_listing *listing,
                 const struct err *err);
void turn_counted(struct turn *turn, const struct usage *so_far, int64_t now);
bool turn_streamed(struct turn *turn, bool thinking, struct str escaped); /* Is turn_next() due? */
void turn_replied(struct turn *turn, const struct claude_reply *reply, int64_t now);
void turn_progressed(struct turn *turn, size_t index, struct str report, int64_t now);
void turn_called(struct turn *turn, size_t index, const struct source_result *result, int64_t now);

/* Gives the turn back to the queue as soon as no call with side effects is under way. */
void turn_hand_over(struct turn *turn);

const struct agent_config *turn_agent(const struct turn *turn);
const char *turn_outcome(const struct turn *turn); /* For the log: a state or an error's code. */

/* For metrics, as the elements of a JSON array: the source of each call that this owner of the turn
 * gave up as outcome_unknown. */
struct str turn_unknown_at(const struct turn *turn);
