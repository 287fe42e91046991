#include "cmd/cli.h"
#include "cmd/words.h"
#include "common/store/operator.h"
#include "workers/turn/chat.h"

enum { TOOL_TEXT_BYTES = 200 };

static void print_chats(struct str reply)
{
    struct str chats = json_get(reply, "chats");
    struct table table = table_new("CHAT|>TURNS");
    int64_t count = json_int(json_get(reply, "count"), 0);
    JSON_EACH(chat, chats) {
        table_add(&table, PLAIN, shown(json_get(chat.value, "chat"), NAME_MAX_BYTES));
        table_add(&table, PLAIN, amount(json_int(json_get(chat.value, "turns"), 0)));
    }
    table_print(&table);
    if (count == 0)
        say(stderr, "The user has no chats.\n");
    else if (count > (int64_t)json_count(chats))
        say(stderr, "These are some of %s; `turnq ls --user` shows the latest.\n",
            counted(count, "chat"));
}

static void print_chat(const struct cli *cli, struct str entries)
{
    AUTO_BUF messages = { 0 };
    json_open(&messages, NULL, '[');
    JSON_EACH(entry, entries)
        chat_close_entry(&messages, entry.value);
    json_close(&messages, ']');
    if (cli_flag(cli, "json"))
        say_json(buf_str(&messages));
    else
        say_messages(buf_str(&messages), TOOL_TEXT_BYTES);
}

static int run(struct cli *cli)
{
    const char *chat = cli_value(cli, "chat");
    struct owner owner;
    if (!cli_owner(cli, &owner))
        return EXIT_USAGE;
    if (chat)
        store_history(cli_store(cli), owner, chat, AWAIT(cli));
    else
        store_chats(cli_store(cli), owner, AWAIT(cli));
    if (!cli_await(cli))
        return EXIT_FAILED;
    if (chat && json_count(cli_reply(cli)) == 0) {
        say(stderr, "turnq: the user has no history in a chat \"%s\"\n", chat);
        return EXIT_FAILED;
    }
    if (chat)
        print_chat(cli, cli_reply(cli));
    else
        (cli_flag(cli, "json") ? say_json : print_chats)(cli_reply(cli));
    return EXIT_DONE;
}

COMMAND(history) = {
    .name = "history",
    .group = GROUP_USE,
    .operands = "",
    .summary = "print a chat's messages, or list a user's chats",
    .details = "With --chat and --json it prints a Messages API array, which a job takes as its "
               "history.",
    .examples = "history --user ada@example.com\nhistory --user ada@example.com --chat trip",
    .options = { OPTION_USER, OPTION_TENANT, { "chat", "CHAT", "the chat to print" }, OPTION_JSON, },
    .run = run,
};
