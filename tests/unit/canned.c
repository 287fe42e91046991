#include "tests/unit/canned.h"

#include <arpa/inet.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <signal.h>

#include "common/loop.h"
#include "tests/unit/spelling.h"

static struct canned server;
static const struct canned_reply *script, *current;
static size_t script_length;
static bool stops;
static struct evconnlistener *listener;
static struct bufferevent *answering;
static struct timer repeater;

static void hang_up(struct bufferevent *connection)
{
    if (connection == answering)
        timer_clear(&repeater);
    bufferevent_free(connection);
}

static void repeat(UNUSED void *arg)
{
    bufferevent_write(answering, current->then_repeat, strlen(current->then_repeat));
    timer_set(&repeater, 2);
}

static bool take_request(struct evbuffer *input)
{
    struct str all = { (char *)evbuffer_pullup(input, -1), evbuffer_get_length(input) };
    const char *blank = memmem(all.p, all.n, "\r\n\r\n", 4);
    if (!blank)
        return false;
    buf_set(&server.head, (struct str){ all.p, (size_t)(blank + 4 - all.p) });
    const char *length = strcasestr(server.head.p, "\ncontent-length:");
    struct str body = str_skip(all, server.head.n);
    if (length && body.n < strtoul(strchr(length, ':') + 1, NULL, 10))
        return false;
    buf_set(&server.body, body);
    evbuffer_drain(input, all.n);
    return true;
}

static void on_read(struct bufferevent *connection, UNUSED void *arg)
{
    static const struct canned_reply unscripted = { .then_close = true };
    if (!take_request(bufferevent_get_input(connection)))
        return;
    current = server.requests < script_length ? &script[server.requests] : &unscripted;
    server.requests++;
    answering = connection;
    if (stops)
        loop_stop();
    if (current->bytes)
        bufferevent_write(connection, current->bytes, strlen(current->bytes));
    else if (current->then_close)
        hang_up(connection);
    if (current->then_repeat)
        timer_set(&repeater, 2);
}

static void on_written(struct bufferevent *connection, UNUSED void *arg)
{
    if (connection == answering && current->then_close)
        hang_up(connection);
}

static void on_closed(struct bufferevent *connection, UNUSED short what, UNUSED void *arg)
{
    hang_up(connection);
}

static void on_accept(UNUSED struct evconnlistener *from, evutil_socket_t fd,
                      UNUSED struct sockaddr *peer, UNUSED int length, UNUSED void *arg)
{
    struct bufferevent *connection =
        must(bufferevent_socket_new(loop_base(), fd, BEV_OPT_CLOSE_ON_FREE));
    bufferevent_setcb(connection, on_read, on_written, on_closed, NULL);
    bufferevent_enable(connection, EV_READ);
    server.connections++;
}

static struct sockaddr_in address = { .sin_family = AF_INET };

const struct canned *canned_start(const struct canned_reply *replies, size_t count,
                                  bool stop_on_request)
{
    signal(SIGPIPE, SIG_IGN);
    script = replies;
    script_length = count;
    stops = stop_on_request;
    timer_init(&repeater, repeat, NULL);
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    listener = must(evconnlistener_new_bind(loop_base(), on_accept, NULL, LEV_OPT_CLOSE_ON_FREE, -1,
                                            (struct sockaddr *)&address, (int)size));
    getsockname(evconnlistener_get_fd(listener), (struct sockaddr *)&address, &size);
    snprintf(server.url, sizeof server.url, "http://127.0.0.1:%d", ntohs(address.sin_port));
    return &server;
}

void canned_refuse(void)
{
    evconnlistener_free(listener);
    int holder = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert_int_eq(bind(holder, (struct sockaddr *)&address, sizeof address), 0);
}

const char *canned_response(int status, const char *headers, const char *body)
{
    return spell("HTTP/1.1 %d Canned\r\n%sContent-Length: %zu\r\n\r\n%s", status, headers,
                 strlen(body), body);
}
