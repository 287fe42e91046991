/* common/redis/route.h: which Redis to connect to, and how to tell that it is the right one. It
 * knows Sentinels, Clusters and replicas, and does no I/O. For link.c. */
#pragma once

#include <hiredis/hiredis.h>

#include "common/redis/address.h"

enum { ROUTE_MOST_PEERS = 32 };

/* Zeroed but for `address`, it is ready. */
struct route {
    const struct redis_address *address;
    struct redis_node node; /* The one in use. */
    const char *library;    /* If set, the next greeting loads it. */

    enum { ASKING_SENTINEL, ASKING_ROLE, ASKING_PEERS } question;
    size_t replies_due;
    bool referred;                             /* `node` was named to us, not merely next. */
    struct redis_node peers[ROUTE_MOST_PEERS]; /* The rest of a Cluster, to ask if `node` dies. */
    size_t peer_count, rotation;
};

enum route_step {
    ROUTE_WAIT,    /* For another reply. */
    ROUTE_GREET,   /* Send another greeting. */
    ROUTE_ARRIVED, /* The connection may carry calls. */
    ROUTE_ONWARD,  /* Connect anew: it knows of a better node. */
    ROUTE_FAILED,  /* With `err`. */
};

/* For each connection: where it goes, what it says first, and then each reply to that. */
const struct redis_node *route_choose(struct route *route);
void route_greet(struct route *route, struct buf *out);
enum route_step route_hear(struct route *route, const redisReply *reply, struct err *err);

/* These set where the next connection goes. */
bool route_refer(struct route *route, struct str host_and_port);  /* False if that is none. */
void route_return_with(struct route *route, const char *library); /* The same node, to load it. */
void route_start_over(struct route *route); /* The node that the last one began with. */
void route_move_on(struct route *route);    /* The one after that. */

void route_free(struct route *route);
