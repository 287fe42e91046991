/* workers/worker/template.h: the process that workers are forked from. It is started clean, and
 * has no threads, no event loop and no user's secret, so a fork of it has none either. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { TEMPLATE_CONTROL_FD = 3, TEMPLATE_CONFIG_FD, TEMPLATE_LEASE_FD };

/* One packet on the control socket. To start a worker, pass its end of the channel with it. */
struct template_order {
    uint64_t worker; /* The dispatcher's number for it. Only the template knows its process id. */
    bool kill;
};

int template_main(void);
