#include "common/home.h"

#include <sodium.h>
#include <string.h>

#include "common/alloc.h"

char *home_path(const char *state_dir, struct owner owner)
{
    unsigned char hash[16];
    char hex[2 * sizeof hash + 1];
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, sizeof hash);
    /* The tenant's NUL keeps ("ab", "c") apart from ("a", "bc"). */
    crypto_generichash_update(&state, (const void *)owner.tenant, strlen(owner.tenant) + 1);
    crypto_generichash_update(&state, (const void *)owner.user, strlen(owner.user));
    crypto_generichash_final(&state, hash, sizeof hash);
    return xprintf("%s/homes/%s", state_dir, sodium_bin2hex(hex, sizeof hex, hash, sizeof hash));
}
