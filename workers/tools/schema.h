/* workers/tools/schema.h: input schemas that would make the Messages API reject a whole request. */
#pragma once

#include "common/json.h"

enum schema_verdict { SCHEMA_FINE, SCHEMA_MENDED, SCHEMA_UNUSABLE };

/* Unless `schema` is fine as it is, fills the empty `why`; and if it could be mended, appends
 * the result to `mended`. Arguments mean under a mended schema what they meant under the first. */
enum schema_verdict schema_mend(struct str schema, struct buf *mended, struct buf *why);
