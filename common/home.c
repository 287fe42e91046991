#include "common/home.h"

#include <ftw.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/alloc.h"

void home_name(char name[HOME_NAME_SIZE], struct owner owner)
{
    unsigned char hash[16];
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, sizeof hash);
    /* The tenant's NUL keeps ("ab", "c") apart from ("a", "bc"). */
    crypto_generichash_update(&state, (const void *)owner.tenant, strlen(owner.tenant) + 1);
    crypto_generichash_update(&state, (const void *)owner.user, strlen(owner.user));
    crypto_generichash_final(&state, hash, sizeof hash);
    sodium_bin2hex(name, HOME_NAME_SIZE, hash, sizeof hash);
}

char *home_path(const char *state_dir, struct owner owner)
{
    char name[HOME_NAME_SIZE];
    home_name(name, owner);
    return xprintf("%s/homes/%s", state_dir, name);
}

/* Package managers leave read-only folders, whose files cannot be removed as they are. */
static int unlock(const char *path, UNUSED const struct stat *status, int kind,
                  UNUSED struct FTW *walk)
{
    if (kind == FTW_D || kind == FTW_DNR)
        chmod(path, 0700);
    return 0;
}

static int discard(const char *path, UNUSED const struct stat *status, UNUSED int kind,
                   UNUSED struct FTW *walk)
{
    remove(path);
    return 0;
}

void home_remove(const char *state_dir, const char *name)
{
    if (strlen(name) != HOME_NAME_SIZE - 1 || name[strspn(name, "0123456789abcdef")])
        return;
    AUTO_FREE char *path = xprintf("%s/homes/%s", state_dir, name);
    nftw(path, unlock, 16, FTW_PHYS | FTW_MOUNT);
    nftw(path, discard, 16, FTW_PHYS | FTW_MOUNT | FTW_DEPTH);
}
