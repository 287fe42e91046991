/* workers/api/api.h: the api process: HTTP, the dashboard, metrics, traces and webhooks.
 *
 * The dispatcher starts it with the descriptors below, and sends on the channel (channel.h):
 *   health  ten times a lease, and when it changes: the host's entry in turnq_stats, whose "ready"
 *           says whether it is claiming turns
 *   report  for each turn that a worker held: see timeline.h
 * When the channel closes, it has two seconds to finish what it is doing and exit. */
#pragma once

/* There is no listener where HTTP is off and the process is there only to send things. */
enum { API_CHANNEL_FD = 3, API_CONFIG_FD, API_LISTENER_FD };

int api_main(void);
