/* common/config/section.h: reading one object of the config; private to this folder.
 * The first mistake is kept, with its path, and reading goes on with harmless values, so callers
 * read straight through and check once. A key that nobody asked for is a mistake. */
#pragma once

#include <json.h>

#include "common/config/config.h"

#define MAX_TOKENS INT64_C(1000000000000)

struct reading {
    struct config *config;
    bool from_outside; /* Is the environment still to be looked at? */
    bool failed;
    struct err *err;
};

struct section {
    struct reading *reading;
    json_object *object;
    char path[160]; /* Empty at the top, else ends in a dot. */
    const char *asked[48];
    size_t asked_count;
};

struct section section_open(struct section *parent, const char *key); /* Made empty if absent. */
struct section section_of(struct section *parent, const char *key, json_object *object);
void section_close(struct section *section);
PRINTF(3, 4) void section_fail(struct section *section, const char *key, const char *format, ...);

json_object *section_get(struct section *section, const char *key); /* NULL if absent or null. */
void *section_own(struct section *section, void *memory);           /* Freed with the config. */

/* Sets `key` to plain `text`, as if the file had said so. */
void section_set(struct section *section, const char *key, const char *text);

/* Takes `key` from the environment's `variable` if the file leaves it out, or gives only that
 * variable, which then need not be set. */
void section_default_from(struct section *section, const char *key, const char *variable);

const char *section_string(struct section *section, const char *key, const char *otherwise);
const char *section_template(struct section *section, const char *key); /* Or NULL. */
const char *section_path(struct section *section, const char *key); /* From the file's folder. */
const char *section_url(struct section *section, const char *key, const char *otherwise);

/* Likewise, with no / at its end. */
const char *section_base_url(struct section *section, const char *key, const char *otherwise);

const char *section_json(struct section *section, const char *key, const char *otherwise);
int64_t section_int(struct section *section, const char *key, int64_t otherwise, int64_t least,
                    int64_t most);
int64_t section_ms(struct section *section, const char *key, int64_t otherwise); /* From 1. */
bool section_bool(struct section *section, const char *key, bool otherwise);

/* The index of its value in `choices`, which ends in NULL. */
int section_choice(struct section *section, const char *key, int otherwise,
                   const char *const *choices);
struct names section_names(struct section *section, const char *key); /* Absent: `items` is NULL. */
struct pairs section_pairs(struct section *section, const char *key);
struct pairs section_headers(struct section *section, const char *key);

/* What a template says where no user is at hand, so that a placeholder in it is a mistake. */
const char *section_plain(struct section *section, const char *key, const char *template);

void read_master_keys(struct section *top); /* access.c */
void read_api(struct section *top);
void read_anthropic(struct section *top);
void read_servers(struct section *top);   /* servers.c */
void read_app_tools(struct section *top); /* app_tools.c */
void read_agents(struct section *top);    /* agents.c, after those two. */
