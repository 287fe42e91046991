/* common/store/batch.h: what a worker writes about one turn in one step. Redis applies all of it,
 * in order, or none of it. Building one does no I/O. lua/worker.lua carries the steps out. */
#pragma once

#include <stdint.h>

#include "common/text.h"

/* Zeroed, it is empty. A step is three words: its name and two arguments. */
struct batch {
    struct buf bytes;
    size_t *ends;
    size_t words;
    bool must_replicate; /* It announces a call with side effects. */
};

void batch_event(struct batch *batch, const char *type, struct str data);
void batch_record(struct batch *batch, const char *kind, struct str payload); /* To the journal. */

/* A field of the turn's record; NO_STR removes it. */
void batch_set(struct batch *batch, const char *field, struct str value);
void batch_spend(struct batch *batch, int64_t tokens);       /* Against the daily budgets. */
void batch_add_spans(struct batch *batch, struct str spans); /* Each followed by a comma. */
void batch_report(struct batch *batch, struct str report); /* On the provider: see lua/gate.lua. */

void batch_set_chat(struct batch *batch, const char *field, struct str value);
void batch_cut_history(struct batch *batch, size_t keep);
void batch_add_history(struct batch *batch, struct str entry);

/* An item that batch_park() will wait for, on behalf of the round's call number `call`. */
void batch_ask(struct batch *batch, size_t call, const char *kind, const char *id, struct str item);

/* Each of these ends the claim, so it comes last. */
void batch_park(struct batch *batch, int64_t wait_ms);
void batch_yield(struct batch *batch);
void batch_finish(struct batch *batch, const char *state);

struct str batch_word(const struct batch *batch, size_t index);
void batch_free(struct batch *batch); /* Leaves it empty and usable. */
