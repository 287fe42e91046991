/* common/map.h: finding records by name. A record's first member is its name, a `char *` that
 * stays as it is while the record is in the map. The map owns no record. */
#pragma once

struct map { /* Zeroed, it is empty. */
    void *root;
};

void *map_find(const struct map *map, const char *name); /* Or NULL. */
void map_add(struct map *map, void *record);             /* The name must be new. */
void map_remove(struct map *map, void *record);
