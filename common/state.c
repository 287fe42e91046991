#include "common/state.h"

#include <errno.h>
#include <event2/http.h>
#include <fcntl.h>
#include <libgen.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static bool fail(struct err *err, const char *path)
{
    return err_set(err, ERR_FATAL, "config", "state_dir: %s: %s", path, strerror(errno));
}

bool state_make_dir(const char *path, struct err *err)
{
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *part = str_dup((struct str){ path, (size_t)(end - path) });
        if (mkdir(part, 0700) != 0 && errno != EEXIST)
            return fail(err, part);
    }
    return true;
}

/* Written aside and then moved into place, so that it is whole or absent. Unless it is to replace
 * what is there, the first of two processes that start together wins. */
static bool place_file(const char *path, struct str bytes, bool replace)
{
    AUTO_FREE char *draft = xprintf("%s.XXXXXX", path);
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return false;
    bool placed = write(fd, bytes.p, bytes.n) == (ssize_t)bytes.n && fsync(fd) == 0 &&
                  (replace ? rename(draft, path) == 0 : link(draft, path) == 0 || errno == EEXIST);
    close(fd);
    unlink(draft);
    AUTO_FREE char *copy = xstrdup(path);
    int folder = open(dirname(copy), O_RDONLY | O_CLOEXEC);
    placed = placed && fsync(folder) == 0;
    close(folder);
    return placed;
}

static bool create_secret(const char *path)
{
    unsigned char random[32];
    char line[sizeof random * 2 + 1];
    randombytes_buf(random, sizeof random);
    sodium_bin2hex(line, sizeof line, random, sizeof random);
    line[sizeof line - 1] = '\n';
    return place_file(path, (struct str){ line, sizeof line }, false);
}

bool state_replace(const struct config *config, const char *name, struct str bytes, struct err *err)
{
    AUTO_FREE char *path = xprintf("%s/%s", config->state_dir, name);
    return place_file(path, bytes, true) || fail(err, path);
}

char *state_secret(const struct config *config, const char *name, struct err *err)
{
    if (!state_make_dir(config->state_dir, err))
        return NULL;
    AUTO_FREE char *path = xprintf("%s/%s", config->state_dir, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT && create_secret(path))
        fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO(buf_wipe) struct buf text = { 0 };
    bool readable = (fd >= 0 && buf_read(&text, fd, 4096)) || fail(err, path);
    if (fd >= 0)
        close(fd);
    struct str secret = str_trim(str_without_bom(buf_str(&text)));
    if (readable && !secret.n)
        err_set(err, ERR_FATAL, "config",
                "state_dir: %s is empty; restore it, or remove it to have a new one made", path);
    return readable && secret.n ? str_dup(secret) : NULL;
}

char *state_redis_socket(const struct config *config)
{
    return xprintf("%s/redis.sock", config->state_dir);
}

char *state_redis_password(const struct config *config, struct err *err)
{
    return state_secret(config, "redis.password", err);
}

bool state_redis_is_held(const struct config *config)
{
    AUTO_FREE char *path = xprintf("%s/redis.lock", config->state_dir);
    int lock = open(path, O_RDONLY | O_CLOEXEC);
    bool held = lock >= 0 && flock(lock, LOCK_SH | LOCK_NB) != 0;
    if (lock >= 0)
        close(lock);
    return held;
}

char *state_redis_url(const struct config *config, struct err *err)
{
    if (config->redis)
        return xstrdup(config->redis);
    AUTO_FREE char *password = state_redis_password(config, err);
    AUTO_FREE char *socket = state_redis_socket(config);
    AUTO_FREE char *path = must(evhttp_uriencode(socket + 1, -1, 0));
    return password ? xprintf("unix://:%s@/%s", password, path) : NULL;
}
