#include "common/lease.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/loop.h"

static _Atomic int64_t *until;

static bool map(int fd, int protection)
{
    void *page = mmap(NULL, sizeof *until, protection, MAP_SHARED, fd, 0);
    until = page == MAP_FAILED ? NULL : page;
    return until != NULL;
}

int lease_create(void)
{
    int fd = memfd_create("turnq-lease", MFD_CLOEXEC);
    if (fd >= 0 && (ftruncate(fd, sizeof *until) != 0 || !map(fd, PROT_READ | PROT_WRITE))) {
        close(fd);
        return -1;
    }
    return fd;
}

bool lease_attach(int fd)
{
    bool mapped = map(fd, PROT_READ);
    close(fd);
    return mapped;
}

void lease_extend(int64_t until_ms)
{
    atomic_store(until, until_ms);
}

bool lease_holds(void)
{
    return !until || now_ms() < atomic_load(until);
}
