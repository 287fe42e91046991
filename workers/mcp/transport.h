/* workers/mcp/transport.h: moving one message to a server, and saying what became of it.
 * A transport looks up credentials for each message. It never sends a message twice, and sets no
 * time limit on one that somebody waits for. */
#pragma once

#include "workers/mcp/wire.h"
#include "workers/tools/credentials.h"
#include "workers/tools/resend.h"

enum { MCP_MAX_REPLY_BYTES = 32 * 1024 * 1024 };

struct mcp_transport;
struct mcp_exchange;

/* Whom a transport talks to, and for whom. Its pointers outlast the transport's last message. */
struct mcp_peer {
    const struct config *config;
    const struct server_config *server;
    struct credentials *credentials;
    const char *chat;

    /* Takes a request or notification from the server. What it appends to `response` goes back the
     * way that came. It neither cancels nor closes anything. */
    void (*heard)(void *arg, const struct mcp_frame *frame, struct buf *response);
    void *arg;
};

/* A session is what the server's Mcp-Session-Id names, or one run of a stdio server. */
struct mcp_route {
    const char *session; /* Or NULL. */
    const char *version; /* Static. NULL until one is agreed. */
};

struct mcp_message {
    enum mcp_method method;
    int64_t id;
    struct buf body;            /* Handed over. */
    struct curl_slist *headers; /* Handed over. */
    struct mcp_route route;
    struct refusal refusal; /* Of the last attempt, if it is to be made with better credentials. */
};

struct mcp_delivery {
    enum fate fate;
    const struct err *err;  /* NULL if `frame` or `status` says it all. */
    struct mcp_frame frame; /* The response, or the body of a rejection. */
    const char *session;    /* One that the receiver may keep, or NULL. */
    bool session_gone;      /* The route's has ended, so nothing was sent. */
    long status;            /* The rest is HTTP's. */
    struct refusal refusal; /* Were it to be taken as one. */
    int64_t retry_after_ms;
};

typedef void mcp_delivered(void *arg, const struct mcp_delivery *delivery);

struct mcp_transport_methods {
    struct mcp_exchange *(*send)(struct mcp_transport *transport, struct mcp_message *message,
                                 mcp_delivered *done, void *arg);

    /* May the message have left? If so `notice`, unless NO_STR, is sent after it. `overdue` says
     * that the server took too long, and may be hung. */
    bool (*cancel)(struct mcp_exchange *exchange, struct str notice, bool overdue);

    /* Ends a session, in the background. */
    void (*end)(struct mcp_transport *transport, struct mcp_route route);

    /* Once its exchanges have ended or been cancelled. Finishes its background work, ends the
     * route's session, frees itself and calls `closed` from the loop. */
    void (*close)(struct mcp_transport *transport, struct mcp_route route,
                  void (*closed)(void *arg), void *arg);
};

struct mcp_transport {
    const struct mcp_transport_methods *methods;
};

/* Both keep `peer`. */
struct mcp_transport *mcp_streamable_new(const struct mcp_peer *peer);
struct mcp_transport *mcp_stdio_new(const struct mcp_peer *peer);
