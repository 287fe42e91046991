/* workers/dispatcher/keys.c: the master key, which no worker gets, and keeping to the fleet's. */
#include "common/store/secrets.h"
#include "workers/dispatcher/host.h"
#include "workers/tools/credentials.h"

static struct keyring *master;
static char pinned[KEY_ID_SIZE]; /* The one that secrets are sealed under; empty before any is. */

static bool fits(const struct keyring *ring, struct err *err)
{
    return !*pinned || keyring_has(ring, pinned) ||
           err_set(
               err, ERR_FATAL, "config",
               "master_key: this host's key has the fingerprint %s, but this queue's secrets are "
               "sealed under %s; give every host the same master_key or TURNQ_MASTER_KEY",
               keyring_newest(ring), pinned);
}

bool keys_load(const struct config *config, struct err *err)
{
    struct keyring *ring = keyring_load(config, err);
    bool usable = ring && fits(ring, err),
         changed = usable && !(master && keyring_equal(master, ring));
    keyring_free(changed ? master : ring);
    if (changed) {
        master = ring;
        pool_send_keys();
    }
    return usable;
}

static void note_pinned(struct str id)
{
    struct str text = str_head(json_inside(id), sizeof pinned - 1);
    memset(pinned, 0, sizeof pinned);
    if (text.p)
        memcpy(pinned, text.p, text.n);
}

/* A key that was only generated binds nobody until a secret is stored, so a host that never uses
 * the vault can lose its state_dir, or join a fleet, with no harm done. */
bool keys_agree(struct store *store, struct err *err)
{
    AUTO(awaited_free) struct awaited reply = { 0 };
    store_pinned_key(store, store_awaited, &reply);
    bool answered = store_await(&reply);
    note_pinned(buf_str(&reply.json));
    if (answered && !keys_load(host.config, err))
        return false;
    if (answered && !*pinned && host.config->master_key) {
        store_pin_key(store, "", keyring_newest(master), store_awaited, &reply);
        answered = store_await(&reply);
    }
    if (err_is(&reply.err, "wrong_key"))
        return err_set(err, ERR_FATAL, "config",
                       "master_key: %s; give every host the same master_key", reply.err.message);
    *err = reply.err;
    return answered;
}

bool keys_follow(struct str pinned_id)
{
    static bool complained;
    struct err err;
    note_pinned(pinned_id);
    if (!host.config->master_key) /* `secret rotate` rewrites the file. */
        keys_load(host.config, &err);
    bool good = fits(master, &err);
    if (!good && !complained)
        LOG(LOG_ERROR, "taking no more turns", LOG_TEXT("cause", err.message));
    complained = !good;
    return good;
}

void keys_put_ids(struct buf *out)
{
    keyring_put_ids(out, "keys", master);
}

void keys_put_for(struct buf *out, struct owner owner)
{
    credentials_put_keys(out, "keys", master, owner);
}
