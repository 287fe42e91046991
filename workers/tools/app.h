/* workers/tools/app.h: the app's own tools as a tool source. It lists all that an agent has, and
 * calls those that have a url. The turn offers the others to the app as pending items. */
#pragma once

#include "workers/tools/credentials.h"
#include "workers/tools/source.h"

/* `chat` is NULL for a one-off turn. All else must outlast the source. */
struct source *app_source_new(const struct config *config, const struct agent_config *agent,
                              struct credentials *credentials, const char *chat);
