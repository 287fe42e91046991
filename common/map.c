#include "common/map.h"

#include <search.h>
#include <string.h>

#include "common/alloc.h"

static int by_name(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void *map_find(const struct map *map, const char *name)
{
    void **node = tfind(&name, &map->root, by_name);
    return node ? *node : NULL;
}

void map_add(struct map *map, void *record)
{
    must(tsearch(record, &map->root, by_name));
}

void map_remove(struct map *map, void *record)
{
    tdelete(record, &map->root, by_name);
}
