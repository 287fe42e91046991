/* cmd/doctor.h: what the doctor's files share. doctor.c looks at this machine and at Redis;
 * doctor_peers.c calls the model and the MCP servers. */
#pragma once

#include "cmd/cli.h"

enum verdict { SOUND, DOUBTFUL, BROKEN };

struct doctor {
    struct cli *cli;
    struct buf findings; /* An open JSON array. */
    bool broken;
};

/* `remedy` is NULL where there is nothing to mend, or the text says how. */
PRINTF(5, 6)
void doctor_finds(struct doctor *doctor, enum verdict verdict, const char *subject,
                  const char *remedy, const char *format, ...);

void doctor_call_peers(struct doctor *doctor);
