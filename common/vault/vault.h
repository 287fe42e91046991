/* common/vault/vault.h: the secrets of one user or one tenant. */
#pragma once

#include "common/owner.h"
#include "common/store/secrets.h"
#include "common/vault/keyring.h"

enum { SECRET_MAX_BYTES = 64 * 1024 };

struct vault {
    struct store *store;
    char *holder;         /* Its owner_name(). */
    struct keyring *keys; /* Derived for it; owned. */
};

void vault_init(struct vault *vault, struct store *store, const struct keyring *master,
                struct owner owner);
void vault_clear(struct vault *vault); /* Accepts a zeroed one. */

/* May a person set this? Names with a colon are turnq's own, such as an OAuth grant's. */
bool vault_check(const char *name, struct str value, struct err *err);

struct vault_write;

/* Seals `value` under the key that the fleet uses, and stores it. With `expected`, a sealed value
 * that was read, it does so only if that is still there. Gives {"set"}. `vault` must outlast it. */
struct vault_write *vault_set(struct vault *vault, const char *name, struct str value,
                              const char *expected, store_done *done, void *arg);
void vault_cancel(struct vault_write *write); /* It may still take effect. Accepts NULL. */

/* Opens `name` among the holder's `secrets`, as store_secrets() gave them. The value is in guarded
 * memory, for sodium_free(). If there is none, fails with "missing_secret". */
char *vault_open(const struct vault *vault, struct str secrets, const char *name, struct err *err);
