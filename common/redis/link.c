#include "common/redis/link.h"

#include <sodium.h>
#include <stdalign.h>
#include <stddef.h>
#include <sys/queue.h>

#include "common/loop.h"
#include "common/redis/wire.h"

enum {
    STALL_MS = 4000,           /* Of silence with a reply due; under half a lease. */
    LATER_PATIENCE_MS = 30000, /* Outlasts a restart or a failover. */
    MOST_COMMANDS = 4,
    MOST_NODES = 32,
    MOST_HOPS = 4,
};

struct redis_call {
    struct redis_request request;
    redis_done *done; /* NULL once cancelled. */
    redisReply *replies[MOST_COMMANDS + 1];
    size_t reply_count;
    STAILQ_ENTRY(redis_call) next;
    alignas(max_align_t) char room[];
};

enum link_state {
    LINK_DOWN,
    LINK_ASKING, /* A Sentinel, for the primary's address. */
    LINK_GREETING,
    LINK_READY,
};

struct redis_link {
    const struct redis_address *address;
    struct redis_options options;
    enum link_state state;
    struct wire *wire;
    size_t greetings; /* Replies due before the state moves on. */

    struct redis_node node;              /* The one in use. */
    bool referred;                       /* A Sentinel or a MOVED named it. */
    struct redis_node peers[MOST_NODES]; /* The rest of a Cluster, to ask if `node` dies. */
    size_t peer_count, rotation;

    STAILQ_HEAD(, redis_call) calls;
    struct redis_call *unsent; /* The first that this connection has not carried. */
    int64_t waiting_since;     /* For the first call's reply. */

    struct timer act, watchdog; /* `act` connects when down, and sends when ready. */
    bool watching, library_lost, ever_answered, reported;
    int failures, hops; /* Since the last call was answered. */
    int64_t failing_since;
};

void redis_add(struct redis_request *request, const struct str *words, size_t count)
{
    AUTO_FREE const char **starts = xcalloc(count, sizeof *starts);
    AUTO_FREE size_t *lengths = xcalloc(count, sizeof *lengths);
    for (size_t i = 0; i < count; i++) {
        starts[i] = words[i].p ? words[i].p : "";
        lengths[i] = words[i].n;
    }
    char *command = NULL;
    size_t length = (size_t)redisFormatCommandArgv(&command, (int)count, starts, lengths);
    buf_add(&request->bytes, (struct str){ must(command), length });
    redisFreeCommand(command);
    request->commands++;
}

static void drop_replies(struct redis_call *call)
{
    while (call->reply_count)
        freeReplyObject(call->replies[--call->reply_count]);
}

/* Ends the first call. */
static void finish(struct redis_link *link, const struct err *err)
{
    struct redis_call *call = STAILQ_FIRST(&link->calls);
    STAILQ_REMOVE_HEAD(&link->calls, next);
    if (link->unsent == call)
        link->unsent = STAILQ_FIRST(&link->calls);
    if (call->done)
        call->done(call->room, err ? NULL : call->replies, err);
    drop_replies(call);
    buf_free(&call->request.bytes);
    free(call);
}

static void disconnect(struct redis_link *link)
{
    wire_close(link->wire);
    link->wire = NULL;
    link->state = LINK_DOWN;
    link->unsent = STAILQ_FIRST(&link->calls);
    if (link->unsent)
        drop_replies(link->unsent);
}

static void give_up(struct redis_link *link, enum err_class cls, const char *cause)
{
    struct err err;
    AUTO_FREE char *port = xprintf(":%d", link->node.port);
    err_set(&err, cls, "redis_unavailable", "cannot use Redis at %s%s: %s", link->node.host,
            link->node.port ? port : "", cause);
    size_t count = 0; /* A `done` may start another, which gets its own chance. */
    struct redis_call *call;
    STAILQ_FOREACH(call, &link->calls, next)
        count++;
    link->failures = 0;
    while (count--)
        finish(link, &err);
}

static void on_failed(void *arg, enum err_class cls, const char *cause)
{
    struct redis_link *link = arg;
    disconnect(link);
    link->referred = false;
    link->hops = 0;
    link->rotation++;
    if (link->failures++ == 0 || str_starts(str_of(cause), "LOADING"))
        link->failing_since = now_ms();
    if (!link->reported && link->options.lost)
        link->options.lost(link->options.arg, cause);
    link->reported = true;
    int64_t patience = link->ever_answered ? LATER_PATIENCE_MS : link->options.patience_ms;
    if (link->options.patience_ms &&
        (cls == ERR_FATAL || now_ms() - link->failing_since >= patience)) {
        give_up(link, cls, cause);
        return;
    }
    /* Spread out, so that a thousand workers do not come back in the same instant. */
    uint32_t longest = link->failures > 6 ? 1000 : 10U << link->failures;
    timer_set(&link->act, longest / 2 + randombytes_uniform(longest / 2));
}

