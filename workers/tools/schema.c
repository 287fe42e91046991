#include "workers/tools/schema.h"

#include <ctype.h>

enum { KEY_MAX = 64, BRANCHES_MAX = 256, FIELDS_MAX = 2048 };

/* A property, or with no `schema` a name in `required`. */
struct field {
    struct str key, schema;
    bool of_root;
};

/* The root and its branches, flattened. */
struct merge {
    struct str root;
    struct field *fields;
    size_t count, branches;
    struct buf *why;
};

static bool is_combinator(struct str key)
{
    return json_is(key, "oneOf") || json_is(key, "anyOf") || json_is(key, "allOf");
}

static bool key_is_valid(struct str key)
{
    AUTO_BUF decoded = { 0 };
    struct str text = json_inside(key);
    if (text.n && memchr(text.p, '\\', text.n)) {
        json_decode(&decoded, key);
        text = buf_str(&decoded);
    }
    for (size_t i = 0; i < text.n; i++)
        if (!isascii(text.p[i]) || !(isalnum(text.p[i]) || strchr("_.-", text.p[i])) || !text.p[i])
            return false;
    return text.n > 0 && text.n <= KEY_MAX;
}

static bool allows_objects(struct str type)
{
    JSON_EACH(each, type) {
        if (json_is(each.value, "object"))
            return true;
    }
    return !json_present(type) || json_is(type, "object");
}

static void explain(struct buf *why, const char *reason, struct str name)
{
    buf_addf(why, "%s%s%.*s", why->n ? "; " : "", reason, STR_ARG(str_head(name, 100)));
}

static bool give_up(struct merge *merge, const char *reason, struct str name)
{
    buf_cut(merge->why, 0);
    explain(merge->why, reason, name);
    return false;
}

static bool is_fine(struct str schema)
{
    bool typed = false;
    JSON_EACH(member, schema) {
        if (is_combinator(member.key))
            return false;
        if (json_is(member.key, "type") && !(typed = json_is(member.value, "object")))
            return false;
        if (!json_is(member.key, "properties") || !json_present(member.value))
            continue;
        if (json_kind(member.value) != JSON_OBJECT)
            return false;
        JSON_EACH(property, member.value) {
            if (!key_is_valid(property.key))
                return false;
        }
    }
    return typed;
}

/* Follows "#/$defs/Name" and the like. NO_STR if it leads anywhere else. */
static struct str resolve(struct str root, struct str reference)
{
    AUTO_FREE char *pointer = json_strdup(reference);
    if (!pointer || strncmp(pointer, "#/", 2) != 0)
        return NO_STR;
    for (char *rest = pointer + 2; rest;)
        root = json_get(root, strsep(&rest, "/"));
    return root;
}

static bool add_field(struct merge *merge, struct field field)
{
    for (size_t i = 0; i < merge->count; i++) {
        const struct field *known = &merge->fields[i];
        if (str_eq(known->key, field.key) &&
            (str_eq(known->schema, field.schema) || (known->of_root && field.schema.n)))
            return true;
    }
    if (merge->count == FIELDS_MAX)
        return give_up(merge, "it has too many properties to mend", NO_STR);
    *ARRAY_PUSH(merge->fields, merge->count) = field;
    return true;
}

static bool gather_fields(struct merge *merge, struct str schema, bool always)
{
    struct str properties = json_get(schema, "properties");
    if (json_kind(properties) != JSON_OBJECT && json_present(properties) &&
        (json_kind(properties) != JSON_ARRAY || json_count(properties)))
        return give_up(merge, "its properties are not an object", NO_STR);
    JSON_EACH(property, properties) {
        if (!key_is_valid(property.key))
            explain(merge->why, "left out an optional property whose name Claude forbids, ",
                    property.key);
        else if (!add_field(merge, (struct field){ property.key, property.value,
                                                   schema.p == merge->root.p }))
            return false;
    }
    JSON_EACH(name, json_get(schema, "required")) {
        if (json_kind(name.value) != JSON_STRING)
            continue;
        if (!key_is_valid(name.value))
            return give_up(merge, "Claude forbids the name of its required property ", name.value);
        if (always && !add_field(merge, (struct field){ .key = name.value }))
            return false;
    }
    return true;
}

