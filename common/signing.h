/* common/signing.h: signing a request by the Standard Webhooks scheme. */
#pragma once

#include <curl/curl.h>

#include "common/text.h"

/* Is it the base64 of 16 to 256 bytes, with or without whsec_ in front? No other can sign. */
bool signing_accepts(const char *secret);

/* Appends webhook-id, webhook-timestamp (now) and webhook-signature. `id` is the same for each
 * attempt at one message, and holds no dot or control character. */
void signing_add_headers(struct curl_slist **headers, const char *secret, const char *id,
                         struct str body);
