/* workers/mcp/source.c: the tool source. Over HTTP each chat has a session of its own; the session
 * with a stdio server is its process, and is shared by a user's chats. */
#include "common/loop.h"
#include "workers/mcp/mcp.h"
#include "workers/mcp/operation.h"

struct mcp_source {
    struct source source;
    struct mcp_session *session;
};

/* A callback that waits for some sessions to close, and in any case for the loop. */
struct farewell {
    size_t awaited;
    struct timer timer;
    void (*done)(void *arg);
    void *arg;
};

static struct mcp_session **shared_sessions;
static size_t shared_count;

static void count_down(void *arg)
{
    struct farewell *farewell = arg;
    if (--farewell->awaited > 0)
        return;
    timer_free(&farewell->timer);
    if (farewell->done)
        farewell->done(farewell->arg);
    free(farewell);
}

static struct farewell *farewell_start(void (*done)(void *arg), void *arg)
{
    struct farewell *farewell = xcalloc(1, sizeof *farewell);
    *farewell = (struct farewell){ .awaited = 1, .done = done, .arg = arg };
    timer_init(&farewell->timer, count_down, farewell);
    timer_set(&farewell->timer, 0);
    return farewell;
}

static struct mcp_session *session_of(struct source *source)
{
    return ((struct mcp_source *)source)->session;
}

static struct source_op *list(struct source *source, source_listed *done, void *arg)
{
    struct mcp_session *session = session_of(source);
    mcp_session_refresh(session);
    return mcp_listing_start(session, now_ms() + session->peer.config->timeouts.list_ms, done, arg);
}

static struct source_op *call(struct source *source, const struct source_call *wanted,
                              const struct source_call_handler *handler, void *arg)
{
    return mcp_call_start(session_of(source), wanted, handler, arg);
}

static void prepare(struct source *source)
{
    mcp_session_prepare(session_of(source));
}

static void cancel(UNUSED struct source *source, struct source_op *op)
{
    if (op)
        op->cancel(op);
}

static void close_source(struct source *source, void (*closed)(void *arg), void *arg)
{
    struct mcp_session *session = session_of(source);
    struct farewell *farewell = farewell_start(closed, arg);
    if (!mcp_session_is_stdio(session)) {
        farewell->awaited++;
        mcp_session_close(session, count_down, farewell);
    }
    free(source);
}

static struct mcp_session *shared_session(const struct config *config,
                                          const struct server_config *server,
                                          struct credentials *credentials)
{
    for (size_t i = 0; i < shared_count; i++) {
        const struct mcp_peer *peer = &shared_sessions[i]->peer;
        if (peer->credentials == credentials && peer->server == server)
            return shared_sessions[i];
    }
    struct mcp_session *session = mcp_session_new(config, server, credentials, "");
    *ARRAY_PUSH(shared_sessions, shared_count) = session;
    return session;
}

struct source *mcp_source_new(const struct config *config, const struct server_config *server,
                              struct credentials *credentials, const char *session_id)
{
    static const struct source_methods methods = { list, call, prepare, cancel, close_source };
    struct mcp_source *made = xcalloc(1, sizeof *made);
    made->source.methods = &methods;
    made->session = server->command ? shared_session(config, server, credentials)
                                    : mcp_session_new(config, server, credentials, session_id);
    return &made->source;
}

void mcp_stop_servers(const struct credentials *credentials, void (*stopped)(void *arg), void *arg)
{
    struct farewell *farewell = farewell_start(stopped, arg);
    farewell->awaited++;
    oauth_settle(credentials_owner(credentials), count_down, farewell);
    for (size_t i = shared_count; i-- > 0;) {
        if (shared_sessions[i]->peer.credentials != credentials)
            continue;
        farewell->awaited++;
        mcp_session_close(shared_sessions[i], count_down, farewell);
        shared_sessions[i] = shared_sessions[--shared_count];
    }
}
