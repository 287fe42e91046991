#include "workers/mcp/child.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/loop.h"
#include "workers/mcp/spawn.h"

enum {
    STOP_STEP_MS = 1000,
    READ_BYTES = 64 * 1024,
    LAST_READS = 16, /* Enough for the largest pipe, and no more: its children may write on. */
};

struct mcp_child {
    struct mcp_process process;
    const struct mcp_child_handler *handler;
    void *arg;
    struct event *readable, *writable, *sigchld;
    struct buf backlog;
    size_t written; /* Of the backlog. */
    struct timer stopping;
    int next_signal; /* 0 until it is told to stop. */
};

bool mcp_child_listens(const struct mcp_child *child)
{
    return child->next_signal == 0;
}

size_t mcp_child_backlog(const struct mcp_child *child)
{
    return child->backlog.n - child->written;
}

void mcp_child_stop(struct mcp_child *child)
{
    if (!mcp_child_listens(child))
        return;
    event_del(child->writable);
    shutdown(child->process.input, SHUT_WR);
    child->next_signal = SIGTERM;
    timer_set(&child->stopping, STOP_STEP_MS);
}

static void on_stopping(void *arg)
{
    struct mcp_child *child = arg;
    kill(-child->process.pid, child->next_signal);
    child->next_signal = SIGKILL;
    timer_set(&child->stopping, STOP_STEP_MS);
}

static size_t write_some(struct mcp_child *child, struct str bytes)
{
    ssize_t count = send(child->process.input, bytes.p, bytes.n, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count < 0 && errno != EAGAIN && errno != EINTR)
        mcp_child_stop(child);
    return count > 0 ? (size_t)count : 0;
}

bool mcp_child_write(struct mcp_child *child, struct str bytes)
{
    if (mcp_child_listens(child) && mcp_child_backlog(child) == 0)
        bytes = str_skip(bytes, write_some(child, bytes));
    if (mcp_child_listens(child) && bytes.n) {
        buf_add(&child->backlog, bytes);
        event_add(child->writable, NULL);
    }
    return mcp_child_listens(child);
}

static void on_writable(UNUSED evutil_socket_t fd, UNUSED short what, void *arg)
{
    struct mcp_child *child = arg;
    child->written += write_some(child, str_skip(buf_str(&child->backlog), child->written));
    if (mcp_child_backlog(child) > 0)
        return;
    event_del(child->writable);
    buf_free(&child->backlog);
    child->written = 0;
    child->handler->drained(child->arg);
}

static bool read_some(struct mcp_child *child)
{
    char bytes[READ_BYTES];
    ssize_t count = read(child->process.output, bytes, sizeof bytes);
    if (count > 0) {
        child->handler->output(child->arg, (struct str){ bytes, (size_t)count });
    } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
        event_del(child->readable);
        mcp_child_stop(child);
    }
    return count > 0;
}

static void on_readable(UNUSED evutil_socket_t fd, UNUSED short what, void *arg)
{
    read_some(arg);
}

static void on_sigchld(UNUSED evutil_socket_t signal, UNUSED short what, void *arg)
{
    struct mcp_child *child = arg;
    int status = 0;
    if (waitpid(child->process.pid, &status, WNOHANG) == 0)
        return;
    mcp_child_stop(child);
    for (int i = 0; i < LAST_READS && read_some(child); i++)
        continue;
    event_free(child->readable);
    event_free(child->writable);
    event_free(child->sigchld);
    timer_free(&child->stopping);
    mcp_process_release(&child->process);
    child->handler->exited(child->arg, status);
    buf_free(&child->backlog);
    free(child);
}

struct mcp_child *mcp_child_start(const struct mcp_peer *peer, const struct pairs *settings,
                                  const struct mcp_child_handler *handler, void *arg,
                                  struct err *err)
{
    struct event_base *base = loop_base();
    struct mcp_child *child = xcalloc(1, sizeof *child);
    *child = (struct mcp_child){ .handler = handler, .arg = arg };
    /* First, so that not even the quickest exit is missed. */
    child->sigchld = must(evsignal_new(base, SIGCHLD, on_sigchld, child));
    evsignal_add(child->sigchld, NULL);
    if (!mcp_spawn(&child->process, peer, settings, err)) {
        event_free(child->sigchld);
        free(child);
        return NULL;
    }
    child->readable =
        must(event_new(base, child->process.output, EV_READ | EV_PERSIST, on_readable, child));
    child->writable =
        must(event_new(base, child->process.input, EV_WRITE | EV_PERSIST, on_writable, child));
    event_add(child->readable, NULL);
    timer_init(&child->stopping, on_stopping, child);
    return child;
}
