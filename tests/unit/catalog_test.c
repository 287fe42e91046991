#include "workers/tools/policy.h"

#include "tests/unit/spelling.h"
#include "workers/tools/alias.h"

#define TOOL(name) "{'name':'" name "','inputSchema':{'type':'object'}}"
#define SENT(name) "{'name':'" name "','input_schema':{'type':'object'}}"

static struct catalog *catalog;
static struct buf warnings;
static struct err err;

static struct catalog *fresh(const char *system)
{
    return catalog_new(system, &(struct names){ (const char *[]){ "one", "two" }, 2 });
}

static bool try_fill(size_t source, const char *prefix, const char *tools, const char *instructions)
{
    if (!catalog)
        catalog = fresh("Be kind.");
    struct source_listing listing = { .tools = SPELL("[%s]", tools),
                                      .instructions =
                                          instructions ? SPELL("'%s'", instructions) : NO_STR };
    return catalog_fill(catalog, source, prefix, &listing, &warnings, &err);
}

static void fill(size_t source, const char *tools)
{
    ck_assert_msg(try_fill(source, "", tools, NULL), "%s", err.message);
}

static const char *name_at(size_t index)
{
    return spell("%.*s",
                 STR_ARG(json_inside(json_get(json_at(catalog_tools(catalog), index), "name"))));
}

TEST(an_empty_catalog_has_no_system_and_no_tools)
{
    catalog = catalog_new(" \n", &(struct names){ 0 });
    ck_assert_ptr_null(catalog_system(catalog).p);
    ck_assert_ptr_null(catalog_tools(catalog).p);
    ck_assert_ptr_null(catalog_find(catalog, "a"));
}

TEST(sources_keep_their_places_and_system_names_those_that_are_missing)
{
    ck_assert(try_fill(1, "", TOOL("z") "," TOOL("a"), "Two."));
    const char *name = catalog_source_name(catalog, 0);
    ck_assert(catalog_is_missing(catalog, 0) && !catalog_is_missing(catalog, 1));
    assert_contains(catalog_system(catalog), "\\\"one\\\" are unavailable");
    ck_assert(try_fill(0, "p_", TOOL("a"), "One."));
    assert_json(catalog_system(catalog), "'Be kind.\\n\\nOne.\\n\\nTwo.'");
    assert_json(catalog_tools(catalog), "[" SENT("p_a") "," SENT("z") "," SENT("a") "]");
    ck_assert_str_eq(catalog_find(catalog, "p_a")->source, name);
    ck_assert_str_eq(catalog_find(catalog, "p_a")->tool, "a");
    ck_assert_str_eq(catalog_find(catalog, "a")->source, "two");
    ck_assert_uint_eq(warnings.n, 0);
}

TEST(a_tool_passes_byte_for_byte_and_survives_storage)
{
    const char *schema = "{ 'properties':{'n':{'maximum':18446744073709551616,'default':1.0,"
                         "'anyOf':[],'properties':{'$x':{}}}}, 'type':'object'}";
    fill(0, spell("{'title':'T','inputSchema':%s,'description':'\\u00e9','name':'a',"
                  "'annotations':{'readOnlyHint':true},'turnq/hints':[1]}",
                  schema));
    AUTO_BUF stored = { 0 };
    catalog_save(catalog, &stored);
    struct catalog *loaded = catalog_load(buf_str(&stored));
    buf_free(&stored);
    assert_json(catalog_tools(loaded), "[{'name':'a','description':'\\u00e9','input_schema':%s}]",
                schema);
    ck_assert(str_eq(catalog_system(loaded), catalog_system(catalog)));
    assert_json(catalog_find(loaded, "a")->hints, "[1]");
    assert_json(catalog_find(loaded, "a")->annotations, "{'readOnlyHint':true}");
    ck_assert(catalog_source_count(loaded) == 2 && catalog_is_missing(loaded, 1));
    catalog_free(loaded);
}

TEST(what_save_did_not_write_does_not_load)
{
    static const char *const texts[] = {
        "",
        "[]",
        "{'version':1",
        "{'version':2,'sources':[],'tools':[]}",
        "{'version':1,'sources':[],'tools':[{}]}",
        "{'version':1,'sources':[{}],'tools':[]}",
        "{'version':1,'sources':[{'name':'s','routes':[{}]}],'tools':[{}]}",
    };
    for (size_t i = 0; i < COUNT(texts); i++)
        ck_assert_msg(!catalog_load(SPELL("%s", texts[i])), "%s", texts[i]);
}

