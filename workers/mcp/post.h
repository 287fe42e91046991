/* workers/mcp/post.h: what the two halves of the Streamable HTTP transport share. */
#pragma once

#include "common/http.h"
#include "common/loop.h"
#include "common/sse.h"
#include "workers/mcp/transport.h"

struct streamable {
    struct mcp_transport transport;
    const struct mcp_peer *peer;
    uint64_t opened_with; /* The hash of the config's headers, as filled for the last initialize. */
    size_t errands;       /* Posts that nobody waits for, but that closing does. */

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
    uint64_t token; /* The fingerprint of the credentials that were sent. */
    struct http_call *http;
    struct timer timer;
    enum { REPLY_NONE, REPLY_WHOLE, REPLY_EVENTS } form;
    struct buf reply;
    struct sse sse;
};

static inline const char *mcp_post_url(const struct post *post)
{
    return post->redirected_url ? post->redirected_url : post->owner->peer->server->url;
}

/* Looks up credentials, then makes the HTTP request that the post's state calls for. */
void mcp_post_go(struct post *post, struct refusal refusal);

/* Sends `body`, or with none ends the session, and waits only a short while for the reply. */
void mcp_post_errand(struct streamable *owner, struct mcp_route route, struct str body);

void mcp_post_finish(struct post *post, struct mcp_delivery delivery); /* Reports and frees it. */
void mcp_post_free(struct post *post);

extern const struct http_handler mcp_post_reader;
