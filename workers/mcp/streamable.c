/* workers/mcp/streamable.c: the Streamable HTTP transport. Each message is a POST, answered with
 * JSON or with an event stream. */
#include "common/http.h"
#include "common/loop.h"
#include "common/sse.h"
#include "workers/mcp/failure.h"
#include "workers/mcp/redirect.h"
#include "workers/mcp/transport.h"

enum {
    MAX_REDIRECTS = 3,
    MAX_REJECTION_BYTES = 64 * 1024,
    MAX_EMPTY_RESUMES = 3, /* In a row. */
    LEAST_RESUME_MS = 50,
    MAX_ERRANDS = 64, /* Past this, a server's own requests go unanswered. */
    ERRAND_MS = 3000,
    DRAIN_MS = 1000,
};

struct streamable {
    struct mcp_transport transport;
    const struct mcp_peer *peer;
    size_t errands; /* Posts that nobody waits for, but that closing does. */

    struct timer closing;
    char *last_session;
    const char *last_version;
    void (*closed)(void *arg);
    void *arg;
};

enum post_state {
    POST_SENDING,
    POST_RESUMING, /* Its stream broke, and a GET is to bring the rest. */
    POST_DRAINING, /* It has its answer. If the stream is let end, the connection is kept. */
};

struct post {
    struct streamable *owner; /* Not to be used while draining. */
    enum post_state state;
    mcp_delivered *done; /* NULL for an errand. */
    void *arg;

    enum mcp_method method;
    int64_t id;
    struct buf body; /* Empty for a DELETE. */
    struct curl_slist *headers;
    char *session, *redirected_url;
    const char *version;
    int redirects, empty_resumes;

    struct credentials_lookup *lookup;
    struct http_call *http;
    struct timer timer;
    enum { REPLY_NONE, REPLY_WHOLE, REPLY_EVENTS } form;
    struct buf reply;
    struct sse sse;
};

static void on_credentials(void *arg, const struct pairs *values, const struct err *err);
static void on_timer(void *arg);

static void look_up(struct post *post, long refused_status, const char *challenge)
{
    const struct mcp_peer *peer = post->owner->peer;
    struct credentials_request request = { peer->server, peer->chat, refused_status, challenge };
    post->lookup = credentials_start(peer->credentials, &request, on_credentials, post);
}

static struct post *post_start(struct streamable *owner, struct mcp_message *message)
{
    struct post *post = xcalloc(1, sizeof *post);
    *post = (struct post){ .owner = owner,
                           .method = message->method,
                           .id = message->id,
                           .body = message->body,
                           .headers = message->headers,
                           .session = xstrdup(message->route.session),
                           .version = message->route.version };
    timer_init(&post->timer, on_timer, post);
    look_up(post, message->refused_status, message->challenge);
    return post;
}

static void post_free(struct post *post)
{
    struct streamable *owner = post->owner;
    if (!post->done && --owner->errands == 0 && owner->closed)
        timer_set(&owner->closing, 0);
    credentials_cancel(post->lookup);
    http_cancel(post->http);
    timer_free(&post->timer);
    curl_slist_free_all(post->headers);
    buf_free(&post->body);
    buf_free(&post->reply);
    sse_free(&post->sse);
    free(post->session);
    free(post->redirected_url);
    free(post);
}

static void make_errand(struct post *post)
{
    post->done = NULL;
    post->owner->errands++;
    timer_set(&post->timer, ERRAND_MS);
}

/* Sends `body`, or with none ends the session. */
static void run_errand(struct streamable *owner, struct mcp_route route, struct str body)
{
    struct mcp_message message = { .route = route };
    if (body.n)
        buf_add(&message.body, body);
    make_errand(post_start(owner, &message));
}

static bool is_success(long status)
{
    return status >= 200 && status < 300;
}

static const char *issued_session(const struct post *post)
{
    const char *id =
        post->http && !post->session ? http_header(post->http, "Mcp-Session-Id") : NULL;
    return id && *id ? id : NULL;
}

