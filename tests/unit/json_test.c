#include <json-c/json.h>

#include "tests/unit/spelling.h"

TEST(what_rfc_8259_allows_passes)
{
    static const char *const texts[] = {
        "0",
        "-0",
        "1e400",
        "-1.5E-3",
        "123456789012345678901234567890",
        " null\r\n",
        "[]",
        "{ }",
        "''",
        "'\\u0000\\/\\ud83d\\uDE00'",
        "'\x7f😀'",
        "{'':{'a':[true,false]},'':1}",
    };
    for (size_t i = 0; i < COUNT(texts); i++)
        ck_assert_msg(json_check(SPELL("%s", texts[i]), NULL), "%s", texts[i]);
}

TEST(what_it_does_not_allow_fails)
{
    static const char *const texts[] = {
        "",          " ",
        "01",        "+1",
        "1.",        ".5",
        "1e",        "-",
        "NaN",       "tru",
        "nulll",     "[1,]",
        "[,1]",      "[1 2]",
        "{'a':1,}",  "{'a'}",
        "{a:1}",     "{1:1}",
        "[}",        "1 2",
        "'a",        "'\\x'",
        "'\\u12'",   "'\\",
        "'\n'",      "'\\ud83d'",
        "'\\ude00'", "'\\ud83d\\u0041'",
        "'\xff'",    "'\xed\xa0\x80'",
        "/**/1",     "\f1",
    };
    for (size_t i = 0; i < COUNT(texts); i++)
        ck_assert_msg(!json_check(SPELL("%s", texts[i]), NULL), "%s", texts[i]);
    ck_assert(!json_check(NO_STR, NULL));
}

TEST(a_fault_is_found_at_every_place_in_a_long_string)
{
    for (size_t at = 0; at < 24; at++)
        for (const char *fault = "\x01\x1f\x80\xff\"\\"; *fault; fault++)
            ck_assert(!json_check(
                SPELL("'%s%c%s'", repeated("x", at), *fault, repeated("x", 24 - at)), NULL));
}

TEST(an_error_says_what_and_where)
{
    struct err err;
    ck_assert(!json_check(SPELL("{'a' 1}"), &err));
    ck_assert_str_eq(err.message, "not valid JSON: expected a colon at byte 6");
}

static struct str nested(size_t depth)
{
    return SPELL("%s%s", repeated("[", depth), repeated("]", depth));
}

TEST(depth_is_limited)
{
    ck_assert(json_check(nested(JSON_MAX_DEPTH), NULL));
    ck_assert(!json_check(nested(JSON_MAX_DEPTH + 1), NULL));
    ck_assert(!json_check(nested(1000000), NULL));
    ck_assert(json_is_shallow(nested(JSON_SHALLOW_DEPTH)));
    ck_assert(!json_is_shallow(nested(JSON_SHALLOW_DEPTH + 1)));
    ck_assert(json_is_shallow(SPELL("['%s',%s1]", repeated("[", 500), repeated("{},", 500))));
}

TEST(faults_inside_strings_are_mended_and_no_others)
{
    AUTO_BUF spare = { 0 };
    struct str good = SPELL(" [1] ");
    ck_assert_ptr_eq(json_accept(good, &spare, NULL).p, good.p + 1);
    assert_json(json_accept(SPELL("['\\ud83d!\xff\n\\'é\\ud83d\\ude00']"), &spare, NULL),
                "['\\ufffd!\\ufffd\\n\\'é\\ud83d\\ude00']");
    ck_assert_ptr_null(json_accept(SPELL("['\\ud83d',]"), &spare, NULL).p);
}

TEST(lookups_give_the_bytes_that_came_and_chain_through_what_is_missing)
{
    struct str json = SPELL("{ 'a' : [ 1.0 , {'}':'\\\\'} ,'x\\'y' ], '\\u0062':1e2, 'a':2 }");
    assert_json(json_at(json_get(json, "a"), 0), "1.0");
    assert_json(json_get(json_at(json_get(json, "a"), 1), "}"), "'\\\\'");
    ck_assert(json_is(json_at(json_get(json, "a"), 2), "x\"y"));
    ck_assert_int_eq(json_int(json_get(json, "b"), 0), 100);
    ck_assert_uint_eq(json_count(json), 3);
    ck_assert_ptr_null(json_at(json_get(json_get(json, "c"), "d"), 0).p);
    ck_assert(!json_is(SPELL("'a\\u0000'"), "a"));
    ck_assert(!json_is(SPELL("'\\n'"), "\\n"));
}