/* Follows a Sentinel's answer or a MOVED, at once unless that keeps happening. */
static void refer(struct redis_link *link, struct str host_and_port)
{
    struct redis_node node;
    if (!redis_node_parse(host_and_port, 0, &node) || ++link->hops > MOST_HOPS) {
        free(node.host);
        on_failed(link, ERR_TRANSIENT, "no node owns the namespace yet");
        return;
    }
    char *host = xstrdup(*node.host ? node.host : link->node.host); /* None means the same. */
    free(node.host);
    free(link->node.host);
    link->node = (struct redis_node){ host, node.port };
    link->referred = true;
    disconnect(link);
    timer_set(&link->act, 0);
}

static void add_auth(struct redis_request *request, const char *user, const char *password)
{
    if (user)
        REDIS_ADD(request, str_of("AUTH"), str_of(user), str_of(password));
    else if (password)
        REDIS_ADD(request, str_of("AUTH"), str_of(password));
}

static void on_connected(void *arg)
{
    struct redis_link *link = arg;
    const struct redis_address *address = link->address;
    struct redis_request hello = { 0 };
    if (link->state == LINK_ASKING) {
        add_auth(&hello, address->sentinel_user, address->sentinel_password);
        REDIS_ADD(&hello, str_of("SENTINEL"), str_of("GET-MASTER-ADDR-BY-NAME"),
                  str_of(address->primary));
    } else {
        add_auth(&hello, address->user, address->password);
        if (address->database && strcmp(address->database, "0") != 0)
            REDIS_ADD(&hello, str_of("SELECT"), str_of(address->database));
        if (link->library_lost)
            REDIS_ADD(&hello, str_of("FUNCTION"), str_of("LOAD"), str_of(link->options.library));
        REDIS_ADD(&hello, str_of("CLUSTER"), str_of("NODES"));
    }
    link->greetings = hello.commands;
    wire_send(link->wire, buf_str(&hello.bytes));
    buf_free(&hello.bytes);
}

static void forget_peers(struct redis_link *link)
{
    while (link->peer_count)
        free(link->peers[--link->peer_count].host);
}

/* Each line of CLUSTER NODES is "ID HOST:PORT@BUS ...". Anything but a Cluster gives an error. */
static void learn_peers(struct redis_link *link, redisReply *nodes)
{
    forget_peers(link);
    char *rest = nodes->type == REDIS_REPLY_STRING ? nodes->str : NULL;
    for (char *line; link->peer_count < MOST_NODES && (line = strsep(&rest, "\n"));) {
        strsep(&line, " ");
        struct redis_node *peer = &link->peers[link->peer_count];
        if (!line)
            continue;
        if (redis_node_parse(str_of(strsep(&line, "@")), 0, peer) && *peer->host)
            link->peer_count++;
        else
            free(peer->host);
    }
}

/* Errors that say nothing about the command, only about this Redis at this moment. */
static bool is_passing(struct str error)
{
    static const char *const passing[] = { "LOADING",
                                           "BUSY ",
                                           "READONLY",
                                           "MASTERDOWN",
                                           "CLUSTERDOWN",
                                           "TRYAGAIN",
                                           "ASK ",
                                           "MISCONF",
                                           "NOREPLICAS",
                                           "UNBLOCKED",
                                           "ERR max number of clients" };
    for (size_t i = 0; i < COUNT(passing); i++)
        if (str_starts(error, passing[i]))
            return true;
    return false;
}

static struct str error_of(const redisReply *reply)
{
    return reply->type == REDIS_REPLY_ERROR ? redis_text(reply) : NO_STR;
}

static void on_greeting(struct redis_link *link, redisReply *reply)
{
    struct str error = error_of(reply);
    bool last = --link->greetings == 0;
    if (last && link->state == LINK_GREETING && !is_passing(error) &&
        !str_starts(error, "NOAUTH")) {
        learn_peers(link, reply);
        link->state = LINK_READY;
        link->library_lost = false;
        timer_set(&link->act, 0);
    } else if (error.p && !str_contains(error, "already exists")) { /* Another loaded it first. */
        on_failed(link, is_passing(error) ? ERR_TRANSIENT : ERR_FATAL, reply->str);
    } else if (last && reply->type == REDIS_REPLY_ARRAY && reply->elements == 2) {
        AUTO_FREE char *primary = xprintf("%s:%s", reply->element[0]->str, reply->element[1]->str);
        refer(link, str_of(primary));
    } else if (last) {
        on_failed(link, ERR_TRANSIENT, "this Sentinel knows no primary of that name");
    }
}

