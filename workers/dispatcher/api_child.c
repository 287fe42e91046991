/* workers/dispatcher/api_child.c: keeping the api process running, and telling it how things are.
 * The listening socket is ours, so that no connection is refused while that process is replaced. */
#include <errno.h>
#include <netdb.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/process.h"
#include "workers/dispatcher/host.h"
#include "workers/worker/channel.h"

enum { RESTART_MS = 500, REPORT_MS = 200, MOST_WAITING = 8 * 1024 * 1024 };

static pid_t pid = -1;
static int listener = -1;
static struct channel *channel;
static struct buf reports; /* Gathered, so that a busy host does not wake it for every turn. */
static struct timer restart, reporting;

static bool listen_on(const char *address, struct err *err)
{
    struct redis_node node;
    redis_node_parse(str_of(address), 0, &node);
    AUTO_FREE char *name = node.host;
    struct addrinfo *found = NULL, wanted = { .ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM };
    int problem = getaddrinfo(name, strrchr(address, ':') + 1, &wanted, &found);
    if (problem)
        return err_set(err, ERR_FATAL, "config", "listen: %s: %s", address, gai_strerror(problem));
    listener = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool good = evutil_make_listen_socket_reuseable(listener) == 0 &&
                bind(listener, found->ai_addr, found->ai_addrlen) == 0 &&
                listen(listener, SOMAXCONN) == 0;
    if (!good) {
        err_set(err, ERR_FATAL, "listen", "listen: %s: %s", address, strerror(errno));
        close(listener);
        listener = -1;
    }
    freeaddrinfo(found);
    return good;
}

static void ignore(UNUSED void *arg, UNUSED struct str kind, UNUSED struct str body)
{
}

static void hang_up(UNUSED void *arg)
{
    if (channel)
        channel_close(channel);
    channel = NULL;
}

static bool launch(struct err *err)
{
    static const struct channel_handler handler = { ignore, hang_up };
    int ends[2];
    if (listener < 0 && !host.config->api.webhook_url && !host.config->api.otlp_url)
        return true;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return err_set(err, ERR_FATAL, "spawn", "cannot start the api: %s", strerror(errno));
    pid = child_start(CHILD_API, ends[1], listener, err);
    close(ends[1]);
    hang_up(NULL);
    channel = channel_open(ends[0], &handler, NULL);
    return pid > 0;
}

static void relaunch(UNUSED void *arg)
{
    struct err err;
    if (pid > 0 || launch(&err))
        return;
    LOG(LOG_ERROR, "cannot start the api", LOG_TEXT("cause", err.message));
    timer_set(&restart, RESTART_MS);
}

static void send_reports(UNUSED void *arg)
{
    if (channel && reports.n && channel_backlog(channel) < MOST_WAITING)
        channel_send_lines(channel, buf_str(&reports));
    buf_free(&reports);
}

bool api_child_start(struct err *err)
{
    const struct api_config *api = &host.config->api;
    timer_init(&restart, relaunch, NULL);
    timer_init(&reporting, send_reports, NULL);
    if (api->listen && !listen_on(api->listen, err)) {
        if (!api->listen_is_default)
            return false;
        LOG(LOG_WARN, "no HTTP on this host; set listen to a free port",
            LOG_TEXT("cause", err->message));
    }
    return launch(err);
}

char *api_child_address(void)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    char name[NI_MAXHOST], port[NI_MAXSERV];
    if (listener < 0 || getsockname(listener, (struct sockaddr *)&address, &size) != 0 ||
        getnameinfo((struct sockaddr *)&address, size, name, sizeof name, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return NULL;
    return xprintf(strchr(name, ':') ? "[%s]:%s" : "%s:%s", name, port);
}

bool api_child_runs(void)
{
    return channel != NULL;
}

void api_child_report(struct str report)
{
    if (reports.n == 0)
        timer_set(&reporting, REPORT_MS);
    channel_add_line(&reports, "report", report);
}

void api_child_tell_health(struct str about)
{
    if (channel && channel_backlog(channel) < MOST_WAITING)
        channel_send(channel, "health", about);
}

void api_child_reap(void)
{
    int status;
    if (pid < 0 || waitpid(pid, &status, WNOHANG) <= 0)
        return;
    AUTO_FREE char *how = process_describe(status);
    LOG(LOG_ERROR, "the api process died", LOG_TEXT("how", how));
    pid = -1;
    timer_set(&restart, RESTART_MS);
}

void api_child_stop(void)
{
    enum { PATIENCE_MS = 2000 };
    send_reports(NULL);
    hang_up(NULL);
    for (int64_t until = now_ms() + PATIENCE_MS; pid > 0 && waitpid(pid, NULL, WNOHANG) == 0;
         usleep(2000))
        if (now_ms() > until)
            kill(pid, SIGKILL);
    pid = -1;
}

void api_child_replace(void)
{
    api_child_stop();
    relaunch(NULL);
}