static void report(struct post *post, struct mcp_delivery delivery)
{
    /* Some servers open a session even for a request that they refuse, and never expire it. */
    AUTO_FREE char *issued = xstrdup(issued_session(post));
    if (post->done && post->method == MCP_INITIALIZE && json_present(delivery.frame.result))
        delivery.session = issued;
    else if (issued)
        run_errand(post->owner, (struct mcp_route){ issued, NULL }, NO_STR);
    if (!post->done)
        return;
    if (post->http)
        delivery.status = http_status(post->http);
    if (delivery.fate == FATE_REJECTED) {
        delivery.retry_after_ms = http_retry_after_ms(post->http);
        delivery.challenge = http_header(post->http, "WWW-Authenticate");
    }
    post->done(post->arg, &delivery);
}

static void finish(struct post *post, struct mcp_delivery delivery)
{
    report(post, delivery);
    post_free(post);
}

static void lose(struct post *post, enum err_class cls, const char *code, const char *what,
                 const struct err *cause)
{
    struct err err;
    mcp_fail(&err, post->owner->peer->server, cls, code, "%s%s%s", what, cause ? ": " : "",
             cause ? cause->message : "");
    finish(post, (struct mcp_delivery){ .fate = FATE_UNKNOWN, .err = &err });
}

/* True if `message` is the response. One that the server could not give an id counts. */
static bool take_message(struct post *post, struct str message, struct mcp_frame *response)
{
    struct streamable *owner = post->owner;
    struct mcp_frame frame = mcp_decode(message);
    if (frame.method.p) {
        AUTO_BUF ours = { 0 };
        owner->peer->heard(owner->peer->arg, &frame, &ours);
        if (ours.n && owner->errands < MAX_ERRANDS) {
            const char *session = post->session ? post->session : issued_session(post);
            run_errand(owner, (struct mcp_route){ session, post->version }, buf_str(&ours));
        }
        return false;
    }
    if (!mcp_answers(&frame, post->id) && !(frame.error.p && json_kind(frame.id) != JSON_NUMBER))
        return false;
    *response = frame;
    return true;
}

static bool take_messages(struct post *post, struct str text, struct buf *spare,
                          struct mcp_frame *response)
{
    struct str value = json_accept(text, spare, NULL);
    if (json_kind(value) != JSON_ARRAY)
        return take_message(post, value, response);
    bool answered = false;
    JSON_EACH(batched, value)
        answered |= take_message(post, batched.value, response);
    return answered;
}

static void take_events(struct post *post, struct str bytes)
{
    AUTO_BUF spare = { 0 };
    struct mcp_delivery delivery = { .fate = FATE_ANSWERED };
    struct sse_event event;
    while (sse_next(&post->sse, &bytes, &event)) {
        if (!take_messages(post, event.data, &spare, &delivery.frame))
            continue;
        if (!post->done) {
            finish(post, delivery);
            return;
        }
        report(post, delivery);
        post->state = POST_DRAINING;
        timer_set(&post->timer, DRAIN_MS);
        return;
    }
}

static void on_data(void *arg, struct str bytes)
{
    struct post *post = arg;
    if (post->state == POST_DRAINING)
        return;
    bool success = is_success(http_status(post->http));
    if (post->form == REPLY_NONE) {
        const char *type = http_header(post->http, "Content-Type");
        bool events = success && type && strncasecmp(type, "text/event-stream", 17) == 0;
        post->form = events ? REPLY_EVENTS : REPLY_WHOLE;
    }
    if (post->reply.n + sse_pending(&post->sse) + bytes.n > MCP_MAX_REPLY_BYTES && success) {
        struct err err;
        mcp_fail_too_large(&err, post->owner->peer->server, post->method);
        finish(post, (struct mcp_delivery){ .fate = FATE_ANSWERED, .err = &err });
    } else if (post->form == REPLY_EVENTS && post->id == 0) {
        finish(post, (struct mcp_delivery){ .fate = FATE_ANSWERED });
    } else if (post->form == REPLY_EVENTS) {
        take_events(post, bytes);
    } else if (success || post->reply.n < MAX_REJECTION_BYTES) {
        buf_add(&post->reply, bytes);
    }
}

