#include "common/redis/wire.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <sys/un.h>

#include "common/loop.h"
#include "common/stream.h"

enum { NEXT_ADDRESS_SECONDS = 2 }; /* For one that is silent, as a dead host or a lost route is. */

struct wire {
    const struct wire_handler *handler;
    void *arg;
    char *host;
    SSL_CTX *tls;
    struct addrinfo *addresses, *untried;
    struct bufferevent *stream;
    redisReader *reader;
    struct timer failing; /* Reports `cause` from the loop. */
    const char *cause;
    int64_t last_activity;
    bool connected, reading, closed;
};

static void report_failure(void *arg)
{
    struct wire *wire = arg;
    wire->handler->failed(wire->arg, ERR_TRANSIENT, wire->cause);
}

static void fail_soon(struct wire *wire, const char *cause)
{
    wire->cause = cause;
    timer_set(&wire->failing, 0);
}

static void feed_reader(struct wire *wire)
{
    struct evbuffer *input = bufferevent_get_input(wire->stream);
    size_t length = evbuffer_get_length(input);
    redisReaderFeed(wire->reader, (char *)evbuffer_pullup(input, -1), length);
    evbuffer_drain(input, length);
    /* libevent reads 4 KiB to a turn of the loop, which is slow going for a long history. */
    static char more[64 * 1024]; /* On the stack, its probes would touch every page. */
    ssize_t got = length < 4096 || wire->tls
                      ? 0
                      : recv(bufferevent_getfd(wire->stream), more, sizeof more, MSG_DONTWAIT);
    if (got > 0)
        redisReaderFeed(wire->reader, more, (size_t)got);
}

static void on_readable(UNUSED struct bufferevent *stream, void *arg)
{
    struct wire *wire = arg;
    wire->last_activity = now_ms();
    feed_reader(wire);
    wire->reading = true;
    for (void *reply; !wire->closed;) {
        if (redisReaderGetReply(wire->reader, &reply) != REDIS_OK)
            wire->handler->failed(wire->arg, ERR_FATAL, "it does not speak Redis's protocol");
        else if (reply)
            wire->handler->reply(wire->arg, reply);
        else
            break;
    }
    wire->reading = false;
    if (wire->closed)
        wire_close(wire);
}

/* The kernel takes a small write even if nobody is listening; only a backlog that moves counts. */
static void on_written(struct bufferevent *stream, void *arg)
{
    if (evbuffer_get_length(bufferevent_get_output(stream)) > 0)
        ((struct wire *)arg)->last_activity = now_ms();
}

/* Did one end turn the other down? A connection that merely breaks is worth another try. */
static bool explain_tls_refusal(const struct wire *wire, struct buf *cause)
{
    long verdict = SSL_get_verify_result(bufferevent_openssl_get_ssl(wire->stream));
    unsigned long error = bufferevent_get_openssl_error(wire->stream);
    int reason = ERR_GET_LIB(error) == ERR_LIB_SSL ? ERR_GET_REASON(error) : 0;
    if (verdict != X509_V_OK)
        buf_addf(cause, "its certificate is refused: %s; check the host's name and ca_file",
                 X509_verify_cert_error_string(verdict));
    else if (reason > SSL_AD_REASON_OFFSET && ERR_reason_error_string(error)) /* Its alert. */
        buf_addf(cause, "it refuses our TLS: %s; check cert_file and key_file",
                 ERR_reason_error_string(error));
    else if (reason && reason != SSL_R_UNEXPECTED_EOF_WHILE_READING && !wire->connected)
        buf_adds(cause, "the TLS handshake failed; is that its TLS port?");
    return cause->n > 0;
}

static void try_next_address(struct wire *wire);

static void on_event(struct bufferevent *stream, short what, void *arg)
{
    struct wire *wire = arg;
    int error = EVUTIL_SOCKET_ERROR();
    AUTO_BUF refusal = { 0 };
    if (what & BEV_EVENT_CONNECTED) {
        wire->connected = true;
        bufferevent_set_timeouts(stream, NULL, NULL);
        wire->handler->connected(wire->arg);
    } else if (wire->tls && explain_tls_refusal(wire, &refusal)) {
        wire->handler->failed(wire->arg, ERR_FATAL, refusal.p);
    } else if (!wire->connected && wire->untried) {
        try_next_address(wire);
    } else {
        bool closed = what & BEV_EVENT_EOF || !error || error == EAGAIN || error == EINPROGRESS;
        wire->handler->failed(wire->arg, ERR_TRANSIENT,
                              closed ? "it closed the connection" : strerror(error));
    }
}

