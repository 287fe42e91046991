#include "workers/tools/alias.h"

#include <ctype.h>
#include <sodium.h>

static bool is_allowed(char byte)
{
    return isascii(byte) && (isalnum(byte) || byte == '_' || byte == '-');
}

bool tool_name_is_valid(struct str name)
{
    for (size_t i = 0; i < name.n; i++)
        if (!is_allowed(name.p[i]))
            return false;
    return name.n > 0 && name.n <= TOOL_NAME_MAX;
}

void tool_alias(char alias[static TOOL_NAME_MAX + 1], struct str name, unsigned attempt)
{
    enum { HASH_BYTES = 4, DIGITS = 2 * HASH_BYTES, STEM_MAX = TOOL_NAME_MAX - DIGITS - 1 };
    size_t length = 0;
    for (size_t i = 0; i < name.n && length < STEM_MAX; i++) {
        if (is_allowed(name.p[i]))
            alias[length++] = name.p[i];
        else if (length == 0 || alias[length - 1] != '_')
            alias[length++] = '_';
    }
    alias[length++] = '_';

    unsigned char key[crypto_shorthash_KEYBYTES] = { 0 }, hash[crypto_shorthash_BYTES];
    for (size_t i = 0; i < sizeof attempt; i++)
        key[i] = (unsigned char)(attempt >> 8 * i);
    crypto_shorthash(hash, (const unsigned char *)(name.p ? name.p : ""), name.n, key);
    sodium_bin2hex(alias + length, DIGITS + 1, hash, HASH_BYTES);
}