static const char *url_of(const struct post *post)
{
    return post->redirected_url ? post->redirected_url : post->owner->peer->server->url;
}

/* Readies the post for another HTTP request. */
static void forget_reply(struct post *post)
{
    struct sse kept = { .retry_ms = post->sse.retry_ms };
    buf_move(&kept.last_id, &post->sse.last_id);
    sse_free(&post->sse);
    post->sse = kept;
    buf_free(&post->reply);
    post->form = REPLY_NONE;
    post->http = NULL;
}

static bool follow_redirect(struct post *post, long status)
{
    if ((status != 307 && status != 308) || post->redirects++ == MAX_REDIRECTS)
        return false;
    char *target = mcp_redirect_target(url_of(post), http_header(post->http, "Location"));
    if (!target)
        return false;
    free(post->redirected_url);
    post->redirected_url = target;
    forget_reply(post);
    look_up(post, 0, NULL);
    return true;
}

/* A legacy server goes on with a request whose stream broke, and keeps its events for us. */
static bool resume_later(struct post *post)
{
    if (!post->done || !post->version || mcp_is_modern(post->version) || !post->sse.last_id.n)
        return false;
    post->empty_resumes = post->form == REPLY_EVENTS ? 0 : post->empty_resumes + 1;
    if (post->empty_resumes == MAX_EMPTY_RESUMES)
        return false;
    int64_t wait_ms = post->sse.retry_ms ? post->sse.retry_ms : backoff_ms(post->empty_resumes);
    timer_set(&post->timer, wait_ms > LEAST_RESUME_MS ? wait_ms : LEAST_RESUME_MS);
    post->state = POST_RESUMING;
    forget_reply(post);
    return true;
}

static void take_rejection(struct post *post, long status)
{
    if (follow_redirect(post, status))
        return;
    if (post->state == POST_RESUMING) {
        lose(post, ERR_TRANSIENT, "unavailable", "broke off its reply and would not resume it",
             NULL);
        return;
    }
    struct err err;
    AUTO_BUF spare = { 0 };
    struct mcp_delivery delivery = { .fate = FATE_REJECTED };
    delivery.frame = mcp_decode(json_accept(buf_str(&post->reply), &spare, NULL));
    if (status < 400) {
        mcp_fail(&err, post->owner->peer->server, ERR_PERMANENT, "protocol_error",
                 "redirects (HTTP %ld), and only %d redirects of status 307 or 308 within one "
                 "origin are followed; put the final url in the config",
                 status, MAX_REDIRECTS);
        delivery.err = &err;
    }
    finish(post, delivery);
}

static void on_end(void *arg, enum http_outcome outcome, const struct err *cause)
{
    struct post *post = arg;
    if (post->state == POST_DRAINING) {
        post_free(post);
        return;
    }
    long status = http_status(post->http);
    AUTO_BUF spare = { 0 };
    struct mcp_delivery delivery = { .fate = FATE_ANSWERED };
    if (status >= 300) {
        take_rejection(post, status);
    } else if (outcome == HTTP_NOT_SENT && post->state == POST_SENDING) {
        struct err err;
        mcp_fail(&err, post->owner->peer->server, cause->cls, "unavailable",
                 "could not be reached: %s", cause->message);
        finish(post, (struct mcp_delivery){ .fate = FATE_NOT_SENT, .err = &err });
    } else if (post->id ? take_messages(post, buf_str(&post->reply), &spare, &delivery.frame)
                        : is_success(status)) {
        finish(post, delivery);
    } else if (resume_later(post)) {
        return;
    } else if (cause || post->form == REPLY_EVENTS || post->state == POST_RESUMING) {
        lose(post, ERR_TRANSIENT, "unavailable", "broke off before it answered", cause);
    } else {
        lose(post, ERR_PERMANENT, "protocol_error", "replied with no JSON-RPC response", NULL);
    }
}

