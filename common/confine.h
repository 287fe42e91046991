/* common/confine.h: keeping a process from turnq's own files, where the kernel has Landlock. */
#pragma once

#include "common/config/config.h"

bool confine_is_available(void);

/* No debugger, core dump or set-id program, for this process and what it forks. */
void confine_privileges(void);

/* Rules that leave everything as it is except the config file and state_dir, of which only `home`
 * stays, if it is not NULL. A process that may not list state_dir cannot make rules of its own.
 * Gives a descriptor, or -1 without Landlock. */
int confine_rules(const struct config *config, const char *home, bool may_list);

/* For good, and for all its children. True at once for -1. Safe between fork and exec. */
bool confine_enter(int rules);
