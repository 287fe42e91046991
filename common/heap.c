#include "common/heap.h"

#include <malloc.h>

#include "common/alloc.h"
#include "common/loop.h"

enum { QUIET_MS = 1000, SMALLEST_CHUNK = 32, LARGEST_CACHED = 1024, CACHED_OF_A_SIZE = 7 };

static void *plugs; /* Each holds the address of the one before. */

static void plug(size_t size)
{
    void **hole = must(malloc(size));
    *hole = plugs;
    plugs = hole;
}

void heap_prepare_for_forks(void)
{
    /* A worker that allocated in a hole would copy the whole shared page around it. */
    for (size_t size = 24; size <= LARGEST_CACHED + 8; size += 16)
        for (int i = 0; i < CACHED_OF_A_SIZE; i++)
            plug(size);
    malloc_trim(0);
    struct mallinfo2 heap = mallinfo2();
    for (size_t n = (heap.fordblks - heap.keepcost) / SMALLEST_CHUNK; n > 0; n--)
        plug(sizeof plugs);

    /* Otherwise each request's buffers are unmapped, only to be faulted in again. */
    mallopt(M_MMAP_THRESHOLD, 32 * 1024 * 1024);
    mallopt(M_TRIM_THRESHOLD, 128 * 1024 * 1024);
}

static void trim(UNUSED void *arg)
{
    malloc_trim(0);
}

void heap_trim_soon(void)
{
    static struct timer quiet;
    if (!quiet.event)
        timer_init(&quiet, trim, NULL);
    timer_set(&quiet, QUIET_MS);
}
