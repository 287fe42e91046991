/* cmd/survey.h: listing a source's tools into a catalog, as a chat's first turn would. */
#pragma once

#include "cmd/cli.h"
#include "workers/tools/catalog.h"

struct survey {
    const struct config *config;
    const struct agent_config *agent;
    struct credentials *credentials;
    struct catalog *catalog; /* Of the agent's sources. */

    /* Of the source that was listed last. */
    size_t source, tools;
    struct buf warnings; /* A JSON array of {"code","message"}. */
    struct err err;
    bool failed;
};

void survey_begin(struct survey *survey, struct cli *cli, const struct agent_config *agent,
                  struct owner owner);
bool survey_source(struct survey *survey, size_t source); /* False with `err`. */
void survey_end(struct survey *survey); /* Stops its stdio servers, and frees what it holds. */
