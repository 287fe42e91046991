/* workers/dispatcher/resolver.c: Landlock's rules name files, not paths. If the config lies under
 * /etc, a worker cannot read a resolv.conf that has replaced the one it started with, as a DHCP
 * client's does, and could then look up no name. So such a change brings new workers. */
#include <sys/stat.h>

#include "workers/dispatcher/host.h"

static struct {
    const char *path;
    struct timespec changed_at; /* An inode's number may be used again, so it would not tell. */
} files[] = { { .path = "/etc/resolv.conf" }, { .path = "/etc/hosts" } };

void resolver_watch(void)
{
    static bool looked_before;
    bool changed = false;
    for (size_t i = 0; i < COUNT(files); i++) {
        struct stat status = { 0 };
        stat(files[i].path, &status);
        changed |= memcmp(&status.st_ctim, &files[i].changed_at, sizeof status.st_ctim) != 0;
        files[i].changed_at = status.st_ctim;
    }
    struct err err;
    if (changed && looked_before && !host.draining && spawner_start(&err))
        pool_renew();
    looked_before = true;
}