TEST(forbidden_names_get_aliases_that_lead_back)
{
    const char *names[] = { "a.b", "a/b", "a_b", "поиск", repeated("x", 129), repeated("x", 130) };
    AUTO_BUF tools = { 0 };
    for (size_t i = 0; i < COUNT(names); i++)
        json_put(&tools, NULL, SPELL(TOOL("%s"), names[i]));
    fill(0, tools.p);
    for (size_t i = 0; i < COUNT(names); i++) {
        ck_assert(tool_name_is_valid(str_of(name_at(i))));
        ck_assert_str_eq(catalog_find(catalog, name_at(i))->tool, names[i]);
    }
    const char *alias = name_at(1);
    fill(0, TOOL("a/b"));
    ck_assert_str_eq(name_at(0), alias);
}

TEST_EACH(an_alias_and_a_real_name_never_collide, 2)
{
    fill(0, TOOL("a.b"));
    const char *alias = name_at(0);
    fill((size_t)_i, spell(_i ? TOOL("%s") : TOOL("a.b") "," TOOL("%s"), alias));
    ck_assert_str_eq(catalog_find(catalog, name_at(0))->tool, "a.b");
    ck_assert_str_eq(catalog_find(catalog, name_at(1))->tool, alias);
    ck_assert_str_eq(name_at(_i ? 0 : 1), alias);
}

TEST_EACH(two_tools_with_one_name_fail_naming_both_and_change_nothing, 2)
{
    const char *name = _i ? "p.a" : "p_a";
    fill(0, spell(TOOL("%s"), name));
    ck_assert(!try_fill(1, _i ? "p." : "p_", "{'name':'b'}," TOOL("a"), NULL));
    ck_assert_str_eq(err.code, "duplicate_tool");
    assert_contains(str_of(err.message), spell("one and two both have a tool named '%s'", name));
    ck_assert(catalog_is_missing(catalog, 1) && warnings.n == 0);
}

TEST(a_tool_listed_twice_is_offered_once_unless_it_differs)
{
    fill(0, TOOL("a") "," TOOL("a"));
    assert_json(catalog_tools(catalog), "[" SENT("a") "]");
    ck_assert(!try_fill(0, "", TOOL("a") ",{'name':'a'}", NULL));
    ck_assert_str_eq(err.code, "duplicate_tool");
}

#define RULE "'description':'The arguments must also satisfy this JSON Schema: "

static const char *const MENDED[][2] = {
    { "null", "{'type':'object','properties':{}}" },
    { "{'properties':{'a':{}},'x':1.0}", "{'type':'object','properties':{'a':{}},'x':1.0}" },
    { "{'type':['object','null'],'properties':[]}", "{'type':'object','properties':{}}" },
    { "{'type':'object','properties':{'$top':{},'id':{}},'required':['id']}",
      "{'type':'object','properties':{'id':{}},'required':['id']}" },
    { "{'properties':{'a':{}},'anyOf':[{'required':['a']},{'type':'null'}]}",
      "{'type':'object','properties':{'a':{}}," RULE
      "{\\'anyOf\\':[{\\'required\\':[\\'a\\']},{\\'type\\':\\'null\\'}]}'}" },
    { "{'oneOf':[{'properties':{'k':{'const':1},'a':{}}},{'properties':{'k':{'const':2},'a':{}}}]}",
      "{'type':'object','properties':{'k':{'anyOf':[{'const':1},{'const':2}]},'a':{}}," RULE },
    { "{'required':['a'],'allOf':[{'$ref':'#/$defs/"
      "A'}],'$defs':{'A':{'properties':{'a':{},'b':{}},'required':['a','b']}}}",
      "{'type':'object','properties':{'a':{},'b':{}},'required':['a','b']," RULE },
};

TEST_EACH(a_schema_that_would_fail_the_request_is_mended, COUNT(MENDED))
{
    fill(0, spell("{'name':'t','inputSchema':%s}", MENDED[_i][0]));
    struct str schema = json_get(json_at(catalog_tools(catalog), 0), "input_schema");
    ck_assert_msg(str_starts(schema, spell("%s", MENDED[_i][1])), "%.*s", STR_ARG(schema));
    ck_assert(json_check(schema, NULL));
    assert_json(json_get(buf_str(&warnings), "code"), "'schema_mended'");
    assert_contains(buf_str(&warnings), "\\\"t\\\" of one");
}

