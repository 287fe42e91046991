/* The input is an array of listings, one for each source, or else a stored catalog. */
#include "tests/fuzz/fuzz.h"
#include "workers/tools/alias.h"
#include "workers/tools/catalog.h"
#include "workers/tools/schema.h"

static void check_tools(const struct catalog *catalog)
{
    struct str tools = catalog_tools(catalog);
    JSON_EACH(tool, tools) {
        struct str name = json_get(tool.value, "name");
        AUTO_FREE char *text = json_strdup(name);
        REQUIRE(tool_name_is_valid(str_of(text)) && catalog_find(catalog, text));
        JSON_EACH(other, tools)
            REQUIRE(other.index == tool.index || !str_eq(json_get(other.value, "name"), name));
        AUTO_BUF mended = { 0 };
        AUTO_BUF why = { 0 };
        REQUIRE(schema_mend(json_get(tool.value, "input_schema"), &mended, &why) == SCHEMA_FINE);
    }
}

static void check_storage(const struct catalog *catalog)
{
    struct str system = catalog_system(catalog), tools = catalog_tools(catalog);
    REQUIRE((!system.p || json_check(system, NULL)) && (!tools.p || json_check(tools, NULL)));
    AUTO_BUF stored = { 0 };
    catalog_save(catalog, &stored);
    struct catalog *loaded = catalog_load(buf_str(&stored));
    REQUIRE(loaded && str_eq(catalog_system(loaded), system) &&
            str_eq(catalog_tools(loaded), tools));
    catalog_free(loaded);
}

static struct catalog *fill(struct str listings, struct buf *warnings)
{
    struct catalog *catalog = catalog_new("s", &(struct names){ (const char *[]){ "a", "b" }, 2 });
    JSON_EACH(each, listings) {
        struct source_listing listing = { .tools = json_get(each.value, "tools"),
                                          .instructions = json_get(each.value, "instructions") };
        struct err err;
        if (!catalog_fill(catalog, each.index % 2, each.index % 3 ? "" : "p.", &listing, warnings,
                          &err))
            REQUIRE(err_is(&err, "duplicate_tool"));
    }
    check_tools(catalog);
    return catalog;
}

static void fuzz(struct str input)
{
    AUTO_BUF spare = { 0 };
    AUTO_BUF warnings = { 0 };
    json_open(&warnings, NULL, '[');
    struct catalog *catalog = catalog_load(input);
    if (!catalog)
        catalog = fill(json_accept(input, &spare, NULL), &warnings);
    check_storage(catalog);
    catalog_withhold(catalog, input.n % 4, &warnings);
    check_storage(catalog);
    json_close(&warnings, ']');
    REQUIRE(is_json(&warnings));
    catalog_free(catalog);
}
