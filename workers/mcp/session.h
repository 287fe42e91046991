/* workers/mcp/session.h: the conversation with one server. It opens when a request needs it to,
 * once for all that wait, and again when the server has forgotten it. */
#pragma once

#include <sys/queue.h>

#include "workers/mcp/transport.h"

struct mcp_request;

enum mcp_session_state {
    SESSION_CLOSED,
    SESSION_OPENING,
    SESSION_PRESUMED, /* Thought to be modern, where no opening is needed. */
    SESSION_OPEN,
};

struct mcp_session {
    struct mcp_peer peer;
    struct mcp_transport *transport;
    enum mcp_session_state state;
    int64_t last_id;
    int64_t epoch; /* Counts openings, so that news of a lost session can be told from old news. */
    TAILQ_HEAD(, mcp_request) requests;

    /* What the last opening gave. */
    char *id;
    const char *version;
    struct buf instructions; /* A JSON string. */
    bool offers_tools;

    /* The opening under way. */
    struct mcp_request *step;
    bool wants_instructions; /* So the next may not be skipped. */
    int probes, initializes;
    bool conclusive;    /* If it ends in the legacy era, that is worth remembering. */
    struct err refusal; /* Of the credentials on a probe; else its code is empty. */
    int probe_faults;   /* The 5xx answers to probes, over all openings. */

    void (*closed)(void *arg);
    void *arg;
    char chat[];
};

struct mcp_session *mcp_session_new(const struct config *config, const struct server_config *server,
                                    struct credentials *credentials, const char *chat);

/* Once its requests have ended or been cancelled. Frees it, and calls `closed` from the loop. */
void mcp_session_close(struct mcp_session *session, void (*closed)(void *arg), void *arg);

/* Can a request be sent now? If not, the session is opening, and will wake those that wait. */
bool mcp_session_prepare(struct mcp_session *session);

/* Sees to it that `instructions` are fresh by the time the next request is sent. */
void mcp_session_refresh(struct mcp_session *session);

/* The server no longer knows the session, or the era, that it had in `epoch`. */
void mcp_session_lost(struct mcp_session *session, int64_t epoch);

static inline bool mcp_session_is_stdio(const struct mcp_session *session)
{
    return session->peer.server->command != NULL;
}
