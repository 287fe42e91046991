#include "common/stream.h"

#include <event2/buffer.h>
#include <sys/socket.h>

void stream_write(struct bufferevent *stream, struct str bytes)
{
    if (evbuffer_get_length(bufferevent_get_output(stream)) == 0) {
        ssize_t sent =
            send(bufferevent_getfd(stream), bytes.p, bytes.n, MSG_NOSIGNAL | MSG_DONTWAIT);
        bytes = str_skip(bytes, sent > 0 ? (size_t)sent : 0);
    }
    if (bytes.n)
        bufferevent_write(stream, bytes.p, bytes.n); /* Any error shows up there. */
}
