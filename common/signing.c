#include "common/signing.h"

#include <inttypes.h>
#include <sodium.h>

#include "common/http.h"
#include "common/loop.h"

enum { SHORTEST_KEY = 16, LONGEST_KEY = 256, SIGNATURE_SIZE = 48 };

/* Gives its size, or 0 if the secret is unfit. */
static size_t read_key(unsigned char key[LONGEST_KEY], const char *secret)
{
    struct str base64 = str_skip(str_of(secret), str_starts(str_of(secret), "whsec_") ? 6 : 0);
    size_t size = 0;
    bool decoded = sodium_base642bin(key, LONGEST_KEY, base64.p, base64.n, NULL, &size, NULL,
                                     sodium_base64_VARIANT_ORIGINAL) == 0;
    return decoded && size >= SHORTEST_KEY ? size : 0;
}

bool signing_accepts(const char *secret)
{
    unsigned char key[LONGEST_KEY];
    size_t size = read_key(key, secret);
    sodium_memzero(key, sizeof key);
    return size > 0;
}

/* Gives "v1,BASE64". */
static void sign(char out[SIGNATURE_SIZE], const char *secret, const char *id, int64_t seconds,
                 struct str body)
{
    unsigned char key[LONGEST_KEY], mac[crypto_auth_hmacsha256_BYTES];
    size_t size = read_key(key, secret);
    if (!size)
        abort(); /* Better than to sign with a key that anyone can guess. */

    AUTO_FREE char *prefix = xprintf("%s.%" PRId64 ".", id, seconds);
    crypto_auth_hmacsha256_state state;
    crypto_auth_hmacsha256_init(&state, key, size);
    crypto_auth_hmacsha256_update(&state, (const unsigned char *)prefix, strlen(prefix));
    crypto_auth_hmacsha256_update(&state, (const unsigned char *)body.p, body.n);
    crypto_auth_hmacsha256_final(&state, mac);
    sodium_memzero(key, sizeof key);
    sodium_bin2base64(stpcpy(out, "v1,"), SIGNATURE_SIZE - 3, mac, sizeof mac,
                      sodium_base64_VARIANT_ORIGINAL);
}

void signing_add_headers(struct curl_slist **headers, const char *secret, const char *id,
                         struct str body)
{
    int64_t seconds = wall_ms() / 1000;
    AUTO_FREE char *timestamp = xprintf("%" PRId64, seconds);
    char signature[SIGNATURE_SIZE];
    sign(signature, secret, id, seconds, body);
    http_add_header(headers, "webhook-id", id);
    http_add_header(headers, "webhook-timestamp", timestamp);
    http_add_header(headers, "webhook-signature", signature);
}
