/* workers/tools/catalog_fill.c: from a source's listing to the tools that Claude is sent. */
#include <search.h>

#include "workers/tools/alias.h"
#include "workers/tools/catalog_index.h"
#include "workers/tools/schema.h"

/* A tool of the listing. */
struct offer {
    struct str json, own_name, description, schema, annotations, hints;
    char *wanted; /* Its name behind the prefix; NULL if it is not to be offered. */
    struct buf mended;
    char name[TOOL_NAME_MAX + 1];
};

struct filling {
    const struct catalog *catalog;
    size_t source;
    const char *source_name, *prefix;
    struct offer *offers;
    size_t count;
    void *by_wanted, *by_name; /* tsearch(3) trees of offers. */
    struct buf warnings;
};

static void warn(struct buf *warnings, const char *code, const char *source, struct str tool,
                 const char *what, const char *why)
{
    AUTO_FREE char *message =
        xprintf("the tool \"%.*s\" of %s %s: %s", STR_ARG(str_head(tool, 200)), source, what, why);
    json_open(warnings, NULL, '{');
    json_put_string(warnings, "code", code);
    json_put_text(warnings, "message", str_head(str_of(message), 1000));
    json_close(warnings, '}');
}

static void read_offer(struct offer *offer, struct str json)
{
    offer->json = json;
    JSON_EACH(member, json) {
        if (json_is(member.key, "name"))
            offer->own_name = member.value;
        else if (json_is(member.key, "description") && json_kind(member.value) == JSON_STRING)
            offer->description = member.value;
        else if (json_is(member.key, "inputSchema"))
            offer->schema = member.value;
        else if (json_is(member.key, "annotations") && json_kind(member.value) == JSON_OBJECT)
            offer->annotations = member.value;
        else if (json_is(member.key, "turnq/hints"))
            offer->hints = member.value;
    }
}

static void judge_offer(struct filling *filling, struct offer *offer)
{
    AUTO_BUF name = { 0 };
    AUTO_BUF why = { 0 };
    json_decode(&name, offer->own_name);
    enum schema_verdict verdict = SCHEMA_UNUSABLE;
    const char *what = "was withheld";
    if (name.n == 0 || strlen(name.p) != name.n) {
        buf_adds(&why, "it has no usable name");
    } else if (!json_is_shallow(offer->json)) {
        buf_adds(&why, "it is nested more than 100 deep");
    } else {
        verdict = schema_mend(offer->schema, &offer->mended, &why);
        what = verdict == SCHEMA_MENDED ? "had an input schema that Claude would reject"
                                        : "was withheld for its input schema";
    }
    if (verdict != SCHEMA_FINE)
        warn(&filling->warnings, verdict == SCHEMA_MENDED ? "schema_mended" : "tool_withheld",
             filling->source_name, buf_str(&name), what, why.p ? why.p : "mended");
    if (verdict != SCHEMA_UNUSABLE)
        offer->wanted = xprintf("%s%s", filling->prefix, name.p);
}

static int compare_wanted(const void *a, const void *b)
{
    return strcmp(((const struct offer *)a)->wanted, ((const struct offer *)b)->wanted);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct offer *)a)->name, ((const struct offer *)b)->name);
}

/* A tool that is listed twice, the same each time, is offered once. */
static bool check_duplicates(struct filling *filling, struct err *err)
{
    for (size_t i = 0; i < filling->count; i++) {
        struct offer *offer = &filling->offers[i];
        if (!offer->wanted)
            continue;
        struct offer *first =
            *(struct offer **)must(tsearch(offer, &filling->by_wanted, compare_wanted));
        if (first == offer)
            continue;
        if (!str_eq(first->json, offer->json))
            return err_set(err, ERR_FATAL, "duplicate_tool", "%s lists two tools named \"%s\"",
                           filling->source_name, offer->wanted);
        free(offer->wanted);
        offer->wanted = NULL;
    }
    for (size_t i = 0; i < filling->catalog->count; i++) {
        const struct tool_entry *entry = &filling->catalog->entries[i];
        struct offer key = { .wanted = (char *)entry->tool.wanted };
        if (entry->source != filling->source && tfind(&key, &filling->by_wanted, compare_wanted))
            return err_set(err, ERR_FATAL, "duplicate_tool",
                           "%s and %s both have a tool named \"%.200s\"; give one of them a prefix",
                           entry->tool.source, filling->source_name, entry->tool.wanted);
    }
    return true;
}

