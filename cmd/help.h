/* cmd/help.h: the help, which like the man page and the completions is made from the commands. */
#pragma once

#include "cmd/cli.h"

extern const char *const group_names[];
extern const struct cli_option config_option;

int help_overview(FILE *to);
int help_for(const struct command *command);

const struct command *command_named(const char *name); /* Or NULL. */

/* "; did you mean X?" if `typed` is close to a command, or to an option of `command`; else "". */
const char *suggest_command(const char *typed);
const char *suggest_option(const struct command *command, const char *typed);
