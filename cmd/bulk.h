/* cmd/bulk.h: doing one thing to the turns that the operands name, or to those that a filter finds.
 * Those are counted first, and the operator is asked. */
#pragma once

#include "cmd/filter.h"

/* clang-format off */
#define OPTIONS_BULK \
    OPTIONS_FILTER, \
    { "yes", NULL, "do not ask before acting on a filter's turns" }, \
    { "dry-run", NULL, "only count the turns" }, \
    OPTION_JSON
/* clang-format on */

struct action {
    const char *verb, *past; /* "cancel", "cancelled" */
    const char *states[4];   /* Those that --state may name; ends in NULL. */
    size_t default_states;   /* How many of them, from the first, a filter means without it. */
    bool oldest_first;
    bool (*wants)(struct str row); /* Optional: passes over some of a filter's turns. */

    /* `state` is the one that a filter found the turn in, or NULL for an operand. */
    void (*start)(struct store *store, const char *id, const char *state, store_done *done,
                  void *arg);
    bool (*took_effect)(struct str reply);
};

int bulk_run(struct cli *cli, const struct action *action); /* Gives the exit code. */
