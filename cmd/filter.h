/* cmd/filter.h: choosing turns by options, as ls and the bulk commands do. */
#pragma once

#include "cmd/cli.h"

#define STATE_NAMES "queued|running|needs_action|completed|failed|cancelled"

/* clang-format off */
#define OPTIONS_FILTER \
    { "state", STATE_NAMES, "turns in this state" }, \
    { "tenant", "TENANT", "turns of this tenant" }, \
    { "user", "USER", "turns of this user, who has no tenant unless --tenant is given" }, \
    { "chat", "CHAT", "turns of this chat of the user" }, \
    { "agent", "AGENT", "turns of this agent" }, \
    { "error", "CODE", "turns that failed with this code" }, \
    { "older-than", "AGE", "turns enqueued longer ago than this, such as 90s, 10m, 2h or 7d" }, \
    { "newer-than", "AGE", "turns enqueued more recently than this" }
/* clang-format on */

enum { PAGE_TURNS = 200 };

bool filter_is_given(const struct cli *cli);
bool filter_check(const struct cli *cli); /* Complains if it is not sound. */

/* For when --user may have missed: alone it means only the user who has no tenant. */
void filter_mention_tenant(const struct cli *cli);

/* Reads a page of the chosen turns that are in `state`, or in any for NULL, into cli_reply(). It
 * starts at `cursor` and leaves there the next page's, or NULL, for the caller to free. */
bool filter_read_page(struct cli *cli, const char *state, int64_t limit, char **cursor);
