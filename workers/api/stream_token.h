/* workers/api/stream_token.h: leave to read one turn's events: "BIRTH.SIGNATURE". Any host with the
 * same api_token can check one. The birth keeps it from opening a later turn under the same id. */
#pragma once

#include "common/text.h"

char *stream_token_make(const char *id, struct str birth); /* The caller frees it. */

/* Gives the birth in it, or NO_STR if it was not made for this id. Accepts NULL. */
struct str stream_token_check(const char *token, const char *id);