TEST(integers_saturate)
{
    ck_assert_int_eq(json_int(SPELL("9007199254740993"), 0), 9007199254740993);
    ck_assert_int_eq(json_int(SPELL("99999999999999999999"), 0), INT64_MAX);
    ck_assert_int_eq(json_int(SPELL("-1e30"), 0), INT64_MIN);
    ck_assert_int_eq(json_int(SPELL("-2.9"), 0), -2);
    ck_assert_int_eq(json_int(SPELL("'7'"), 5), 5);
}

TEST(the_canonical_form_ignores_spacing_order_and_escapes)
{
    AUTO_BUF out = { 0 };
    json_canonical(&out, SPELL("{ 'b':[2, 1.0], '\\u0061':{'y':'\\/\\u00e9','x':null} }"));
    assert_json(buf_str(&out), "{'a':{'x':null,'y':'/é'},'b':[2,1.0]}");
}

TEST(writing_puts_in_the_commas_and_leaves_out_what_is_absent)
{
    AUTO_BUF out = { 0 };
    json_open(&out, NULL, '{');
    json_put_string(&out, "none", NULL);
    json_put_text(&out, "a\"", (struct str){ "\0\t\xff,", 4 });
    json_open(&out, "list", '[');
    json_put(&out, NULL, NO_STR);
    json_put_int(&out, NULL, INT64_MIN);
    json_put_bool(&out, NULL, false);
    buf_adds(&out, "]}");
    assert_json(buf_str(&out), "{'a\\'':'\\u0000\\t\\ufffd,','list':[-9223372036854775808,false]}");
}

/* Properties, with json-c as the oracle */

#define PICK(seed, choices) (choices)[dice_roll(seed, COUNT(choices))]

static void add_space(struct buf *out, uint64_t *seed)
{
    static const char *const spaces[] = { "", "", "", " ", "\n\t", "\r " };
    buf_adds(out, PICK(seed, spaces));
}

static void add_characters(struct buf *out, uint64_t *seed)
{
    static const char *const parts[] = {
        "a",       "plain text",     "\\\"", "\\\\", "\\/", "\\n", "\\b", "\\u001f", "\\u00E9",
        "\\u20ac", "\\ud83d\\ude00", "é",    "😀",    "{",   "]",   ",",   ":",       " ",
    };
    for (size_t count = dice_roll(seed, 6); count--;)
        buf_adds(out, PICK(seed, parts));
}

static void add_value(struct buf *out, uint64_t *seed, int depth)
{
    static const char *const scalars[] = { "null", "true", "false", "0", "-12", "2.50", "1E+3" };
    size_t kind = dice_roll(seed, depth ? 4 : 2);
    add_space(out, seed);
    if (kind == 0) {
        buf_adds(out, PICK(seed, scalars));
    } else if (kind == 1) {
        buf_addc(out, '"');
        add_characters(out, seed);
        buf_addc(out, '"');
    } else {
        buf_addc(out, kind == 2 ? '[' : '{');
        for (size_t i = 0, count = dice_roll(seed, 5); i < count; i++) {
            buf_adds(out, i ? "," : "");
            if (kind == 3) {
                buf_addf(out, "\"%zu", dice_roll(seed, 1000) * 10 + i);
                add_characters(out, seed);
                buf_adds(out, "\" :");
            }
            add_value(out, seed, depth - 1);
        }
        buf_addc(out, kind == 2 ? ']' : '}');
    }
    add_space(out, seed);
}

