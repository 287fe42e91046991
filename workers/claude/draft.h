/* workers/claude/draft.h: the blocks of a reply as they arrive, and the message made of them. */
#pragma once

#include "workers/claude/claude.h"

enum block_kind {
    BLOCK_OTHER,
    BLOCK_TEXT,
    BLOCK_THINKING,
    BLOCK_REDACTED_THINKING,
    BLOCK_TOOL_USE,
    BLOCK_SERVER_CALL,
    BLOCK_COMPACTION,
    BLOCK_FALLBACK,
};

struct block {
    enum block_kind kind;
    int64_t index;
    bool finished, dropped;
    struct buf start; /* As content_block_start gave it. */
    struct buf text;  /* Its text, thinking or partial JSON so far, still escaped. */
    char half[6];     /* The escape of a high surrogate that waits for its pair, or zeros. */

    /* JSON that takes the place of these members of `start`, unless it is empty. */
    struct buf signature, citations, content, encrypted_content, input, id, name;
};

struct draft {
    struct buf id; /* The reply's. */
    struct block *blocks;
    size_t count;
};

struct block *draft_add(struct draft *draft, int64_t index, struct str start);
struct block *draft_find(struct draft *draft, int64_t index); /* NULL unless it is unfinished. */

/* Appends the message that may be sent back after *stop, if there is any. STOP_TOOL_USE with no
 * call becomes STOP_ANSWER. Fails, appending nothing, if a call that must be kept is not whole. */
bool draft_finish(struct draft *draft, enum claude_stop *stop, struct buf *out, struct err *err);

void draft_free(struct draft *draft);
