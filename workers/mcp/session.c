/* workers/mcp/session.c: finding a server's era, and opening a session in it.
 *
 *   server/discover ── lists our modern version ───────────────▶ open
 *      │ anything else     ▲ "unsupported version"
 *      ▼                   │
 *   initialize ────────────┴──▶ notifications/initialized ─────▶ open
 *
 * An era that is known, suggested or pinned decides where this starts. */
#include "workers/mcp/session.h"

#include "common/loop.h"
#include "workers/mcp/era.h"
#include "workers/mcp/failure.h"
#include "workers/mcp/request.h"

enum {
    MAX_STEP_TRIES = 2, /* Of probes, and of initializes, in one opening. */
    STDIO_PROBE_MS = 5000,
};

static void on_probed(void *arg, const struct mcp_reply *reply);
static void on_initialized(void *arg, const struct mcp_reply *reply);

static struct mcp_route route_of(const struct mcp_session *session)
{
    return (struct mcp_route){ session->id, session->version };
}

static void end_session(struct mcp_session *session)
{
    if (session->id)
        session->transport->methods->end(session->transport, route_of(session));
    free(session->id);
    session->id = NULL;
}

static int64_t step_limit_ms(const struct mcp_session *session, enum mcp_method method)
{
    int64_t list_ms = session->peer.config->timeouts.list_ms;
    int64_t tool_ms = session->peer.server->tool_ms;
    /* A legacy stdio server may pass over what it does not know. Leave time to initialize. */
    if (method == MCP_DISCOVER && mcp_session_is_stdio(session) &&
        session->peer.server->era == ERA_AUTO)
        return list_ms / 3 < STDIO_PROBE_MS ? list_ms / 3 : STDIO_PROBE_MS;
    return list_ms > tool_ms ? list_ms : tool_ms; /* Those that wait have their own limits. */
}

static void take_step(struct mcp_session *session, enum mcp_method method, const char *version,
                      mcp_replied *done)
{
    struct mcp_ask ask = { .params.method = method,
                           .deadline_ms = now_ms() + step_limit_ms(session, method),
                           .done = done,
                           .arg = session };
    session->version = version;
    session->step = mcp_request_start(session, &ask);
}

static void probe(struct mcp_session *session)
{
    session->probes++;
    take_step(session, MCP_DISCOVER, MCP_MODERN, on_probed);
}

static void initialize(struct mcp_session *session, const char *version)
{
    session->initializes++;
    take_step(session, MCP_INITIALIZE, version ? version : MCP_LEGACY, on_initialized);
}

static void begin_opening(struct mcp_session *session)
{
    free(session->id);
    session->id = NULL;
    session->state = SESSION_OPENING;
    session->epoch++;
    session->probes = session->initializes = 0;
    session->conclusive = true;
    session->refusal = (struct err){ 0 };
    if (mcp_era_expected(session->peer.server) == ERA_LEGACY)
        initialize(session, NULL);
    else
        probe(session);
}

static void opened(struct mcp_session *session, enum mcp_era era)
{
    if (era != ERA_AUTO)
        mcp_era_learn(session->peer.server, era);
    session->state = SESSION_OPEN;
    session->wants_instructions = false;
    session->step = NULL;
    mcp_requests_wake(session, NULL);
}

static void fail_opening(struct mcp_session *session, const struct mcp_reply *reply)
{
    if (!session->id)
        session->id = xstrdup(reply->session);
    end_session(session);
    session->state = SESSION_CLOSED;
    session->step = NULL;
    mcp_requests_wake(session, reply);
}

static void take_greeting(struct mcp_session *session, const struct mcp_reply *reply)
{
    struct str instructions = json_get(reply->result, "instructions");
    buf_set(&session->instructions, json_kind(instructions) == JSON_STRING ? instructions : NO_STR);
    session->offers_tools =
        json_present(json_get(json_get(reply->result, "capabilities"), "tools"));
    session->id = xstrdup(reply->session);
}

static struct str supported_versions(const struct mcp_reply *reply)
{
    if (reply->code == RPC_UNSUPPORTED_VERSION)
        return json_get(json_get(reply->error, "data"), "supported");
    return json_get(reply->result, "supportedVersions");
}

/* After a probe that did not find the modern era: is the legacy one worth a try? */
static bool may_be_legacy(struct mcp_session *session, const struct mcp_reply *reply)
{
    if (reply->code == RPC_HEADER_MISMATCH || reply->code == RPC_MISSING_CAPABILITY)
        return false; /* Only a modern server says these. */
    if (mcp_session_is_stdio(session))
        return reply->fate != FATE_NOT_SENT; /* Silence and an exit count as answers. */
    if (reply->status >= 500) {
        /* This says nothing of the era, but some servers fail so on any method they lack. */
        session->conclusive = false;
        return ++session->probe_faults > 1;
    }
    if (reply->fate == FATE_UNKNOWN && reply->err.cls == ERR_TRANSIENT)
        session->conclusive = false;
    return reply->refused || (reply->status != 0 && reply->status != 429);
}

static void on_probed(void *arg, const struct mcp_reply *reply)
{
    struct mcp_session *session = arg;
    const struct server_config *server = session->peer.server;
    struct str versions = supported_versions(reply);
    bool modern = mcp_lists_version(versions, MCP_MODERN);
    if (reply->refused && reply->err.cls == ERR_FATAL)
        session->refusal = reply->err;
    if (modern && reply->result.p) {
        take_greeting(session, reply);
        opened(session, ERA_MODERN);
    } else if (modern && session->probes < MAX_STEP_TRIES) {
        probe(session);
    } else if (server->era == ERA_AUTO && session->initializes < MAX_STEP_TRIES &&
               may_be_legacy(session, reply)) {
        initialize(session, mcp_best_legacy_version(versions));
    } else if (reply->result.p) {
        struct mcp_reply failure = *reply;
        mcp_fail(&failure.err, server, ERR_PERMANENT, "protocol_error",
                 "does not offer protocol version " MCP_MODERN);
        fail_opening(session, &failure);
    } else {
        fail_opening(session, reply);
    }
}

