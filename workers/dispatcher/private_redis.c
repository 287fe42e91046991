/* workers/dispatcher/private_redis.c: a Redis of our own, for when none is configured. It listens
 * on a Unix socket in state_dir, asks for a password, and syncs every write before it answers. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/process.h"
#include "common/state.h"
#include "workers/dispatcher/host.h"

enum { LOCK_WAIT_MS = 3000, RESTART_MS = 500 };

static pid_t redis = -1;
static int lock = -1;
static struct timer restart;

static void put_setting(struct buf *conf, const char *name, const char *value)
{
    buf_addf(conf, "%s \"", name);
    for (const char *at = value; *at; at++)
        buf_addf(conf, "\\x%02x", (unsigned char)*at);
    buf_adds(conf, "\"\n");
}

static bool launch(struct err *err)
{
    /* The settings come through a descriptor, which keeps the password out of ps. */
    static const char *const argv[] = { "redis-server", "/proc/self/fd/3", NULL };
    static const char *const inherit[] = { "PATH", NULL };
    AUTO_FREE char *password = state_redis_password(host.config, err);
    AUTO_FREE char *socket = state_redis_socket(host.config);
    AUTO_BUF conf = { 0 };
    if (!password)
        return false;
    put_setting(&conf, "dir", host.config->state_dir);
    put_setting(&conf, "unixsocket", socket);
    put_setting(&conf, "requirepass", password);
    buf_adds(&conf, "port 0\nunixsocketperm 600\nappendonly yes\nappendfsync always\nsave \"\"\n"
                    "maxmemory-policy noeviction\nlogfile redis.log\nloglevel warning\n");
    /* It shares the lock, so that the next serve waits for it even if this one is killed. */
    const int fds[] = { process_memory_file(buf_str(&conf)), lock };
    redis = process_start(
        &(struct process_plan){ argv[0], argv, inherit, fds, COUNT(fds), SIGTERM }, err);
    close(fds[0]);
    return redis > 0 ||
           err_set(err, ERR_FATAL, "spawn",
                   "%s; install Redis 7 or later, or name one in TURNQ_REDIS_URL", err->message);
}

static void relaunch(UNUSED void *arg)
{
    struct err err;
    if (launch(&err))
        return;
    LOG(LOG_ERROR, "cannot restart the private Redis", LOG_TEXT("cause", err.message));
    timer_set(&restart, RESTART_MS);
}

static bool take_lock(struct err *err)
{
    AUTO_FREE char *path = xprintf("%s/redis.lock", host.config->state_dir);
    lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock < 0)
        return err_set(err, ERR_FATAL, "config", "state_dir: %s: %s", path, strerror(errno));
    for (int64_t until = now_ms() + LOCK_WAIT_MS; flock(lock, LOCK_EX | LOCK_NB) != 0;
         usleep(20000))
        if (now_ms() > until)
            return err_set(err, ERR_FATAL, "busy",
                           "another turnq serve is running the private Redis in %s; to run "
                           "several, give them one Redis in TURNQ_REDIS_URL",
                           host.config->state_dir);
    return true;
}

bool private_redis_start(char **previous_host, struct err *err)
{
    if (!state_make_dir(host.config->state_dir, err) || !take_lock(err))
        return false;
    /* Whoever held the lock before is surely dead, so its turns need not wait out its lease. */
    struct buf previous = { 0 };
    buf_read(&previous, lock, 4096);
    *previous_host = previous.p;
    if (ftruncate(lock, 0) != 0 || pwrite(lock, host.id, strlen(host.id), 0) < 0)
        return err_set(err, ERR_FATAL, "config", "state_dir: redis.lock: %s", strerror(errno));
    timer_init(&restart, relaunch, NULL);
    return launch(err);
}

void private_redis_reap(void)
{
    int status;
    if (redis < 0 || waitpid(redis, &status, WNOHANG) <= 0)
        return;
    AUTO_FREE char *how = process_describe(status);
    LOG(LOG_ERROR, "the private Redis died; see redis.log in state_dir", LOG_TEXT("how", how));
    redis = -1;
    timer_set(&restart, RESTART_MS);
}

void private_redis_stop(void)
{
    if (redis < 0)
        return;
    kill(redis, SIGTERM);
    waitpid(redis, NULL, 0);
    redis = -1;
}