static struct bufferevent *new_stream(const struct wire *wire, int fd)
{
    if (!wire->tls)
        return bufferevent_socket_new(loop_base(), fd, BEV_OPT_CLOSE_ON_FREE);
    SSL *ssl = must(SSL_new(wire->tls));
    if (!X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), wire->host)) {
        SSL_set1_host(ssl, wire->host);
        SSL_set_tlsext_host_name(ssl, wire->host);
    }
    return bufferevent_openssl_socket_new(loop_base(), fd, ssl, BUFFEREVENT_SSL_CONNECTING,
                                          BEV_OPT_CLOSE_ON_FREE);
}

static void connect_to(struct wire *wire, const struct sockaddr *address, socklen_t size)
{
    if (wire->stream)
        bufferevent_free(wire->stream);
    wire->stream = NULL;
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (connect(fd, address, size) != 0 && errno != EINPROGRESS)) {
        wire->cause = strerror(errno);
        evutil_closesocket(fd);
        return;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    wire->stream = must(new_stream(wire, fd));
    bufferevent_setcb(wire->stream, on_readable, on_written, on_event, wire);
    bufferevent_set_max_single_write(wire->stream, 256 * 1024);
    bufferevent_setwatermark(wire->stream, EV_WRITE, SIZE_MAX, 0); /* Hear of every write. */
    if (!wire->tls)
        bufferevent_socket_connect(wire->stream, NULL, 0);
    bufferevent_enable(wire->stream, EV_READ);
}

static void try_next_address(struct wire *wire)
{
    do {
        connect_to(wire, wire->untried->ai_addr, wire->untried->ai_addrlen);
        wire->untried = wire->untried->ai_next;
    } while (!wire->stream && wire->untried);
    const struct timeval patience = { .tv_sec = NEXT_ADDRESS_SECONDS };
    wire->last_activity = now_ms();
    if (!wire->stream)
        fail_soon(wire, wire->cause);
    else if (wire->untried)
        bufferevent_set_timeouts(wire->stream, &patience, &patience);
}

struct wire *wire_open(const struct redis_node *node, SSL_CTX *tls,
                       const struct wire_handler *handler, void *arg)
{
    struct wire *wire = xcalloc(1, sizeof *wire);
    *wire = (struct wire){ handler, arg, xstrdup(node->host), tls, .last_activity = now_ms() };
    wire->reader = must(redisReaderCreate());
    timer_init(&wire->failing, report_failure, wire);
    if (node->port == 0) {
        struct sockaddr_un path = { .sun_family = AF_UNIX };
        strncpy(path.sun_path, node->host, sizeof path.sun_path - 1);
        connect_to(wire, (struct sockaddr *)&path, sizeof path);
        if (!wire->stream)
            fail_soon(wire, wire->cause);
        return wire;
    }
    AUTO_FREE char *port = xprintf("%d", node->port);
    int problem = getaddrinfo(node->host, port, &(struct addrinfo){ .ai_socktype = SOCK_STREAM },
                              &wire->addresses);
    wire->untried = wire->addresses;
    if (problem)
        fail_soon(wire, gai_strerror(problem));
    else
        try_next_address(wire);
    return wire;
}

void wire_send(struct wire *wire, struct str bytes)
{
    if (wire->tls)
        bufferevent_write(wire->stream, bytes.p, bytes.n);
    else
        stream_write(wire->stream, bytes);
}

int64_t wire_last_activity(const struct wire *wire)
{
    return wire->last_activity;
}

void wire_close(struct wire *wire)
{
    if (!wire)
        return;
    wire->closed = true;
    if (wire->reading)
        return; /* on_readable() finishes this. */
    if (wire->stream)
        bufferevent_free(wire->stream);
    if (wire->addresses)
        freeaddrinfo(wire->addresses);
    redisReaderFree(wire->reader);
    timer_free(&wire->failing);
    free(wire->host);
    free(wire);
}
