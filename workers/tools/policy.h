/* workers/tools/policy.h: what today's config says of a tool, which a chat may have listed long
 * ago. Does no I/O. */
#pragma once

#include "workers/tools/catalog.h"

bool tool_fits(const struct catalog_tool *tool, const char *pattern); /* By any of its names. */
bool tool_is_granted(const struct catalog_tool *tool, const struct agent_config *agent);
bool source_is_granted(const char *source, const struct agent_config *agent);

const struct app_tool_config *tool_of_app(const struct catalog_tool *tool,
                                          const struct config *config); /* Or NULL. */

/* Those that can be believed: an app tool's are the config's, and an untrusted server has none. */
struct str tool_annotations(const struct catalog_tool *tool, const struct config *config);

/* May it be run twice for one call? The server's config decides, else its annotations. */
bool tool_is_repeatable(const struct catalog_tool *tool, const struct config *config);

/* Does an identical call in the same turn get the first one's result? */
bool tool_is_deduplicated(const struct catalog_tool *tool, const struct config *config);