static struct curl_slist *headers_for(const struct post *post, const struct pairs *credentials)
{
    struct curl_slist *headers = NULL;
    if (post->state == POST_RESUMING) {
        http_add_header(&headers, "Accept", "text/event-stream");
        http_add_header(&headers, "Last-Event-ID", post->sse.last_id.p);
    } else if (post->body.n) {
        http_add_header(&headers, "Accept", "application/json, text/event-stream");
        http_add_header(&headers, "Content-Type", "application/json");
        for (const struct curl_slist *line = post->headers; line; line = line->next)
            headers = must(curl_slist_append(headers, line->data));
    }
    if (post->version)
        http_add_header(&headers, "MCP-Protocol-Version", post->version);
    if (post->session)
        http_add_header(&headers, "Mcp-Session-Id", post->session);
    for (size_t i = 0; i < credentials->count; i++)
        http_add_header(&headers, credentials->items[i].name, credentials->items[i].value);
    return headers;
}

static void on_credentials(void *arg, const struct pairs *values, const struct err *err)
{
    static const struct http_handler handler = { on_data, on_end };
    struct post *post = arg;
    bool resuming = post->state == POST_RESUMING;
    post->lookup = NULL;
    if (!values) {
        finish(post, (struct mcp_delivery){ .fate = resuming ? FATE_UNKNOWN : FATE_NOT_SENT,
                                            .err = err });
        return;
    }
    struct str body = resuming ? NO_STR : buf_str(&post->body);
    struct http_request request = { .method = body.n     ? "POST"
                                              : resuming ? "GET"
                                                         : "DELETE",
                                    .url = url_of(post),
                                    .headers = headers_for(post, values),
                                    .body = &body,
                                    .pieces = body.n > 0 };
    post->http = http_start(&request, &handler, post);
}

static void on_timer(void *arg)
{
    struct post *post = arg;
    if (post->state == POST_RESUMING)
        look_up(post, 0, NULL);
    else
        post_free(post);
}

static struct mcp_exchange *send_message(struct mcp_transport *transport,
                                         struct mcp_message *message, mcp_delivered *done,
                                         void *arg)
{
    struct post *post = post_start((struct streamable *)transport, message);
    post->done = done;
    post->arg = arg;
    return (struct mcp_exchange *)post;
}

static bool cancel(struct mcp_exchange *exchange, struct str notice, UNUSED bool overdue)
{
    struct post *post = (struct post *)exchange;
    bool sent = post->state == POST_RESUMING || (post->http && http_was_sent(post->http));
    if (sent && notice.n)
        run_errand(post->owner, (struct mcp_route){ post->session, post->version }, notice);
    if (sent && (post->method == MCP_DISCOVER || post->method == MCP_INITIALIZE))
        make_errand(post); /* Its reply may name a session, which has to be ended. */
    else
        post_free(post);
    return sent;
}

static void end_session(struct mcp_transport *transport, struct mcp_route route)
{
    run_errand((struct streamable *)transport, route, NO_STR);
}

/* The DELETE goes last, so that it cannot overtake a cancellation. */
static void on_closing(void *arg)
{
    struct streamable *owner = arg;
    if (owner->errands)
        return;
    if (owner->last_session) {
        run_errand(owner, (struct mcp_route){ owner->last_session, owner->last_version }, NO_STR);
        free(owner->last_session);
        owner->last_session = NULL;
        return;
    }
    timer_free(&owner->closing);
    owner->closed(owner->arg);
    free(owner);
}

static void close_transport(struct mcp_transport *transport, struct mcp_route route,
                            void (*closed)(void *arg), void *arg)
{
    struct streamable *owner = (struct streamable *)transport;
    owner->last_session = xstrdup(route.session);
    owner->last_version = route.version;
    owner->closed = closed;
    owner->arg = arg;
    timer_init(&owner->closing, on_closing, owner);
    timer_set(&owner->closing, 0);
}

struct mcp_transport *mcp_streamable_new(const struct mcp_peer *peer)
{
    static const struct mcp_transport_methods methods = { send_message, cancel, end_session,
                                                          close_transport };
    struct streamable *owner = xcalloc(1, sizeof *owner);
    *owner = (struct streamable){ .transport = { &methods }, .peer = peer };
    return &owner->transport;
}