/* `always` says that every call must satisfy `schema`, which is not so of one alternative. */
static bool gather(struct merge *merge, struct str schema, bool always)
{
    if (++merge->branches > BRANCHES_MAX)
        return give_up(merge, "it has too many alternatives to mend", NO_STR);
    if (!allows_objects(json_get(schema, "type")))
        return !always || give_up(merge, "it does not describe an object", NO_STR);
    if (!gather_fields(merge, schema, always))
        return false;
    JSON_EACH(member, schema) {
        if (json_is(member.key, "$ref") && schema.p != merge->root.p) {
            struct str target = resolve(merge->root, member.value);
            if (!target.p)
                return give_up(merge, "it refers to something that it lacks, ", member.value);
            if (!gather(merge, target, always))
                return false;
        }
        JSON_EACH(branch, is_combinator(member.key) ? member.value : NO_STR) {
            if (!gather(merge, branch.value, always && json_is(member.key, "allOf")))
                return false;
        }
    }
    return true;
}

/* A property that alternatives define in different ways may be any of those. */
static void put_property(struct buf *out, struct merge *merge, size_t first)
{
    struct str key = merge->fields[first].key;
    AUTO_BUF forms = { 0 };
    size_t count = 0;
    for (struct field *field = merge->fields + first; field < merge->fields + merge->count;
         field++) {
        if (field->schema.n && str_eq(field->key, key)) {
            json_put(&forms, NULL, field->schema);
            *field = (struct field){ 0 };
            count++;
        }
    }
    json_put(out, NULL, key);
    buf_addf(out, count > 1 ? ":{\"anyOf\":[%s]}" : ":%s", forms.p);
}

/* The model still gets to read the rule that the API will not take as a keyword. */
static void put_description(struct buf *out, struct str root, struct str rules)
{
    struct str description = json_get(root, "description");
    json_open(out, "description", '"');
    if (json_kind(description) == JSON_STRING) {
        buf_add(out, json_inside(description));
        buf_adds(out, "\\n\\n");
    }
    buf_adds(out, "The arguments must also satisfy this JSON Schema: {");
    json_escape(out, rules);
    buf_adds(out, "}\"");
}

static void put_merged(struct buf *out, struct merge *merge, struct str rules)
{
    json_open(out, NULL, '{');
    json_put_string(out, "type", "object");
    json_open(out, "properties", '{');
    for (size_t i = 0; i < merge->count; i++)
        if (merge->fields[i].schema.n)
            put_property(out, merge, i);
    json_close(out, '}');

    AUTO_BUF required = { 0 };
    for (size_t i = 0; i < merge->count; i++)
        json_put(&required, NULL, merge->fields[i].key);
    if (required.n)
        buf_addf(out, ",\"required\":[%s]", required.p);
    if (rules.n)
        put_description(out, merge->root, rules);
    JSON_EACH(member, merge->root) {
        if (!is_combinator(member.key) && !json_is(member.key, "type") &&
            !json_is(member.key, "properties") && !json_is(member.key, "required") &&
            !(rules.n && json_is(member.key, "description")))
            json_put_member(out, &member);
    }
    json_close(out, '}');
}

static bool mend(struct merge *merge, struct buf *out)
{
    AUTO_BUF rules = { 0 };
    JSON_EACH(member, merge->root) {
        if (!is_combinator(member.key))
            continue;
        AUTO_FREE char *into = xprintf("\"#/%.*s/", STR_ARG(json_inside(member.key)));
        if (str_contains(merge->root, into))
            return give_up(merge, "it has references into its top-level ", member.key);
        json_put_member(&rules, &member);
        explain(merge->why, "merged the branches of its top-level ", member.key);
    }
    if (!json_is(json_get(merge->root, "type"), "object"))
        explain(merge->why, "set its type to object", NO_STR);
    if (json_kind(json_get(merge->root, "properties")) == JSON_ARRAY)
        explain(merge->why, "made its properties an object", NO_STR);
    if (!gather(merge, merge->root, true))
        return false;
    put_merged(out, merge, buf_str(&rules));
    return true;
}

enum schema_verdict schema_mend(struct str schema, struct buf *mended, struct buf *why)
{
    if (is_fine(schema))
        return SCHEMA_FINE;
    struct merge merge = { .root = schema, .why = why };
    if (!json_present(schema) || json_true(schema)) {
        merge.root = str_of("{\"type\":\"object\"}");
        explain(why, "there was none, so it takes any object", NO_STR);
    }
    bool usable = json_kind(merge.root) == JSON_OBJECT
                      ? mend(&merge, mended)
                      : give_up(&merge, "it is not a JSON object", NO_STR);
    free(merge.fields);
    return usable ? SCHEMA_MENDED : SCHEMA_UNUSABLE;
}
