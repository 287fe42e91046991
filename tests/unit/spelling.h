/* tests/unit/spelling.h: JSON that can be read inside a C string, and seeded dice. */
#pragma once

#include <stdint.h>

#include "common/json.h"
#include "tests/test.h"

/* Formats, then turns each ' into ". The result lasts as long as the test. */
PRINTF(1, 2) const char *spell(const char *format, ...);

#define SPELL(...) str_of(spell(__VA_ARGS__))

/* `count` copies of `text`, which last as long as the test. */
const char *repeated(const char *text, size_t count);

size_t dice_roll(uint64_t *seed, size_t sides); /* From 0 to `sides` - 1. */

#define assert_json(actual, ...)                                                                   \
    do {                                                                                           \
        const char *expected_ = spell(__VA_ARGS__);                                                \
        assert_text(actual, expected_);                                                            \
    } while (0)
