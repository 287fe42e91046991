/* common/json_read.c: finding things in checked JSON. On unchecked bytes the answers mean nothing,
 * but no read leaves the span. */
#include "common/json.h"

enum json_kind json_kind(struct str value)
{
    switch (value.n ? value.p[0] : '\0') {
    case '\0':
        return JSON_ABSENT;
    case 'n':
        return JSON_NULL;
    case 't':
    case 'f':
        return JSON_BOOL;
    case '"':
        return JSON_STRING;
    case '[':
        return JSON_ARRAY;
    case '{':
        return JSON_OBJECT;
    default:
        return JSON_NUMBER;
    }
}

bool json_present(struct str value)
{
    return json_kind(value) > JSON_NULL;
}

struct str json_inside(struct str value)
{
    if (json_kind(value) < JSON_STRING || value.n < 2)
        return NO_STR;
    return (struct str){ value.p + 1, value.n - 2 };
}

static const char *string_end(const char *open, const char *end)
{
    for (const char *at = open + 1; (at = memchr(at, '"', (size_t)(end - at))); at++) {
        const char *run = at;
        while (run[-1] == '\\')
            run--;
        if ((at - run) % 2 == 0)
            return at + 1;
    }
    return end;
}

static bool is_separator(char byte)
{
    return (unsigned char)byte <= ' ' || byte == ',' || byte == ':';
}

static const char *value_end(const char *at, const char *end)
{
    int depth = 0;
    do {
        if (*at == '"') {
            at = string_end(at, end);
        } else if (*at == '{' || *at == '[') {
            depth++, at++;
        } else if (depth == 0) {
            while (at < end && !is_separator(*at))
                at++;
        } else {
            depth -= *at == '}' || *at == ']';
            at++;
        }
    } while (depth > 0 && at < end);
    return at;
}

static struct str next_value(const char *at, const char *end)
{
    while (at < end && is_separator(*at))
        at++;
    return at < end ? (struct str){ at, (size_t)(value_end(at, end) - at) } : NO_STR;
}

bool json_next(struct json_item *item)
{
    enum json_kind kind = json_kind(item->container);
    if (kind < JSON_ARRAY)
        return false;
    const char *end = item->container.p + item->container.n - 1;
    const char *at = item->container.p + 1;
    if (item->value.p) {
        at = item->value.p + item->value.n;
        item->index++;
    }
    if (kind == JSON_OBJECT) {
        item->key = next_value(at, end);
        at = item->key.p ? item->key.p + item->key.n : end;
    }
    item->value = next_value(at, end);
    return item->value.p != NULL;
}

struct str json_get(struct str object, const char *key)
{
    JSON_EACH(member, object) {
        if (json_is(member.key, key))
            return member.value;
    }
    return NO_STR;
}

struct str json_at(struct str array, size_t index)
{
    JSON_EACH(element, array) {
        if (element.index == index)
            return element.value;
    }
    return NO_STR;
}

size_t json_count(struct str array_or_object)
{
    size_t count = 0;
    JSON_EACH(item, array_or_object)
        count++;
    return count;
}

bool json_is_shallow(struct str value)
{
    if (value.n / 2 <= JSON_SHALLOW_DEPTH)
        return true;
    int depth = 0;
    for (const char *at = value.p, *end = at + value.n; at < end && depth <= JSON_SHALLOW_DEPTH;) {
        depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
        at = *at == '"' ? string_end(at, end) : at + 1;
    }
    return depth <= JSON_SHALLOW_DEPTH;
}

bool json_is(struct str value, const char *text)
{
    struct str inside = json_inside(value);
    if (!inside.p || json_kind(value) != JSON_STRING)
        return false;
    size_t same = 0;
    while (same < inside.n && text[same] && inside.p[same] == text[same] && text[same] != '\\')
        same++;
    if (same == inside.n)
        return text[same] == '\0';
    if (inside.p[same] != '\\')
        return false;
    AUTO_BUF decoded = { 0 };
    json_decode(&decoded, value);
    return str_is(buf_str(&decoded), text);
}

