/* cmd/help.h: help, written from the commands' own descriptions. Each gives the exit code. */
#pragma once

#include "cmd/cli.h"

int help_overview(FILE *to);
int help_command(const struct command *command);