/* Wrapped in an array, because json-c gives NULL both for null and for a failure. */
static json_object *oracle_parse(struct str text)
{
    AUTO_FREE char *wrapped = xprintf("[%.*s]", STR_ARG(text));
    json_tokener *tokener = json_tokener_new();
    json_tokener_set_flags(tokener, JSON_TOKENER_VALIDATE_UTF8);
    json_object *array = json_tokener_parse_ex(tokener, wrapped, -1);
    /* When it is strict, json-c 0.18 takes every byte past ASCII for a control character. */
    for (char *byte = wrapped; *byte; byte++)
        *byte = (char)(*byte & 0x80 ? 'x' : *byte);
    json_tokener_reset(tokener);
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    json_object *strict = json_tokener_parse_ex(tokener, wrapped, -1);
    json_tokener_free(tokener);
    json_object_put(strict ? strict : array);
    return strict ? array : NULL;
}

static bool reads_as(struct str value, json_object *oracle)
{
    bool same = true;
    AUTO_FREE char *text = json_strdup(value);
    switch (json_object_get_type(oracle)) {
    case json_type_null:
        return json_kind(value) == JSON_NULL;
    case json_type_boolean:
        return json_kind(value) == JSON_BOOL && json_true(value) == json_object_get_boolean(oracle);
    case json_type_string:
        return text && strcmp(text, json_object_get_string(oracle)) == 0 && json_is(value, text);
    case json_type_array:
        JSON_EACH(element, value)
            same &= reads_as(element.value, json_object_array_get_idx(oracle, element.index));
        return same && json_count(value) == json_object_array_length(oracle);
    case json_type_object: {
        json_object_object_foreach(oracle, key, member)
            same &= reads_as(json_get(value, key), member);
        return same && json_count(value) == (size_t)json_object_object_length(oracle);
    }
    default:
        return json_int(value, -1) == json_object_get_int64(oracle);
    }
}

TEST(random_documents_and_their_canonical_forms_read_as_json_c_reads_them)
{
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        AUTO_BUF text = { 0 };
        AUTO_BUF canonical = { 0 };
        add_value(&text, &seed, 4);
        struct str value = str_trim(buf_str(&text));
        json_canonical(&canonical, value);
        json_object *oracle = oracle_parse(value);
        ck_assert_msg(oracle && json_check(buf_str(&text), NULL) &&
                          reads_as(value, json_object_array_get_idx(oracle, 0)) &&
                          reads_as(buf_str(&canonical), json_object_array_get_idx(oracle, 0)),
                      "round %d: %.1000s", round, text.p);
        json_object_put(oracle);
    }
}

TEST(no_damaged_document_that_json_c_rejects_is_accepted)
{
    static const char damage[] = "\"\\{}[],:0e-. u\n\x80\xff";
    uint64_t seed = 2;
    int accepted = 0, refused = 0;
    for (int round = 0; round < 5000; round++) {
        AUTO_BUF text = { 0 };
        AUTO_BUF spare = { 0 };
        add_value(&text, &seed, 3);
        text.p[dice_roll(&seed, text.n)] = damage[dice_roll(&seed, sizeof damage - 1)];
        struct str value = json_accept(buf_str(&text), &spare, NULL);
        json_object *oracle = value.p ? oracle_parse(value) : NULL;
        ck_assert_msg(!value.p || oracle, "round %d: %.1000s", round, text.p);
        json_object_put(oracle);
        ++*(value.p ? &accepted : &refused);
    }
    ck_assert(accepted > 500 && refused > 500);
}

TEST(any_bytes_are_written_as_a_valid_string)
{
    uint64_t seed = 3;
    for (int round = 0; round < 2000; round++) {
        bool ascii = round % 2;
        AUTO_BUF bytes = { 0 };
        AUTO_BUF string = { 0 };
        AUTO_BUF back = { 0 };
        for (size_t count = 1 + dice_roll(&seed, 30); count--;)
            buf_addc(&bytes, (char)dice_roll(&seed, ascii ? 128 : 256));
        json_put_text(&string, NULL, buf_str(&bytes));
        json_decode(&back, buf_str(&string));
        ck_assert(json_check(buf_str(&string), NULL));
        ck_assert(!ascii || str_eq(buf_str(&back), buf_str(&bytes)));
    }
}
