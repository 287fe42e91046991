/* workers/tools/catalog.c: a catalog is an index into its stored form,
 *
 *   {"version":1,"system":"...","sources":[{"name","instructions","routes":[...]}],"tools":[...]}
 *
 * where `tools` is what Claude is sent and the sources' routes, end to end, match it one for one. A
 * missing source has no routes. Each change writes a new stored form and indexes that. */
#include "common/intern.h"
#include "workers/claude/content.h"
#include "workers/tools/catalog_index.h"

enum { VERSION = 1 };

/* Indexing */

/* Gives a string's text, which lasts as long as the index; NULL if it is not one. */
static const char *keep_name(struct catalog *catalog, struct str string)
{
    if (json_kind(string) != JSON_STRING)
        return NULL;
    const char *name = catalog->names.p + catalog->names.n;
    json_decode(&catalog->names, string);
    buf_addc(&catalog->names, '\0');
    return name;
}

static bool index_route(struct catalog *catalog, size_t source, struct str route)
{
    struct tool_entry *entry = ARRAY_PUSH(catalog->entries, catalog->count);
    entry->route = route;
    entry->source = source;
    entry->tool.source = catalog->sources[source].name;
    JSON_EACH(member, route) {
        if (json_is(member.key, "name"))
            entry->tool.name = keep_name(catalog, member.value);
        else if (json_is(member.key, "tool"))
            entry->tool.tool = keep_name(catalog, member.value);
        else if (json_is(member.key, "wanted"))
            entry->tool.wanted = keep_name(catalog, member.value);
        else if (json_is(member.key, "annotations"))
            entry->tool.annotations = member.value;
        else if (json_is(member.key, "hints"))
            entry->tool.hints = member.value;
    }
    if (!entry->tool.tool)
        entry->tool.tool = entry->tool.name;
    if (!entry->tool.wanted)
        entry->tool.wanted = entry->tool.name;
    return entry->tool.name;
}

static bool index_source(struct catalog *catalog, size_t index, struct str stored)
{
    if (index == catalog->source_count) /* Names outlast the index: callers keep them. */
        ARRAY_PUSH(catalog->sources, catalog->source_count)->name =
            json_strdup(json_get(stored, "name"));
    struct catalog_source *source = &catalog->sources[index];
    struct str routes = json_get(stored, "routes");
    source->instructions = json_get(stored, "instructions");
    source->missing = !routes.p;
    source->first = catalog->count;
    JSON_EACH(route, routes) {
        if (!index_route(catalog, index, route.value))
            return false;
    }
    source->count = catalog->count - source->first;
    return source->name;
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp((*(struct tool_entry *const *)a)->tool.name,
                  (*(struct tool_entry *const *)b)->tool.name);
}

static bool index_tools(struct catalog *catalog)
{
    size_t count = 0;
    catalog->by_name = xrealloc(catalog->by_name, catalog->count, sizeof *catalog->by_name);
    JSON_EACH(definition, catalog->tools) {
        if (count == catalog->count)
            return false;
        catalog->entries[count].definition = definition.value;
        catalog->by_name[count] = &catalog->entries[count];
        count++;
    }
    qsort(catalog->by_name, count, sizeof *catalog->by_name, compare_entries);
    return count == catalog->count && json_kind(catalog->tools) == JSON_ARRAY;
}

/* Changing how these are joined would change the prompt of every stored chat. */
static void add_paragraph(struct buf *system, struct str string)
{
    if (json_kind(string) != JSON_STRING || content_is_blank(string))
        return;
    buf_adds(system, system->n ? "\\n\\n" : "\"");
    buf_add(system, json_inside(string));
}

static bool index_stored(struct catalog *catalog, struct str stored)
{
    struct str before = catalog->stored;
    catalog->stored = intern(stored);
    intern_release(before);
    struct str version = NO_STR, sources = NO_STR;
    JSON_EACH(member, catalog->stored) {
        if (json_is(member.key, "version"))
            version = member.value;
        else if (json_is(member.key, "system"))
            catalog->base = member.value;
        else if (json_is(member.key, "sources"))
            sources = member.value;
        else if (json_is(member.key, "tools"))
            catalog->tools = member.value;
    }
    if (json_int(version, 0) != VERSION || json_kind(sources) != JSON_ARRAY)
        return false;
    catalog->count = 0;
    buf_extend(&catalog->names, sources.n); /* No name is longer than it is with its quotes. */
    buf_cut(&catalog->names, 0);
    buf_cut(&catalog->system, 0);
    add_paragraph(&catalog->system, catalog->base);
    JSON_EACH(source, sources) {
        if (!index_source(catalog, source.index, source.value))
            return false;
        add_paragraph(&catalog->system, catalog->sources[source.index].instructions);
    }
    if (catalog->system.n)
        json_close(&catalog->system, '"');
    return index_tools(catalog);
}

