/* cmd/man.c: the man page. */
#include <ctype.h>

#include "cmd/help.h"
#include "common/version.h"

static const char opening[] =
    ".TH TURNQ 1 " TURNQ_DATE " \"turnq " TURNQ_VERSION "\"\n"
    ".SH NAME\nturnq, turnqctl \\- run chat turns from Redis through Claude and MCP tools\n"
    ".SH SYNOPSIS\n.B turnq\n.I COMMAND\n.RB [ \\-c\n.IR FILE ]\n.RI [ OPTION ...]\n"
    ".SH DESCRIPTION\n"
    "A backend enqueues a job for each chat turn.\n.B turnq serve\n"
    "takes the jobs from Redis and runs each through Claude and its tools.\n"
    "The other commands add jobs, look into the queue and act on it, from any machine\n"
    "that reaches the same Redis.\n.PP\n"
    "Where turnq is installed as a service,\n.B sudo turnqctl\n.I COMMAND\n"
    "runs a command as the service's user, with its config and keys.\n.PP\n"
    "Every command takes\n.B \\-\\-help\nand this option:\n";

static const char closing[] =
    ".SH ENVIRONMENT\n"
    ".TP\n.B TURNQ_CONFIG\nThe config file.\n"
    ".TP\n.B TURNQ_REDIS_URL\nThe Redis to use, unless the config names one.\n"
    "With neither, serve runs a private one.\n"
    ".TP\n.B TURNQ_STATE_DIR\nWhere the private Redis and generated keys are kept.\n"
    ".TP\n.B ANTHROPIC_API_KEY\nThe key to Claude's API, unless the config gives one.\n"
    ".TP\n.B NO_COLOR\nIf it is set, nothing is coloured.\n"
    ".SH FILES\n"
    ".TP\n.I /etc/turnq/turnq.json\nThe service's config.\n"
    ".TP\n.I /etc/turnq/environment\nThe service's keys.\n"
    ".TP\n.I /var/lib/turnq\nThe service's state.\n"
    ".SH EXIT STATUS\n0 if it was done, 1 if it failed, and 2 for bad usage or a bad config.\n"
    ".SH SEE ALSO\n.BR redis\\-server (1),\nand the manual in\n.IR /usr/share/doc/turnq .\n";

/* As one line of text, which ends at the first newline. */
static void put_line(const char *before, const char *text, const char *after)
{
    fputs(before, stdout);
    for (; *text && *text != '\n'; text++) {
        const char *escape = *text == '-'    ? "\\-"
                             : *text == '\\' ? "\\e"
                             : *text == '\'' ? "\\(aq"
                             : *text == '`'  ? "\\(ga"
                                             : NULL;
        if (escape)
            fputs(escape, stdout);
        else
            putchar(*text);
    }
    fputs(after, stdout);
}

static void put_option(const struct cli_option *option)
{
    put_line(".TP\n\\fB\\-\\-", option->name, "\\fR");
    if (option->value)
        put_line(" \\fI", option->value, "\\fR");
    put_line("\n\\&", option->help, "\n");
}

static void put_command(const struct command *command)
{
    put_line(".SS turnq ",
             phrase("%s%s%s", command->name, *command->operands ? " " : "", command->operands),
             "\n");
    put_line(phrase("%c", toupper(*command->summary)), command->summary + 1, ".\n");
    if (command->details)
        put_line("\\&", command->details, "\n");
    for (size_t i = 0; command->options[i].name; i++)
        put_option(&command->options[i]);
    puts(".PP\n.RS\n.EX");
    for (const char *line = command->examples; line; line = strchr(line, '\n'))
        put_line("turnq ", line += *line == '\n', "\n");
    puts(".EE\n.RE");
}

static int run(UNUSED struct cli *cli)
{
    fputs(opening, stdout);
    put_option(&config_option);
    puts(".SH COMMANDS");
    for (size_t i = 0; commands[i]; i++)
        put_command(commands[i]);
    fputs(closing, stdout);
    return EXIT_DONE;
}

COMMAND(man) = {
    .name = "man",
    .group = GROUP_HELP,
    .operands = "",
    .summary = "print the man page",
    .examples = "man | man -l -",
    .without_config = true,
    .run = run,
};
