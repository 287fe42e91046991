/* workers/claude/blocks.h: what the files of this folder share about content blocks. */
#pragma once

#include "workers/claude/content.h"

bool escaped_is_blank(struct str inside); /* content_is_blank() of a string's inside. */
bool block_is_thinking(struct str type);  /* Takes a block's "type", as does the next. */
bool block_is_server_call(struct str type);

/* Copies the members of `block` but for null ones, cache_control, and those in `except`, which
 * ends with NULL. */
void block_put_rest(struct buf *out, struct str block, const char *const *except);

void block_put_text(struct buf *out, struct str inside); /* Nothing if it is blank. */

/* Appends a text, image or document block from a user or a tool; nothing for blank text. */
bool block_put_input(struct buf *out, struct str block, struct err *err);

/* An error names its place from the inside out: refuse(err, ".text", "must be a string"), then
 * refuse_in(err, "message", 2). Both return false. */
bool refuse(struct err *err, const char *member, const char *problem);
bool refuse_in(struct err *err, const char *array, size_t index);

struct media {
    const char *block_type, *media_type;
    struct str base64; /* Standard and padded. It lies in the string given, or else in `spare`. */
    struct buf spare;  /* The caller frees it, also after a failure. */
};

/* Says what is wrong with `base64`, a JSON string, as an image or a PDF; NULL if nothing is. */
const char *media_inspect(struct media *media, struct str base64);
void media_put_members(struct buf *out, const struct media *media); /* "type" and "source". */
