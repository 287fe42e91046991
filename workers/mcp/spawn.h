/* workers/mcp/spawn.h: starting a stdio server with nothing of ours but what is meant for it. */
#pragma once

#include <sys/types.h>

#include "workers/mcp/transport.h"

struct mcp_process {
    pid_t pid;       /* Also of its process group. The caller reaps it. */
    int input;       /* A socket, so that a write need neither block nor raise SIGPIPE. */
    int output;      /* Does not block. */
    int tripwire[2]; /* When this pipe closes, however we end, the kernel kills the group. */
};

bool mcp_spawn(struct mcp_process *process, const struct mcp_peer *peer,
               const struct pairs *settings, struct err *err);

/* Closes its descriptors, and so kills whatever is left of its group. */
void mcp_process_release(struct mcp_process *process);
