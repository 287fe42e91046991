/* workers/dispatcher/spawner.c: the dispatcher's side of the template process. A reload starts a
 * new template; the old one stays until its last worker has gone. */
#include <errno.h>
#include <signal.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/lease.h"
#include "common/process.h"
#include "workers/dispatcher/host.h"
#include "workers/worker/template.h"

struct spawner {
    pid_t pid; /* -1 once reaped. */
    int control;
    size_t workers;
    LIST_ENTRY(spawner) link;
};

static LIST_HEAD(, spawner) spawners;
static struct spawner *current;
static int lease = -1;

/* With no more orders to come, a template leaves by itself. */
static void dismiss_if_unused(struct spawner *spawner)
{
    if (spawner == current || spawner->workers > 0)
        return;
    if (spawner->control >= 0)
        close(spawner->control);
    spawner->control = -1;
    if (spawner->pid < 0) {
        LIST_REMOVE(spawner, link);
        free(spawner);
    }
}

static void replace_current(struct spawner *next)
{
    struct spawner *old = current;
    current = next;
    if (old)
        dismiss_if_unused(old);
}

bool spawner_start(struct err *err)
{
    int ends[2];
    if ((lease < 0 && (lease = lease_create()) < 0) ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return err_set(err, ERR_FATAL, "spawn", "cannot start the template: %s", strerror(errno));
    pid_t pid = child_start(CHILD_TEMPLATE, ends[1], lease, err);
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return false;
    }
    struct spawner *spawner = xcalloc(1, sizeof *spawner);
    *spawner = (struct spawner){ .pid = pid, .control = ends[0] };
    LIST_INSERT_HEAD(&spawners, spawner, link);
    replace_current(spawner);
    return true;
}

static bool send_order(const struct spawner *spawner, uint64_t worker, int fd)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof fd)];
    } rights = { .bytes = "" };
    struct msghdr packet = { .msg_iov = &(struct iovec){ &worker, sizeof worker },
                             .msg_iovlen = 1 };
    if (fd >= 0) {
        rights.header.cmsg_len = CMSG_LEN(sizeof fd);
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&rights.header), &fd, sizeof fd);
        packet.msg_control = &rights;
        packet.msg_controllen = sizeof rights;
    }
    return sendmsg(spawner->control, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof worker;
}

struct spawner *spawner_fork(uint64_t worker, int *channel)
{
    struct err err;
    int ends[2];
    if (!current && !spawner_start(&err))
        LOG(LOG_ERROR, "cannot start the template", LOG_TEXT("cause", err.message));
    if (!current || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return NULL;
    bool sent = send_order(current, worker, ends[1]);
    close(ends[1]);
    if (!sent) {
        close(ends[0]);
        return NULL;
    }
    *channel = ends[0];
    current->workers++;
    return current;
}

void spawner_kill(const struct spawner *spawner, uint64_t worker)
{
    send_order(spawner, worker, -1);
}

void spawner_release(struct spawner *spawner)
{
    spawner->workers--;
    dismiss_if_unused(spawner);
}

void spawner_reap(void)
{
    for (struct spawner *spawner = LIST_FIRST(&spawners), *next; spawner; spawner = next) {
        int status;
        next = LIST_NEXT(spawner, link);
        if (spawner->pid < 0 || waitpid(spawner->pid, &status, WNOHANG) <= 0)
            continue;
        AUTO_FREE char *how = process_describe(status);
        if (spawner->control >= 0)
            LOG(LOG_ERROR, "the template died, and its workers with it", LOG_TEXT("how", how));
        spawner->pid = -1;
        if (spawner == current)
            current = NULL;
        dismiss_if_unused(spawner);
    }
}

void spawner_stop(void)
{
    replace_current(NULL);
    struct spawner *spawner;
    LIST_FOREACH(spawner, &spawners, link) {
        if (spawner->pid < 0)
            continue;
        if (spawner->workers > 0)
            kill(spawner->pid, SIGKILL);
        waitpid(spawner->pid, NULL, 0);
        spawner->pid = -1;
    }
}
