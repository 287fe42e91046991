/* common/redis/address.h: a Redis URL, taken apart. docs/redis.md gives the forms. */
#pragma once

#include <openssl/ssl.h>

#include "common/error.h"

struct redis_node {
    char *host; /* A Unix socket's path if there is no port. */
    int port;
};

struct redis_address {
    struct redis_node *nodes; /* Tried in turn. With `primary`, they are Sentinels. */
    size_t node_count;
    char *primary; /* The name under which the Sentinels know it. */
    char *user, *password, *database, *sentinel_user, *sentinel_password; /* Each may be NULL. */
    SSL_CTX *tls; /* With the roots and any client certificate loaded; NULL without TLS. */
};

/* The roots are the URL's own, else those in `ca_file`, else the system's. */
struct redis_address *redis_address_parse(const char *url, const char *ca_file, struct err *err);
void redis_address_free(struct redis_address *address); /* Accepts NULL. */

/* From "host:port" or "[address]:port". The caller frees the host. */
bool redis_node_parse(struct str text, int default_port, struct redis_node *node);
