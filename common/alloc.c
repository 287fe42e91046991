#include "common/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void *must(void *made)
{
    if (!made) {
        fputs("turnq: out of memory\n", stderr);
        abort();
    }
    return made;
}

void *xcalloc(size_t count, size_t size)
{
    return must(calloc(count ? count : 1, size));
}

void *xrealloc(void *old, size_t count, size_t size)
{
    return must(reallocarray(old, count ? count : 1, size));
}

char *xstrdup(const char *text)
{
    return text ? must(strdup(text)) : NULL;
}

char *xprintf(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text;
    int length = vasprintf(&text, format, args);
    va_end(args);
    return must(length < 0 ? NULL : text);
}

void *array_grow(void *array, size_t count, size_t size)
{
    /* Doubling at each power of two needs no stored capacity. */
    if ((count & (count - 1)) == 0)
        array = xrealloc(array, count * 2, size);
    memset((char *)array + count * size, 0, size);
    return array;
}

void free_slot(void *address_of_pointer)
{
    free(*(void **)address_of_pointer);
}
