#include "cmd/cli.h"

#include "workers/tools/credentials.h"

/* Long enough for a `turnq serve &` on the line before to bring up its Redis. */
enum { PATIENCE_MS = 3000 };

const char *cli_value(const struct cli *cli, const char *option)
{
    for (size_t i = 0; cli->command->options[i].name; i++)
        if (strcmp(cli->command->options[i].name, option) == 0)
            return cli->values[i];
    return NULL;
}

bool cli_flag(const struct cli *cli, const char *option)
{
    return cli_value(cli, option) != NULL;
}

bool cli_owner(const struct cli *cli, struct owner *owner)
{
    const char *tenant = cli_value(cli, "tenant");
    *owner = (struct owner){ tenant ? tenant : "", cli_value(cli, "user") };
    if (!owner->user || !*owner->user)
        cli_usage(cli, "--user is required");
    return owner->user && *owner->user;
}

bool cli_number(const struct cli *cli, const char *option, int64_t most, int64_t *number)
{
    const char *text = cli_value(cli, option);
    char *end;
    if (!text)
        return true;
    *number = strtoll(text, &end, 10);
    if (!*end && *number >= 1 && *number <= most)
        return true;
    cli_usage(cli, "--%s must be a whole number from 1 to %s", option, amount(most));
    return false;
}

struct store *cli_second_store(struct cli *cli)
{
    struct err err;
    if (!cli->place && !(cli->place = store_locate(cli->config, &err)))
        exit(cli_fail(cli, &err));
    return store_open(cli->place, PATIENCE_MS);
}

struct store *cli_store(struct cli *cli)
{
    if (!cli->store)
        cli->store = cli_second_store(cli);
    return cli->store;
}

struct credentials *cli_credentials(struct cli *cli, struct owner owner)
{
    if (!cli->config->uses_vault)
        return credentials_new(cli->config, NULL, owner);
    struct err err;
    struct keyring *master = keyring_load(cli->config, &err);
    if (!master)
        exit(cli_fail(cli, &err));
    struct credentials *credentials = credentials_new(cli->config, cli_store(cli), owner);
    AUTO_BUF keys = { 0 };
    credentials_put_keys(&keys, NULL, master, owner);
    credentials_take_keys(credentials, buf_str(&keys));
    keyring_free(master);
    return credentials;
}

bool cli_await(struct cli *cli)
{
    if (store_await(&cli->reply))
        return true;
    cli_fail(cli, &cli->reply.err);
    return false;
}

struct str cli_reply(const struct cli *cli)
{
    return buf_str(&cli->reply.json);
}

bool cli_get_turn(struct cli *cli, const char *id)
{
    store_get(cli_store(cli), id, AWAIT(cli));
    if (!cli_await(cli))
        return false;
    if (cli_reply(cli).n == 0)
        say(stderr, "turnq: there is no turn \"%s\"\n", id);
    return cli_reply(cli).n > 0;
}

int cli_usage(const struct cli *cli, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say(stderr, "turnq %s: ", cli->command->name);
    vsay(stderr, PLAIN, format, args);
    say(stderr, "\nTry: turnq %s --help\n", cli->command->name);
    va_end(args);
    return EXIT_USAGE;
}

int cli_fail(const struct cli *cli, const struct err *err)
{
    bool from_queue = err->cls == ERR_PERMANENT;
    say(stderr, "turnq: %s%s%s\n", from_queue ? err->code : "", from_queue ? ": " : "",
        err->message);
    if (err_is(err, "redis_unavailable") && !cli->config->redis)
        say(stderr, "No Redis is configured, so this needs `turnq serve` running with the same "
                    "state_dir.\n");
    return err_is(err, "config") ? EXIT_USAGE : EXIT_FAILED;
}
