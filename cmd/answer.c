#include <unistd.h>

#include "cmd/pending.h"
#include "cmd/prompt.h"

static bool read_value(const struct cli *cli, struct buf *value)
{
    AUTO_BUF input = { 0 };
    if (cli->operand_count < 3)
        return true;
    if (strcmp(cli->operands[2], "-") != 0)
        buf_adds(&input, cli->operands[2]);
    else if (!buf_read(&input, STDIN_FILENO, JOB_MAX_BYTES))
        return false;
    pending_put_value(value, str_without_bom(input.p ? buf_str(&input) : str_of("")));
    return true;
}

static int answer_items(struct cli *cli, struct str turn, struct str value)
{
    const char *named = cli_value(cli, "item");
    struct str items = json_get(turn, "pending");
    AUTO_BUF ids = { 0 };
    if (!named && !cli_flag(cli, "all") && json_count(items) > 1) {
        pending_list(stderr, turn);
        return cli_usage(cli, "%zu items are pending; give --item or --all", json_count(items));
    }
    json_open(&ids, NULL, '[');
    json_put_string(&ids, NULL, named);
    JSON_EACH(item, named ? NO_STR : items)
        json_put(&ids, NULL, json_get(item.value, "id"));
    json_close(&ids, ']');
    JSON_EACH(id, buf_str(&ids)) {
        if (!pending_send(cli, cli->operands[0], id.value, cli->operands[1], value))
            return EXIT_FAILED;
    }
    if (cli_flag(cli, "json"))
        say_json(cli_reply(cli));
    else
        say(stdout, "%s %s\n", cli->operands[0], shown(json_get(cli_reply(cli), "state"), 20));
    return EXIT_DONE;
}

static int run(struct cli *cli)
{
    const char *action = cli->operand_count > 1 ? cli->operands[1] : NULL;
    bool needs_value = action && (!strcmp(action, "result") || !strcmp(action, "error"));
    AUTO_BUF value = { 0 };
    AUTO_BUF turn = { 0 };
    if (action && !needs_value && strcmp(action, "approve") != 0 && strcmp(action, "deny") != 0)
        return cli_usage(cli, "expected approve, deny, result or error");
    if (needs_value && cli->operand_count < 3)
        return cli_usage(cli, "%s needs a VALUE", action);
    if (!read_value(cli, &value))
        return cli_usage(cli, "cannot read a value of up to 32 MiB from standard input");
    if (!cli_get_turn(cli, cli->operands[0]))
        return EXIT_FAILED;
    buf_set(&turn, cli_reply(cli));
    struct str items = json_get(buf_str(&turn), "pending");
    if (!action && cli_flag(cli, "json")) {
        say_json(items);
    } else if (json_count(items) == 0) {
        say(stderr, "turnq: the turn is %s and waits for no answer\n",
            shown(json_get(buf_str(&turn), "state"), 20));
        return EXIT_FAILED;
    } else if (action) {
        return answer_items(cli, buf_str(&turn), buf_str(&value));
    } else if (can_prompt()) {
        return pending_ask_user(cli, buf_str(&turn)) ? EXIT_DONE : EXIT_FAILED;
    } else {
        pending_list(stdout, buf_str(&turn));
    }
    return EXIT_DONE;
}

COMMAND(answer) = {
    .name = "answer",
    .group = GROUP_USE,
    .operands = "ID [approve | deny [REASON] | result VALUE | error VALUE]",
    .summary = "answer what a turn waits for: an approval, a tool's result or a question",
    .details = "With only an ID it asks about each item on a terminal, and elsewhere lists them. A "
               "VALUE is taken as JSON if it is JSON, and else as text; - reads it from standard "
               "input.",
    .examples = "answer t-1\nanswer t-1 approve\nanswer t-1 deny \"Over the limit\"\n"
                "answer t-1 --item toolu_01 result '{\"balance\": 12}'",
    .least_operands = 1,
    .most_operands = 3,
    .options = {
        { "item", "ITEM", "the pending item, if there are several" },
        { "all", NULL, "give every pending item this answer" },
        { "by", "NAME", "who answers, for the record (your login name)" },
        OPTION_JSON,
    },
    .run = run,
};
