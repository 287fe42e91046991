/* tests/standin/play.c: replies that unfold in steps, and the gates at which they wait. */
#include "tests/standin/standin.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <sys/queue.h>
#include <sys/socket.h>

enum { PING_MS = 20 };

struct play {
    LIST_ENTRY(play) link;
    struct evhttp_request *http;
    struct evhttp_connection *connection;
    struct event *wake;
    json *steps;
    size_t next;
    const char *gate; /* Where it waits now. */
    int status;
    bool begun, slept, dropped;
};

static LIST_HEAD(, play) plays;
static json *open_gates;

void open_gate(const char *name)
{
    if (!open_gates)
        open_gates = json_object_new_object();
    slot(open_gates, name, "true");
    struct play *each;
    LIST_FOREACH(each, &plays, link)
        if (each->gate && (get(open_gates, each->gate) || get(open_gates, "*")))
            event_active(each->wake, EV_TIMEOUT, 0);
}

static void leave_gate(struct play *self)
{
    if (self->gate)
        add(get(ledger, "waiting"), self->gate, -1);
    self->gate = NULL;
}

static void free_play(struct play *self)
{
    leave_gate(self);
    LIST_REMOVE(self, link);
    event_free(self->wake);
    json_object_put(self->steps);
    free(self);
}

static void on_close(struct evhttp_connection *connection, void *arg)
{
    (void)connection;
    struct play *self = arg;
    add(ledger, "disconnects", !self->dropped);
    if (!evhttp_request_get_connection(self->http)) /* evhttp has left the request to us. */
        evhttp_request_free(self->http);
    free_play(self);
}

static void send_bytes(struct play *self, const char *bytes, size_t size)
{
    if (!self->begun)
        evhttp_send_reply_start(self->http, self->status, "Scripted");
    self->begun = true;
    struct evbuffer *chunk = evbuffer_new();
    evbuffer_add(chunk, bytes, size);
    evhttp_send_reply_chunk(self->http, chunk);
    evbuffer_free(chunk);
}

static void wake_in(struct play *self, int ms)
{
    evtimer_add(self->wake, (&(struct timeval){ ms / 1000, ms % 1000 * 1000 }));
}

static bool pass_gate(struct play *self, json *step)
{
    static const char ping[] = "event: ping\ndata: {\"type\": \"ping\"}\n\n";
    const char *name = text(get(step, "gate"));
    if (!self->gate && add(get(ledger, "waiting"), name, 1) == number(step, "barrier"))
        open_gate(name);
    self->gate = name;
    if (get(open_gates, name) || get(open_gates, "*")) {
        leave_gate(self);
        return true;
    }
    if (flag(step, "pings")) {
        send_bytes(self, ping, sizeof ping - 1);
        wake_in(self, PING_MS);
    }
    return false;
}

/* What was sent before still arrives. on_close() follows. */
static void drop(struct play *self)
{
    struct bufferevent *socket = evhttp_connection_get_bufferevent(self->connection);
    self->dropped = true;
    if (evbuffer_get_length(bufferevent_get_output(socket)))
        wake_in(self, 1);
    else
        shutdown(bufferevent_getfd(socket), SHUT_RDWR);
}

/* False if the step is to be taken again at the next waking. */
static bool take_step(struct play *self, json *step)
{
    if (is_string(step))
        send_bytes(self, text(step), (size_t)json_object_get_string_len(step));
    if (get(step, "gate") && !pass_gate(self, step))
        return false;
    if (get(step, "delay_ms") && !self->slept) {
        self->slept = true;
        wake_in(self, number(step, "delay_ms"));
        return false;
    }
    self->slept = false;
    if (get(step, "open"))
        open_gate(text(get(step, "open")));
    if (flag(step, "drop"))
        drop(self);
    return !self->dropped;
}

static void advance(evutil_socket_t fd, short what, void *arg)
{
    (void)fd, (void)what;
    struct play *self = arg;
    for (; self->next < count(self->steps); self->next++) {
        if (!take_step(self, at(self->steps, self->next))) {
            /* evhttp stops reading while it answers, and so would miss the client's leaving. */
            bufferevent_enable(evhttp_connection_get_bufferevent(self->connection), EV_READ);
            return;
        }
    }
    evhttp_connection_set_closecb(self->connection, NULL, NULL);
    if (self->begun)
        evhttp_send_reply_end(self->http);
    else
        evhttp_send_reply(self->http, self->status, "Scripted", NULL);
    free_play(self);
}

void play(const struct request *request, int status, const char *type, json *steps)
{
    struct play *self = calloc(1, sizeof *self);
    *self = (struct play){ .http = request->http,
                           .connection = evhttp_request_get_connection(request->http),
                           .wake = evtimer_new(base, advance, self),
                           .steps = json_object_get(steps),
                           .status = status };
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request->http);
    if (!evhttp_find_header(headers, "Content-Type"))
        evhttp_add_header(headers, "Content-Type", type);
    LIST_INSERT_HEAD(&plays, self, link);
    evhttp_connection_set_closecb(self->connection, on_close, self);
    advance(-1, 0, self);
}

void reply(const struct request *request, int status, json *body)
{
    json *steps = temp(json_object_new_array());
    if (body)
        push(steps, string("%s", dump(body)));
    play(request, status, "application/json", steps);
}
