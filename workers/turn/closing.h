/* workers/turn/closing.h: ending a stored turn's messages so that any message may follow.
 * The same entry always gives the same bytes, so nothing needs to be written back. */
#pragma once

#include "workers/turn/chat.h"

struct closed_entry {
    struct str *messages; /* Each points into the entry or into one of the three below. */
    size_t count;
    struct buf results, partial, mended;
    struct doubt *doubts;
    size_t doubt_count;
    bool rejected;
};

void entry_close(struct closed_entry *closed, struct str entry);
void closed_entry_free(struct closed_entry *closed);

/* What the journal's records say in common to a running turn and to a closed one. */
void doubt_read(struct doubt *doubt, struct str sending);
void answer_read(struct buf *answer, struct str payload); /* Gives {"id","action","value"}. */
void put_outcome_unknown(struct buf *content, const char *cause);

/* The result that an app tool's answer, or a denial, stands for. */
void put_answer_content(struct buf *content, struct str answer);
