#include "workers/mcp/hints.h"

#include <inttypes.h>
#include <sodium.h>

#include "common/http.h"

#define MARK "x-mcp-header"
#define BASE64_OPEN "=?base64?"
#define BASE64_CLOSE "?="
#define MAX_SAFE_INTEGER 9007199254740991.0

enum { MAX_MARKS = 64 };

struct search {
    struct buf *hints;
    struct buf path; /* The keys that lead to the schema in hand, as elements of an array. */
    char *names[MAX_MARKS];
    size_t count;
    const char *problem;
};

static bool is_one_of(struct str string, const char *const *words)
{
    while (*words && !json_is(string, *words))
        words++;
    return *words != NULL;
}

static bool is_token(struct str name)
{
    struct curl_slist *trial = NULL;
    bool valid = name.p && strlen(name.p) == name.n && http_add_header(&trial, name.p, "");
    curl_slist_free_all(trial);
    return valid;
}

static const char *take_mark(struct search *search, struct str schema, struct str mark)
{
    static const char *const types[] = { "string", "integer", "boolean", NULL };
    AUTO_BUF name = { 0 };
    json_decode(&name, mark);
    if (!is_token(buf_str(&name)))
        return "is not a valid header name";
    if (!is_one_of(json_get(schema, "type"), types))
        return "is on an argument that is not a string, an integer or a boolean";
    for (size_t i = 0; i < search->count; i++)
        if (strcasecmp(search->names[i], name.p) == 0)
            return "names a header twice";
    if (search->count == MAX_MARKS)
        return "is used more than 64 times";
    search->names[search->count++] = xstrdup(name.p);
    json_open(search->hints, NULL, '{');
    json_put(search->hints, "name", mark);
    json_open(search->hints, "path", '[');
    buf_add(search->hints, buf_str(&search->path));
    json_close(search->hints, ']');
    json_close(search->hints, '}');
    return NULL;
}

static void search_schema(struct search *search, struct str schema, bool reachable);

static void search_named_schemas(struct search *search, struct str schemas, bool reachable)
{
    size_t length = search->path.n;
    JSON_EACH(named, schemas) {
        json_put(&search->path, NULL, named.key);
        search_schema(search, named.value, reachable);
        buf_cut(&search->path, length);
    }
}

/* `reachable`: nothing but `properties` leads here from the root. */
static void search_schema(struct search *search, struct str schema, bool reachable)
{
    static const char *const data[] = { "const", "default", "enum", "examples", NULL };
    static const char *const maps[] = {
        "$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", NULL
    };
    JSON_EACH(item, schema) {
        if (search->problem)
            return;
        if (json_is(item.key, MARK))
            search->problem = reachable && search->path.n
                                  ? take_mark(search, schema, item.value)
                                  : "is not reached through `properties` alone";
        else if (json_is(item.key, "properties"))
            search_named_schemas(search, item.value, reachable);
        else if (is_one_of(item.key, maps))
            search_named_schemas(search, item.value, false);
        else if (!is_one_of(item.key, data))
            search_schema(search, item.value, false);
    }
}

const char *mcp_find_hints(struct str schema, struct buf *hints)
{
    buf_cut(hints, 0);
    if (!str_contains(schema, MARK))
        return NULL;
    struct search search = { .hints = hints };
    json_open(hints, NULL, '{');
    json_open(hints, "headers", '[');
    search_schema(&search, schema, true);
    json_close(hints, ']');
    json_close(hints, '}');
    if (search.problem || search.count == 0)
        buf_cut(hints, 0);
    while (search.count)
        free(search.names[--search.count]);
    buf_free(&search.path);
    return search.problem;
}

static bool travels_as_it_is(struct str text)
{
    for (size_t i = 0; i < text.n; i++)
        if ((unsigned char)text.p[i] < ' ' || (unsigned char)text.p[i] > '~')
            return false;
    bool looks_encoded =
        str_starts(text, BASE64_OPEN) && str_is(str_skip(text, text.n - 2), BASE64_CLOSE);
    return text.n > 0 && str_trim(text).n == text.n && !looks_encoded;
}

void mcp_add_text_header(struct curl_slist **headers, const char *name, struct str text)
{
    AUTO_BUF value = { 0 };
    if (travels_as_it_is(text)) {
        buf_add(&value, text);
    } else {
        size_t size = sodium_base64_encoded_len(text.n, sodium_base64_VARIANT_ORIGINAL);
        buf_adds(&value, BASE64_OPEN);
        sodium_bin2base64(buf_extend(&value, size - 1), size, (const void *)text.p, text.n,
                          sodium_base64_VARIANT_ORIGINAL);
        buf_adds(&value, BASE64_CLOSE);
    }
    http_add_header(headers, name, value.p);
}

/* False if no header can carry `value`. It is then for the server to refuse the argument. */
static bool header_text(struct buf *out, struct str value)
{
    switch (json_kind(value)) {
    case JSON_STRING:
        json_decode(out, value);
        return true;
    case JSON_BOOL:
        buf_add(out, value);
        return true;
    case JSON_NUMBER: {
        AUTO_FREE char *digits = str_dup(value);
        double number = strtod(digits, NULL);
        if (number < -MAX_SAFE_INTEGER || number > MAX_SAFE_INTEGER ||
            number != (double)(int64_t)number)
            return false;
        buf_addf(out, "%" PRId64, (int64_t)number);
        return true;
    }
    default:
        return false;
    }
}

void mcp_add_param_headers(struct curl_slist **headers, struct str hints, struct str input)
{
    JSON_EACH(mark, json_get(hints, "headers")) {
        struct str value = input;
        JSON_EACH(step, json_get(mark.value, "path")) {
            AUTO_FREE char *key = json_strdup(step.value);
            value = key ? json_get(value, key) : NO_STR;
        }
        AUTO_BUF name = { 0 };
        AUTO_BUF text = { 0 };
        buf_adds(&name, "Mcp-Param-");
        json_decode(&name, json_get(mark.value, "name"));
        if (header_text(&text, value))
            mcp_add_text_header(headers, name.p, buf_str(&text));
    }
}
