#include "tests/unit/spelling.h"

#include <stdio.h>

static char **kept;
static size_t kept_count;

static const char *keep(char *text)
{
    return *ARRAY_PUSH(kept, kept_count) = text;
}

const char *spell(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text;
    ck_assert_int_ge(vasprintf(&text, format, args), 0);
    va_end(args);
    for (char *at = text; (at = strchr(at, '\''));)
        *at = '"';
    return keep(text);
}

const char *repeated(const char *text, size_t count)
{
    struct buf all = { 0 };
    buf_adds(&all, "");
    while (count--)
        buf_adds(&all, text);
    return keep(all.p);
}

size_t dice_roll(uint64_t *seed, size_t sides)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(*seed >> 33) % sides;
}
