/* workers/dispatcher/erasure.c: this host's part when a user is erased: their worker and files. */
#include <dirent.h>
#include <fcntl.h>
#include <sys/queue.h>
#include <sys/stat.h>

#include "common/home.h"
#include "workers/dispatcher/host.h"

/* The user's stdio servers have this long to exit, and may write until they do. */
enum { SERVERS_GONE_MS = 3000, FOLDERS_AT_ONCE = 200 };

struct second_pass {
    char *folder;
    struct timer due;
    LIST_ENTRY(second_pass) link;
};

static LIST_HEAD(, second_pass) passes;

static void drop_pass(struct second_pass *pass)
{
    LIST_REMOVE(pass, link);
    timer_free(&pass->due);
    free(pass->folder);
    free(pass);
}

static void on_due(void *arg)
{
    struct second_pass *pass = arg;
    home_remove(host.config->state_dir, pass->folder);
    drop_pass(pass);
}

void erasure_begin(const char *folder)
{
    pool_erase(folder);
    home_remove(host.config->state_dir, folder);
    struct second_pass *pass = xcalloc(1, sizeof *pass);
    pass->folder = xstrdup(folder);
    timer_init(&pass->due, on_due, pass);
    timer_set(&pass->due, SERVERS_GONE_MS);
    LIST_INSERT_HEAD(&passes, pass, link);
}

void erasure_spare(const char *folder)
{
    for (struct second_pass *pass = LIST_FIRST(&passes), *next; pass; pass = next) {
        next = LIST_NEXT(pass, link);
        if (strcmp(pass->folder, folder) == 0)
            drop_pass(pass);
    }
}

/* Where the file system keeps no birth time, the last change is the nearest that is not earlier. */
static int64_t made_at(const char *path)
{
    struct statx status = { 0 };
    statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BTIME | STATX_MTIME, &status);
    struct statx_timestamp at = status.stx_mask & STATX_BTIME ? status.stx_btime : status.stx_mtime;
    return at.tv_sec * 1000 + at.tv_nsec / 1000000;
}

static void on_erased(UNUSED void *arg, struct str json, UNUSED const struct err *err)
{
    JSON_EACH(item, json) {
        AUTO_FREE char *folder = json_strdup(item.key);
        AUTO_FREE char *path = xprintf("%s/homes/%s", host.config->state_dir, folder);
        if (made_at(path) <= json_int(item.value, 0)) /* A later one is the returning user's. */
            home_remove(host.config->state_dir, folder);
    }
}

void erasure_catch_up(void)
{
    AUTO_FREE char *homes = xprintf("%s/homes", host.config->state_dir);
    struct dirent **entries = NULL;
    int count = scandir(homes, &entries, NULL, NULL);
    for (int first = 0; first < count; first += FOLDERS_AT_ONCE) {
        struct str folders[FOLDERS_AT_ONCE];
        size_t some = 0;
        for (int i = first; i < count && some < FOLDERS_AT_ONCE; i++)
            folders[some++] = str_of(entries[i]->d_name);
        store_erased(host.store, folders, some, on_erased, NULL);
    }
    while (count > 0)
        free(entries[--count]);
    free(entries);
}
