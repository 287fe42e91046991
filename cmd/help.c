#include "cmd/help.h"

int help_overview(FILE *to)
{
    fputs("turnq runs chat turns from Redis through Claude and MCP tools.\n\n"
          "Usage: turnq COMMAND [-c FILE] [OPTION...]\n\n",
          to);
    for (size_t i = 0; commands[i]; i++)
        fprintf(to, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`turnq COMMAND --help` says more. Exit codes: 0 done, 1 failed, 2 bad usage or "
          "config.\n",
          to);
    return EXIT_DONE;
}

static void help_option(const struct cli_option *option)
{
    AUTO_FREE char *form = xprintf("--%s %s", option->name, option->value ? option->value : "");
    printf("  %-22s %s\n", form, option->help);
}

int help_command(const struct command *command)
{
    printf("turnq %s: %s\n\nUsage: turnq %s [OPTION...] %s\n\n", command->name, command->summary,
           command->name, command->operands);
    for (size_t i = 0; command->options[i].name; i++)
        help_option(&command->options[i]);
    printf("  %-22s %s\n\nExamples:\n", "-c, --config FILE",
           "the config; else $TURNQ_CONFIG, else ./turnq.json if it exists");
    AUTO_FREE char *examples = xstrdup(command->examples);
    for (char *rest = examples, *line; (line = strsep(&rest, "\n"));)
        printf("  turnq %s\n", line);
    return EXIT_DONE;
}
