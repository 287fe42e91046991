/* workers/tools/arguments.h: checking a call's arguments against `required`, `type` and `enum`,
 * through `properties` and `items`. Any other keyword never rejects. Does no I/O. */
#pragma once

#include "common/json.h"

/* Fails with "invalid_arguments", naming the field. */
bool arguments_check(struct str schema, struct str input, struct err *err);
