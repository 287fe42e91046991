/* workers/dispatcher/capacity.h: how many workers this machine can bear. */
#pragma once

#include <stdint.h>

int64_t capacity_cores(void);

/* By memory and descriptors. Raises the limit on descriptors as far as it may. */
int64_t capacity_workers(void);
