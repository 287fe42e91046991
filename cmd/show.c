#include "cmd/cli.h"

static void print_block(struct str role, struct str block)
{
    struct str type = json_get(block, "type");
    if (json_is(type, "text"))
        say(stdout, "%-10s %s\n", shown(role, 10), shown(json_get(block, "text"), 2000));
    else if (json_is(type, "tool_use"))
        say(stdout, "%-10s %s %s\n", "call", shown(json_get(block, "name"), 128),
            shown(json_get(block, "input"), 200));
    else if (json_is(type, "tool_result"))
        say(stdout, "%-10s %s\n", json_true(json_get(block, "is_error")) ? "error" : "result",
            shown(json_get(block, "content"), 200));
    else
        say(stdout, "%-10s (%s)\n", shown(role, 10), shown(type, 60));
}

static void print_turn(struct str turn)
{
    static const char *const fields[] = { "id",    "state", "tenant",   "user",  "chat",
                                          "agent", "model", "attempts", "usage", "error" };
    for (size_t i = 0; i < COUNT(fields); i++)
        if (json_present(json_get(turn, fields[i])))
            say(stdout, "%-10s %s\n", fields[i], shown(json_get(turn, fields[i]), 600));
    putchar('\n');
    JSON_EACH(message, json_get(turn, "messages")) {
        struct str role = json_get(message.value, "role"),
                   content = json_get(message.value, "content");
        if (json_kind(content) == JSON_STRING)
            say(stdout, "%-10s %s\n", shown(role, 10), shown(content, 2000));
        JSON_EACH(block, content)
            print_block(role, block.value);
    }
}

static int run(struct cli *cli)
{
    if (!cli_get_turn(cli, cli->operands[0]))
        return EXIT_FAILED;
    (cli_flag(cli, "json") ? say_json : print_turn)(cli_reply(cli));
    return EXIT_DONE;
}

COMMAND(show) = {
    .name = "show",
    .group = GROUP_OPERATE,
    .operands = "ID",
    .summary = "print a turn",
    .examples = "show t-1\nshow --json t-1",
    .least_operands = 1,
    .most_operands = 1,
    .options = { OPTION_JSON, },
    .run = run,
};
