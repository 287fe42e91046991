#include "workers/worker/channel.h"

#include <event2/buffer.h>

#include "common/json.h"
#include "common/loop.h"
#include "common/stream.h"

enum { LONGEST_MESSAGE = 256 * 1024 };

struct channel {
    struct bufferevent *stream;
    const struct channel_handler *handler;
    void *arg;
};

static void on_readable(struct bufferevent *stream, void *arg)
{
    struct channel *channel = arg;
    struct evbuffer *input = bufferevent_get_input(stream);
    for (;;) {
        size_t length;
        AUTO_FREE char *line = evbuffer_readln(input, &length, EVBUFFER_EOL_LF);
        if (!line && evbuffer_get_length(input) < LONGEST_MESSAGE)
            return;
        if (!line || !json_check((struct str){ line, length }, NULL)) {
            channel->handler->closed(channel->arg);
            return;
        }
        JSON_EACH(only, ((struct str){ line, length }))
            channel->handler->message(channel->arg, json_inside(only.key), only.value);
        explicit_bzero(line, length);
    }
}

static void on_end(UNUSED struct bufferevent *stream, UNUSED short what, void *arg)
{
    struct channel *channel = arg;
    channel->handler->closed(channel->arg);
}

struct channel *channel_open(int fd, const struct channel_handler *handler, void *arg)
{
    struct channel *channel = xcalloc(1, sizeof *channel);
    evutil_make_socket_nonblocking(fd);
    *channel =
        (struct channel){ must(bufferevent_socket_new(loop_base(), fd, BEV_OPT_CLOSE_ON_FREE)),
                          handler, arg };
    bufferevent_setcb(channel->stream, on_readable, NULL, on_end, channel);
    bufferevent_enable(channel->stream, EV_READ);
    return channel;
}

void channel_add_line(struct buf *lines, const char *kind, struct str body)
{
    json_open(lines, NULL, '{');
    json_put(lines, kind, body.p ? body : str_of("null"));
    buf_adds(lines, "}\n");
}

void channel_send_lines(struct channel *channel, struct str lines)
{
    stream_write(channel->stream, lines);
}

void channel_send(struct channel *channel, const char *kind, struct str body)
{
    AUTO(buf_wipe) struct buf line = { 0 }; /* It may hold keys. */
    channel_add_line(&line, kind, body);
    channel_send_lines(channel, buf_str(&line));
}

size_t channel_backlog(const struct channel *channel)
{
    return evbuffer_get_length(bufferevent_get_output(channel->stream));
}

void channel_close(struct channel *channel)
{
    shutdown(bufferevent_getfd(channel->stream), SHUT_RDWR); /* libevent closes it only later. */
    bufferevent_free(channel->stream);
    free(channel);
}
