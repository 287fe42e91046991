/* workers/tools/catalog.h: a chat's `system` and `tools`, as finished bytes, and where each tool
 * leads. It is stored with the chat, so those bytes outlast changes of server, config and turnq.
 * Does no I/O. */
#pragma once

#include "common/config/config.h"
#include "workers/tools/source.h"

struct catalog;

struct catalog_tool {
    const char *name;   /* As Claude knows it. */
    const char *wanted; /* The name that it would have if Claude allowed any. */
    const char *source; /* The server's name in the config. */
    const char *tool;   /* As that source knows it. */
    struct str annotations, hints;
};

/* `system` comes first in the prompt, before the sources' instructions. Each of `sources` starts
 * out missing, and keeps its place in that order whenever it is filled. */
struct catalog *catalog_new(const char *system, const struct names *sources);
struct catalog *catalog_load(struct str stored); /* NULL if it is not what catalog_save() wrote. */
void catalog_save(const struct catalog *catalog, struct buf *out); /* JSON. */
void catalog_free(struct catalog *catalog);                        /* Accepts NULL. */

size_t catalog_source_count(const struct catalog *catalog);
const char *catalog_source_name(const struct catalog *catalog, size_t source);
bool catalog_is_missing(const struct catalog *catalog, size_t source);

/* Sets a source's tools and instructions. A name that Claude forbids gets an alias, and a schema
 * that it would reject is mended or its tool withheld; `warnings` gets a {"code","message"} element
 * for each schema, as by json_put(). Fails, changing nothing, if two tools would have one name. */
bool catalog_fill(struct catalog *catalog, size_t source, const char *prefix,
                  const struct source_listing *listing, struct buf *warnings, struct err *err);

/* Fills a source with what `older` has under the same name, if it has it and no names clash. */
void catalog_inherit(struct catalog *catalog, size_t source, const struct catalog *older);

/* Takes out the tool at `index` of `tools`, which the API rejected, and appends a warning that
 * names it. False if there is none. */
bool catalog_withhold(struct catalog *catalog, size_t index, struct buf *warnings);

/* These are valid until the catalog changes. `system` says which sources are missing. */
struct str catalog_system(const struct catalog *catalog); /* A JSON string; NO_STR if blank. */
struct str catalog_tools(const struct catalog *catalog);  /* A JSON array; NO_STR if empty. */
const struct catalog_tool *catalog_find(const struct catalog *catalog, const char *name);
