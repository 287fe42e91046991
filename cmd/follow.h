/* cmd/follow.h: showing a turn as it runs: the answer on standard output and the rest on standard
 * error, or with --json each event on a line. */
#pragma once

#include "cmd/cli.h"

/* From the turn's first event to its last. Gives the exit code: done only if it completed. */
int follow_turn(struct cli *cli, const char *id);
