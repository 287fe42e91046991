#include "common/intern.h"

#include <search.h>
#include <stddef.h>

struct interned {
    struct str key; /* First, so that the tree can be searched with a bare one. */
    size_t holders;
    char bytes[];
};

static void *tree;

static int compare(const void *a, const void *b)
{
    const struct str *first = a, *second = b;
    if (first->n != second->n)
        return first->n < second->n ? -1 : 1;
    return first->p == second->p ? 0 : memcmp(first->p, second->p, first->n);
}

struct str intern(struct str bytes)
{
    struct interned **slot = must(tsearch(&bytes, &tree, compare));
    if ((void *)*slot == &bytes) {
        *slot = xrealloc(NULL, 1, sizeof **slot + bytes.n);
        **slot = (struct interned){ { (*slot)->bytes, bytes.n }, 0 };
        memcpy((*slot)->bytes, bytes.p, bytes.n);
    }
    (*slot)->holders++;
    return (*slot)->key;
}

void intern_release(struct str held)
{
    struct interned *copy = held.p ? (void *)(held.p - offsetof(struct interned, bytes)) : NULL;
    if (copy && --copy->holders == 0) {
        tdelete(copy, &tree, compare);
        free(copy);
    }
}
