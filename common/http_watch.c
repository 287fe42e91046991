#include "common/http_watch.h"

#include <poll.h>

#include "common/alloc.h"
#include "common/loop.h"

struct watch {
    struct event *readable, *writable;
    struct timer rest;
    int idle_writes;
};

enum { MOST_IDLE_WRITES = 2, REST_MS = 50 };

static CURLM *multi;
static bool (*drive)(curl_socket_t socket, int events);
static struct timer curl_timer;
static struct watch *writing; /* NULL once curl has changed its mind about it. */

static void end_rest(void *arg)
{
    struct watch *watch = arg;
    watch->idle_writes = 0;
    timer_clear(&watch->rest);
    event_add(watch->writable, NULL);
}

static void on_readable(evutil_socket_t fd, UNUSED short what, void *arg)
{
    struct watch *watch = arg;
    if (watch->idle_writes == MOST_IDLE_WRITES)
        end_rest(watch);
    drive(fd, CURL_CSELECT_IN);
}

/* While an HTTP/2 peer's window is shut, curl 7 still asks to write, and would spin for a whole
 * round trip. So when it has left the room in the socket unused, it waits for the peer. */
static void on_writable(evutil_socket_t fd, UNUSED short what, void *arg)
{
    writing = arg;
    bool took_body = drive(fd, CURL_CSELECT_OUT);
    if (!writing)
        return;
    if (took_body || poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, 0) == 0) {
        writing->idle_writes = 0;
    } else if (++writing->idle_writes == MOST_IDLE_WRITES) {
        event_del(writing->writable);
        timer_set(&writing->rest, REST_MS);
    }
}

static struct watch *watch_new(curl_socket_t fd)
{
    struct watch *watch = xcalloc(1, sizeof *watch);
    watch->readable = must(event_new(loop_base(), fd, EV_READ | EV_PERSIST, on_readable, watch));
    watch->writable = must(event_new(loop_base(), fd, EV_WRITE | EV_PERSIST, on_writable, watch));
    timer_init(&watch->rest, end_rest, watch);
    curl_multi_assign(multi, fd, watch);
    return watch;
}

static void watch_free(struct watch *watch)
{
    if (!watch)
        return;
    event_free(watch->readable);
    event_free(watch->writable);
    timer_free(&watch->rest);
    free(watch);
}

static void set_wanted(struct event *event, bool wanted)
{
    if (wanted)
        event_add(event, NULL);
    else
        event_del(event);
}

static int watch_socket(UNUSED CURL *easy, curl_socket_t fd, int wanted, UNUSED void *arg,
                        void *assigned)
{
    if (assigned == writing)
        writing = NULL;
    if (wanted == CURL_POLL_REMOVE) {
        watch_free(assigned);
        return 0;
    }
    struct watch *watch = assigned ? assigned : watch_new(fd);
    watch->idle_writes = 0;
    timer_clear(&watch->rest);
    set_wanted(watch->readable, wanted & CURL_POLL_IN);
    set_wanted(watch->writable, wanted & CURL_POLL_OUT);
    return 0;
}

static void on_timeout(UNUSED void *arg)
{
    drive(CURL_SOCKET_TIMEOUT, 0);
}

static int set_timeout(UNUSED CURLM *handle, long delay_ms, UNUSED void *arg)
{
    if (delay_ms < 0)
        timer_clear(&curl_timer);
    else
        timer_set(&curl_timer, delay_ms);
    return 0;
}

void http_watch(CURLM *handle, bool (*driver)(curl_socket_t socket, int events))
{
    multi = handle;
    drive = driver;
    timer_init(&curl_timer, on_timeout, NULL);
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, set_timeout);
}
