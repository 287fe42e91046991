#include <unistd.h>

#include "cmd/cli.h"
#include "common/state.h"
#include "common/store/operator.h"

enum { POLL_MS = 100 };

/* A host's id is its machine's name, a dash, and what tells one start from another. */
static bool goes_by(struct str host, const char *name)
{
    AUTO_FREE char *id = json_strdup(json_get(host, "id"));
    char *dash = strrchr(id, '-');
    return strcmp(id, name) == 0 || (dash && str_is((struct str){ id, (size_t)(dash - id) }, name));
}

static int choose(struct cli *cli, struct str hosts, struct buf *chosen)
{
    if (json_count(hosts) == 0) {
        say(stderr, "turnq: no host is running\n");
        return EXIT_FAILED;
    }
    if (!cli->operand_count && !cli_flag(cli, "all") && json_count(hosts) > 1)
        return cli_usage(cli, "there are %zu hosts; name one from `turnq status`, or give --all",
                         json_count(hosts));
    json_open(chosen, NULL, '[');
    JSON_EACH(host, hosts) {
        if (!cli->operand_count || goes_by(host.value, cli->operands[0]))
            json_put(chosen, NULL, json_get(host.value, "id"));
    }
    json_close(chosen, ']');
    if (json_count(buf_str(chosen)) > 0)
        return EXIT_DONE;
    say(stderr, "turnq: there is no host \"%s\"; `turnq status` lists them\n", cli->operands[0]);
    return EXIT_FAILED;
}

/* Gives how many turns the chosen hosts still run, or -1 once they are gone. */
static int64_t count_running(struct str chosen, struct str hosts)
{
    int64_t running = -1;
    JSON_EACH(host, hosts) {
        JSON_EACH(id, chosen) {
            if (str_eq(id.value, json_get(host.value, "id")))
                running =
                    (running < 0 ? 0 : running) + json_int(json_get(host.value, "running"), 0);
        }
    }
    return running;
}

static bool await_leaving(struct cli *cli, struct str chosen)
{
    while (!cli->config->redis && state_redis_is_held(cli->config))
        usleep(POLL_MS * 1000); /* A private Redis leaves with its host, so it cannot be asked. */
    for (int64_t running = 0; cli->config->redis && running >= 0; usleep(POLL_MS * 1000)) {
        store_stats(cli_store(cli), 0, AWAIT(cli));
        if (!cli_await(cli))
            return false;
        running = count_running(chosen, json_get(cli_reply(cli), "hosts"));
        say_progress("%s still running", counted(running < 0 ? 0 : running, "turn"));
    }
    end_progress();
    return true;
}

static int run(struct cli *cli)
{
    AUTO_BUF chosen = { 0 };
    if (cli->operand_count && cli_flag(cli, "all"))
        return cli_usage(cli, "give either a host or --all");
    store_stats(cli_store(cli), 0, AWAIT(cli));
    int status =
        cli_await(cli) ? choose(cli, json_get(cli_reply(cli), "hosts"), &chosen) : EXIT_FAILED;
    if (status != EXIT_DONE)
        return status;
    JSON_EACH(host, buf_str(&chosen)) {
        AUTO_FREE char *id = json_strdup(host.value);
        store_drain(cli_store(cli), id, AWAIT(cli));
        if (!cli_await(cli))
            return EXIT_FAILED;
        if (!cli_flag(cli, "json"))
            say(stdout, "%s is draining\n", id);
    }
    if (cli_flag(cli, "json"))
        say_json(buf_str(&chosen));
    fflush(stdout);
    return !cli_flag(cli, "wait") || await_leaving(cli, buf_str(&chosen)) ? EXIT_DONE : EXIT_FAILED;
}

COMMAND(drain) = {
    .name = "drain",
    .group = GROUP_OPERATE,
    .operands = "[HOST]",
    .summary = "have a host finish its turns and exit",
    .details = "It does from anywhere what SIGTERM does: the host takes no more turns, finishes "
               "those that it can within timeouts.drain_ms, and hands the rest back. HOST is an id "
               "from `turnq status`, or a machine's name; it may be left out if there is only one.",
    .examples = "drain\ndrain web-3 --wait\ndrain --all",
    .most_operands = 1,
    .options = {
        { "all", NULL, "drain every host" },
        { "wait", NULL, "return only when they have left" },
        OPTION_JSON,
    },
    .run = run,
};
