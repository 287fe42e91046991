/* common/intern.h: one copy, in this process, of bytes that many hold and none changes. */
#pragma once

#include "common/text.h"

struct str intern(struct str bytes);  /* Equal bytes, which last until they are released. */
void intern_release(struct str held); /* Accepts NO_STR. */
