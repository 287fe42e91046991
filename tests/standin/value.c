/* tests/standin/value.c: short, forgiving names for json-c. */
#include "tests/standin/standin.h"

#include <stdarg.h>
#include <stdio.h>

static json *temps;

json *get(json *object, const char *key)
{
    return is_object(object) ? json_object_object_get(object, key) : NULL;
}

json *at(json *array, size_t index)
{
    return index < count(array) ? json_object_array_get_idx(array, index) : NULL;
}

json *or_else(json *value, json *otherwise)
{
    return value ? value : otherwise;
}

size_t count(json *array)
{
    return is_array(array) ? json_object_array_length(array) : 0;
}

bool is_object(json *value)
{
    return json_object_is_type(value, json_type_object);
}

bool is_array(json *value)
{
    return json_object_is_type(value, json_type_array);
}

bool is_string(json *value)
{
    return json_object_is_type(value, json_type_string);
}

bool is(json *value, const char *string)
{
    return is_string(value) && strcmp(text(value), string) == 0;
}

const char *text(json *string)
{
    return is_string(string) ? json_object_get_string(string) : "";
}

int number(json *object, const char *key)
{
    return json_object_get_int(get(object, key));
}

bool flag(json *object, const char *key)
{
    return json_object_get_boolean(get(object, key));
}

const char *dump(json *value)
{
    return json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE);
}

/* json-c lets through bad UTF-8, half a surrogate pair and control characters in strings. */
static bool strings_are_sound(const unsigned char *p, const unsigned char *end)
{
    static const unsigned least[] = { 0, 0x80, 0x800, 0x10000 };
    bool quoted = false, half = false;
    while (p < end) {
        unsigned c = *p++, escaped = 0;
        if (c == '\\' && end - p > 4 && *p == 'u') {
            char digits[5] = { 0 };
            memcpy(digits, p + 1, 4);
            escaped = (unsigned)strtoul(digits, NULL, 16);
            p += 5;
        } else if (c == '\\') {
            p++;
        } else if (c >= 0x80) {
            int more = c >= 0xf8 ? 0 : (c >= 0xc0) + (c >= 0xe0) + (c >= 0xf0);
            c &= 0x3fU >> more;
            for (int i = 0; i < more; i++, c = c << 6 | (*p++ & 0x3f))
                if (p == end || (*p & 0xc0) != 0x80)
                    return false;
            if (!more || c < least[more] || c > 0x10ffff || (c & ~0x7ffU) == 0xd800)
                return false;
        } else if (c == '"') {
            quoted = !quoted;
        } else if (c < 0x20 && quoted) {
            return false;
        }
        if (half != ((escaped & 0xfc00) == 0xdc00))
            return false;
        half = (escaped & 0xfc00) == 0xd800;
    }
    return true;
}

static json *parse_with(int flags, const char *bytes, size_t size)
{
    struct json_tokener *tokener = json_tokener_new_ex(512);
    json_tokener_set_flags(tokener, flags);
    json *value = json_tokener_parse_ex(tokener, bytes, (int)size);
    json_tokener_free(tokener);
    return value;
}

json *parse(const char *bytes, size_t size)
{
    if (!size || !strings_are_sound((const void *)bytes, (const void *)(bytes + size)))
        return NULL;
    json *value = parse_with(JSON_TOKENER_STRICT, bytes, size);
    if (value)
        return value;
    /* When it is strict, json-c 0.18 takes every byte past ASCII for a control character, and
     * refuses an integer past 64 bits. The copy that it checks has a point in such a one. */
    char *ascii = malloc(size);
    for (size_t i = 0, digits = 0; i < size; i++) {
        ascii[i] = (char)(bytes[i] & 0x80 ? 'x' : bytes[i]);
        digits = bytes[i] >= '0' && bytes[i] <= '9' ? digits + 1 : 0;
        if (digits == 19)
            ascii[i - 1] = '.';
    }
    json *masked = temp(parse_with(JSON_TOKENER_STRICT, ascii, size));
    free(ascii);
    return masked ? parse_with(0, bytes, size) : NULL;
}

static json *format_string(const char *format, va_list arguments)
{
    char *bytes;
    int size = vasprintf(&bytes, format, arguments);
    if (size < 0)
        abort();
    json *value = json_object_new_string_len(bytes, size);
    free(bytes);
    return value;
}

json *string(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json *value = format_string(format, arguments);
    va_end(arguments);
    return value;
}

json *make(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *source = text(temp(format_string(format, arguments)));
    va_end(arguments);
    return json_tokener_parse(source);
}

json *unescape(json *percent_encoded)
{
    size_t size;
    char *bytes = evhttp_uridecode(text(percent_encoded), 0, &size);
    json *value = json_object_new_string_len(bytes, (int)size);
    free(bytes);
    return value;
}

void put(json *object, const char *key, json *owned)
{
    json_object_object_add(object, key, owned);
}

void push(json *array, json *owned)
{
    json_object_array_add(array, owned);
}

json *slot(json *object, const char *key, const char *initial)
{
    if (!get(object, key))
        put(object, key, json_tokener_parse(initial));
    return get(object, key);
}

int add(json *object, const char *key, int amount)
{
    json_object_int_inc(slot(object, key, "0"), amount);
    return number(object, key);
}

void merge(json *object, json *changes)
{
    if (!is_object(changes))
        return;
    json_object_object_foreach(changes, key, value) {
        if (!value)
            json_object_object_del(object, key);
        else if (is_object(value) && is_object(get(object, key)))
            merge(get(object, key), value);
        else
            put(object, key, json_object_get(value));
    }
}

json *temp(json *owned)
{
    if (!temps)
        temps = json_object_new_array();
    push(temps, owned);
    return owned;
}

void free_temps(void)
{
    json_object_put(temps);
    temps = NULL;
}
