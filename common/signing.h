/* common/signing.h: signing a request by the Standard Webhooks scheme. */
#pragma once

#include <curl/curl.h>
#include <stdint.h>

#include "common/text.h"

enum { SIGNATURE_SIZE = 48 };

/* Gives "v1,BASE64". `secret` is base64, with or without whsec_ in front, as the config checked. */
void signing_sign(char out[SIGNATURE_SIZE], const char *secret, const char *id, int64_t seconds,
                  struct str body);

/* Appends webhook-id, webhook-timestamp (now) and webhook-signature. `id` is the same for each
 * attempt at one message, and holds no dot or control character. */
void signing_add_headers(struct curl_slist **headers, const char *secret, const char *id,
                         struct str body);
