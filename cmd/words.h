/* cmd/words.h: the queue's JSON in words. What is returned lasts as long as a phrase(). */
#pragma once

#include "cmd/output.h"

enum tone tone_of_state(struct str state);

const char *name_holder(struct str whom); /* "the queue", "tenant acme", "user ada of acme"... */

/* One of the stats' holds, with the way out. */
const char *explain_queue_hold(struct str hold);

const char *name_turn_hold(struct str row); /* In a few words; "" if the row has none. */

/* Why the queued turn of that row has not started, with the way out. */
const char *explain_wait(struct str row, struct str stats);

/* What the running turn of that row waits for that its events do not tell, or NULL. */
const char *explain_stall(struct str row, struct str stats, bool is_calling);

/* An array of messages as a conversation, with tools' input and results cut to `most` bytes. */
void say_messages(struct str messages, size_t most);
