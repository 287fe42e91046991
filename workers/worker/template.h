/* workers/worker/template.h: the process that workers are forked from. It is started clean, and
 * has no threads, no event loop and no user's secret, so a fork of it has none either. */
#pragma once

/* A packet on the control socket is a uint64_t, the dispatcher's number for a worker; only the
 * template knows its process id. With a descriptor, its end of the channel, it means "start it";
 * without, "kill it". */
enum { TEMPLATE_CONTROL_FD = 3, TEMPLATE_CONFIG_FD, TEMPLATE_LEASE_FD };

int template_main(void);
