/* tests/fuzz/fuzz.h: a target includes this and defines fuzz(). */
#pragma once

#include <stdio.h>

#include "common/json.h"

#define REQUIRE(condition) ((condition) ? (void)0 : broken(#condition, __FILE__, __LINE__))

__attribute__((noreturn)) static inline void broken(const char *what, const char *file, int line)
{
    fprintf(stderr, "%s:%d: not so: %s\n", file, line, what);
    abort();
}

static void fuzz(struct str input);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz((struct str){ (const char *)data, size });
    return 0;
}

static inline bool is_json(const struct buf *text)
{
    return json_check(buf_str(text), NULL);
}

static inline bool has_type(struct str block, const char *type)
{
    return json_is(json_get(block, "type"), type);
}
