/* workers/tools/alias.h: tool names that Claude accepts. */
#pragma once

#include "common/text.h"

enum { TOOL_NAME_MAX = 128 };

/* Is it 1 to 128 letters, digits, underscores and hyphens? The id of a call must be, too. */
bool tool_name_is_valid(struct str name);

/* Writes a valid name that looks like `name` and ends in a hash of all of it. It depends on nothing
 * else but `attempt`, which is 0 unless that alias is taken. */
void tool_alias(char alias[static TOOL_NAME_MAX + 1], struct str name, unsigned attempt);