static const char *const WITHHELD[][2] = {
    { "'name':'t','inputSchema':{'type':'string'}", "does not describe an object" },
    { "'name':'t','inputSchema':'{}'", "not a JSON object" },
    { "'name':'t','inputSchema':{'type':'object','properties':7}", "properties are not an object" },
    { "'name':'t','inputSchema':{'properties':{'a b':{}},'required':['a b']}",
      "required property" },
    { "'name':'t','inputSchema':{'anyOf':[{'$ref':'#/gone'}]}", "#/gone" },
    { "'name':'t','inputSchema':{'anyOf':[{'$ref':'#/A'}],'A':{'$ref':'#/A'}}",
      "too many alternatives" },
    { "'name':'t','inputSchema':{'anyOf':[{'properties':{'a':{'$ref':'#/anyOf/0'}}}]}",
      "references into" },
    { "'name':''", "no usable name" },
    { "'name':'a\\u0000b'", "no usable name" },
};

TEST_EACH(a_tool_that_cannot_be_mended_is_withheld_alone, COUNT(WITHHELD))
{
    fill(0, spell(TOOL("a") ",{%s}," TOOL("b"), WITHHELD[_i][0]));
    assert_json(catalog_tools(catalog), "[" SENT("a") "," SENT("b") "]");
    assert_json(json_get(buf_str(&warnings), "code"), "'tool_withheld'");
    assert_contains(buf_str(&warnings), WITHHELD[_i][1]);
}

TEST(a_tool_that_the_api_rejected_is_taken_out_by_its_index)
{
    fill(0, TOOL("a"));
    fill(1, TOOL("b") "," TOOL("c"));
    ck_assert(!catalog_withhold(catalog, 3, &warnings));
    ck_assert(catalog_withhold(catalog, 1, &warnings));
    assert_json(catalog_tools(catalog), "[" SENT("a") "," SENT("c") "]");
    ck_assert_ptr_null(catalog_find(catalog, "b"));
    assert_contains(buf_str(&warnings), "\\\"b\\\" of two");
}

TEST_EACH(a_source_is_inherited_unless_its_names_clash, 2)
{
    ck_assert(try_fill(1, "", TOOL("b"), "Two."));
    struct catalog *older = catalog;
    catalog = fresh("");
    catalog_inherit(catalog, 0, older);
    ck_assert(catalog_is_missing(catalog, 0));
    fill(0, _i ? TOOL("b") : TOOL("a"));
    catalog_inherit(catalog, 1, older);
    catalog_free(older);
    ck_assert_int_eq(catalog_is_missing(catalog, 1), _i);
    ck_assert_str_eq(catalog_find(catalog, "b")->source, _i ? "one" : "two");
    ck_assert_int_eq(json_is(catalog_system(catalog), "Two."), !_i);
}

TEST(each_of_thousands_of_tools_is_found)
{
    enum { TOOLS = 3000 };
    AUTO_BUF tools = { 0 };
    for (int i = 0; i < TOOLS; i++)
        json_put(&tools, NULL, SPELL(TOOL("t%d"), i));
    ck_assert(try_fill(0, "p_", tools.p, NULL));
    for (int i = 0; i < TOOLS; i++)
        ck_assert_str_eq(catalog_find(catalog, spell("p_t%d", i))->tool, spell("t%d", i));
}

TEST(the_config_decides_what_may_be_repeated_before_annotations_do)
{
    struct catalog_tool plain = {
        .name = "p_get_1", .wanted = "p_get", .source = "s", .tool = "get"
    };
    struct catalog_tool reader = plain, setter = plain;
    reader.annotations = SPELL("{'readOnlyHint':true}");
    setter.annotations = SPELL("{'readOnlyHint':false,'idempotentHint':true}");
    struct server_config server = { .name = "s" };
    struct config config = { .servers = &server, .server_count = 1 };
    ck_assert(!tool_is_repeatable(&reader, &config));
    server.trust_annotations = true;
    ck_assert(tool_is_repeatable(&reader, &config) && tool_is_repeatable(&setter, &config));
    ck_assert(!tool_is_repeatable(&plain, &config));
    server.repeatable = (struct names){ (const char *[]){ "g*" }, 1 };
    ck_assert(tool_is_repeatable(&plain, &config));
    server.never_repeat = (struct names){ (const char *[]){ "p_get" }, 1 };
    ck_assert(!tool_is_repeatable(&reader, &config));
}
