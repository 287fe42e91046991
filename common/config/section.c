#include "common/config/section.h"

#include <assert.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>

#include "common/config/template.h"
#include "common/http.h"
#include "common/json.h"

void section_fail(struct section *section, const char *key, const char *format, ...)
{
    if (section->reading->failed)
        return;
    char cause[400];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    section->reading->failed = true;
    err_set(section->reading->err, ERR_FATAL, "config", "%s%s: %s", section->path, key, cause);
}

void *section_own(struct section *section, void *memory)
{
    struct config *config = section->reading->config;
    return *ARRAY_PUSH(config->owned, config->owned_count) = memory;
}

json_object *section_get(struct section *section, const char *key)
{
    assert(section->asked_count < COUNT(section->asked));
    section->asked[section->asked_count++] = key;
    return json_object_object_get(section->object, key);
}

struct section section_of(struct section *parent, const char *key, json_object *object)
{
    struct section section = { .reading = parent->reading, .object = object };
    snprintf(section.path, sizeof section.path, "%.90s%.60s.", parent->path, key);
    if (!json_object_is_type(object, json_type_object)) {
        section_fail(parent, key, "must be an object");
        section.object = NULL;
    }
    return section;
}

struct section section_open(struct section *parent, const char *key)
{
    if (!section_get(parent, key) && parent->object)
        json_object_object_add(parent->object, key, must(json_object_new_object()));
    return section_of(parent, key, json_object_object_get(parent->object, key));
}

void section_close(struct section *section)
{
    if (!section->object)
        return;
    json_object_object_foreach(section->object, key, value) {
        (void)value;
        const char *meant = NULL;
        for (size_t i = 0; i < section->asked_count; i++) {
            if (strcmp(key, section->asked[i]) == 0 ||
                (!meant && strncasecmp(key, section->asked[i], 5) == 0))
                meant = section->asked[i];
        }
        if (!meant)
            section_fail(section, key, "there is no such setting");
        else if (strcmp(meant, key) != 0)
            section_fail(section, key, "there is no such setting; did you mean %s?", meant);
    }
}

void section_set(struct section *section, const char *key, const char *text)
{
    AUTO_BUF quoted = { 0 };
    template_quote(&quoted, str_of(text));
    if (section->object)
        json_object_object_add(section->object, key, must(json_object_new_string(quoted.p)));
}

void section_default_from(struct section *section, const char *key, const char *variable)
{
    if (!section->reading->from_outside || !section->object)
        return;
    AUTO_FREE char *itself = xprintf("${%s}", variable);
    json_object *given = json_object_object_get(section->object, key);
    if (given && strcmp(json_object_get_string(given), itself) != 0)
        return;
    json_object_object_del(section->object, key);
    const char *value = getenv(variable);
    if (value && *value)
        section_set(section, key, value);
}

/* Expands `value` where it lies, so that the tree can go to a process with no environment. */
static const char *template_of(struct section *section, const char *key, json_object *value)
{
    if (!json_object_is_type(value, json_type_string)) {
        section_fail(section, key, "must be a string");
        return "";
    }
    AUTO_BUF expanded = { 0 };
    struct err err;
    if (!template_expand_env(&expanded, json_object_get_string(value), &err)) {
        section_fail(section, key, "%s", err.message);
        return "";
    }
    json_object_set_string(value, expanded.p);
    section->reading->config->uses_vault |= strstr(expanded.p, "secret.") != NULL;
    return section_own(section, xstrdup(expanded.p));
}

static bool refuse_placeholder(UNUSED void *arg, struct str name, UNUSED struct buf *out,
                               struct err *err)
{
    return err_set(err, ERR_FATAL, "config",
                   "${%.*s} works only in headers, env and API keys that serve a turn",
                   STR_ARG(name));
}

const char *section_plain(struct section *section, const char *key, const char *template)
{
    struct buf plain = { 0 };
    struct err err;
    if (!template_fill(&plain, template, refuse_placeholder, NULL, &err))
        section_fail(section, key, "%s", err.message);
    return section_own(section, plain.p);
}

static const char *string_of(struct section *section, const char *key, json_object *value)
{
    return section_plain(section, key, template_of(section, key, value));
}

const char *section_template(struct section *section, const char *key)
{
    json_object *value = section_get(section, key);
    return value ? template_of(section, key, value) : NULL;
}

const char *section_string(struct section *section, const char *key, const char *otherwise)
{
    json_object *value = section_get(section, key);
    return value ? string_of(section, key, value) : otherwise;
}

const char *section_path(struct section *section, const char *key)
{
    const char *path = section_string(section, key, NULL);
    if (path && !*path)
        section_fail(section, key, "is empty");
    if (!path || *path == '/')
        return path;
    const char *file = section->reading->config->path;
    AUTO_FREE char *copy = xstrdup(file ? file : ".");
    AUTO_FREE char *folder = realpath(dirname(copy), NULL);
    path = section_own(section, xprintf("%s/%s", folder ? folder : ".", path));
    section_set(section, key, path);
    return path;
}

