/* workers/mcp/child.h: a stdio server's process, and the bytes to and from it. Nothing blocks.
 * The process leads a group of its own, which is killed when it exits or when we do. */
#pragma once

#include "workers/mcp/transport.h"

struct mcp_child;

/* All run from the loop. The child is freed after `exited`, which is the last, and never before. */
struct mcp_child_handler {
    void (*output)(void *arg, struct str bytes);
    void (*drained)(void *arg); /* A backlog has been written. */
    void (*exited)(void *arg, int wait_status);
};

/* `settings` are added to an environment that has only PATH, LANG, HOME and TMPDIR. */
struct mcp_child *mcp_child_start(const struct mcp_peer *peer, const struct pairs *settings,
                                  const struct mcp_child_handler *handler, void *arg,
                                  struct err *err);

/* False once it has closed its input or output, or been told to stop. It will then soon exit. */
bool mcp_child_listens(const struct mcp_child *child);

/* What does not go at once joins the backlog. False if it is known that none of it will go. */
bool mcp_child_write(struct mcp_child *child, struct str bytes);
size_t mcp_child_backlog(const struct mcp_child *child);

/* Closes its input, then sends SIGTERM, then SIGKILL, a second apart. May be repeated. */
void mcp_child_stop(struct mcp_child *child);
