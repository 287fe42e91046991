#include <inttypes.h>

#include "cmd/cli.h"
#include "common/home.h"
#include "common/store/operator.h"

static int run(struct cli *cli)
{
    struct owner owner;
    int64_t turns = 0, chats = 0;
    if (!cli_owner(cli, &owner))
        return EXIT_USAGE;
    do {
        store_erase(cli_store(cli), owner, cli_value(cli, "chat"), AWAIT(cli));
        if (!cli_await(cli))
            return EXIT_FAILED;
        turns += json_int(json_get(cli_reply(cli), "turns"), 0);
        chats += json_int(json_get(cli_reply(cli), "chats"), 0);
    } while (json_true(json_get(cli_reply(cli), "more")));
    if (!cli_flag(cli, "chat")) { /* Each host does this too, but this one's may not be running. */
        char folder[HOME_NAME_SIZE];
        home_name(folder, owner);
        home_remove(cli->config->state_dir, folder);
    }
    if (cli_flag(cli, "json"))
        printf("{\"turns\":%" PRId64 ",\"chats\":%" PRId64 "}\n", turns, chats);
    else
        printf("Erased %" PRId64 " turns and %" PRId64 " chats%s.\n", turns, chats,
               cli_flag(cli, "chat") ? "" : ", with any secrets and files");
    return EXIT_DONE;
}

COMMAND(forget) = {
    .name = "forget",
    .group = GROUP_CREDENTIALS,
    .operands = "",
    .summary = "erase a user: turns, chats, secrets and files",
    .examples = "forget --user ada@example.com\nforget --user ada@example.com --chat trip",
    .options = { OPTION_USER, OPTION_TENANT, { "chat", "CHAT", "erase only this chat and its turns" }, OPTION_JSON, },
    .run = run,
};
