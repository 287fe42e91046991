#include "cmd/follow.h"

static int run(struct cli *cli)
{
    return cli_get_turn(cli, cli->operands[0]) ? follow_turn(cli, cli->operands[0], false)
                                               : EXIT_FAILED;
}

COMMAND(tail) = {
    .name = "tail",
    .group = GROUP_USE,
    .operands = "ID",
    .summary = "replay a turn's events and follow it to its end",
    .examples = "tail t-1\ntail --json t-1",
    .least_operands = 1,
    .most_operands = 1,
    .options = { { "json", NULL, "print each event as a line of JSON" }, },
    .run = run,
};
