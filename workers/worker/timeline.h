/* workers/worker/timeline.h: when a turn's model calls and tool calls ran, and how they ended.
 * Each span is stored with the turn, for operators, and reported to the api process, for metrics
 * and traces. None holds chat content.
 *
 * A span:    {"kind","name","at","ms","outcome"}, with Unix milliseconds. The kind is "model",
 *            "tool" or "list"; a model's also has "first_token_ms" and "usage", the others
 *            "server". One that went wrong has "failed". While tracing, each has a "span" id.
 * A report:  {"id","agent","model","outcome","at","ms","waited_ms","spans"}, one for each time a
 *            worker held the turn. While tracing, also "trace", "span" and perhaps "parent".
 *            If there were calls of unknown outcome, "unknown_at" names the server of each. */
#pragma once

#include "common/store/batch.h"
#include "workers/claude/claude.h"

enum { SPAN_ID_SIZE = 17, TRACEPARENT_SIZE = 56 };

struct timeline {
    struct buf spans; /* Each followed by a comma. */
    size_t saved;     /* How many bytes of them have gone to the store. */
    char trace[33], span[SPAN_ID_SIZE], parent[SPAN_ID_SIZE]; /* Empty unless it is traced. */
};

struct span {
    int64_t at, started;
    char id[SPAN_ID_SIZE];
};

/* Continues the job's trace if that is sampled, or starts one if the job has none. */
void timeline_trace(struct timeline *timeline, struct str job);

struct span span_start(const struct timeline *timeline);
bool span_traceparent(const struct timeline *timeline, const struct span *span,
                      char out[TRACEPARENT_SIZE]);

/* `first_token_at` is on the clock of now_ms(), or 0 if none came. */
void timeline_add_model(struct timeline *timeline, const struct span *span, const char *model,
                        int64_t first_token_at, const struct claude_reply *reply);
void timeline_add_errand(struct timeline *timeline, const struct span *span, const char *server,
                         const char *tool, const char *outcome); /* A listing if `tool` is NULL. */

void timeline_save(struct timeline *timeline, struct batch *batch); /* What is not saved yet. */
void timeline_put_report(struct buf *report, const struct timeline *timeline); /* Its members. */
