/* workers/worker/sources.h: the tool source that goes by a name of an agent's `sources`. */
#pragma once

#include "workers/tools/credentials.h"
#include "workers/tools/source.h"

/* NULL if the config has none of that name. It copies `chat`, which is NULL for a one-off turn,
 * and `session_id`; the rest must outlast it. */
struct source *source_open(const struct config *config, const struct agent_config *agent,
                           const char *name, struct credentials *credentials, const char *chat,
                           const char *session_id);
