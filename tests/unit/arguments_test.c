/* tests/unit/arguments_test.c: checking a call's arguments against its tool's schema. */
#include "workers/tools/arguments.h"

#include "tests/unit/spelling.h"

/* Gives the refusal, or "" if `value` passes as the argument "a". */
static struct str verdict(const char *schema, const char *value)
{
    struct err err;
    if (arguments_check(SPELL("{'type':'object','properties':{'a':%s}}", schema),
                        SPELL("{'a':%s}", value), &err))
        return str_of("");
    ck_assert(err_is(&err, "invalid_arguments"));
    return SPELL("%s", err.message);
}

TEST(what_fits_the_schema_passes)
{
    static const char *const cases[][2] = {
        { "{'type':'integer'}", "2.0" },
        { "{'type':'integer'}", "123456789012345678901234567890" },
        { "{'type':'number'}", "-1e-3" },
        { "{'type':['string','null']}", "null" },
        { "{'enum':[1,'x']}", "1.0" },
        { "{'enum':[{'p':1,'q':'\\u0041'}]}", "{'q':'A', 'p':1}" },
        { "{'required':['b']}", "'not an object'" },
        { "{'required':['b']}", "{'b':null}" },
        { "{'prefixItems':[{}],'items':{'type':'string'}}", "[1,'x']" },
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_text(verdict(cases[i][0], cases[i][1]), "");
}

TEST(keywords_that_are_unknown_or_malformed_never_reject)
{
    static const char *const schemas[] = { "true",           "{'maximum':1}",  "{'type':'decimal'}",
                                           "{'enum':'one'}", "{'$ref':'#/x'}", "{'required':[7]}" };
    for (size_t i = 0; i < COUNT(schemas); i++)
        assert_text(verdict(schemas[i], "{'b':5}"), "");
}

TEST(a_refusal_names_the_field_and_what_it_must_be)
{
    assert_json(verdict("{'type':'integer'}", "1.5"), "a must be of type 'integer'");
    assert_json(verdict("{'type':['string','null']}", "1"), "a must be of type ['string','null']");
    assert_json(verdict("{'enum':['x']}", "'X'"), "a must be one of ['x']");
    assert_json(verdict("{'items':{'required':['b']}}", "[{'b':1},{}]"), "a[1].b is required");
}
