/* cmd/rotate.h: turnq secret rotate. Safe to run again after any failure. */
#pragma once

#include "cmd/cli.h"

int rotate_master_key(struct cli *cli);
