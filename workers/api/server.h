/* workers/api/server.h: how a request gets from the socket to its route. Routes need none of this.
 *
 *   listener.c    accepts connections while there are descriptors for them
 *   connection.c  refuses what is too large or too slow before evhttp buffers it
 *   route.c       finds the route and checks the token
 *   request.c     carries the reply back */
#pragma once

#include <event2/http.h>

#include "workers/api/route.h"

enum { IDLE_SECONDS = 75 }; /* Over the minute after which load balancers close their end. */

bool listener_start(int fd, struct err *err);
void listener_stop(void);

struct bufferevent *connection_accept(void);

/* Sets request->connection, until the reply is handed to evhttp or the client leaves. */
void connection_take(struct request *request);
void connection_linger(struct connection *connection);
void connection_let_go(struct connection *connection);
struct bufferevent *connection_stream(const struct connection *connection);

void route_dispatch(struct evhttp_request *http, void *unused);
bool bears_api_token(struct str authorization);

struct request *request_open(struct evhttp_request *http);
void put_error(struct buf *out, const char *code, const char *message);
