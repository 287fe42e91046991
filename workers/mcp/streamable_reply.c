/* workers/mcp/streamable_reply.c: reading what a POST brings back, as JSON or as events. */
#include "common/url.h"
#include "workers/mcp/failure.h"
#include "workers/mcp/post.h"

enum {
    MAX_REDIRECTS = 3,
    MAX_REJECTION_BYTES = 64 * 1024,
    MAX_EMPTY_RESUMES = 3, /* In a row. */
    LEAST_RESUME_MS = 50,
    MAX_ERRANDS = 64, /* Past this, a server's own requests go unanswered. */
    DRAIN_MS = 1000,
};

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
        mcp_post_errand(post->owner, (struct mcp_route){ issued, NULL }, NO_STR);
    if (!post->done)
        return;
    if (post->http)
        delivery.status = http_status(post->http);
    if (delivery.fate == FATE_REJECTED) {
        delivery.retry_after_ms = http_retry_after_ms(post->http);
        delivery.refusal =
            (struct refusal){ delivery.status, http_challenge(post->http), .token = post->token };
    }
    post->done(post->arg, &delivery);
}

void mcp_post_finish(struct post *post, struct mcp_delivery delivery)
{
    report(post, delivery);
    mcp_post_free(post);
}

static void lose(struct post *post, enum err_class cls, const char *code, const char *what,
                 const struct err *cause)
{
    struct err err;
    mcp_fail(&err, post->owner->peer->server, cls, code, "%s%s%s", what, cause ? ": " : "",
             cause ? cause->message : "");
    mcp_post_finish(post, (struct mcp_delivery){ .fate = FATE_UNKNOWN, .err = &err });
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
            mcp_post_errand(owner, (struct mcp_route){ session, post->version }, buf_str(&ours));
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
            mcp_post_finish(post, delivery);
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
        mcp_post_finish(post, (struct mcp_delivery){ .fate = FATE_ANSWERED, .err = &err });
    } else if (post->form == REPLY_EVENTS && post->id == 0) {
        mcp_post_finish(post, (struct mcp_delivery){ .fate = FATE_ANSWERED });
    } else if (post->form == REPLY_EVENTS) {
        take_events(post, bytes);
    } else if (success || post->reply.n < MAX_REJECTION_BYTES) {
        buf_add(&post->reply, bytes);
    }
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
    char *target = url_redirect_target(mcp_post_url(post), http_header(post->http, "Location"));
    if (!target)
        return false;
    free(post->redirected_url);
    post->redirected_url = target;
    forget_reply(post);
    mcp_post_go(post, (struct refusal){ 0 });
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
    mcp_post_finish(post, delivery);
}

static void on_end(void *arg, enum http_outcome outcome, const struct err *cause)
{
    struct post *post = arg;
    if (post->state == POST_DRAINING) {
        mcp_post_free(post);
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
        mcp_post_finish(post, (struct mcp_delivery){ .fate = FATE_NOT_SENT, .err = &err });
    } else if (post->id ? take_messages(post, buf_str(&post->reply), &spare, &delivery.frame)
                        : is_success(status)) {
        mcp_post_finish(post, delivery);
    } else if (resume_later(post)) {
        return;
    } else if (cause || post->form == REPLY_EVENTS || post->state == POST_RESUMING) {
        lose(post, ERR_TRANSIENT, "unavailable", "broke off before it answered", cause);
    } else {
        lose(post, ERR_PERMANENT, "protocol_error", "replied with no JSON-RPC response", NULL);
    }
}

const struct http_handler mcp_post_reader = { on_data, on_end };
