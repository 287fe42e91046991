/* workers/claude/content.h: making content into what the Messages API accepts. This happens once,
 * on the way in; what is stored is then sent as it is. All take checked JSON, append as json_put()
 * does, and do no I/O. */
#pragma once

#include "common/json.h"

bool content_is_blank(struct str string); /* Would the API call this JSON string empty? */

/* Appends the user message for a job's `message`. Fails with "invalid_job", naming the field. */
bool content_user_message(struct buf *out, struct str message, struct err *err);

/* Appends, for a job's `history`, an array of turns, each an array of messages. A turn starts at
 * each user message that answers no tool call, so any run of turns can be left out. Mends what has
 * one right mending (blank text, unanswered calls, results out of place), drops thinking, which is
 * bound to another prefix, and fails with "invalid_job", naming the place, on the rest. */
bool content_history(struct buf *out, struct str history, struct err *err);

/* Appends the assistant `message` without its thinking: nothing, if there was nothing else. */
void content_without_thinking(struct buf *out, struct str message);

/* Appends a turn's `messages` without the calls that the API has begun for itself and not finished,
 * since it would let nothing but results follow them. */
void content_without_open_server_calls(struct buf *out, const struct str *messages, size_t count);

/* Appends the text blocks of a message, joined, as they stand between a string's quotes. */
void content_text(struct buf *out, struct str message);

/* Appends an image or PDF block for `base64`, a JSON string, of the type that its bytes really
 * have. If the API would not take it, appends nothing and says why. */
bool content_media(struct buf *out, struct str base64, struct err *err);

/* How much of a tool_result's `content` (a string or blocks) is text, and how much is media. */
struct content_size {
    size_t text, media;
};

struct content_size content_measure(struct str content);

/* Appends `content` within `most`: text is cut on a character, media that does not fit is left
 * out, and a note says so. The note may pass the limit by its own length. */
void content_fit(struct buf *out, struct str content, struct content_size most);

/* Appends the `content` that tells the model of a failure: a JSON string that holds
 * {"ok":false,"error":code,"message":message}, and "retry_after" in seconds if there is one. */
void content_failure(struct buf *out, const char *code, const char *message,
                     int64_t retry_after_ms);

void content_tool_result(struct buf *out, struct str tool_use_id, struct str content,
                         bool is_error);

struct tool_result {
    struct str id, content;
    bool is_error;
};

/* Appends a reply's tool_result blocks, the largest cut so that all their text fits in `room`. */
void content_round(struct buf *out, const struct tool_result *results, size_t count, size_t room);
