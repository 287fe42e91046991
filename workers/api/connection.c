/* workers/api/connection.c: evhttp reads a whole request before it shows us any of it, and has one
 * size limit for friend and stranger. So we look at the bytes as they arrive, just before it does,
 * and take away those of a request that we refuse. */
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <sys/socket.h>

#include "common/loop.h"
#include "workers/api/server.h"

enum {
    LONGEST_HEAD = 32 * 1024,
    LONGEST_STRANGERS_BODY = 4096, /* No route that is open to strangers reads one. */
    SLACK = 64 * 1024,             /* For the framing of chunks, and the next request's start. */
    STRANGERS_PATIENCE_MS = 30000,
    STALL_SECONDS = 5,  /* With the socket's buffers full, in a reply that lingers. */
    FAREWELL_MS = 5000, /* A client that is still sending reads no refusal until it has done. */
};

enum phase { READING_HEAD, READING_BODY, REPLYING, REFUSED };

struct connection {
    struct bufferevent *stream;
    struct request *request;
    enum phase phase;
    int64_t since; /* The request's first byte, or the refusal. */
    size_t received, declared;
    bool trusted, lingering;
};

static void refuse(struct connection *connection, const char *status, const char *code,
                   const char *message)
{
    int fd = bufferevent_getfd(connection->stream);
    AUTO_BUF body = { 0 };
    put_error(&body, code, message);
    AUTO_FREE char *response =
        xprintf("HTTP/1.1 %s\r\n%sContent-Type: application/json\r\nContent-Length: %zu\r\n"
                "Connection: close\r\n\r\n%s",
                status, str_starts(str_of(status), "401") ? "WWW-Authenticate: Bearer\r\n" : "",
                body.n, body.p);
    send(fd, response, strlen(response), MSG_NOSIGNAL);
    shutdown(fd, SHUT_WR);
    connection->phase = REFUSED;
    connection->since = now_ms();
}

static struct str header_value(struct str line, const char *name)
{
    size_t length = strlen(name);
    bool found = line.n >= length && strncasecmp(line.p, name, length) == 0;
    return found ? str_trim(str_skip(line, length)) : NO_STR;
}

/* evhttp takes each line once it is whole, so the input starts with the first that is new. */
static void read_head(struct connection *connection, struct evbuffer *input)
{
    struct str rest = { (const char *)evbuffer_pullup(input, -1), evbuffer_get_length(input) };
    for (const char *end; rest.n && (end = memchr(rest.p, '\n', rest.n));) {
        struct str line = { rest.p, (size_t)(end - rest.p) };
        rest = str_skip(rest, line.n + 1);
        if (line.n == 0 || str_is(line, "\r")) {
            if (connection->received - rest.n <= LONGEST_HEAD) {
                connection->phase = READING_BODY;
                connection->received = rest.n;
            }
            return;
        }
        struct str length = header_value(line, "Content-Length:");
        if (length.n)
            connection->declared = strtoull(length.p, NULL, 10);
        connection->trusted |= bears_api_token(header_value(line, "Authorization:"));
    }
}

static void check_limits(struct connection *connection)
{
    size_t most = connection->trusted ? JOB_MAX_BYTES : LONGEST_STRANGERS_BODY;
    bool too_large = connection->phase == READING_BODY &&
                     (connection->declared > most || connection->received > most + SLACK);
    if (connection->phase == READING_HEAD && connection->received > LONGEST_HEAD)
        refuse(connection, "431 Request Header Fields Too Large", "too_large",
               "the URL and the headers may have 32 KiB");
    else if (too_large && connection->trusted)
        refuse(connection, "413 Content Too Large", "too_large", "a body may have 32 MiB");
    else if (too_large)
        refuse(connection, "401 Unauthorized", "unauthorized",
               "send the api_token as Authorization: Bearer TOKEN");
    else if (!connection->trusted && now_ms() - connection->since > STRANGERS_PATIENCE_MS)
        refuse(connection, "408 Request Timeout", "timeout", "the request took too long to come");
}

