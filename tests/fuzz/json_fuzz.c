#include <json-c/json.h>

#include "tests/fuzz/fuzz.h"

/* Whatever reading finds in checked JSON is itself checked JSON. */
static void walk(struct str value, bool checked, int depth)
{
    REQUIRE(!checked || json_check(value, NULL));
    AUTO_FREE char *text = json_strdup(value);
    REQUIRE(!checked || !text || str_contains(value, "\\u0000") || json_is(value, text));
    json_int(value, 0);
    JSON_EACH(item, depth < JSON_MAX_DEPTH ? value : NO_STR) {
        REQUIRE(item.value.p > value.p && item.value.p + item.value.n < value.p + value.n);
        walk(item.value, checked, depth + 1);
    }
}

static bool json_c_accepts(struct str value)
{
    AUTO_FREE char *text = str_dup(value);
    json_tokener *tokener = json_tokener_new_ex(JSON_MAX_DEPTH + 1);
    json_tokener_set_flags(tokener, JSON_TOKENER_VALIDATE_UTF8);
    json_object_put(json_tokener_parse_ex(tokener, text, (int)value.n + 1));
    bool accepted = json_tokener_get_error(tokener) == json_tokener_success;
    json_tokener_free(tokener);
    return accepted;
}

static void fuzz(struct str input)
{
    AUTO_BUF string = { 0 };
    json_put_text(&string, NULL, input);
    REQUIRE(is_json(&string));

    AUTO_BUF spare = { 0 };
    struct str value = json_accept(input, &spare, NULL);
    if (!value.p) {
        json_is_shallow(input);
        walk(input, false, 0); /* It may mean nothing, but must stay in bounds. */
        return;
    }
    REQUIRE(json_c_accepts(value));
    walk(value, true, 0);

    AUTO_BUF once = { 0 };
    AUTO_BUF twice = { 0 };
    json_canonical(&once, value);
    REQUIRE(is_json(&once));
    json_canonical(&twice, buf_str(&once));
    REQUIRE(str_eq(buf_str(&once), buf_str(&twice)));
}
