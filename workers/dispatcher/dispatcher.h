/* workers/dispatcher/dispatcher.h: turnq serve. The dispatcher claims what it has room for, places
 * each turn with a worker, and keeps the host's lease. It reads no message or tool content.
 *
 *   dispatcher.c     starting, reloading, draining and stopping
 *   membership.c     the lease, and putting right what this host and Redis disagree on
 *   intake.c         hearing of work, claiming it, and the queue's timed chores
 *   pool.c           which worker runs which turn
 *   crew.c           the workers' lives
 *   keys.c           the master key          erasure.c        an erased user's worker and files
 *   spawner.c        the template process    api_child.c      the api process
 *   child.c          starting those two      private_redis.c  Redis, when none is configured
 *   capacity.c       what the machine bears  resolver.c       changes to how names are resolved */
#pragma once

#include "common/config/config.h"

/* Serves until it has been told to stop and has drained. False if it could not start. */
bool dispatcher_run(const struct config *config, struct err *err);
