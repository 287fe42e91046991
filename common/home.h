/* common/home.h: where a user's files lie under state_dir. */
#pragma once

#include "common/owner.h"

/* state_dir/homes/HASH, which may not exist yet. No name can lead out of it or into another's.
 * The caller frees it. */
char *home_path(const char *state_dir, struct owner owner);
