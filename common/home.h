/* common/home.h: where a user's files lie under state_dir. */
#pragma once

#include "common/owner.h"

enum { HOME_NAME_SIZE = 33 };

/* The name of a user's folder: a hash, so no user's name can lead out of it or into another's. */
void home_name(char name[HOME_NAME_SIZE], struct owner owner);

/* The folder may not exist. The caller frees the path. */
char *home_path(const char *state_dir, struct owner owner);

void home_remove(const char *state_dir, const char *name); /* With all that is in it. */
