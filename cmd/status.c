#include "cmd/cli.h"
#include "common/store/operator.h"

static void print_stats(struct str stats)
{
    JSON_EACH(count, stats) {
        if (json_kind(count.value) == JSON_NUMBER)
            say(stdout, "%-18s %s\n", shown(count.key, 40), shown(count.value, 20));
    }
    JSON_EACH(host, json_get(stats, "hosts"))
        say(stdout, "host %s: %s turns on %s workers\n", shown(json_get(host.value, "id"), 80),
            shown(json_get(host.value, "running"), 20), shown(json_get(host.value, "workers"), 20));
}

static int run(struct cli *cli)
{
    store_stats(cli_store(cli), 0, AWAIT(cli));
    if (!cli_await(cli))
        return EXIT_FAILED;
    (cli_flag(cli, "json") ? say_json : print_stats)(cli_reply(cli));
    return EXIT_DONE;
}

COMMAND(status) = {
    .name = "status",
    .group = GROUP_OPERATE,
    .operands = "",
    .summary = "count the turns in each state, and list the hosts",
    .examples = "status\nstatus --json",
    .options = { OPTION_JSON, },
    .run = run,
};
