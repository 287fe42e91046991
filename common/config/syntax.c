#include "common/config/syntax.h"

#include <sys/param.h>

enum { MAX_DEPTH = 64 };

/* Of the comment, the string or the single byte that starts `text`; 0 if that has no end. */
static size_t token_length(const char *text)
{
    if (strncmp(text, "//", 2) == 0)
        return strcspn(text, "\n");
    if (strncmp(text, "/*", 2) == 0) {
        const char *end = strstr(text + 2, "*/");
        return end ? (size_t)(end - text) + 2 : 0;
    }
    if (*text != '"' && *text != '\'')
        return *text != '\0';
    size_t length = 1;
    while (text[length] && text[length] != *text)
        length += text[length] == '\\' && text[length + 1] ? 2 : 1;
    return text[length] ? length + 1 : 0;
}

static size_t line_of(const char *text, const char *place)
{
    size_t line = 1;
    for (; text < place; text++)
        line += *text == '\n';
    return line;
}

/* json-c reads on past a comment that ends in two stars, and drops the settings that follow. */
static bool blank_comments(char *start, struct err *err)
{
    char *text = start;
    for (size_t length; (length = token_length(text)); text += length) {
        bool is_comment = *text == '/' && length > 1;
        for (size_t i = 0; is_comment && i < length; i++)
            text[i] = text[i] == '\n' ? '\n' : ' ';
    }
    return *text != '/' || err_set(err, ERR_FATAL, "config", "line %zu: a comment is never closed",
                                   line_of(start, text));
}

/* Of a key that is given twice json-c keeps the last, in silence. `text` must have parsed. */
static bool check_keys(const char *text, struct err *err)
{
    json_object *keys[MAX_DEPTH + 1] = { 0 }; /* Those so far, of each object that is open. */
    size_t depth = 0, length;
    bool good = true;
    for (const char *at = text; good && (length = token_length(at)); at += length) {
        if (*at == '{') {
            keys[++depth] = must(json_object_new_object());
        } else if (*at == '}') {
            json_object_put(keys[depth--]);
        } else if (length > 1 && at[length + strspn(at + length, " \t\r\n")] == ':') {
            AUTO_FREE char *key = xprintf("%.*s", (int)length - 2, at + 1);
            if (json_object_object_get_ex(keys[depth], key, NULL))
                good = err_set(err, ERR_FATAL, "config",
                               "line %zu: \"%s\" is given twice in one object; merge the two",
                               line_of(text, at), key);
            json_object_object_add(keys[depth], key, NULL);
        }
    }
    while (depth)
        json_object_put(keys[depth--]);
    return good;
}

json_object *syntax_parse(struct str text, struct err *err)
{
    if (str_starts(text, "\xff\xfe") || str_starts(text, "\xfe\xff")) {
        err_set(err, ERR_FATAL, "config", "the file is UTF-16; save it as UTF-8");
        return NULL;
    }
    /* Inside an array, a file of nothing but comments parses too, and trailing text does not. */
    AUTO_BUF wrapped = { 0 };
    buf_addc(&wrapped, '[');
    buf_add(&wrapped, str_without_bom(text));
    buf_adds(&wrapped, "\n]");
    if (!blank_comments(wrapped.p, err))
        return NULL;
    json_tokener *tokener = must(json_tokener_new_ex(MAX_DEPTH));
    json_tokener_set_flags(tokener, JSON_TOKENER_VALIDATE_UTF8);
    json_object *array = json_tokener_parse_ex(tokener, wrapped.p, (int)wrapped.n + 1);
    size_t end = json_tokener_get_parse_end(tokener);
    json_object *tree = NULL;
    if (!json_object_is_type(array, json_type_array))
        err_set(err, ERR_FATAL, "config", "line %zu: not valid JSON in UTF-8: %s",
                line_of(wrapped.p, wrapped.p + MIN(end, wrapped.n - 3)),
                json_tokener_error_desc(json_tokener_get_error(tokener)));
    else if (json_object_array_length(array) == 0)
        tree = must(json_object_new_object());
    else if (json_object_array_length(array) > 1 || end < wrapped.n ||
             !json_object_is_type(json_object_array_get_idx(array, 0), json_type_object))
        err_set(err, ERR_FATAL, "config", "must be one JSON object");
    else if (check_keys(wrapped.p, err))
        tree = json_object_get(json_object_array_get_idx(array, 0));
    json_object_put(array);
    json_tokener_free(tokener);
    return tree;
}