/* Storing */

static void open_stored(struct buf *out, struct str system)
{
    json_open(out, NULL, '{');
    json_put_int(out, "version", VERSION);
    json_put(out, "system", system);
    json_open(out, "sources", '[');
}

struct catalog *catalog_new(const char *system, const struct names *sources)
{
    struct catalog *catalog = xcalloc(1, sizeof *catalog);
    AUTO_BUF stored = { 0 };
    struct buf *out = &stored;
    AUTO_BUF base = { 0 };
    json_put_string(&base, NULL, system);
    open_stored(out, buf_str(&base));
    for (size_t i = 0; i < sources->count; i++) {
        AUTO_FREE char *note = xprintf("The tools of the server \"%s\" are unavailable for now. If "
                                       "a request needs them, tell the user so.",
                                       sources->items[i]);
        json_open(out, NULL, '{');
        json_put_string(out, "name", sources->items[i]);
        json_put_string(out, "instructions", note);
        json_close(out, '}');
    }
    buf_adds(out, "],\"tools\":[]}");
    index_stored(catalog, buf_str(out));
    return catalog;
}

struct catalog *catalog_load(struct str stored)
{
    if (!json_check(stored, NULL))
        return NULL;
    struct catalog *catalog = xcalloc(1, sizeof *catalog);
    if (index_stored(catalog, str_trim(stored)))
        return catalog;
    catalog_free(catalog);
    return NULL;
}

void catalog_save(const struct catalog *catalog, struct buf *out)
{
    json_put(out, NULL, catalog->stored);
}

void catalog_free(struct catalog *catalog)
{
    if (!catalog)
        return;
    for (size_t i = 0; i < catalog->source_count; i++)
        free(catalog->sources[i].name);
    free(catalog->sources);
    free(catalog->entries);
    free(catalog->by_name);
    intern_release(catalog->stored);
    buf_free(&catalog->system);
    buf_free(&catalog->names);
    free(catalog);
}

void contents_free(struct contents *contents)
{
    buf_free(&contents->routes);
    buf_free(&contents->definitions);
}

struct contents contents_of(const struct catalog *catalog, size_t index,
                            const struct tool_entry *except)
{
    const struct catalog_source *source = &catalog->sources[index];
    struct contents contents = { .instructions = source->instructions };
    for (size_t i = source->first; i < source->first + source->count; i++) {
        if (&catalog->entries[i] != except) {
            json_put(&contents.routes, NULL, catalog->entries[i].route);
            json_put(&contents.definitions, NULL, catalog->entries[i].definition);
        }
    }
    return contents;
}

void catalog_set_source(struct catalog *catalog, size_t index, const struct contents *given)
{
    AUTO_BUF out = { 0 };
    AUTO_BUF tools = { 0 };
    open_stored(&out, catalog->base);
    for (size_t i = 0; i < catalog->source_count; i++) {
        AUTO(contents_free) struct contents old = contents_of(catalog, i, NULL);
        const struct contents *contents = i == index ? given : &old;
        json_open(&out, NULL, '{');
        json_put_string(&out, "name", catalog->sources[i].name);
        json_put(&out, "instructions", contents->instructions);
        if (i == index || !catalog->sources[i].missing) {
            json_open(&out, "routes", '[');
            buf_add(&out, buf_str(&contents->routes));
            json_close(&out, ']');
        }
        json_close(&out, '}');
        json_put(&tools, NULL, buf_str(&contents->definitions));
    }
    buf_adds(&out, "],\"tools\":[");
    buf_add(&out, buf_str(&tools));
    buf_adds(&out, "]}");
    index_stored(catalog, buf_str(&out));
}

/* Reading */

size_t catalog_source_count(const struct catalog *catalog)
{
    return catalog->source_count;
}

const char *catalog_source_name(const struct catalog *catalog, size_t source)
{
    return catalog->sources[source].name;
}

bool catalog_is_missing(const struct catalog *catalog, size_t source)
{
    return catalog->sources[source].missing;
}

struct str catalog_system(const struct catalog *catalog)
{
    return catalog->system.n ? buf_str(&catalog->system) : NO_STR;
}

struct str catalog_tools(const struct catalog *catalog)
{
    return catalog->count ? catalog->tools : NO_STR;
}

const struct tool_entry *catalog_entry(const struct catalog *catalog, const char *name)
{
    const struct tool_entry *key = &(struct tool_entry){ .tool.name = name };
    struct tool_entry **found =
        bsearch(&key, catalog->by_name, catalog->count, sizeof key, compare_entries);
    return found ? *found : NULL;
}

const struct catalog_tool *catalog_find(const struct catalog *catalog, const char *name)
{
    const struct tool_entry *entry = catalog_entry(catalog, name);
    return entry ? &entry->tool : NULL;
}
