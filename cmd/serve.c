#include "cmd/cli.h"
#include "workers/dispatcher/dispatcher.h"

static int run(struct cli *cli)
{
    struct err err;
    if (dispatcher_run(cli->config, &err))
        return EXIT_DONE;
    say(stderr, "turnq: %s\n", err.message);
    return err_is(&err, "config") ? EXIT_USAGE : EXIT_FAILED;
}

COMMAND(serve) = {
    .name = "serve",
    .group = GROUP_RUN,
    .operands = "",
    .summary = "run turns until SIGTERM, then drain",
    .details = "With no Redis configured it starts a private, durable one in state_dir. SIGHUP "
               "reloads the config. A second SIGTERM hands running turns back without waiting.",
    .examples = "serve\nserve -c /etc/turnq/turnq.json",
    .scope = CONFIG_ALL,
    .run = run,
};
