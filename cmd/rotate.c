/* cmd/rotate.c: every host first holds both keys. Then new secrets are sealed under the new one,
 * and the old secrets are sealed again one by one, so at no moment is one unreadable. */
#include "cmd/rotate.h"

#include <sodium.h>
#include <unistd.h>

#include "common/loop.h"
#include "common/vault/vault.h"

/* Hosts that share state_dir notice its new key at their next heartbeat. */
enum { HOSTS_PATIENCE_MS = 5000, HOSTS_POLL_MS = 100 };

struct rotation {
    struct cli *cli;
    struct keyring *master;
    size_t resealed, unreadable, waiting;
    struct err err;
    bool failed;
};

static bool load_master(struct rotation *rotation)
{
    keyring_free(rotation->master);
    rotation->master = keyring_load(rotation->cli->config, &rotation->err);
    return rotation->master;
}

static bool await_reply(struct rotation *rotation)
{
    bool good = store_await(&rotation->cli->reply);
    rotation->err = rotation->cli->reply.err;
    return good;
}

/* A key file with two keys is a rotation that was cut short, which goes on instead. */
static bool make_new_key(struct rotation *rotation, const char *old)
{
    const struct config *config = rotation->cli->config;
    if (*old && !keyring_has(rotation->master, old))
        return cli_flag(rotation->cli, "lost") ||
               err_set(&rotation->err, ERR_FATAL, "config",
                       "secrets are sealed under the master key %s; give that as "
                       "previous_master_key, or if it is gone for good, use --lost",
                       old);
    if (keyring_count(rotation->master) > 1)
        return true;
    if (config->master_key)
        return err_set(&rotation->err, ERR_FATAL, "config",
                       "first make the present key previous_master_key, give a new master_key, and "
                       "reload every host");
    return keyring_rewrite(config, rotation->master, keyring_newest(rotation->master), true,
                           &rotation->err) &&
           load_master(rotation);
}

static bool pin_new_key(struct rotation *rotation, const char *old)
{
    for (int64_t until = now_ms() + HOSTS_PATIENCE_MS;; usleep(HOSTS_POLL_MS * 1000)) {
        store_pin_key(cli_store(rotation->cli), old, keyring_newest(rotation->master),
                      AWAIT(rotation->cli));
        if (await_reply(rotation))
            return true;
        if (!err_is(&rotation->err, "wrong_key") || now_ms() > until)
            return false;
    }
}

/* If it has changed meanwhile, it was sealed under the new key. */
static void on_resealed(void *arg, struct str json, const struct err *err)
{
    struct rotation *rotation = arg;
    rotation->resealed += json_true(json_get(json, "set"));
    rotation->failed |= err != NULL;
    if (err)
        rotation->err = *err;
    if (--rotation->waiting == 0)
        loop_stop();
}

static void reseal_holder(struct rotation *rotation, const char *holder, struct str secrets)
{
    const char *newest = keyring_newest(rotation->master);
    struct keyring *keys = keyring_derive(rotation->master, holder);
    JSON_EACH(secret, secrets) {
        AUTO_FREE char *name = json_strdup(secret.key), *old = json_strdup(secret.value);
        struct err err;
        if (str_starts(str_of(old), newest))
            continue;
        char *value = keyring_open(keys, holder, name, str_of(old), &err);
        if (!value) {
            say(stderr, "turnq: %s: %s\n", holder, err.message);
            rotation->unreadable++;
            continue;
        }
        AUTO_FREE char *sealed = keyring_seal(keys, newest, holder, name, str_of(value));
        sodium_free(value);
        store_set_secret(cli_store(rotation->cli), holder, name, sealed, old, on_resealed,
                         rotation);
        rotation->waiting++;
    }
    keyring_free(keys);
}

static bool reseal_all(struct rotation *rotation)
{
    AUTO_BUF after = { 0 };
    do {
        store_scan_secrets(cli_store(rotation->cli), after.p, AWAIT(rotation->cli));
        if (!await_reply(rotation))
            return false;
        JSON_EACH(holder, cli_reply(rotation->cli)) {
            buf_cut(&after, 0);
            json_decode(&after, holder.key);
            reseal_holder(rotation, after.p, holder.value);
        }
        if (rotation->waiting)
            loop_run();
    } while (!rotation->failed && json_count(cli_reply(rotation->cli)) > 0);
    return !rotation->failed;
}

static bool rotate(struct rotation *rotation)
{
    const struct config *config = rotation->cli->config;
    store_pinned_key(cli_store(rotation->cli), AWAIT(rotation->cli));
    if (!await_reply(rotation) || !load_master(rotation))
        return false;
    AUTO_FREE char *old = xprintf("%.*s", STR_ARG(json_inside(cli_reply(rotation->cli))));
    return make_new_key(rotation, old) && pin_new_key(rotation, old) && reseal_all(rotation) &&
           (config->master_key ||
            keyring_rewrite(config, rotation->master, keyring_newest(rotation->master), false,
                            &rotation->err));
}

int rotate_master_key(struct cli *cli)
{
    struct rotation rotation = { .cli = cli };
    bool done = rotate(&rotation);
    if (done && cli_flag(cli, "json"))
        printf("{\"key_id\":\"%s\",\"resealed\":%zu,\"unreadable\":%zu}\n",
               keyring_newest(rotation.master), rotation.resealed, rotation.unreadable);
    else if (done)
        printf("Sealed %zu secrets again, under the key %s.%s\n", rotation.resealed,
               keyring_newest(rotation.master),
               cli->config->master_key ? " previous_master_key can now go." : "");
    keyring_free(rotation.master);
    return !done ? cli_fail(cli, &rotation.err) : rotation.unreadable ? EXIT_FAILED : EXIT_DONE;
}
