#include "common/vault/vault.h"

#include <sodium.h>

#include "common/json.h"

enum { LONGEST_NAME = 128 };

struct vault_write {
    struct vault *vault;
    char *name, *expected;
    char *value; /* Guarded. */
    size_t size;
    int tries;
    struct redis_call *call;
    store_done *done;
    void *arg;
};

void vault_init(struct vault *vault, struct store *store, const struct keyring *master,
                struct owner owner)
{
    *vault = (struct vault){ store, owner_name(owner), NULL };
    vault->keys = master ? keyring_derive(master, vault->holder) : NULL;
}

void vault_clear(struct vault *vault)
{
    keyring_free(vault->keys);
    free(vault->holder);
    *vault = (struct vault){ 0 };
}

bool vault_check(const char *name, struct str value, struct err *err)
{
    size_t length =
        strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-");
    if (length == 0 || length > LONGEST_NAME || name[length])
        return err_set(err, ERR_PERMANENT, "invalid_secret",
                       "a secret's name is 1 to 128 letters, digits, dots, dashes or underscores");
    if (value.n > SECRET_MAX_BYTES)
        return err_set(err, ERR_PERMANENT, "too_large", "a secret may have 64 KiB");
    if (value.n == 0 || memchr(value.p, '\0', value.n))
        return err_set(err, ERR_PERMANENT, "invalid_secret", "the value is empty or holds a NUL");
    return true;
}

void vault_cancel(struct vault_write *write)
{
    if (!write)
        return;
    redis_cancel(write->call);
    sodium_free(write->value);
    free(write->name);
    free(write->expected);
    free(write);
}

static void send_sealed(struct vault_write *write, const char *key_id);

/* Redis names the key that it wants when it is offered another, as happens during a rotation. */
static void on_stored(void *arg, struct str json, const struct err *err)
{
    struct vault_write *write = arg;
    struct err wrong;
    write->call = NULL;
    if (err_is(err, "stale_key") && keyring_has(write->vault->keys, err->message) &&
        write->tries < 3) {
        send_sealed(write, err->message);
        return;
    }
    if (err_is(err, "stale_key")) {
        err_set(&wrong, ERR_FATAL, "wrong_key",
                "this queue's secrets are sealed under the master key %s, and this one is %s; set "
                "master_key to the hosts' own",
                err->message, keyring_newest(write->vault->keys));
        err = &wrong;
    }
    write->done(write->arg, json, err);
    vault_cancel(write);
}

static void send_sealed(struct vault_write *write, const char *key_id)
{
    const struct vault *vault = write->vault;
    AUTO_FREE char *sealed = keyring_seal(vault->keys, key_id, vault->holder, write->name,
                                          (struct str){ write->value, write->size });
    write->tries++;
    write->call = store_set_secret(vault->store, vault->holder, write->name, sealed,
                                   write->expected, on_stored, write);
}

struct vault_write *vault_set(struct vault *vault, const char *name, struct str value,
                              const char *expected, store_done *done, void *arg)
{
    struct vault_write *write = xcalloc(1, sizeof *write);
    *write = (struct vault_write){
        vault,   xstrdup(name), xstrdup(expected), must(sodium_malloc(value.n + 1)),
        value.n, .done = done,  .arg = arg
    };
    memcpy(write->value, value.p, value.n);
    send_sealed(write, keyring_newest(vault->keys));
    return write;
}

char *vault_open(const struct vault *vault, struct str secrets, const char *name, struct err *err)
{
    struct str sealed = json_inside(json_get(secrets, name));
    if (sealed.p)
        return keyring_open(vault->keys, vault->holder, name, sealed, err);
    err_set(err, ERR_FATAL, "missing_secret", "there is no secret \"%s\"", name);
    return NULL;
}
