#include "cmd/cli.h"

#include "common/log.h"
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

static void say_list(FILE *to, const char *format, va_list args)
{
    char *made = NULL;
    int length = vasprintf(&made, format, args);
    AUTO_FREE char *text = must(length < 0 ? NULL : made);
    AUTO_BUF safe = { 0 };
    add_printable(&safe, (struct str){ text, (size_t)length }, true);
    if (to == stderr)
        fflush(stdout);
    if (safe.n)
        fwrite(safe.p, 1, safe.n, to);
}

void say(FILE *to, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say_list(to, format, args);
    va_end(args);
}

int cli_usage(const struct cli *cli, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say(stderr, "turnq %s: ", cli->command->name);
    say_list(stderr, format, args);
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

void say_json(struct str json)
{
    /* In JSON a raw line break is only spacing, and a raw control can stand only in a string. */
    for (size_t i = 0; i < json.n; i++) {
        unsigned char byte = (unsigned char)json.p[i];
        if (byte == 0x7f)
            fputs("\\u007f", stdout);
        else if (byte == 0xc2 && i + 1 < json.n && (unsigned char)json.p[i + 1] < 0xa0)
            printf("\\u%04x", (unsigned char)json.p[++i]);
        else if (byte >= ' ')
            putchar_unlocked(byte);
    }
    putchar('\n');
}

const char *shown(struct str value, size_t most)
{
    static struct buf results[8];
    static size_t next;
    struct buf *result = &results[next++ % COUNT(results)];
    AUTO_BUF text = { 0 };
    if (json_kind(value) == JSON_STRING)
        json_decode(&text, value);
    else
        buf_add(&text, json_present(value) ? value : str_of("-"));
    for (size_t i = 0; i < text.n; i++)
        if (text.p[i] == '\n' || text.p[i] == '\r' || text.p[i] == '\t')
            text.p[i] = ' ';
    buf_set(result, NO_STR);
    add_printable(result, str_head(buf_str(&text), most), false);
    buf_adds(result, text.n > most ? "…" : "");
    return result->p;
}
