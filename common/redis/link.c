#include "common/redis/link.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdalign.h>
#include <stddef.h>
#include <sys/queue.h>

#include "common/loop.h"
#include "common/redis/route.h"
#include "common/redis/wire.h"

enum {
    STALL_MS = 4000,           /* Of silence with a reply due; under half a lease. */
    LATER_PATIENCE_MS = 30000, /* Outlasts a restart or a failover. */
    REPLICATION_MS = 2000,
    MOST_HOPS = 4,
};

struct redis_call {
    struct redis_request request;
    redis_done *done;     /* NULL once cancelled. */
    redisReply **replies; /* They lie behind the room. */
    size_t reply_count;
    STAILQ_ENTRY(redis_call) next;
    alignas(max_align_t) char room[];
};

struct redis_link {
    struct redis_options options;
    struct route route;
    struct wire *wire; /* NULL when down. */
    bool ready;        /* The greeting is over. */

    /* In order: calls that have their replies and await the replicas; from `unanswered`, those
     * that are sent; from `unsent`, those that this connection has not carried. */
    STAILQ_HEAD(, redis_call) calls;
    struct redis_call *unanswered, *unsent;
    bool replicating;      /* A WAIT follows the last call sent. */
    int64_t waiting_since; /* For the next reply. */

    struct timer act, watchdog; /* `act` connects when down, and sends when ready. */
    bool watching, ever_answered, reported;
    int failures, hops; /* Since the last call was answered. */
    int64_t failing_since;
};

static void drop_replies(struct redis_call *call)
{
    while (call->reply_count) {
        freeReplyObject(call->replies[--call->reply_count]);
        call->replies[call->reply_count] = NULL;
    }
}

/* Ends the first call. */
static void finish(struct redis_link *link, const struct err *err)
{
    struct redis_call *call = STAILQ_FIRST(&link->calls);
    STAILQ_REMOVE_HEAD(&link->calls, next);
    if (link->unsent == call)
        link->unanswered = link->unsent = STAILQ_FIRST(&link->calls);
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
    link->ready = link->replicating = false;
    link->unanswered = link->unsent = STAILQ_FIRST(&link->calls);
    for (struct redis_call *call = link->unsent; call && call->reply_count;
         call = STAILQ_NEXT(call, next))
        drop_replies(call);
}

static void give_up(struct redis_link *link, enum err_class cls, const char *cause)
{
    struct err err;
    const struct redis_node *node = &link->route.node;
    AUTO_FREE char *port = xprintf(":%d", node->port);
    err_set(&err, cls, "redis_unavailable", "cannot use Redis at %s%s: %s", node->host,
            node->port ? port : "", cause);
    size_t count = 0; /* A `done` may start another, which gets its own chance. */
    struct redis_call *call;
    STAILQ_FOREACH(call, &link->calls, next)
        count++;
    link->failures = 0;
    timer_set(&link->act, 0);
    while (count--)
        finish(link, &err);
}

static void on_failed(void *arg, enum err_class cls, const char *cause)
{
    struct redis_link *link = arg;
    disconnect(link);
    if (!link->unsent) { /* Redis may close an idle connection; that is no outage. */
        route_start_over(&link->route);
        return;
    }
    route_move_on(&link->route);
    link->hops = 0;
    if (link->failures++ == 0 || str_starts(str_of(cause), "LOADING"))
        link->failing_since = now_ms();
    int64_t patience = link->ever_answered ? LATER_PATIENCE_MS : link->options.patience_ms;
    if (link->options.patience_ms &&
        (cls == ERR_FATAL || now_ms() - link->failing_since >= patience)) {
        give_up(link, cls, cause);
        return;
    }
    if (!link->reported && link->options.lost)
        link->options.lost(link->options.arg, cause);
    link->reported = true;
    /* Spread out, so that a thousand workers do not come back in the same instant. */
    uint32_t longest = link->failures > 6 ? 1000 : 10U << link->failures;
    timer_set(&link->act, longest / 2 + randombytes_uniform(longest / 2));
}

/* Connects to where the route now leads: at once, unless that keeps happening. */
static void hop(struct redis_link *link, bool possible, const char *otherwise)
{
    if (!possible || ++link->hops > MOST_HOPS) {
        on_failed(link, ERR_TRANSIENT, otherwise);
        return;
    }
    disconnect(link);
    timer_set(&link->act, 0);
}

static void greet(void *arg)
{
    struct redis_link *link = arg;
    AUTO_BUF greeting = { 0 };
    route_greet(&link->route, &greeting);
    wire_send(link->wire, buf_str(&greeting));
}

static void on_greeting(struct redis_link *link, const redisReply *reply)
{
    struct err err;
    switch (route_hear(&link->route, reply, &err)) {
    case ROUTE_WAIT:
        break;
    case ROUTE_GREET:
        greet(link);
        break;
    case ROUTE_ARRIVED:
        link->ready = true;
        timer_set(&link->act, 0);
        break;
    case ROUTE_ONWARD:
        hop(link, true, "the Sentinels name no primary yet");
        break;
    case ROUTE_FAILED:
        on_failed(link, err.cls, err.message);
        break;
    }
}

static bool find_refusal(redisReply *const *replies, struct err *err)
{
    while (*replies && !redis_error(*replies).p)
        replies++;
    if (!*replies)
        return false;
    AUTO_FREE char *copy = xstrdup((*replies)->str);
    char *text = copy;
    const char *code = strsep(&text, " ");
    err_set(err, ERR_PERMANENT, code, "%s", text ? text : "");
    return true;
}

