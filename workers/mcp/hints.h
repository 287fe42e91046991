/* workers/mcp/hints.h: `x-mcp-header`, by which a schema asks that an argument be repeated in an
 * HTTP header. A tool's marks are found when it is listed and kept with the chat as its hints:
 * {"headers":[{"name":"Region","path":["where","region"]}]}. Does no I/O. */
#pragma once

#include <curl/curl.h>

#include "common/json.h"

/* Sets `hints`, which is left empty for a schema with no marks. Gives NULL, or else what is wrong
 * with a mark. */
const char *mcp_find_hints(struct str schema, struct buf *hints);

void mcp_add_param_headers(struct curl_slist **headers, struct str hints, struct str input);

/* Adds a header for any `text`, in base64 if it would not arrive as it is. */
void mcp_add_text_header(struct curl_slist **headers, const char *name, struct str text);
