/* workers/dispatcher/spawner.c: the dispatcher's side of the template process. */
#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/lease.h"
#include "common/process.h"
#include "common/state.h"
#include "workers/dispatcher/host.h"
#include "workers/worker/template.h"

static pid_t template = -1;
static int control = -1, lease = -1;

static bool start_template(struct err *err)
{
    static const char *const argv[] = { "turnq", "template", NULL };
    static const char *const inherit[] = { "PATH",
                                           "LANG",
                                           "TZ",
                                           "LD_LIBRARY_PATH",
                                           "SSL_CERT_FILE",
                                           "SSL_CERT_DIR",
                                           "https_proxy",
                                           "HTTPS_PROXY",
                                           "http_proxy",
                                           "no_proxy",
                                           "NO_PROXY",
                                           "ASAN_OPTIONS",
                                           "UBSAN_OPTIONS",
                                           NULL };
    AUTO_FREE char *redis_url = state_redis_url(host.config, err);
    AUTO_BUF json = { 0 };
    int ends[2];
    if (!redis_url)
        return false;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return err_set(err, ERR_FATAL, "spawn", "socketpair: %s", strerror(errno));
    config_for_workers(host.config, redis_url, &json);
    const int fds[] = { ends[1], process_memory_file(buf_str(&json)), lease };
    template = process_start(
        &(struct process_plan){ "/proc/self/exe", argv, inherit, fds, COUNT(fds), SIGKILL }, err);
    close(fds[0]);
    close(fds[1]);
    close(control);
    control = ends[0];
    return template > 0;
}

bool spawner_start(struct err *err)
{
    lease = lease_create();
    if (lease < 0)
        return err_set(err, ERR_FATAL, "spawn", "memfd_create: %s", strerror(errno));
    return start_template(err);
}

static bool send_order(uint64_t worker, bool kill, int fd)
{
    struct template_order order;
    memset(&order, 0, sizeof order);
    order.worker = worker;
    order.kill = kill;
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof fd)];
    } rights = { .bytes = "" };
    struct msghdr packet = { .msg_iov = &(struct iovec){ &order, sizeof order }, .msg_iovlen = 1 };
    if (fd >= 0) {
        rights.header.cmsg_len = CMSG_LEN(sizeof fd);
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&rights.header), &fd, sizeof fd);
        packet.msg_control = &rights;
        packet.msg_controllen = sizeof rights;
    }
    return sendmsg(control, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof order;
}

int spawner_fork(uint64_t worker)
{
    struct err err;
    int ends[2];
    if (template <0 && !start_template(&err)) {
        LOG(LOG_ERROR, "cannot start the template", LOG_TEXT("cause", err.message));
        return -1;
    }
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    bool sent = send_order(worker, false, ends[1]);
    close(ends[1]);
    if (!sent)
        close(ends[0]);
    return sent ? ends[0] : -1;
}

void spawner_kill(uint64_t worker)
{
    send_order(worker, true, -1);
}

void spawner_reap(void)
{
    int status;
    if (template <0 || waitpid(template, &status, WNOHANG) <= 0)
        return;
    AUTO_FREE char *how = process_describe(status);
    LOG(LOG_ERROR, "the template died, and its workers with it", LOG_TEXT("how", how));
    template = -1;
}

void spawner_stop(void)
{
    if (template <0)
        return;
    close(control);
    control = -1;
    if (pool_load().workers > 0) /* Else it leaves by itself, once it has reaped the last. */
        kill(template, SIGKILL);
    waitpid(template, NULL, 0);
    template = -1;
}
