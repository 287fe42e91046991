/* common/redis/wire.h: one connection to one Redis: bytes out, parsed replies in. For link.c. */
#pragma once

#include <hiredis/hiredis.h>

#include "common/redis/address.h"

struct wire;

/* All run from the loop, and may close the wire. */
struct wire_handler {
    void (*connected)(void *arg);
    void (*reply)(void *arg, redisReply *reply);                      /* Handed over. */
    void (*failed)(void *arg, enum err_class cls, const char *cause); /* Must close it. */
};

/* Tries each of the host's addresses in turn. */
struct wire *wire_open(const struct redis_node *node, SSL_CTX *tls,
                       const struct wire_handler *handler, void *arg);
void wire_send(struct wire *wire, struct str bytes); /* Once connected. */
int64_t wire_last_activity(const struct wire *wire); /* When bytes last came or a backlog left. */
void wire_close(struct wire *wire);                  /* Accepts NULL. */
