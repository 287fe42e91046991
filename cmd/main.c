/* cmd/main.c: finding the subcommand and reading its arguments. */
#include <getopt.h>
#include <signal.h>
#include <sodium.h>

#include "cmd/completion.h"
#include "cmd/help.h"
#include "common/version.h"
#include "workers/api/api.h"
#include "workers/worker/template.h"

const struct command *commands[MOST_COMMANDS];

void command_add(const struct command *command)
{
    size_t at = 0;
    while (commands[at] &&
           (commands[at]->group != command->group ? commands[at]->group < command->group
                                                  : strcmp(commands[at]->name, command->name) < 0))
        at++;
    memmove(&commands[at + 1], &commands[at], sizeof commands - (at + 1) * sizeof *commands);
    commands[at] = command;
}

enum { FIRST_OPTION = 256, KEEP_GOING = -1 };

static int read_arguments(struct cli *cli, int argc, char **argv)
{
    const struct command *command = cli->command;
    struct option options[MOST_OPTIONS + 2] = { { "config", required_argument, NULL, 'c' },
                                                { "help", no_argument, NULL, 'h' } };
    for (int i = 0; command->options[i].name; i++)
        options[i + 2] =
            (struct option){ command->options[i].name, command->options[i].value != NULL, NULL,
                             FIRST_OPTION + i };
    for (int found; (found = getopt_long(argc, argv, ":c:h", options, NULL)) != -1;) {
        if (found == 'h')
            return help_for(command);
        if (found == ':')
            return cli_usage(cli, "%s needs a value", argv[optind - 1]);
        if (found == '?' && optopt >= FIRST_OPTION)
            return cli_usage(cli, "--%s takes no value",
                             command->options[optopt - FIRST_OPTION].name);
        if (found == '?') {
            const char *typed = optopt ? phrase("-%c", optopt) : argv[optind - 1];
            return cli_usage(cli, "there is no option %s%s", typed, suggest_option(command, typed));
        }
        /* An unset shell variable must not name the user of that name who has no tenant. */
        if (optarg && !*optarg && found >= FIRST_OPTION &&
            strcmp(command->options[found - FIRST_OPTION].name, "tenant") == 0)
            return cli_usage(cli, "--tenant is empty");
        if (found == 'c')
            cli->config_path = optarg;
        else
            cli->values[found - FIRST_OPTION] = optarg ? optarg : "";
    }
    cli->operands = argv + optind;
    cli->operand_count = argc - optind;
    if (cli->operand_count < command->least_operands)
        return cli_usage(cli, "expected %s", command->operands);
    if (cli->operand_count > command->most_operands)
        return cli_usage(cli, "unexpected argument \"%s\"", cli->operands[command->most_operands]);
    return KEEP_GOING;
}

static int run(const struct command *command, int argc, char **argv)
{
    static struct cli cli;
    struct err err;
    cli.command = command;
    int status = read_arguments(&cli, argc, argv);
    if (status != KEEP_GOING)
        return status;
    if (!command->without_config &&
        !(cli.config = config_load(cli.config_path, command->scope, &err)))
        return cli_fail(&cli, &err);
    status = command->run(&cli);
    store_close(cli.store);
    return fflush(stdout) == 0 && !ferror(stdout) ? status : EXIT_FAILED;
}

int main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    if (sodium_init() < 0)
        return EXIT_FAILED;
    const char *name = argc > 1 ? argv[1] : "";
    if (command_named(name))
        return run(command_named(name), argc - 1, argv + 1);
    if (strcmp(name, "complete") == 0)
        return complete_words(argc - 2, argv + 2);
    if (strcmp(name, "template") == 0)
        return template_main();
    if (strcmp(name, "api") == 0)
        return api_main();
    if (strcmp(name, "--version") == 0)
        return puts("turnq " TURNQ_VERSION) < 0;
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0)
        return help_overview(stdout);
    if (*name == '-')
        say(stderr, "turnq: the command comes first, and then %s\nTry: turnq --help\n", name);
    else if (*name)
        say(stderr, "turnq: there is no command \"%s\"%s\nTry: turnq --help\n", name,
            suggest_command(name));
    else
        help_overview(stderr);
    return EXIT_USAGE;
}