const char *section_url(struct section *section, const char *key, const char *otherwise)
{
    const char *url = section_string(section, key, otherwise);
    if (!url)
        return NULL;
    CURLU *parsed = must(curl_url());
    CURLUcode problem = curl_url_set(parsed, CURLUPART_URL, url, 0);
    curl_url_cleanup(parsed);
    if (strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0)
        section_fail(section, key, "must start with https:// or http://");
    else if (problem)
        section_fail(section, key, "is not a URL: %s", curl_url_strerror(problem));
    return url;
}

const char *section_base_url(struct section *section, const char *key, const char *otherwise)
{
    struct str url = str_of(section_url(section, key, otherwise));
    while (url.n && url.p[url.n - 1] == '/')
        url.n--;
    return section_own(section, str_dup(url));
}

const char *section_json(struct section *section, const char *key, const char *otherwise)
{
    json_object *value = section_get(section, key);
    if (!value || !section_of(section, key, value).object)
        return otherwise;
    const char *text = json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE);
    struct err err;
    if (json_check(str_of(text), &err))
        return section_own(section, xstrdup(text));
    section_fail(section, key, "%s", err.message);
    return otherwise;
}

/* A number or a truth may be written as a string, so that it can come from the environment. */
static const char *scalar_of(struct section *section, const char *key)
{
    json_object *value = section_get(section, key);
    bool is_string = json_object_is_type(value, json_type_string);
    return is_string ? string_of(section, key, value) : json_object_get_string(value);
}

int64_t section_int(struct section *section, const char *key, int64_t otherwise, int64_t least,
                    int64_t most)
{
    const char *text = scalar_of(section, key);
    if (!text)
        return otherwise;
    char *stop;
    double number = strtod(text, &stop);
    if (*text && !*stop && number >= (double)least && number <= (double)most &&
        number == (double)(int64_t)number)
        return (int64_t)number;
    section_fail(section, key, "must be a whole number from %" PRId64 " to %" PRId64, least, most);
    return otherwise;
}

int64_t section_ms(struct section *section, const char *key, int64_t otherwise)
{
    const int64_t ten_years = INT64_C(3650) * 24 * 3600 * 1000;
    return section_int(section, key, otherwise, otherwise > 0, ten_years);
}

bool section_bool(struct section *section, const char *key, bool otherwise)
{
    const char *text = scalar_of(section, key);
    if (text && strcmp(text, "true") != 0 && strcmp(text, "false") != 0)
        section_fail(section, key, "must be true or false");
    return text ? *text == 't' : otherwise;
}

int section_choice(struct section *section, const char *key, int otherwise,
                   const char *const *choices)
{
    const char *text = section_string(section, key, NULL);
    if (!text)
        return otherwise;
    AUTO_BUF list = { 0 };
    for (int i = 0; choices[i]; i++) {
        if (strcmp(text, choices[i]) == 0)
            return i;
        buf_addf(&list, "%s\"%s\"", i == 0 ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    }
    section_fail(section, key, "must be %s", list.p);
    return otherwise;
}

struct names section_names(struct section *section, const char *key)
{
    json_object *array = section_get(section, key);
    if (!json_object_is_type(array, json_type_array)) {
        if (array)
            section_fail(section, key, "must be an array of strings");
        return (struct names){ 0 };
    }
    struct names names = { .count = json_object_array_length(array) };
    names.items = section_own(section, xcalloc(names.count, sizeof *names.items));
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *place = xprintf("%s[%zu]", key, i);
        names.items[i] = string_of(section, place, json_object_array_get_idx(array, i));
    }
    return names;
}

struct pairs section_pairs(struct section *section, const char *key)
{
    struct section map = section_open(section, key);
    struct pairs pairs = { 0 };
    if (!map.object)
        return pairs;
    json_object_object_foreach(map.object, name, value) {
        bool scalar = json_object_is_type(value, json_type_int) ||
                      json_object_is_type(value, json_type_boolean);
        const char *text = scalar ? json_object_get_string(value) : template_of(&map, name, value);
        *ARRAY_PUSH(pairs.items, pairs.count) = (struct pair){ name, text };
    }
    section_own(section, pairs.items);
    return pairs;
}

struct pairs section_headers(struct section *section, const char *key)
{
    struct pairs pairs = section_pairs(section, key);
    struct curl_slist *trial = NULL;
    for (size_t i = 0; i < pairs.count; i++) {
        if (!http_add_header(&trial, pairs.items[i].name, pairs.items[i].value))
            section_fail(section, key, "%s is not a header name, or its value holds a line break",
                         pairs.items[i].name);
    }
    curl_slist_free_all(trial);
    return pairs;
}
