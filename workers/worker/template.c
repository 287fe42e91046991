#include "workers/worker/template.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/confine.h"
#include "common/heap.h"
#include "common/http.h"
#include "common/lease.h"
#include "common/log.h"
#include "common/loop.h"
#include "common/process.h"
#include "common/tls_shelf.h"
#include "workers/worker/worker.h"

struct forker {
    struct config *config;
    struct store_place *place;
    int rules; /* What confines a worker that has no home; else -1. */
    int64_t rules_made_at;
    int exits; /* A signalfd. */
    struct forked {
        uint64_t worker;
        pid_t pid;
    } * children;
    size_t child_count;
};

static bool prepare(struct forker *forker, struct err *err)
{
    AUTO_BUF json = { 0 };
    if (!buf_read(&json, TEMPLATE_CONFIG_FD, SIZE_MAX) || !lease_attach(TEMPLATE_LEASE_FD)) {
        err_set(err, ERR_FATAL, "internal", "the template is started by turnq serve");
        return false;
    }
    close(TEMPLATE_CONFIG_FD);
    struct config *config = forker->config = config_parse(buf_str(&json), err);
    if (!config)
        return false;
    log_setup("template", (enum log_level)config->log_level);
    forker->place = store_locate(config, err);
    return forker->place && http_setup(config->ca_file, config->timeouts.connect_ms, err);
}

static bool has_stdio_servers(const struct config *config)
{
    for (size_t i = 0; i < config->server_count; i++)
        if (config->servers[i].command)
            return true;
    return false;
}

/* Rules name the files that exist when they are made, so they are made afresh now and then. */
static void refresh_rules(struct forker *forker)
{
    enum { GOOD_FOR_MS = 5000 };
    if (has_stdio_servers(forker->config) || now_ms() < forker->rules_made_at + GOOD_FOR_MS)
        return;
    close(forker->rules);
    forker->rules = confine_rules(forker->config, NULL, true);
    forker->rules_made_at = now_ms();
}

static void start_worker(struct forker *forker, uint64_t worker, int channel)
{
    refresh_rules(forker);
    pid_t parent = getpid(), pid = fork();
    if (pid == 0) {
        sigset_t none;
        sigemptyset(&none);
        process_die_with(parent, SIGKILL);
        sigprocmask(SIG_SETMASK, &none, NULL);
        close(TEMPLATE_CONTROL_FD);
        close(forker->exits);
        if (!confine_enter(forker->rules))
            abort();
        close(forker->rules);
        worker_main(forker->config, forker->place, channel, has_stdio_servers(forker->config));
    }
    if (pid < 0)
        LOG(LOG_ERROR, "cannot fork a worker", LOG_TEXT("cause", strerror(errno)));
    else
        *ARRAY_PUSH(forker->children, forker->child_count) = (struct forked){ worker, pid };
    close(channel);
}

/* Returns false when the dispatcher has no more orders. */
static bool obey(struct forker *forker)
{
    uint64_t worker;
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = { 0 };
    struct msghdr packet = { .msg_iov = &(struct iovec){ &worker, sizeof worker },
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control };
    if (recvmsg(TEMPLATE_CONTROL_FD, &packet, MSG_CMSG_CLOEXEC) != sizeof worker)
        return false;
    if (packet.msg_controllen) {
        int channel;
        memcpy(&channel, CMSG_DATA(&control.header), sizeof channel);
        start_worker(forker, worker, channel);
    }
    for (size_t i = 0; !packet.msg_controllen && i < forker->child_count; i++)
        if (forker->children[i].worker == worker)
            kill(forker->children[i].pid, SIGKILL);
    return true;
}

static void reap(struct forker *forker)
{
    struct signalfd_siginfo info;
    if (read(forker->exits, &info, sizeof info) < 0)
        return;
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        for (size_t i = 0; i < forker->child_count; i++)
            if (forker->children[i].pid == pid)
                forker->children[i] = forker->children[--forker->child_count];
        AUTO_FREE char *how = status ? process_describe(status) : NULL;
        if (how)
            LOG(LOG_WARN, "a worker died", LOG_NUMBER("pid", pid), LOG_TEXT("how", how));
    }
}

int template_main(void)
{
    /* Static, since its workers go on using it. */
    static struct forker forker = { .rules = -1, .rules_made_at = INT32_MIN };
    struct err err;
    prctl(PR_SET_NAME, "turnq-template");
    confine_privileges();
    tls_shelf_open();
    if (!prepare(&forker, &err)) {
        LOG(LOG_ERROR, "the template cannot start", LOG_TEXT("cause", err.message));
        return EXIT_FAILURE;
    }
    heap_prepare_for_forks();
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child, NULL);
    forker.exits = signalfd(-1, &child, SFD_CLOEXEC);
    struct pollfd inputs[] = { { forker.exits, POLLIN, 0 }, { TEMPLATE_CONTROL_FD, POLLIN, 0 } };
    while (poll(inputs, COUNT(inputs), -1) >= 0 || errno == EINTR) {
        if (inputs[0].revents)
            reap(&forker);
        if (inputs[1].revents && !obey(&forker))
            inputs[1].fd = -1;
        if (inputs[1].fd < 0 && forker.child_count == 0)
            break;
    }
    return EXIT_SUCCESS;
}
