#include "workers/tools/arguments.h"

#include <math.h>

static double number_of(struct str number)
{
    AUTO_FREE char *digits = str_dup(number);
    return strtod(digits, NULL);
}

static bool is_whole(struct str number)
{
    double value = number_of(number);
    return fabs(value) >= 0x1p53 || value == (double)(int64_t)value;
}

static bool has_type(struct str value, struct str type)
{
    static const char *const names[] = {
        [JSON_NULL] = "null",     [JSON_BOOL] = "boolean", [JSON_NUMBER] = "number",
        [JSON_STRING] = "string", [JSON_ARRAY] = "array",  [JSON_OBJECT] = "object"
    };
    JSON_EACH(choice, type) {
        if (has_type(value, choice.value))
            return true;
    }
    if (json_is(type, "integer"))
        return json_kind(value) == JSON_NUMBER && is_whole(value);
    for (enum json_kind kind = JSON_NULL; kind <= JSON_OBJECT; kind++)
        if (json_is(type, names[kind]))
            return json_kind(value) == kind;
    return json_kind(type) != JSON_ARRAY;
}

static bool is_among(struct str value, struct str choices)
{
    AUTO_BUF given = { 0 };
    json_canonical(&given, value);
    JSON_EACH(choice, choices) {
        AUTO_BUF allowed = { 0 };
        json_canonical(&allowed, choice.value);
        bool numbers = json_kind(value) == JSON_NUMBER && json_kind(choice.value) == JSON_NUMBER;
        if (numbers ? number_of(value) == number_of(choice.value)
                    : str_eq(buf_str(&given), buf_str(&allowed)))
            return true;
    }
    return json_kind(choices) != JSON_ARRAY;
}

static bool refuse(struct err *err, const char *path, const char *problem, struct str detail)
{
    return err_set(err, ERR_PERMANENT, "invalid_arguments", "%s %s%.*s", *path ? path : "The input",
                   problem, STR_ARG(detail));
}

static bool check(struct str schema, struct str value, const char *path, struct err *err)
{
    const char *dot = *path ? "." : "";
    if (!has_type(value, json_get(schema, "type")))
        return refuse(err, path, "must be of type ", json_get(schema, "type"));
    if (!is_among(value, json_get(schema, "enum")))
        return refuse(err, path, "must be one of ", json_get(schema, "enum"));
    JSON_EACH(required, json_kind(value) == JSON_OBJECT ? json_get(schema, "required") : NO_STR) {
        AUTO_FREE char *name = json_strdup(required.value);
        AUTO_FREE char *field = xprintf("%s%s%s", path, dot, name ? name : "");
        if (name && !json_get(value, name).p)
            return refuse(err, field, "is required", NO_STR);
    }
    /* With prefixItems, `items` speaks only of the elements after those. */
    struct str items = json_get(schema, "items"), properties = json_get(schema, "properties");
    size_t prefix = json_count(json_get(schema, "prefixItems"));
    JSON_EACH(item, value) {
        AUTO_FREE char *name = json_strdup(item.key);
        AUTO_FREE char *field =
            name ? xprintf("%s%s%s", path, dot, name) : xprintf("%s[%zu]", path, item.index);
        struct str inner = name ? json_get(properties, name) : item.index < prefix ? NO_STR : items;
        if (inner.p && !check(inner, item.value, field, err))
            return false;
    }
    return true;
}

bool arguments_check(struct str schema, struct str input, struct err *err)
{
    return check(schema, input, "", err);
}
