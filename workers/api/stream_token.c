#include "workers/api/stream_token.h"

#include <sodium.h>

#include "workers/api/route.h"

char *stream_token_make(const char *id, struct str birth)
{
    const char *key = api.config->api.token;
    AUTO_FREE char *text = xprintf("stream_token %.*s.%s", STR_ARG(birth), id);
    unsigned char mac[crypto_auth_hmacsha256_BYTES];
    char hex[2 * sizeof mac + 1];
    crypto_auth_hmacsha256_state state;
    crypto_auth_hmacsha256_init(&state, (const unsigned char *)key, strlen(key));
    crypto_auth_hmacsha256_update(&state, (const unsigned char *)text, strlen(text));
    crypto_auth_hmacsha256_final(&state, mac);
    return xprintf("%.*s.%s", STR_ARG(birth), sodium_bin2hex(hex, sizeof hex, mac, sizeof mac));
}

struct str stream_token_check(const char *token, const char *id)
{
    if (!token)
        return NO_STR;
    struct str birth = { token, strspn(token, "0123456789") };
    AUTO_FREE char *right = stream_token_make(id, birth);
    size_t length = strlen(right);
    return strlen(token) == length && sodium_memcmp(token, right, length) == 0 ? birth : NO_STR;
}
