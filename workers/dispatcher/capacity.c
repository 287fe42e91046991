#include "workers/dispatcher/capacity.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/text.h"

enum {
    WORKER_BYTES = 2 * 1024 * 1024, /* About thrice what one takes mid-stream. */
    SPARE_DESCRIPTORS = 64,
};

int64_t capacity_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

static int64_t memory_bytes(void)
{
    int64_t machine = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    AUTO_BUF text = { 0 };
    int fd = open("/sys/fs/cgroup/memory.max", O_RDONLY | O_CLOEXEC);
    int64_t container = fd >= 0 && buf_read(&text, fd, 64) ? strtoll(text.p, NULL, 10) : 0;
    if (fd >= 0)
        close(fd);
    return container > 0 && container < machine ? container : machine;
}

int64_t capacity_workers(void)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max < 1 << 20 ? files.rlim_max : 1 << 20;
    setrlimit(RLIMIT_NOFILE, &files);
    int64_t by_files = (int64_t)files.rlim_cur - SPARE_DESCRIPTORS,
            by_memory = memory_bytes() / WORKER_BYTES;
    return by_files < by_memory ? by_files : by_memory;
}