static void answer(struct redis_link *link, const struct redis_call *call)
{
    link->failures = link->hops = 0;
    link->ever_answered = true;
    link->reported = false;
    link->waiting_since = now_ms();
    for (size_t i = 0; i < call->reply_count; i++) {
        char *text = call->replies[i]->str;
        if (call->replies[i]->type != REDIS_REPLY_ERROR)
            continue;
        struct err err;
        const char *code = strsep(&text, " ");
        err_set(&err, ERR_PERMANENT, code, "%s", text ? text : "");
        finish(link, &err);
        return;
    }
    finish(link, NULL);
}

static void on_reply(void *arg, redisReply *reply)
{
    struct redis_link *link = arg;
    struct redis_call *call = STAILQ_FIRST(&link->calls);
    struct str error = error_of(reply);
    if (link->state != LINK_READY) {
        on_greeting(link, reply);
    } else if (str_starts(error, "MOVED ")) {
        refer(link, str_of(strrchr(error.p, ' ') + 1));
    } else if (str_starts(error, "ERR Function not found")) {
        link->library_lost = true;
        on_failed(link, ERR_TRANSIENT,
                  "it lacks turnq's functions, or has an older version of them");
    } else if (is_passing(error) || call == link->unsent) {
        on_failed(link, ERR_TRANSIENT, error.p ? error.p : "it sent what nobody asked for");
    } else {
        call->replies[call->reply_count++] = reply;
        if (call->reply_count == call->request.commands)
            answer(link, call);
        return;
    }
    freeReplyObject(reply);
}

static void watch(struct redis_link *link)
{
    if (!link->watching)
        timer_set(&link->watchdog, STALL_MS / 4);
    link->watching = true;
}

static void on_watchdog(void *arg)
{
    struct redis_link *link = arg;
    const struct redis_call *call = STAILQ_FIRST(&link->calls);
    link->watching = false;
    if (!call || !link->wire)
        return;
    int64_t active = wire_last_activity(link->wire);
    int64_t silent_ms = now_ms() - (active > link->waiting_since ? active : link->waiting_since);
    if (silent_ms > STALL_MS + (link->state == LINK_READY ? call->request.block_ms : 0))
        on_failed(link, ERR_TRANSIENT, "it does not answer");
    else
        watch(link);
}

static void connect_next(struct redis_link *link)
{
    static const struct wire_handler handler = { on_connected, on_reply, on_failed };
    const struct redis_address *address = link->address;
    if (!link->referred) {
        size_t i = link->rotation % (address->node_count + link->peer_count);
        const struct redis_node *next =
            i < address->node_count ? &address->nodes[i] : &link->peers[i - address->node_count];
        free(link->node.host);
        link->node = (struct redis_node){ xstrdup(next->host), next->port };
    }
    link->state = address->primary && !link->referred ? LINK_ASKING : LINK_GREETING;
    link->wire = wire_open(&link->node, address->tls, &handler, link);
}

static void send_unsent(struct redis_link *link)
{
    struct redis_call *call = link->unsent;
    link->unsent = NULL;
    if (call == STAILQ_FIRST(&link->calls))
        link->waiting_since = now_ms();
    if (!STAILQ_NEXT(call, next)) {
        wire_send(link->wire, buf_str(&call->request.bytes));
        return;
    }
    AUTO_BUF all = { 0 };
    for (; call; call = STAILQ_NEXT(call, next))
        buf_add(&all, buf_str(&call->request.bytes));
    wire_send(link->wire, buf_str(&all));
}

static void on_act(void *arg)
{
    struct redis_link *link = arg;
    if (!link->unsent)
        return;
    if (link->state == LINK_DOWN)
        connect_next(link);
    else if (link->state == LINK_READY)
        send_unsent(link);
    watch(link);
}

struct redis_link *redis_open(const struct redis_address *address,
                              const struct redis_options *options)
{
    struct redis_link *link = xcalloc(1, sizeof *link);
    link->address = address;
    link->options = *options;
    STAILQ_INIT(&link->calls);
    timer_init(&link->act, on_act, link);
    timer_init(&link->watchdog, on_watchdog, link);
    return link;
}

void redis_close(struct redis_link *link)
{
    disconnect(link);
    while (!STAILQ_EMPTY(&link->calls)) {
        redis_cancel(STAILQ_FIRST(&link->calls));
        finish(link, NULL);
    }
    timer_free(&link->act);
    timer_free(&link->watchdog);
    forget_peers(link);
    free(link->node.host);
    free(link);
}

struct redis_call *redis_start(struct redis_link *link, struct redis_request *request,
                               redis_done *done, size_t room, void **arg)
{
    struct redis_call *call = xcalloc(1, sizeof *call + room);
    call->request = *request;
    call->done = done;
    *request = (struct redis_request){ 0 };
    *arg = call->room;
    STAILQ_INSERT_TAIL(&link->calls, call, next);
    if (!link->unsent) {
        link->unsent = call;
        timer_set(&link->act, 0);
    }
    return call;
}

void redis_cancel(struct redis_call *call)
{
    if (call)
        call->done = NULL;
}