static void on_confirmed(void *arg, const struct mcp_reply *reply)
{
    struct mcp_session *session = arg;
    if (reply->failed)
        fail_opening(session, reply);
    else
        opened(session, session->conclusive ? ERA_LEGACY : ERA_AUTO);
}

/* After `initialize` has failed: is the modern era worth a try, or another? */
static bool may_be_modern(const struct mcp_session *session, const struct mcp_reply *reply)
{
    if (session->peer.server->era != ERA_AUTO || session->probes == MAX_STEP_TRIES)
        return false;
    if (mcp_lists_version(supported_versions(reply), MCP_MODERN))
        return true;
    bool objected = reply->fate == FATE_ANSWERED || reply->status == 400 || reply->status == 404 ||
                    reply->status == 405;
    return session->probes == 0 && objected && reply->err.cls != ERR_TRANSIENT;
}

static void on_initialize_failed(struct mcp_session *session, const struct mcp_reply *reply)
{
    const char *other = mcp_best_legacy_version(supported_versions(reply));
    if (may_be_modern(session, reply)) {
        probe(session);
    } else if (other && session->initializes < MAX_STEP_TRIES) {
        initialize(session, other);
    } else if (*session->refusal.code && reply->err.cls == ERR_PERMANENT) {
        struct mcp_reply failure = *reply; /* It is modern, and the credentials are the trouble. */
        failure.err = session->refusal;
        fail_opening(session, &failure);
    } else {
        fail_opening(session, reply);
    }
}

static void on_initialized(void *arg, const struct mcp_reply *reply)
{
    struct mcp_session *session = arg;
    if (reply->failed) {
        on_initialize_failed(session, reply);
        return;
    }
    struct str chosen = json_get(reply->result, "protocolVersion");
    const char *version = mcp_legacy_version(chosen);
    if (version) {
        take_greeting(session, reply);
        take_step(session, MCP_INITIALIZED, version, on_confirmed);
        return;
    }
    struct mcp_reply failure = *reply;
    mcp_fail(&failure.err, session->peer.server, ERR_PERMANENT, "protocol_error",
             "chose a protocol version that turnq does not speak: %.*s",
             STR_ARG(chosen.p ? str_head(chosen, 40) : str_of("none")));
    fail_opening(session, &failure);
}

bool mcp_session_prepare(struct mcp_session *session)
{
    /* A stdio server is always asked: its refusal of the wrong era would look like a tool's. */
    if (session->state == SESSION_CLOSED && !mcp_session_is_stdio(session) &&
        !session->wants_instructions && mcp_era_expected(session->peer.server) == ERA_MODERN) {
        session->state = SESSION_PRESUMED;
        session->version = MCP_MODERN;
    }
    if (session->state == SESSION_CLOSED)
        begin_opening(session);
    return session->state != SESSION_OPENING;
}

void mcp_session_refresh(struct mcp_session *session)
{
    /* A session that others are using, as a stdio server's chats do, keeps what it was told. */
    bool shared =
        session->id && (mcp_session_is_stdio(session) || !TAILQ_EMPTY(&session->requests));
    if (session->state == SESSION_OPEN && shared)
        return;
    session->wants_instructions = true;
    if (session->state == SESSION_OPENING)
        return;
    end_session(session);
    begin_opening(session);
}

void mcp_session_lost(struct mcp_session *session, int64_t epoch)
{
    if (epoch != session->epoch || session->state == SESSION_CLOSED)
        return;
    if (mcp_is_modern(session->version))
        mcp_era_learn(session->peer.server, ERA_AUTO);
    free(session->id);
    session->id = NULL;
    session->state = SESSION_CLOSED;
}

static void on_heard(void *arg, const struct mcp_frame *frame, struct buf *response)
{
    struct mcp_session *session = arg;
    bool modern = session->state != SESSION_OPENING && mcp_is_modern(session->version);
    if (json_present(frame->id) && !modern)
        mcp_encode_response(response, frame);
    else if (json_is(frame->method, "notifications/progress"))
        mcp_requests_progress(session, frame->params);
}

struct mcp_session *mcp_session_new(const struct config *config, const struct server_config *server,
                                    struct credentials *credentials, const char *chat)
{
    size_t size = strlen(chat) + 1;
    struct mcp_session *session = xcalloc(1, sizeof *session + size);
    memcpy(session->chat, chat, size);
    session->peer =
        (struct mcp_peer){ config, server, credentials, session->chat, on_heard, session };
    session->transport =
        server->command ? mcp_stdio_new(&session->peer) : mcp_streamable_new(&session->peer);
    TAILQ_INIT(&session->requests);
    return session;
}

static void on_closed(void *arg)
{
    struct mcp_session *session = arg;
    session->closed(session->arg);
    buf_free(&session->instructions);
    free(session->id);
    free(session);
}

void mcp_session_close(struct mcp_session *session, void (*closed)(void *arg), void *arg)
{
    mcp_request_cancel(session->step);
    session->closed = closed;
    session->arg = arg;
    session->transport->methods->close(session->transport, route_of(session), on_closed, session);
}
