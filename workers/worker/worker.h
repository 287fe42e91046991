/* workers/worker/worker.h: a worker: one event loop that runs the turns it is sent. */
#pragma once

#include "common/store/store.h"

/* One that `needs_home` is not confined yet: it does that when it learns whose worker it is. */
_Noreturn void worker_main(const struct config *settings, const struct store_place *place, int fd,
                           bool needs_home);
