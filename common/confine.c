/* common/confine.c: Landlock can only allow, so to hide a path we allow every sibling of it and of
 * each folder above it. Those folders themselves can then take no new files. */
#include "common/confine.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Not every system's headers have these two. */
#define MOVE_BETWEEN_FOLDERS (1ULL << 13)
#define TRUNCATE (1ULL << 14)

#define ON_FILES                                                                                   \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_READ_FILE |   \
     TRUNCATE)

struct rules {
    int fd;
    uint64_t handled;
    char *hidden[2]; /* state_dir, then the config file; either may be NULL. */
};

static long landlock_version(void)
{
    return syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

bool confine_is_available(void)
{
    return landlock_version() > 0;
}

void confine_privileges(void)
{
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

static void allow(const struct rules *rules, const char *path, uint64_t access)
{
    struct stat status;
    int fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return;
    if (fstat(fd, &status) == 0 &&
        !S_ISLNK(status.st_mode)) { /* A link's target has its own rule. */
        struct landlock_path_beneath_attr rule = {
            access & rules->handled & (S_ISDIR(status.st_mode) ? ~0ULL : ON_FILES), fd
        };
        syscall(SYS_landlock_add_rule, rules->fd, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
    }
    close(fd);
}

static bool is_above(const char *folder, const char *path)
{
    return path && str_starts(str_of(path), folder) && path[strlen(folder)] == '/';
}

/* `folder` is "" for the root. */
static void allow_around(const struct rules *rules, const char *folder)
{
    DIR *listing = opendir(*folder ? folder : "/");
    if (!is_above(folder, rules->hidden[0]))
        allow(rules, *folder ? folder : "/", LANDLOCK_ACCESS_FS_READ_DIR);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        AUTO_FREE char *path = xprintf("%s/%s", folder, entry->d_name);
        if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..") ||
            str_is(str_of(rules->hidden[0]), path) || str_is(str_of(rules->hidden[1]), path))
            continue;
        if (is_above(path, rules->hidden[0]) || is_above(path, rules->hidden[1]))
            allow_around(rules, path);
        else
            allow(rules, path, ~0ULL);
    }
    if (listing)
        closedir(listing);
}

int confine_rules(const struct config *config, const char *home, bool may_list)
{
    long version = landlock_version();
    if (version <= 0)
        return -1;
    struct rules rules = { .handled = MOVE_BETWEEN_FOLDERS - 1 };
    rules.handled |= (version >= 2 ? MOVE_BETWEEN_FOLDERS : 0) | (version >= 3 ? TRUNCATE : 0);
    if (may_list)
        rules.handled &= ~LANDLOCK_ACCESS_FS_READ_DIR;
    struct landlock_ruleset_attr kinds = { .handled_access_fs = rules.handled };
    rules.fd = (int)syscall(SYS_landlock_create_ruleset, &kinds, sizeof kinds, 0);
    if (rules.fd < 0)
        abort(); /* Out of descriptors or memory: going on would mean going unconfined. */
    rules.hidden[0] = realpath(config->state_dir, NULL);
    rules.hidden[1] = config->path ? realpath(config->path, NULL) : NULL;
    allow_around(&rules, "");
    if (home)
        allow(&rules, home, ~0ULL);
    free(rules.hidden[0]);
    free(rules.hidden[1]);
    return rules.fd;
}

bool confine_enter(int rules)
{
    return rules < 0 || (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                         syscall(SYS_landlock_restrict_self, rules, 0) == 0);
}
