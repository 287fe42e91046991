/* workers/mcp/streamable.c: the Streamable HTTP transport: sending each message as a POST. */
#include "workers/mcp/failure.h"
#include "workers/mcp/post.h"

enum { ERRAND_MS = 3000 };

static void on_credentials(void *arg, const struct pairs *values, const struct err *err);
static void on_timer(void *arg);

void mcp_post_go(struct post *post, struct refusal refusal)
{
    const struct mcp_peer *peer = post->owner->peer;
    struct credentials_request request = { peer->server, peer->chat, refusal };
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
    mcp_post_go(post, message->refusal);
    return post;
}

void mcp_post_free(struct post *post)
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

void mcp_post_errand(struct streamable *owner, struct mcp_route route, struct str body)
{
    struct mcp_message message = { .route = route };
    if (body.n)
        buf_add(&message.body, body);
    make_errand(post_start(owner, &message));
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

/* A changed secret may be another account's, and servers tie a session to whoever opened it. The
 * config's headers come first; a token after them is renewed without a change of account. */
static bool fits_session(const struct post *post, const struct pairs *values, struct err *err)
{
    const struct server_config *server = post->owner->peer->server;
    if (post->method != MCP_INITIALIZE && !(post->session && post->id))
        return true;
    uint64_t hash = pairs_hash((struct pairs){ values->items, server->headers.count });
    if (post->method == MCP_INITIALIZE)
        post->owner->opened_with = hash;
    return hash == post->owner->opened_with ||
           mcp_fail(err, server, ERR_TRANSIENT, "unavailable", "has secrets that keep changing");
}

static void on_credentials(void *arg, const struct pairs *values, const struct err *err)
{
    struct post *post = arg;
    bool resuming = post->state == POST_RESUMING;
    post->lookup = NULL;
    if (!values) {
        mcp_post_finish(post, (struct mcp_delivery){
                                  .fate = resuming ? FATE_UNKNOWN : FATE_NOT_SENT, .err = err });
        return;
    }
    struct err changed;
    if (!resuming && !fits_session(post, values, &changed)) {
        mcp_post_finish(post, (struct mcp_delivery){
                                  .fate = FATE_NOT_SENT, .err = &changed, .session_gone = true });
        return;
    }
    struct str body = resuming ? NO_STR : buf_str(&post->body);
    struct http_request request = { .method = body.n     ? "POST"
                                              : resuming ? "GET"
                                                         : "DELETE",
                                    .url = mcp_post_url(post),
                                    .headers = headers_for(post, values),
                                    .body = &body,
                                    .pieces = body.n > 0 };
    post->token = credentials_fingerprint(values);
    post->http = http_start(&request, &mcp_post_reader, post);
}

static void on_timer(void *arg)
{
    struct post *post = arg;
    if (post->state == POST_RESUMING)
        mcp_post_go(post, (struct refusal){ 0 });
    else
        mcp_post_free(post);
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
        mcp_post_errand(post->owner, (struct mcp_route){ post->session, post->version }, notice);
    if (sent && (post->method == MCP_DISCOVER || post->method == MCP_INITIALIZE))
        make_errand(post); /* Its reply may name a session, which has to be ended. */
    else
        mcp_post_free(post);
    return sent;
}

static void end_session(struct mcp_transport *transport, struct mcp_route route)
{
    mcp_post_errand((struct streamable *)transport, route, NO_STR);
}

/* The DELETE goes last, so that it cannot overtake a cancellation. */
static void on_closing(void *arg)
{
    struct streamable *owner = arg;
    if (owner->errands)
        return;
    if (owner->last_session) {
        mcp_post_errand(owner, (struct mcp_route){ owner->last_session, owner->last_version },
                        NO_STR);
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
