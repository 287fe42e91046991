/* common/vault/keyring.h: master keys, the keys derived from them for one user or tenant, and
 * sealing under those. A keyring lies in guarded memory and is wiped when freed. It holds two keys
 * while one is replacing the other; a derived key goes by the id of its master. */
#pragma once

#include "common/config/config.h"

enum { KEY_ID_SIZE = 17 };

struct keyring;

/* From the config, or else from state_dir, where one is made if there is none. */
struct keyring *keyring_load(const struct config *config, struct err *err);

/* For a key in state_dir: puts a new one in front of `keep`, or without `add` keeps only that. */
bool keyring_rewrite(const struct config *config, const struct keyring *master, const char *keep,
                     bool add, struct err *err);

/* `holder` is an owner_name(). */
struct keyring *keyring_derive(const struct keyring *master, const char *holder);

void keyring_free(struct keyring *ring); /* Accepts NULL. */

size_t keyring_count(const struct keyring *ring);
const char *keyring_newest(const struct keyring *ring); /* Its id. */
bool keyring_has(const struct keyring *ring, const char *id);
bool keyring_equal(const struct keyring *a, const struct keyring *b);
void keyring_put_ids(struct buf *out, const char *key, const struct keyring *ring);

/* For handing a derived ring to its worker. Wipe what it was written to. */
void keyring_put(struct buf *out, const char *key, const struct keyring *ring);
struct keyring *keyring_read(struct str json);

/* Gives "KEY_ID:BASE64", which opens only for this holder and name. The caller frees it. */
char *keyring_seal(const struct keyring *derived, const char *id, const char *holder,
                   const char *name, struct str value);

/* Gives the value in guarded memory, for sodium_free(); or NULL. */
char *keyring_open(const struct keyring *derived, const char *holder, const char *name,
                   struct str sealed, struct err *err);
