/* workers/turn/chat.h: a chat as its next request needs it: finished bytes, ready to be sent.
 * Does no I/O. The stored history stays whole; what a request must leave out is in the view. */
#pragma once

#include "workers/tools/catalog.h"

/* What requests leave out. It only grows, so the prefix stays the same from one to the next. */
struct chat_view {
    size_t skipped;  /* The oldest turns, which no longer fit. */
    size_t *omitted; /* Turns that the API rejected. */
    size_t omitted_count;
    size_t plain_turn, plain_message; /* Thinking before this place is bound to an older prefix. */
};

/* A call whose outcome nobody knows. If the model repeats it, it goes out under the same key. */
struct doubt {
    char digest[33], key[37];
};

struct chat_turn {
    char *id, *origin; /* They differ for a retry, and are NULL if the app supplied the turn. */
    size_t end;        /* Of its bytes in `messages`. */
    size_t messages;   /* How many it has, left out or not. */
};

struct chat {
    struct buf messages; /* Those in view, each followed by a comma. */
    struct chat_turn *turns;
    size_t turn_count;
    struct catalog *catalog; /* Owned; NULL until the tools are listed. */

    /* The notes, which are stored beside the history. */
    char *agent, *system; /* Fixed by the first turn; NULL before it. */
    struct chat_view view;
    struct doubt *doubts;
    size_t doubt_count;

    /* What the last stored turn left for the next to deal with. */
    struct doubt *left_in_doubt;
    size_t left_count;
    bool last_rejected;
};

/* From what the store has; any of it may be absent. */
struct chat *chat_load(struct str catalog, struct str notes, const struct str *history,
                       size_t count);
void chat_free(struct chat *chat); /* Accepts NULL. */
void chat_save_notes(const struct chat *chat, struct buf *out);

/* Appends a stored entry's messages, as by json_put(), with whatever it left open closed: each
 * unanswered call gets its result, not_run or outcome_unknown, and rejected content is gone. */
void chat_close_entry(struct buf *out, struct str entry);

void chat_add_entry(struct chat *chat, struct str entry);
void chat_open_turn(struct chat *chat, const char *id, const char *origin);
void chat_add_message(struct chat *chat, struct str message); /* To the last turn. */
struct str chat_request(const struct chat *chat);             /* Valid until the chat changes. */

bool chat_find_turn(const struct chat *chat, const char *id, size_t *index); /* Or origin. */
size_t chat_turn_of_message(const struct chat *chat, size_t index_in_request);
void chat_cut(struct chat *chat, size_t keep);

/* These change the view, and give false if that changes nothing. None leaves out the last turn. */
bool chat_drop_thinking(struct chat *chat);
bool chat_omit(struct chat *chat, size_t turn);
size_t chat_skip_oldest(struct chat *chat, size_t bytes); /* Gives how many more turns it skips. */

const struct doubt *chat_find_doubt(const struct chat *chat, const char *digest); /* The oldest. */
void chat_add_doubt(struct chat *chat, const struct doubt *doubt);
bool chat_settle_doubt(struct chat *chat, const char *key);
