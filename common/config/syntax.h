/* common/config/syntax.h: the config's text, which is JSON with comments, as a tree. */
#pragma once

#include <json.h>

#include "common/error.h"

/* Gives an object, which the caller puts; or NULL and `err`, which names the line. */
json_object *syntax_parse(struct str text, struct err *err);
