/* workers/turn/machine.h: the inside of a turn, shared by this folder's files.
 *
 * The journal's records, each {KIND: PAYLOAD}:
 *   message    the user's, then each of the model's, then each round's results
 *   container  the id that the next model call must carry
 *   asked      {index,kind,questions,state}: a call of the open round waits for an answer
 *   offered    {index}: the turn parked, and so showed the app a call that is the app's to run
 *   answer     {index,id,action,given}: written by Lua; `given` is the whole, as a string
 *   sending    {index,digest,key,repeatable,read_only,to_app,round_bytes}: saved before the call
 *              goes out
 *   result     {index,content,is_error,outcome}
 *   rejected   the API refused the request that ended in the last message
 *   partial    text that was streamed of a reply that never ended: written by Lua
 * State that a new owner needs changes only in journal_apply(). */
#pragma once

#include "common/json.h"
#include "common/map.h"
#include "workers/tools/policy.h"
#include "workers/turn/turn.h"

enum phase {
    PHASE_LISTING,
    PHASE_MODEL_DUE, /* At `retry_at`. */
    PHASE_MODEL,
    PHASE_ROUND,
    PHASE_LEAVING, /* The last batch is written or being written. */
};

enum call_state {
    CALL_NEW,
    CALL_WAITING,    /* For an answer. */
    CALL_ANNOUNCING, /* Its `sending` record is in the next batch, */
    CALL_SAVING,     /* in the batch under way, */
    CALL_CLEARED,    /* or saved. */
    CALL_RUNNING,
    CALL_DONE,
};

/* What the turn knows of all its calls with one tool and the same arguments. */
struct call_history {
    char *digest;
    size_t calls;
    bool unknown;
    struct buf first_result; /* Content, if one succeeded and repeats are to be given it. */
    struct call_history *older;
};

struct call {
    struct str id, input; /* In the round's message. */
    char *name;
    const struct catalog_tool *tool; /* NULL if there is none of that name. */
    struct call_history *history;
    size_t ordinal; /* Among the turn's identical calls. */
    enum call_state state;
    struct doubt identity;
    bool approved, repeatable, read_only, was_sent;
    bool may_have_run; /* Some attempt's outcome is unknown, so a repeat must have the same key. */
    bool lacks_room;   /* Only max_parallel_tools, or a handover, holds it back. */
    int64_t started_at;
    struct buf progress; /* The latest report, if it is not written yet. */

    enum { ASK_APPROVAL, ASK_APP_TOOL, ASK_ELICITATION } waits_for;
    struct buf verdict; /* An answer that ends the call. */
    struct buf questions, question_state, answers;
    size_t questions_asked;

    struct buf content;
    bool is_error;
};

struct round {
    struct buf message;
    struct call *calls;
    size_t count;
    size_t cursor; /* No call before it is cleared to go. */
    bool changed;  /* Since its calls were last looked over. */
};

struct job {
    struct buf output_schema;
    char *traceparent;
    bool refresh_tools;
};

struct listing {
    struct catalog *catalog;  /* The new one, if the chat's is being replaced. */
    struct buf prefix_before; /* The chat's `system` and `tools`. */
    size_t next, unanswered, failed;
    struct err first_error;
};

struct output {
    struct batch next, saving;
    int64_t due; /* When `next` must go. */
    bool is_saving;
    struct buf delta; /* Escaped text not yet in an event. */
    bool delta_is_thinking, streaming, progress_waiting;
    int64_t delta_due;
};

struct turn {
    const struct config *config;
    const struct agent_config *agent;
    const struct claim *claim;
    char *origin;
    struct job job;
    struct chat *chat;
    enum phase phase;
    int64_t deadline;
    bool must_abandon, handing_over, progressed;
    char outcome[sizeof((struct err *)0)->code];

    struct listing listing;

    int64_t replies; /* So the model call under way is number replies + 1. */
    int failures, empty_replies, rejections; /* Of that call. */
    int64_t retry_at;
    bool rereading_spent;   /* The call waits for the day's sums. */
    bool follows_rejection; /* The chat's last turn was rejected too. */
    struct buf on_trial;    /* Warnings for changes that count only if the API accepts them. */
    bool catalog_on_trial;
    struct buf container;
    struct buf seen, answer; /* Escaped: all the replies' text, and that since the last round. */
    struct usage usage, call_usage;
    int64_t user_spent, tenant_spent, unsaved_spend, saving_spend;

    struct round round;
    struct map histories;
    struct call_history *newest_history;
    struct buf unknown_at; /* See turn_unknown_at(). */

    struct output output;
};

/* turn.c */
void turn_leave(struct turn *turn, const char *outcome);
void turn_fail(struct turn *turn, const struct err *err);

/* opening.c */
bool open_turn(struct turn *turn, const struct stored_turn *stored, struct err *err);

/* journal.c */
void journal_apply(struct turn *turn, struct str kind, struct str payload);
void journal_write(struct turn *turn, const char *kind, struct str payload); /* And applies it. */
void save_notes(struct turn *turn);
void save_catalog(struct turn *turn);

/* output.c */
struct batch *output_now(struct turn *turn); /* The next batch, which is then due at once. */
struct batch *output_by(struct turn *turn, int64_t due);
void output_event(struct turn *turn, const char *type, struct str data);
PRINTF(3, 4) void output_warning(struct turn *turn, const char *code, const char *format, ...);
void output_warnings(struct turn *turn, struct str array);
void output_trouble(struct turn *turn, const char *source, const struct err *err); /* A warning. */
void output_end_stream(struct turn *turn, bool discard);
bool output_next(struct turn *turn, int64_t now, struct turn_action *action);
int64_t output_wake_at(const struct turn *turn);
void output_free(struct output *output);

/* listing.c */
void listing_begin(struct turn *turn);
bool listing_next(struct turn *turn, struct turn_action *action);

/* model.c */
bool model_next(struct turn *turn, int64_t now, struct turn_action *action);

/* budget.c */
void budget_read_usage(struct turn *turn, struct str stored);
void budget_read_spent(struct turn *turn, struct str spent);
void budget_reread_spent(struct turn *turn);
bool budget_allows_call(const struct turn *turn, struct err *err);

/* recovery.c */
bool recover(struct turn *turn, const struct claude_reply *reply); /* Is another try worthwhile? */
void recovery_accept(struct turn *turn);

/* round.c */
void round_open(struct turn *turn, struct str message);
void round_close(struct turn *turn);
void round_announce(struct turn *turn);
bool round_next(struct turn *turn, int64_t now, struct turn_action *action);
bool round_has_effects_under_way(const struct turn *turn);
void round_saving(struct turn *turn);
void round_saved(struct turn *turn, bool replicated);

/* call.c */
void call_identify(struct turn *turn, struct call *call);
void call_open_record(struct buf *record, const struct turn *turn, const struct call *call);
void call_plan(struct turn *turn, struct call *call, bool may_start);
void call_apply(struct turn *turn, struct call *call, struct str kind, struct str payload);
void call_refuse(struct turn *turn, struct call *call, const char *code, const char *message);
void call_free(struct call *call);

/* pending.c */
bool needs_approval(const struct turn *turn, const struct call *call);
void pending_ask(struct turn *turn, struct call *call, const char *kind,
                 const struct source_result *asking);
void pending_apply_asked(struct call *call, struct str payload);
void pending_apply_answer(struct call *call, struct str payload);
void pending_park(struct turn *turn);
