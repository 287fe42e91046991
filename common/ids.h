/* common/ids.h: UUIDs, as text. */
#pragma once

#include <stddef.h>
#include <uuid/uuid.h>

void uuid_random(char out[UUID_STR_LEN]);

/* The same parts always give the same UUID, and no other list of parts gives it. */
void uuid_of_parts(char out[UUID_STR_LEN], const char *const *parts, size_t count);
