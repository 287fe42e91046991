/* common/state.h: the files that turnq keeps in state_dir. */
#pragma once

#include "common/config/config.h"

bool state_make_dir(const char *path, struct err *err); /* With its parents, for the owner alone. */

/* The text of the file `name`, which is made with 64 random hex digits if it is not there. The
 * caller frees it. */
char *state_secret(const struct config *config, const char *name, struct err *err);

bool state_replace(const struct config *config, const char *name, struct str bytes,
                   struct err *err);

/* Where the private Redis listens, and its password. The caller frees them. */
char *state_redis_socket(const struct config *config);
char *state_redis_password(const struct config *config, struct err *err);

/* Is a `turnq serve` running the private Redis now? */
bool state_redis_is_held(const struct config *config);

/* The URL of the configured Redis, or else of the private one. The caller frees it. */
char *state_redis_url(const struct config *config, struct err *err);
