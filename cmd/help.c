#include "cmd/help.h"

enum { LINE_WIDTH = 80, OPTION_WIDTH = 22 };

const char *const group_names[] = { "Run", "Use", "Operate", "Credentials", "Help" };
const struct cli_option config_option = {
    "config", "FILE", "the config (also -c); else $TURNQ_CONFIG, else ./turnq.json if it exists"
};

/* From column `indent`, where the cursor is, to the end of as many lines as it takes. */
static void wrap(FILE *to, int indent, const char *text)
{
    for (int column = indent; *text; text += *text == ' ') {
        int length = (int)strcspn(text, " ");
        if (column > indent && column + 1 + length > LINE_WIDTH)
            column = fprintf(to, "\n%*s", indent, "") - 1;
        column += fprintf(to, "%s%.*s", column > indent ? " " : "", length, text);
        text += length;
    }
    fputc('\n', to);
}

int help_overview(FILE *to)
{
    fputs("turnq runs chat turns from Redis through Claude and MCP tools.\n\n"
          "Usage: turnq COMMAND [-c FILE] [OPTION...]\n",
          to);
    for (size_t i = 0; commands[i]; i++) {
        if (i == 0 || commands[i]->group != commands[i - 1]->group)
            say_in(to, STRONG, "\n%s\n", group_names[commands[i]->group]);
        wrap(to, fprintf(to, "  %-11s ", commands[i]->name), commands[i]->summary);
    }
    fputs("\n`turnq COMMAND --help` says more, with examples.\n"
          "Exit codes: 0 done, 1 failed, 2 bad usage or config.\n",
          to);
    return EXIT_DONE;
}

static void help_option(const struct cli_option *option)
{
    int used = printf("  --%s%s%s", option->name, option->value ? " " : "",
                      option->value ? option->value : "");
    if (used >= OPTION_WIDTH)
        used = printf("\n") - 1;
    printf("%*s", OPTION_WIDTH - used, "");
    wrap(stdout, OPTION_WIDTH, option->help);
}

int help_for(const struct command *command)
{
    printf("turnq %s: %s\n\nUsage: turnq %s [OPTION...]%s%s\n\n", command->name, command->summary,
           command->name, *command->operands ? " " : "", command->operands);
    if (command->details) {
        wrap(stdout, 0, command->details);
        putchar('\n');
    }
    for (size_t i = 0; command->options[i].name; i++)
        help_option(&command->options[i]);
    help_option(&config_option);
    puts("\nExamples:");
    AUTO_FREE char *examples = xstrdup(command->examples);
    for (char *rest = examples, *line; (line = strsep(&rest, "\n"));)
        printf("  turnq %s\n", line);
    return EXIT_DONE;
}

const struct command *command_named(const char *name)
{
    size_t i = 0;
    while (commands[i] && strcmp(commands[i]->name, name) != 0)
        i++;
    return commands[i];
}

/* Can `edits` slips turn one into the other? A slip adds, drops or changes a letter, or swaps
 * two. */
static bool is_within(const char *a, const char *b, int edits)
{
    for (; *a && *a == *b; a++)
        b++;
    if (edits == 0 || (!*a && !*b))
        return !*a && !*b;
    bool swapped = *a && *b && a[0] == b[1] && a[1] == b[0];
    return (*a && is_within(a + 1, b, edits - 1)) || (*b && is_within(a, b + 1, edits - 1)) ||
           (*a && *b && is_within(a + 1, b + 1, edits - 1)) ||
           (swapped && is_within(a + 2, b + 2, edits - 1));
}

static const char *suggest(const char *typed, const char *const *names, const char *dashes)
{
    int most_edits = strlen(typed) > 4 ? 2 : 1;
    for (int edits = 0; *typed && edits <= most_edits; edits++)
        for (size_t i = 0; names[i]; i++)
            if (is_within(typed, names[i], edits) || str_starts(str_of(names[i]), typed))
                return phrase("; did you mean %s%s?", dashes, names[i]);
    return "";
}

const char *suggest_command(const char *typed)
{
    static const char *const synonyms[][2] = { { "list", "ls" },          { "ps", "ls" },
                                               { "get", "show" },         { "logs", "tail" },
                                               { "stats", "status" },     { "kill", "cancel" },
                                               { "start", "serve" },      { "stop", "drain" },
                                               { "approve", "answer" },   { "deny", "answer" },
                                               { "version", "--version" } };
    const char *names[MOST_COMMANDS] = { NULL };
    for (size_t i = 0; i < COUNT(synonyms); i++)
        if (strcmp(typed, synonyms[i][0]) == 0)
            return phrase("; did you mean %s?", synonyms[i][1]);
    for (size_t i = 0; commands[i]; i++)
        names[i] = commands[i]->name;
    return suggest(typed, names, "");
}

const char *suggest_option(const struct command *command, const char *typed)
{
    const char *names[MOST_OPTIONS + 2] = { config_option.name };
    for (size_t i = 0; command->options[i].name; i++)
        names[i + 1] = command->options[i].name;
    typed += strspn(typed, "-");
    return suggest(phrase("%.*s", (int)strcspn(typed, "="), typed), names, "--");
}

static int run(struct cli *cli)
{
    if (!cli->operand_count)
        return help_overview(stdout);
    const char *name = cli->operands[0];
    return command_named(name)
               ? help_for(command_named(name))
               : cli_usage(cli, "there is no command \"%s\"%s", name, suggest_command(name));
}

COMMAND(help) = {
    .name = "help",
    .group = GROUP_HELP,
    .operands = "[COMMAND]",
    .summary = "list the commands, or explain one",
    .examples = "help\nhelp cancel",
    .most_operands = 1,
    .without_config = true,
    .run = run,
};
