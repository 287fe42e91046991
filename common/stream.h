/* common/stream.h: writing to a socket's bufferevent without waiting for the loop. */
#pragma once

#include <event2/bufferevent.h>

#include "common/text.h"

/* Sends now what the socket takes and queues the rest, which spares each small message two
 * epoll_ctl calls and a turn of the loop. Only for a connected socket without TLS. */
void stream_write(struct bufferevent *stream, struct str bytes);
