/* workers/worker/worker.h: a worker: one event loop that runs the turns it is sent. */
#pragma once

#include "common/store/store.h"

_Noreturn void worker_main(const struct config *config, const struct store_place *place,
                           int channel);
