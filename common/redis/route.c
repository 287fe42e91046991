#include "common/redis/route.h"

#include "common/redis/protocol.h"

static void use_node(struct route *route, const char *host, int port)
{
    char *copy = xstrdup(host);
    free(route->node.host);
    route->node = (struct redis_node){ copy, port };
}

const struct redis_node *route_choose(struct route *route)
{
    const struct redis_address *address = route->address;
    if (!route->referred) {
        size_t i = route->rotation % (address->node_count + route->peer_count);
        const struct redis_node *next =
            i < address->node_count ? &address->nodes[i] : &route->peers[i - address->node_count];
        use_node(route, next->host, next->port);
    }
    route->question = address->primary && !route->referred ? ASKING_SENTINEL : ASKING_ROLE;
    return &route->node;
}

bool route_refer(struct route *route, struct str host_and_port)
{
    struct redis_node node;
    route->referred = redis_node_parse(host_and_port, 0, &node);
    if (route->referred) /* A Cluster leaves the host out to mean the same one. */
        use_node(route, *node.host ? node.host : route->node.host, node.port);
    free(node.host);
    return route->referred;
}

void route_return_with(struct route *route, const char *library)
{
    route->referred = true;
    route->library = library;
}

void route_start_over(struct route *route)
{
    route->referred = false;
    route->library = NULL;
}

void route_move_on(struct route *route)
{
    route_start_over(route);
    route->rotation++;
}

static void add_auth(struct redis_request *request, const char *user, const char *password)
{
    if (user)
        REDIS_ADD(request, str_of("AUTH"), str_of(user), str_of(password));
    else if (password)
        REDIS_ADD(request, str_of("AUTH"), str_of(password));
}

void route_greet(struct route *route, struct buf *out)
{
    const struct redis_address *address = route->address;
    struct redis_request words = { 0 };
    if (route->question == ASKING_SENTINEL) {
        add_auth(&words, address->sentinel_user, address->sentinel_password);
        REDIS_ADD(&words, str_of("SENTINEL"), str_of("GET-MASTER-ADDR-BY-NAME"),
                  str_of(address->primary));
    } else if (route->question == ASKING_ROLE) {
        add_auth(&words, address->user, address->password);
        if (address->database && strcmp(address->database, "0") != 0)
            REDIS_ADD(&words, str_of("SELECT"), str_of(address->database));
        if (route->library)
            REDIS_ADD(&words, str_of("FUNCTION"), str_of("LOAD"), str_of(route->library));
        route->library = NULL;
        REDIS_ADD(&words, str_of("HELLO"), str_of("2")); /* Unlike ROLE, no ACL forbids it. */
    } else {
        REDIS_ADD(&words, str_of("CLUSTER"), str_of("NODES"));
    }
    route->replies_due = words.commands;
    buf_move(out, &words.bytes);
}

static enum route_step fail(struct err *err, enum err_class cls, const char *cause)
{
    err_set(err, cls, "redis_unavailable", "%s", cause);
    return ROUTE_FAILED;
}

static enum route_step hear_sentinel(struct route *route, const redisReply *reply, struct err *err)
{
    AUTO_BUF primary = { 0 };
    if (reply->elements == 2)
        buf_addf(&primary, "%.*s:%.*s", STR_ARG(redis_text(reply->element[0])),
                 STR_ARG(redis_text(reply->element[1])));
    if (primary.n && route_refer(route, buf_str(&primary)))
        return ROUTE_ONWARD;
    return fail(err, ERR_TRANSIENT, "this Sentinel knows no primary of that name");
}

static bool says(const redisReply *hello, const char *name, const char *value)
{
    for (size_t i = 0; i + 1 < hello->elements; i += 2)
        if (str_is(redis_text(hello->element[i]), name))
            return str_is(redis_text(hello->element[i + 1]), value);
    return false;
}

static enum route_step hear_role(struct route *route, const redisReply *hello, struct err *err)
{
    if (says(hello, "mode", "cluster")) { /* Any of its nodes will name the right one. */
        route->question = ASKING_PEERS;
        return ROUTE_GREET;
    }
    if (says(hello, "mode", "sentinel"))
        return fail(err, ERR_FATAL, "it is a Sentinel; use redis+sentinel://HOST:PORT/PRIMARY");
    if (says(hello, "role", "replica")) /* It would answer reads, from the past. */
        return fail(err, ERR_TRANSIENT, "it is a replica, not the primary");
    return ROUTE_ARRIVED;
}

static void forget_peers(struct route *route)
{
    while (route->peer_count)
        free(route->peers[--route->peer_count].host);
}

/* "IP:PORT@BUS[,HOSTNAME[,...]]". A certificate is likelier to hold the name. */
static void add_peer(struct route *route, char *endpoint)
{
    struct redis_node peer;
    bool good = redis_node_parse(str_of(strsep(&endpoint, "@")), 0, &peer) && *peer.host;
    strsep(&endpoint, ",");
    const char *name = strsep(&endpoint, ",");
    if (good)
        route->peers[route->peer_count++] =
            (struct redis_node){ xstrdup(name && *name ? name : peer.host), peer.port };
    free(peer.host);
}

/* Each line of CLUSTER NODES is "ID ENDPOINT ...". */
static void learn_peers(struct route *route, struct str nodes)
{
    AUTO_FREE char *copy = str_dup(nodes);
    forget_peers(route);
    for (char *rest = copy, *line;
         route->peer_count < ROUTE_MOST_PEERS && (line = strsep(&rest, "\n"));) {
        strsep(&line, " ");
        if (line)
            add_peer(route, strsep(&line, " "));
    }
}

enum route_step route_hear(struct route *route, const redisReply *reply, struct err *err)
{
    struct str error = redis_error(reply);
    bool last = --route->replies_due == 0;
    if (route->question == ASKING_PEERS) { /* Without them, the URL's nodes must do. */
        learn_peers(route, error.p ? NO_STR : redis_text(reply));
        return ROUTE_ARRIVED;
    }
    if (str_starts(error, "NOAUTH"))
        return fail(err, ERR_FATAL,
                    route->question == ASKING_SENTINEL
                        ? "it asks for a password; add ?sentinel_password=PASSWORD to the URL"
                        : "it asks for a password; put :PASSWORD@ before the URL's host");
    if (error.p && !str_contains(error, "already exists")) /* Another loaded the library first. */
        return fail(err, redis_error_passes(error) ? ERR_TRANSIENT : ERR_FATAL, error.p);
    if (!last)
        return ROUTE_WAIT;
    return route->question == ASKING_SENTINEL ? hear_sentinel(route, reply, err)
                                              : hear_role(route, reply, err);
}

void route_free(struct route *route)
{
    forget_peers(route);
    free(route->node.host);
}
