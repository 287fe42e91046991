/* workers/api/listener.c: accepting connections. When descriptors run short, newcomers wait in the
 * kernel's queue, and some stay free for Redis and for webhooks. */
#include <errno.h>
#include <event2/listener.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/log.h"
#include "common/loop.h"
#include "workers/api/server.h"

enum { KEPT_FREE = 64, PAUSE_MS = 100, COMPLAINT_MS = 60000 };

static struct evhttp *server;
static struct evconnlistener *listener;
static struct timer resuming;

/* The kernel gives out the lowest free descriptor, so that one tells how many are in use. */
static bool has_room(void)
{
    struct rlimit limit;
    int lowest = fcntl(evconnlistener_get_fd(listener), F_DUPFD_CLOEXEC, 0);
    if (lowest < 0)
        return false;
    close(lowest);
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)lowest + KEPT_FREE < limit.rlim_cur;
}

static void pause_accepting(const char *cause)
{
    static int64_t quiet_until;
    if (now_ms() >= quiet_until) {
        LOG(LOG_WARN, "new HTTP connections must wait", LOG_TEXT("cause", cause));
        quiet_until = now_ms() + COMPLAINT_MS;
    }
    evconnlistener_disable(listener);
    timer_set(&resuming, PAUSE_MS);
}

static void resume(UNUSED void *arg)
{
    if (has_room())
        evconnlistener_enable(listener);
    else
        timer_set(&resuming, PAUSE_MS);
}

static void on_failed(UNUSED struct evconnlistener *failed, UNUSED void *arg)
{
    pause_accepting(strerror(errno));
}

static struct bufferevent *on_accepted(UNUSED struct event_base *base, UNUSED void *arg)
{
    if (!has_room())
        pause_accepting("few descriptors are left; raise the limit on open files");
    return connection_accept();
}

bool listener_start(int fd, struct err *err)
{
    struct rlimit limit;
    int yes = 1;
    if (setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes) != 0) /* Which is inherited. */
        return errno == EBADF || err_set(err, ERR_FATAL, "listen", "listen: %s", strerror(errno));
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
    server = must(evhttp_new(loop_base()));
    evhttp_set_timeout(server, IDLE_SECONDS);
    evhttp_set_allowed_methods(server, UINT16_MAX);
    evhttp_set_default_content_type(server, NULL);
    evhttp_set_bevcb(server, on_accepted, NULL);
    evhttp_set_gencb(server, route_dispatch, NULL);
    listener = must(evconnlistener_new(loop_base(), NULL, NULL, LEV_OPT_CLOSE_ON_EXEC, 0, fd));
    evconnlistener_set_error_cb(listener, on_failed);
    must(evhttp_bind_listener(server, listener));
    timer_init(&resuming, resume, NULL);
    return true;
}

void listener_stop(void)
{
    timer_free(&resuming);
    if (listener)
        evconnlistener_disable(listener);
}
