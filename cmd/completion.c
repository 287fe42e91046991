/* cmd/completion.c: shell completion. Each shell's script only hands the words typed so far to
 * `turnq complete`, which prints what may come next, so the scripts never go out of date. */
#include "cmd/completion.h"

#include <ctype.h>

#include "cmd/help.h"

static const char *const scripts[][2] = {
    { "bash",
      "_turnq() {\n"
      "    mapfile -t COMPREPLY < <(turnq complete \"${COMP_WORDS[@]:1:COMP_CWORD}\" | cut -f1)\n"
      "}\n"
      "complete -o default -F _turnq turnq turnqctl\n" },
    { "zsh", "#compdef turnq turnqctl\n"
             "local -a found=(${(f)\"$(turnq complete \"${(@)words[2,CURRENT]}\")\"})\n"
             "found=(${found/$'\\t'/:})\n"
             "_describe turnq found || _files\n" },
    { "fish",
      "function __turnq_complete\n"
      "    set -l word (commandline -ct)\n"
      "    turnq complete (commandline -opc)[2..] \"$word\"; or __fish_complete_path \"$word\"\n"
      "end\n"
      "complete -c turnq -c turnqctl -f -a '(__turnq_complete)'\n" },
};

static bool offer(const char *typed, const char *word, const char *meaning)
{
    bool fits = str_starts(str_of(word), typed);
    if (fits)
        printf("%s%s%s\n", word, meaning ? "\t" : "", meaning ? meaning : "");
    return fits;
}

/* In a synopsis, the words in small letters are those to be typed as they stand. */
static bool offer_literals(const char *typed, const char *synopsis)
{
    AUTO_FREE char *copy = xstrdup(synopsis);
    bool found = false;
    for (char *rest = copy, *word; (word = strsep(&rest, " |[]"));)
        found |= islower(*word) && offer(typed, word, NULL);
    return found;
}

int complete_words(int count, char **words)
{
    const char *typed = count > 0 ? words[count - 1] : "";
    const struct command *command = count > 1 ? command_named(words[0]) : NULL;
    bool found = false;
    if (count <= 1 || (count == 2 && strcmp(words[0], "help") == 0)) {
        for (size_t i = 0; commands[i]; i++)
            found |= offer(typed, commands[i]->name, commands[i]->summary);
        return !found;
    }
    if (!command || !strcmp(words[count - 2], "-c") || !strcmp(words[count - 2], "--config"))
        return EXIT_FAILED;
    for (const struct cli_option *option = command->options; option->name; option++)
        if (option->value && strcmp(words[count - 2], phrase("--%s", option->name)) == 0)
            return !offer_literals(typed, option->value);
    if (*typed != '-')
        return !offer_literals(typed, command->operands);
    for (const struct cli_option *option = command->options; option->name; option++)
        found |= offer(typed, phrase("--%s", option->name), option->help);
    found |= offer(typed, "--config", config_option.help);
    found |= offer(typed, "--help", "explain this command");
    return !found;
}

static int run(struct cli *cli)
{
    for (size_t i = 0; i < COUNT(scripts); i++)
        if (strcmp(cli->operands[0], scripts[i][0]) == 0)
            return fputs(scripts[i][1], stdout) < 0;
    return cli_usage(cli, "expected %s", cli->command->operands);
}

COMMAND(completion) = {
    .name = "completion",
    .group = GROUP_HELP,
    .operands = "bash | zsh | fish",
    .summary = "print a shell's completion script",
    .examples = "completion bash >~/.local/share/bash-completion/completions/turnq\n"
                "completion fish >~/.config/fish/completions/turnq.fish",
    .least_operands = 1,
    .most_operands = 1,
    .without_config = true,
    .run = run,
};
