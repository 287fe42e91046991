/* workers/tools/catalog_index.h: the inside of a catalog, for catalog.c and catalog_fill.c. */
#pragma once

#include "workers/tools/catalog.h"

struct tool_entry {
    struct catalog_tool tool;
    struct str route, definition;
    size_t source;
};

struct catalog_source {
    char *name;
    struct str instructions; /* For a missing source, the note that says so. */
    bool missing;
    size_t first, count; /* Its entries. */
};

struct catalog {
    struct str stored; /* Interned, since most chats have the same. */
    struct buf system;
    struct str base, tools;
    struct catalog_source *sources;
    size_t source_count;
    struct tool_entry *entries, **by_name;
    size_t count;
    struct buf names; /* The entries' strings. It is sized once, so they never move. */
};

/* What a source is to hold. */
struct contents {
    struct str instructions;
    struct buf routes, definitions;
};

/* A copy of what a source holds, less `except`, which may be NULL. */
struct contents contents_of(const struct catalog *catalog, size_t index,
                            const struct tool_entry *except);
void contents_free(struct contents *contents);

void catalog_set_source(struct catalog *catalog, size_t index, const struct contents *given);

/* NULL if there is none of that name. */
const struct tool_entry *catalog_entry(const struct catalog *catalog, const char *name);
