/* cmd/follow.h: showing a turn as it runs: the answer on standard output and the rest on standard
 * error, or with --json each event on a line. */
#pragma once

#include "cmd/cli.h"

/* From the turn's first event to its last. Gives the exit code: done only if it completed.
 * What the turn waits for is asked at the terminal if `may_ask`, and else listed. */
int follow_turn(struct cli *cli, const char *id, bool may_ask);
