/* tests/standin/content.c: what the Messages API demands of single blocks, images and tools. */
#include "tests/standin/standin.h"

#include <sodium.h>
#include <stdarg.h>
#include <stdio.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

json *problem;
static json *scripted_types;

bool refuse(const char *format, ...)
{
    char why[500];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, sizeof why, format, arguments);
    va_end(arguments);
    problem = temp(string("%s", why));
    return false;
}

/* The API takes back the types that it gives out, so a script may make up new ones. */
void allow_block_type(const char *type)
{
    if (!scripted_types)
        scripted_types = json_object_new_object();
    slot(scripted_types, type, "true");
}

static bool among(const char *word, const char *words)
{
    size_t size = strlen(word);
    for (const char *p = words; size && (p = strstr(p, word)); p += size)
        if ((p == words || p[-1] == ' ') && (!p[size] || p[size] == ' '))
            return true;
    return false;
}

bool only_keys(json *object, const char *keys, const char *path)
{
    if (!is_object(object))
        return refuse("%s: Input should be an object", path);
    json_object_object_foreach(object, key, value) {
        (void)value;
        if (!among(key, keys))
            return refuse("%s%s%s: Extra inputs are not permitted", path, *path ? "." : "", key);
    }
    return true;
}

static bool made_of(const char *name, const char *characters, size_t most)
{
    return *name && strlen(name) <= most && !name[strspn(name, characters)];
}

static bool is_blank(json *string)
{
    return strspn(text(string), " \t\n\r\f\v") == (size_t)json_object_get_string_len(string);
}

static bool check_result(json *block, const char *path)
{
    json *content = get(block, "content");
    if (content && !is_string(content) && !is_array(content))
        return refuse("%s.content: Input should be a string or a list", path);
    if (flag(block, "is_error") && get(block, "status"))
        return refuse("%s: `is_error` cannot be combined with `status`", path);
    if (flag(block, "is_error") && !count(content) && is_blank(content))
        return refuse("%s: content cannot be empty if `is_error` is true", path);
    for (size_t i = 0; i < count(content); i++) {
        json *part = at(content, i), *type = get(part, "type");
        if (flag(block, "is_error") && !is(type, "text"))
            return refuse("%s: all content must be type `text` if `is_error` is true", path);
        if (!among(text(type), "text image document search_result tool_reference"))
            return refuse("%s.content.%zu: Input tag '%s' is not expected", path, i, text(type));
        if (get(part, "cache_control"))
            return refuse("%s.content.%zu: cache_control is not allowed here", path, i);
        if (!check_block(part, text(temp(string("%s.content.%zu", path, i)))))
            return false;
    }
    return true;
}

bool check_block(json *block, const char *path)
{
    json *type = get(block, "type");
    if (is(type, "text"))
        return only_keys(block, "type text citations cache_control", path) &&
               (!is_blank(get(block, "text")) ||
                refuse("%s: text content blocks must contain non-whitespace text", path));
    if (is(type, "thinking"))
        return only_keys(block, "type thinking signature", path);
    if (is(type, "redacted_thinking"))
        return only_keys(block, "type data", path);
    if (is(type, "image") || is(type, "document"))
        return only_keys(block,
                         is(type, "image") ? "type source cache_control"
                                           : "type source title context citations cache_control",
                         path) &&
               only_keys(get(block, "source"), "type media_type data url file_id content", path);
    if (is(type, "tool_result"))
        return only_keys(block, "type tool_use_id content is_error status cache_control", path) &&
               check_result(block, path);
    if (!is(type, "tool_use"))
        return get(scripted_types, text(type)) ||
               refuse("%s: Input tag '%s' does not match any expected tag", path, text(type));
    if (!made_of(text(get(block, "id")), NAME_CHARACTERS, 256) || is_blank(get(block, "name")))
        return refuse("%s: a tool_use needs a well-formed id and a name", path);
    return only_keys(block, "type id name input caller toolset_name cache_control", path) &&
           (is_object(get(block, "input")) || refuse("%s.input: Input should be an object", path));
}