static void inspect(struct connection *connection, size_t added)
{
    struct evbuffer *input = bufferevent_get_input(connection->stream);
    connection->received += added;
    if (!connection->since)
        connection->since = now_ms();
    if (connection->phase == READING_HEAD)
        read_head(connection, input);
    if (connection->phase == READING_HEAD || connection->phase == READING_BODY)
        check_limits(connection);
    if (connection->phase == REPLYING && evbuffer_get_length(input) > SLACK)
        bufferevent_disable(connection->stream, EV_READ);
    if (connection->phase != REFUSED)
        return;
    evbuffer_drain(input, evbuffer_get_length(input));
    if (now_ms() - connection->since > FAREWELL_MS)
        shutdown(bufferevent_getfd(connection->stream), SHUT_RDWR);
}

static void on_input(UNUSED struct evbuffer *input, const struct evbuffer_cb_info *change,
                     void *arg)
{
    if (change->n_added)
        inspect(arg, change->n_added);
}

static struct connection **by_fd; /* evhttp has no place for a connection's own data. */
static size_t fd_count;

static void on_closed(UNUSED struct evhttp_connection *http, void *arg)
{
    struct connection *connection = arg;
    struct request *request = connection->request;
    bool was_replying = connection->phase == REPLYING;
    evbuffer_remove_cb(bufferevent_get_input(connection->stream), on_input, connection);
    by_fd[bufferevent_getfd(connection->stream)] = NULL;
    free(connection);
    if (request) {
        request->connection = NULL;
        if (request->left)
            request->left(request->arg);
    }
    if (was_replying)
        api_release();
}

/* Only now does evhttp's side of the connection exist, as the argument of its callbacks. */
static void on_first_input(struct evbuffer *input, const struct evbuffer_cb_info *change,
                           void *stream)
{
    void *http;
    struct connection *connection = xcalloc(1, sizeof *connection);
    connection->stream = stream;
    size_t fd = (size_t)bufferevent_getfd(stream);
    while (fd_count <= fd)
        *ARRAY_PUSH(by_fd, fd_count) = NULL;
    by_fd[fd] = connection;
    bufferevent_getcb(stream, NULL, NULL, NULL, &http);
    evhttp_connection_set_closecb(http, on_closed, connection);
    evbuffer_remove_cb(input, on_first_input, stream);
    must(evbuffer_add_cb(input, on_input, connection));
    inspect(connection, change->n_added);
}

struct bufferevent *connection_accept(void)
{
    struct bufferevent *stream =
        must(bufferevent_socket_new(loop_base(), -1, BEV_OPT_CLOSE_ON_FREE));
    bufferevent_set_max_single_write(stream, 1024 * 1024);
    must(evbuffer_add_cb(bufferevent_get_input(stream), on_first_input, stream));
    return stream;
}

static void on_replied(UNUSED struct evhttp_request *http, void *arg)
{
    struct connection *connection = arg;
    const struct timeval idle = { IDLE_SECONDS, 0 };
    size_t waiting = evbuffer_get_length(bufferevent_get_input(connection->stream));
    if (connection->lingering)
        bufferevent_set_timeouts(connection->stream, &idle, &idle);
    *connection = (struct connection){ .stream = connection->stream };
    if (waiting)
        inspect(connection, waiting);
    api_release();
}

void connection_take(struct request *request)
{
    struct bufferevent *stream =
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(request->http));
    struct connection *connection = request->connection = by_fd[bufferevent_getfd(stream)];
    connection->request = request;
    connection->phase = REPLYING;
    evhttp_request_set_on_complete_cb(request->http, on_replied, connection);
    api_hold();
}

/* evhttp stops reading while a request is ours, and so would not notice that the client has left.
 * A client may now be silent for ever, but must still take what it is sent. */
void connection_linger(struct connection *connection)
{
    bufferevent_data_cb written;
    bufferevent_event_cb ended;
    void *http;
    connection->lingering = true;
    bufferevent_getcb(connection->stream, NULL, &written, &ended, &http);
    bufferevent_setcb(connection->stream, NULL, written, ended, http);
    bufferevent_set_timeouts(connection->stream, NULL, &(struct timeval){ STALL_SECONDS, 0 });
    bufferevent_enable(connection->stream, EV_READ);
}

void connection_let_go(struct connection *connection)
{
    connection->request = NULL;
}

struct bufferevent *connection_stream(const struct connection *connection)
{
    return connection->stream;
}
