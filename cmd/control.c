/* cmd/control.c: cancel and retry. */
#include "cmd/cli.h"

static int report(struct cli *cli)
{
    if (!cli_await(cli))
        return EXIT_FAILED;
    if (cli_flag(cli, "json"))
        say_json(cli_reply(cli));
    else
        say(stdout, "%s %s\n", shown(json_get(cli_reply(cli), "id"), NAME_MAX_BYTES),
            shown(json_get(cli_reply(cli), "state"), 20));
    return EXIT_DONE;
}

static int run_cancel(struct cli *cli)
{
    store_cancel(cli_store(cli), cli->operands[0], AWAIT(cli));
    return report(cli);
}

static int run_retry(struct cli *cli)
{
    store_retry(cli_store(cli), cli->operands[0], AWAIT(cli));
    return report(cli);
}

COMMAND(cancel) = {
    .name = "cancel",
    .group = GROUP_OPERATE,
    .operands = "ID",
    .summary = "end a turn, wherever it is",
    .examples = "cancel t-1",
    .least_operands = 1,
    .most_operands = 1,
    .options = { OPTION_JSON, },
    .run = run_cancel,
};

COMMAND(retry) = {
    .name = "retry",
    .group = GROUP_OPERATE,
    .operands = "ID",
    .summary = "go on with a failed or cancelled turn, as a new one",
    .examples = "retry t-1",
    .least_operands = 1,
    .most_operands = 1,
    .options = { OPTION_JSON, },
    .run = run_retry,
};