static bool check_schema(json *schema, const char *path)
{
    json *properties = get(schema, "properties");
    if (!is(get(schema, "type"), "object"))
        return refuse("%s.input_schema.type: Input should be 'object'", path);
    if (get(schema, "oneOf") || get(schema, "anyOf") || get(schema, "allOf"))
        return refuse("%s.input_schema: oneOf, allOf and anyOf are not supported at the top level",
                      path);
    if (!is_object(properties))
        return !properties || refuse("%s.input_schema.properties: should be an object", path);
    json_object_object_foreach(properties, key, value) {
        (void)value;
        if (!made_of(key, NAME_CHARACTERS ".", 64))
            return refuse("%s.input_schema.properties: Property keys should match pattern "
                          "'^[a-zA-Z0-9_.-]{1,64}$'",
                          path);
    }
    return true;
}

bool check_tools(json *tools)
{
    json *names = temp(json_object_new_object());
    if (tools && !is_array(tools))
        return refuse("tools: Input should be a list");
    for (size_t i = 0; i < count(tools); i++) {
        json *tool = at(tools, i), *type = get(tool, "type");
        const char *name = text(get(tool, "name")), *path = text(temp(string("tools.%zu", i)));
        if (!made_of(name, NAME_CHARACTERS, 128))
            return refuse("%s.name: String should match pattern '^[a-zA-Z0-9_-]{1,128}$'", path);
        if (add(names, name, 1) > 1)
            return refuse("tools: Tool names must be unique.");
        if (type && !is(type, "custom"))
            continue;
        if (!only_keys(tool,
                       "type name description input_schema strict defer_loading input_examples "
                       "eager_input_streaming allowed_callers cache_control",
                       path) ||
            !check_schema(get(tool, "input_schema"), path))
            return false;
    }
    return true;
}

static long longer(long a, long b)
{
    return a > b ? a : b;
}

/* The longer side in pixels, 0 if it does not say, or -1 if `p` is no image of that type. */
static long measure(json *type, const unsigned char *p, size_t size)
{
    if (is(type, "image/png") && size >= 24 && memcmp(p, "\x89PNG\r\n\x1a\n", 8) == 0)
        return longer(p[17] << 16 | p[18] << 8 | p[19], p[21] << 16 | p[22] << 8 | p[23]);
    if (is(type, "image/gif") && size >= 10 && memcmp(p, "GIF8", 4) == 0)
        return longer(p[7] << 8 | p[6], p[9] << 8 | p[8]);
    if (is(type, "image/webp") && size >= 30 && memcmp(p + 8, "WEBPVP8", 7) == 0)
        return p[15] == 'X' ? 1 + longer(p[25] << 8 | p[24], p[28] << 8 | p[27]) : 0;
    if (!is(type, "image/jpeg") || size < 3 || memcmp(p, "\xff\xd8\xff", 3) != 0)
        return -1;
    for (size_t i = 2; i + 9 <= size; i += 2 + (size_t)(p[i + 2] << 8 | p[i + 3]))
        if (p[i + 1] >= 0xc0 && p[i + 1] <= 0xc2)
            return longer(p[i + 5] << 8 | p[i + 6], p[i + 7] << 8 | p[i + 8]);
    return 0;
}

/* `images` maps each image's path in the request to its source. */
bool check_images(json *images)
{
    int total = json_object_object_length(images), most = total > 20 ? 2000 : 8000;
    if (total > 600)
        return refuse("too many images: %d > 600 maximum", total);
    json_object_object_foreach(images, path, source) {
        const char *data = text(get(source, "data"));
        size_t size = strlen(data);
        if (!is(get(source, "type"), "base64"))
            continue;
        if (size > 10 << 20)
            return refuse("%s.image.source.base64: image exceeds 10 MB maximum", path);
        unsigned char *bytes = malloc(size + 1);
        bool decoded = sodium_base642bin(bytes, size, data, size, NULL, &size, NULL,
                                         sodium_base64_VARIANT_ORIGINAL) == 0;
        long side = decoded ? measure(get(source, "media_type"), bytes, size) : -1;
        free(bytes);
        if (side < 0)
            return refuse("%s.image.source.base64: not an image of the media type given", path);
        if (side > most)
            return refuse("%s.image.source.base64: a side exceeds %d pixels", path, most);
    }
    return true;
}