bool json_true(struct str value)
{
    return str_is(value, "true");
}

int64_t json_int(struct str value, int64_t otherwise)
{
    char digits[64] = "";
    if (json_kind(value) != JSON_NUMBER || value.n >= sizeof digits)
        return otherwise;
    memcpy(digits, value.p, value.n);
    char *stop;
    int64_t whole = strtoll(digits, &stop, 10);
    if (*stop == '\0')
        return whole;
    double real = strtod(digits, NULL);
    return real > -9e18 && real < 9e18 ? (int64_t)real : real > 0 ? INT64_MAX : INT64_MIN;
}

static uint32_t take_unit(struct str *text)
{
    char digits[5] = "";
    if (text->n >= 6)
        memcpy(digits, text->p + 2, 4);
    *text = str_skip(*text, 6);
    return (uint32_t)strtoul(digits, NULL, 16);
}

static void add_utf8(struct buf *out, uint32_t point)
{
    static const unsigned char lead[] = { 0x00, 0xc0, 0xe0, 0xf0 };
    int trailing = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    buf_addc(out, (char)(lead[trailing] | point >> 6 * trailing));
    while (trailing--)
        buf_addc(out, (char)(0x80 | (point >> 6 * trailing & 0x3f)));
}

static void decode_escape(struct buf *out, struct str *text)
{
    static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
    const char *letter = text->n > 1 ? &text->p[1] : "\\";
    if (*letter != 'u') {
        const char *known = strchr(letters, *letter);
        buf_addc(out, *(known ? &controls[known - letters] : letter));
        *text = str_skip(*text, 2);
        return;
    }
    uint32_t point = take_unit(text);
    if (point >= 0xd800 && point < 0xdc00)
        point = 0x10000 + ((point & 0x3ff) << 10) + (take_unit(text) & 0x3ff);
    add_utf8(out, point);
}

void json_decode(struct buf *out, struct str string)
{
    if (json_kind(string) != JSON_STRING)
        return;
    struct str text = json_inside(string);
    for (const char *escape; text.n && (escape = memchr(text.p, '\\', text.n));) {
        size_t plain = (size_t)(escape - text.p);
        buf_add(out, (struct str){ text.p, plain });
        text = str_skip(text, plain);
        decode_escape(out, &text);
    }
    buf_add(out, text);
}

char *json_strdup(struct str string)
{
    struct buf text = { 0 };
    json_decode(&text, string);
    return text.p;
}

static int compare_members(const void *a, const void *b)
{
    return strcmp(((const struct buf *)a)->p, ((const struct buf *)b)->p);
}

static void put_canonical_object(struct buf *out, struct str object)
{
    struct buf *members = NULL;
    size_t count = 0;
    JSON_EACH(item, object) {
        struct buf *member = ARRAY_PUSH(members, count);
        json_canonical(member, item.key);
        buf_addc(member, ':');
        json_canonical(member, item.value);
    }
    if (count)
        qsort(members, count, sizeof *members, compare_members);
    json_open(out, NULL, '{');
    for (size_t i = 0; i < count; i++) {
        json_put(out, NULL, buf_str(&members[i]));
        buf_free(&members[i]);
    }
    json_close(out, '}');
    free(members);
}

void json_canonical(struct buf *out, struct str value)
{
    if (json_kind(value) == JSON_OBJECT) {
        put_canonical_object(out, value);
    } else if (json_kind(value) == JSON_ARRAY) {
        json_open(out, NULL, '[');
        JSON_EACH(element, value)
            json_canonical(out, element.value);
        json_close(out, ']');
    } else if (json_kind(value) == JSON_STRING) {
        AUTO_BUF text = { 0 };
        json_decode(&text, value);
        json_put_text(out, NULL, buf_str(&text));
    } else {
        json_put(out, NULL, value);
    }
}