/* Keeps the name in `offer` if no other tool has it, and else clears it. */
static bool claim_name(struct filling *filling, struct offer *offer)
{
    const struct tool_entry *holder = catalog_entry(filling->catalog, offer->name);
    if ((!holder || holder->source == filling->source) &&
        *(struct offer **)must(tsearch(offer, &filling->by_name, compare_names)) == offer)
        return true;
    offer->name[0] = '\0';
    return false;
}

/* Real names go first, so that no alias takes one, whatever the order. */
static void give_names(struct filling *filling)
{
    for (size_t i = 0; i < filling->count; i++) {
        struct offer *offer = &filling->offers[i];
        if (offer->wanted && tool_name_is_valid(str_of(offer->wanted))) {
            memcpy(offer->name, offer->wanted, strlen(offer->wanted) + 1);
            claim_name(filling, offer);
        }
    }
    for (size_t i = 0; i < filling->count; i++) {
        struct offer *offer = &filling->offers[i];
        for (unsigned attempt = 0; offer->wanted && !offer->name[0]; attempt++) {
            tool_alias(offer->name, str_of(offer->wanted), attempt);
            claim_name(filling, offer);
        }
    }
}

static void put_offer(struct contents *contents, const struct offer *offer)
{
    struct buf *out = &contents->definitions;
    json_open(out, NULL, '{');
    json_put_string(out, "name", offer->name);
    json_put(out, "description", offer->description);
    json_put(out, "input_schema", offer->mended.n ? buf_str(&offer->mended) : offer->schema);
    json_close(out, '}');

    out = &contents->routes;
    json_open(out, NULL, '{');
    json_put_string(out, "name", offer->name);
    if (!json_is(offer->own_name, offer->name))
        json_put(out, "tool", offer->own_name);
    if (strcmp(offer->wanted, offer->name) != 0)
        json_put_string(out, "wanted", offer->wanted);
    json_put(out, "annotations", offer->annotations);
    json_put(out, "hints", offer->hints);
    json_close(out, '}');
}

static void leave(UNUSED void *offer)
{
}

static void filling_free(struct filling *filling)
{
    tdestroy(filling->by_wanted, leave);
    tdestroy(filling->by_name, leave);
    for (size_t i = 0; i < filling->count; i++) {
        free(filling->offers[i].wanted);
        buf_free(&filling->offers[i].mended);
    }
    free(filling->offers);
    buf_free(&filling->warnings);
}

bool catalog_fill(struct catalog *catalog, size_t source, const char *prefix,
                  const struct source_listing *listing, struct buf *warnings, struct err *err)
{
    AUTO(filling_free)
    struct filling filling = {
        .catalog = catalog,
        .source = source,
        .source_name = catalog->sources[source].name,
        .prefix = prefix ? prefix : "",
    };
    JSON_EACH(tool, listing->tools) {
        struct offer *offer = ARRAY_PUSH(filling.offers, filling.count);
        read_offer(offer, tool.value);
        judge_offer(&filling, offer);
    }
    if (!check_duplicates(&filling, err))
        return false;
    give_names(&filling);

    AUTO(contents_free) struct contents contents = { 0 };
    if (json_kind(listing->instructions) == JSON_STRING)
        contents.instructions = listing->instructions;
    for (size_t i = 0; i < filling.count; i++)
        if (filling.offers[i].wanted)
            put_offer(&contents, &filling.offers[i]);
    catalog_set_source(catalog, source, &contents);
    json_put(warnings, NULL, buf_str(&filling.warnings));
    return true;
}

static bool clashes(const struct catalog *catalog, size_t source, const struct tool_entry *entries,
                    size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct tool_entry *holder = catalog_entry(catalog, entries[i].tool.name);
        if (holder && holder->source != source)
            return true;
    }
    return false;
}

void catalog_inherit(struct catalog *catalog, size_t source, const struct catalog *older)
{
    for (size_t i = 0; older && i < older->source_count; i++) {
        const struct catalog_source *old = &older->sources[i];
        if (old->missing || strcmp(old->name, catalog->sources[source].name) != 0 ||
            (old->count && clashes(catalog, source, &older->entries[old->first], old->count)))
            continue;
        AUTO(contents_free) struct contents contents = contents_of(older, i, NULL);
        catalog_set_source(catalog, source, &contents);
        return;
    }
}

bool catalog_withhold(struct catalog *catalog, size_t index, struct buf *warnings)
{
    if (index >= catalog->count)
        return false;
    const struct tool_entry *entry = &catalog->entries[index];
    warn(warnings, "tool_withheld", entry->tool.source, str_of(entry->tool.tool), "was withheld",
         "Claude's API rejected its definition");
    AUTO(contents_free) struct contents contents = contents_of(catalog, entry->source, entry);
    catalog_set_source(catalog, entry->source, &contents);
    return true;
}
