/* tests/e2e/values.c: text and JSON that tests need not free. */
#include "tests/e2e/stage.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { PATIENCE_MS = 30000, LONGEST_PAUSE_MS = 50 };

static char **kept;
static size_t kept_count;

static char *own(char *text)
{
    return *ARRAY_PUSH(kept, kept_count) = text;
}

const char *vfmt(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        abort();
    return own(text);
}

const char *fmt(const char *format, ...)
{
    const char *text;
    FORMAT_INTO(text, format);
    return text;
}

struct str keep(struct str bytes)
{
    char *copy = own(xcalloc(bytes.n + 1, 1));
    return (struct str){ memcpy(copy, bytes.p ? bytes.p : "", bytes.n), bytes.n };
}

const char *requote(const char *json)
{
    char *copy = own(xstrdup(json));
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    return copy;
}

struct str at(struct str json, const char *path, ...)
{
    const char *steps;
    FORMAT_INTO(steps, path);
    for (char *rest = (char *)steps, *step; *steps && (step = strsep(&rest, "."));) {
        long index = strtol(step, NULL, 10);
        if (json_kind(json) == JSON_ARRAY)
            json = json_at(json, (size_t)index + (index < 0 ? json_count(json) : 0));
        else
            json = json_get(json, step);
    }
    return json;
}

struct str text_at(struct str json, const char *path)
{
    AUTO_BUF text = { 0 };
    struct str value = at(json, "%s", path);
    json_decode(&text, value);
    return json_kind(value) == JSON_STRING ? keep(buf_str(&text)) : NO_STR;
}

int64_t int_at(struct str json, const char *path)
{
    return json_int(at(json, "%s", path), -1);
}

struct str pluck(struct str array, const char *path)
{
    AUTO_BUF picked = { 0 };
    json_open(&picked, NULL, '[');
    JSON_EACH(item, array)
        json_put(&picked, NULL, at(item.value, "%s", path));
    json_close(&picked, ']');
    return keep(buf_str(&picked));
}

struct str canonical(struct str json)
{
    AUTO_BUF form = { 0 };
    if (!json.p)
        return str_of("(missing)");
    ck_assert_msg(json_check(json, NULL), "not JSON: %.*s", STR_ARG(str_head(json, 1500)));
    json_canonical(&form, str_trim(json));
    return keep(buf_str(&form));
}

bool be_patient(int64_t *since)
{
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    int64_t now = clock.tv_sec * 1000 + clock.tv_nsec / 1000000;
    *since = *since ? *since : now;
    int64_t pause = 2 + (now - *since) / 10;
    usleep(1000 * (useconds_t)(pause < LONGEST_PAUSE_MS ? pause : LONGEST_PAUSE_MS));
    return now - *since < PATIENCE_MS;
}

struct str where(struct str array, const char *path, const char *text)
{
    AUTO_BUF chosen = { 0 };
    json_open(&chosen, NULL, '[');
    JSON_EACH(item, array)
        if (json_is(at(item.value, "%s", path), text))
            json_put(&chosen, NULL, item.value);
    json_close(&chosen, ']');
    return keep(buf_str(&chosen));
}