/* Ends the calls that have all they wait for. `replicated` is the reply to a WAIT, or NULL. */
static void answer(struct redis_link *link, redisReply *replicated)
{
    for (struct redis_call *call; (call = STAILQ_FIRST(&link->calls)) != link->unanswered;) {
        if (call->request.replicas && !replicated)
            return;
        if (call->request.replicas)
            call->replies[call->reply_count] = replicated;
        struct err err;
        link->failures = link->hops = 0;
        link->ever_answered = true;
        link->reported = false;
        finish(link, find_refusal(call->replies, &err) ? &err : NULL);
    }
}

static void on_reply(void *arg, redisReply *reply)
{
    struct redis_link *link = arg;
    struct redis_call *call = link->unanswered;
    struct str error = redis_error(reply);
    if (!link->ready) {
        on_greeting(link, reply);
    } else if (str_starts(error, "MOVED ")) {
        hop(link, route_refer(&link->route, str_of(strrchr(reply->str, ' ') + 1)),
            "no node owns the namespace yet");
    } else if (str_starts(error, "ERR Function not found")) {
        route_return_with(&link->route, link->options.library);
        hop(link, true, "it has an older version of turnq's functions; start a new turnq serve");
    } else if (redis_error_passes(error)) {
        on_failed(link, ERR_TRANSIENT, error.p);
    } else if (call != link->unsent) {
        call->replies[call->reply_count++] = reply;
        if (call->reply_count == call->request.commands)
            link->unanswered = STAILQ_NEXT(call, next);
        answer(link, NULL);
        return;
    } else if (link->replicating) {
        link->replicating = false;
        timer_set(&link->act, 0);
        answer(link, reply);
    } else {
        on_failed(link, ERR_TRANSIENT, "it sent what nobody asked for");
    }
    freeReplyObject(reply);
}

static void watch(struct redis_link *link)
{
    if (!link->watching)
        timer_set(&link->watchdog, STALL_MS / 4);
    link->watching = true;
}

static int64_t rightful_silence_ms(const struct redis_link *link)
{
    if (link->unanswered != link->unsent)
        return link->unanswered->request.block_ms;
    return link->replicating ? REPLICATION_MS : 0;
}

static void on_watchdog(void *arg)
{
    struct redis_link *link = arg;
    link->watching = false;
    if (STAILQ_EMPTY(&link->calls) || !link->wire)
        return;
    int64_t active = wire_last_activity(link->wire);
    int64_t silent_ms = now_ms() - (active > link->waiting_since ? active : link->waiting_since);
    if (silent_ms <= STALL_MS + rightful_silence_ms(link))
        watch(link);
    else if (link->route.address->tls && !link->ready) /* A plain port waits for a line's end. */
        on_failed(link, ERR_TRANSIENT, "it does not answer; is that its TLS port?");
    else
        on_failed(link, ERR_TRANSIENT, "it does not answer");
}

/* A WAIT holds up its connection, so one serves all the calls that are sent together, and later
 * calls gather behind it. With one each, silent replicas would cost a wait for every call. */
static void send_unsent(struct redis_link *link)
{
    struct redis_call *call = link->unsent;
    link->unsent = NULL;
    if (call == STAILQ_FIRST(&link->calls))
        link->waiting_since = now_ms();
    if (!STAILQ_NEXT(call, next) && !call->request.replicas) {
        wire_send(link->wire, buf_str(&call->request.bytes));
        return;
    }
    struct redis_request all = { 0 };
    for (; call; call = STAILQ_NEXT(call, next)) {
        buf_add(&all.bytes, buf_str(&call->request.bytes));
        if (call->request.replicas > all.replicas)
            all.replicas = call->request.replicas;
    }
    if (all.replicas) {
        AUTO_FREE char *count = xprintf("%" PRId64, all.replicas);
        AUTO_FREE char *limit = xprintf("%d", REPLICATION_MS);
        REDIS_ADD(&all, str_of("WAIT"), str_of(count), str_of(limit));
        link->replicating = true;
    }
    wire_send(link->wire, buf_str(&all.bytes));
    buf_free(&all.bytes);
}

static void on_act(void *arg)
{
    static const struct wire_handler handler = { greet, on_reply, on_failed };
    struct redis_link *link = arg;
    if (!link->unsent)
        return;
    if (!link->wire)
        link->wire =
            wire_open(route_choose(&link->route), link->route.address->tls, &handler, link);
    else if (link->ready && !link->replicating)
        send_unsent(link);
    watch(link);
}

struct redis_link *redis_open(const struct redis_address *address,
                              const struct redis_options *options)
{
    struct redis_link *link = xcalloc(1, sizeof *link);
    link->route.address = address;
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
    route_free(&link->route);
    free(link);
}

struct redis_call *redis_start(struct redis_link *link, struct redis_request *request,
                               redis_done *done, size_t room, void **arg)
{
    room += -room % alignof(redisReply *);
    size_t slots = request->commands + 2; /* For a WAIT's reply, and the NULL. */
    struct redis_call *call = xcalloc(1, sizeof *call + room + slots * sizeof(redisReply *));
    call->request = *request;
    call->done = done;
    call->replies = (void *)(call->room + room);
    *request = (struct redis_request){ 0 };
    *arg = call->room;
    STAILQ_INSERT_TAIL(&link->calls, call, next);
    if (!link->unanswered)
        link->unanswered = call;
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
