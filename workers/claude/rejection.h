/* workers/claude/rejection.h: what an error from the Messages API means. Does no I/O. */
#pragma once

#include "workers/claude/claude.h"

struct rejection {
    long status;              /* 0 for an error event inside a 200. */
    const char *should_retry; /* The x-should-retry header, or NULL. */
    struct str body;          /* Checked JSON with no credential left in it, or NO_STR. */
};

/* Sets the `stop`, `err`, `fault`, `fault_index` and `fits` of a reply that has none yet. */
void rejection_explain(const struct rejection *rejection, struct claude_reply *reply);
