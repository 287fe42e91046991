#include <termios.h>
#include <unistd.h>

#include "cmd/cli.h"
#include "cmd/rotate.h"
#include "common/vault/vault.h"

static bool read_value(struct buf *value)
{
    struct termios before, silent;
    if (tcgetattr(STDIN_FILENO, &before) != 0)
        return buf_read(value, STDIN_FILENO, SECRET_MAX_BYTES + 2);
    silent = before;
    silent.c_lflag = (silent.c_lflag & ~(tcflag_t)ECHO) | ECHONL;
    tcsetattr(STDIN_FILENO, TCSANOW, &silent);
    say(stderr, "Value (not shown): ");
    for (char byte; read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n';)
        buf_addc(value, byte);
    tcsetattr(STDIN_FILENO, TCSANOW, &before);
    return true;
}

static int set(struct cli *cli, struct owner owner, const char *name)
{
    AUTO(buf_wipe) struct buf typed = { 0 };
    struct err err;
    if (!read_value(&typed))
        return cli_usage(cli, "cannot read a value of up to 64 KiB from standard input");
    /* What echo and editors add is never part of a key. */
    struct str value = str_trim(str_without_bom(buf_str(&typed)));
    if (!vault_check(name, value, &err))
        return cli_usage(cli, "%s", err.message);
    struct keyring *master = keyring_load(cli->config, &err);
    if (!master)
        return cli_fail(cli, &err);
    AUTO(vault_clear) struct vault vault;
    vault_init(&vault, cli_store(cli), master, owner);
    keyring_free(master);
    vault_set(&vault, name, value, NULL, AWAIT(cli));
    return cli_await(cli) ? EXIT_DONE : EXIT_FAILED;
}

static int list(struct cli *cli, struct owner owner)
{
    AUTO_FREE char *holder = owner_name(owner);
    AUTO_BUF json = { 0 };
    store_secrets(cli_store(cli), (struct str[]){ str_of(holder) }, 1, AWAIT(cli));
    if (!cli_await(cli))
        return EXIT_FAILED;
    json_open(&json, NULL, '[');
    JSON_EACH(secret, json_at(cli_reply(cli), 0)) {
        struct str key_id = str_head(json_inside(secret.value), KEY_ID_SIZE - 1);
        json_open(&json, NULL, '{');
        json_put(&json, "name", secret.key);
        json_put_text(&json, "key_id", key_id);
        json_close(&json, '}');
        if (!cli_flag(cli, "json"))
            say(stdout, "%-40s key %.*s\n", shown(secret.key, 200), STR_ARG(key_id));
    }
    json_close(&json, ']');
    if (cli_flag(cli, "json"))
        say_json(buf_str(&json));
    return EXIT_DONE;
}

static int discard(struct cli *cli, struct owner owner, const char *name)
{
    AUTO_FREE char *holder = owner_name(owner);
    store_remove_secret(cli_store(cli), holder, name, AWAIT(cli));
    if (!cli_await(cli))
        return EXIT_FAILED;
    if (json_true(json_get(cli_reply(cli), "removed")))
        return EXIT_DONE;
    say(stderr, "turnq: there is no secret \"%s\"\n", name);
    return EXIT_FAILED;
}

static int run(struct cli *cli)
{
    const char *action = cli->operands[0], *name = cli->operand_count > 1 ? cli->operands[1] : NULL;
    const char *tenant = cli_value(cli, "tenant");
    struct owner owner = { tenant ? tenant : "", cli_value(cli, "user") };
    bool names_one = strcmp(action, "set") == 0 || strcmp(action, "rm") == 0;
    if (!names_one && strcmp(action, "ls") != 0 && strcmp(action, "rotate") != 0)
        return cli_usage(cli, "expected set, ls, rm or rotate");
    if (names_one != (name != NULL))
        return cli_usage(
            cli, names_one ? "expected the secret's NAME; set reads the value from standard input"
                           : "expected no NAME");
    if (strcmp(action, "rotate") == 0)
        return tenant || owner.user ? cli_usage(cli, "rotate changes the key of all secrets")
                                    : rotate_master_key(cli);
    if (owner.user ? !*owner.user : !*owner.tenant)
        return cli_usage(cli, "give --user, or --tenant alone for a tenant's secret");
    return !names_one       ? list(cli, owner)
           : *action == 's' ? set(cli, owner, name)
                            : discard(cli, owner, name);
}

COMMAND(secret) = {
    .name = "secret",
    .group = GROUP_CREDENTIALS,
    .operands = "set NAME | ls | rm NAME | rotate",
    .summary = "keep a user's or a tenant's secrets",
    .examples = "secret set --user ada@example.com search <token.txt\n"
                "secret set --tenant acme anthropic\n"
                "secret ls --user ada@example.com\n"
                "secret rotate",
    .least_operands = 1,
    .most_operands = 2,
    .scope = CONFIG_VAULT,
    .options = { OPTION_USER, OPTION_TENANT, { "lost", NULL, "rotate without the old key; its secrets must be set again" }, OPTION_JSON, },
    .run = run,
};
