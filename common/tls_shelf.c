#include "common/tls_shelf.h"

#include <openssl/crypto.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "common/alloc.h"

static max_align_t shelf[256 * 1024 / sizeof(max_align_t)]; /* Nothing on it is ever reused. */
static size_t used;
static bool closed;

/* By the file that allocates it. Should OpenSSL rename these, workers only grow a little. */
static bool is_written_to(const char *file)
{
    static const char *const makers[] = { "_meth.c",    "evp_enc.c", "digest.c", "signature.c",
                                          "exchange.c", "rands/",    "ciphers/", "threads_" };
    for (size_t i = 0; file && i < COUNT(makers); i++)
        if (strstr(file, makers[i]))
            return true;
    return false;
}

static size_t offset_of(const void *bytes)
{
    return (uintptr_t)bytes - (uintptr_t)shelf;
}

static void *allocate(size_t size, const char *file, UNUSED int line)
{
    size_t units = size / sizeof *shelf + 1;
    if (closed || units > COUNT(shelf) - used || !is_written_to(file))
        return malloc(size);
    used += units;
    return &shelf[used - units];
}

static void *reallocate(void *old, size_t size, UNUSED const char *file, UNUSED int line)
{
    if (offset_of(old) >= sizeof shelf)
        return realloc(old, size);
    size_t at_most = sizeof shelf - offset_of(old);
    return memcpy(xcalloc(size, 1), old, size < at_most ? size : at_most);
}

static void release(void *bytes, UNUSED const char *file, UNUSED int line)
{
    if (offset_of(bytes) >= sizeof shelf)
        free(bytes);
}

void tls_shelf_open(void)
{
    CRYPTO_set_mem_functions(allocate, reallocate, release);
}

void tls_shelf_close(void)
{
    closed = true;
}
