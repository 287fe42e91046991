/* tests/e2e/servers.h: more Redis servers for a stage, and a proxy that misbehaves on request. */
#pragma once

#include <stdatomic.h>

#include "tests/e2e/stage.h"

/* Servers (servers.c) */

struct server {
    const char *name; /* Of its directory in test_dir(). */
    int port;
    pid_t pid;
    bool sentinel;
};

int reserve_port(void); /* On loopback. Nobody else is given it, even while nothing listens. */

PRINTF(1, 2) struct server *start_server(const char *settings, ...); /* Lines of redis.conf. */
void restart_server(struct server *server);                          /* After stop(). */

/* As redisCommand(), over the server's Unix socket. Waits for it to be up. */
const redisReply *tell(const struct server *server, const char *format, ...);
bool info_has(const struct server *server, const char *part);

void use_server(const struct server *server); /* For redis(), and so for enqueue() and the rest. */
void await_replicas(const struct server *primary, int count); /* Until they confirm writes. */

/* A primary named "main" and two replicas under three Sentinels. */
struct watched {
    struct server *nodes[3], *sentinels[3];
};

struct watched start_watched(const char *node_settings, const char *sentinel_password);
struct server *primary_of(const struct watched *group); /* As most Sentinels see it, or NULL. */
void await_settled(const struct watched *group);        /* Until it could fail over. */

/* The proxy (proxy.c). It is a process: stop it with SIGSTOP, and it is a partition that holds
 * whatever was sent until SIGCONT. */

enum { PROXY_MOST_ROUTES = 6 };

struct proxy {
    pid_t pid;
    size_t route_count;
    int ports[PROXY_MOST_ROUTES];
    atomic_int targets[PROXY_MOST_ROUTES]; /* For new connections. */
    atomic_int drops; /* So many more replies are swallowed, each with its connection. */
};

/* A Sentinel's answer that names one of the targets is made to name the proxy. */
struct proxy *start_proxy(const int *targets, size_t count);
