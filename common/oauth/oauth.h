/* common/oauth/oauth.h: OAuth for MCP servers: signing a user in, and keeping a token fresh.
 *
 *   access.c            a token for a request, and the one refresher of a grant
 *   sign_in.c           the authorization code flow, from the link to the callback
 *   discover.c          finding and checking the authorization server
 *   client.c, token.c   who we are to it, with assertion.c; asking it for tokens
 *   flow.c, grant.c     the steps and the record that those share
 *   fetch.c             their requests, and the guard on where those go
 *   rules.c             URLs, addresses, challenges and scopes, with no I/O
 *
 * A grant is the user's secret "oauth:SERVER". Calls follow the convention in loop.h and copy
 * their arguments, but for the config and the store. They need http_setup(). */
#pragma once

#include "common/vault/vault.h"

struct oauth_flow;

/* How a server turned down the credentials that it was sent. */
struct refusal {
    long status;           /* 401 or 403; 0 if it did not. */
    const char *challenge; /* Its WWW-Authenticate, or NULL. */
    uint64_t token;        /* The oauth_fingerprint() of what was sent. */
    bool final;            /* They had been renewed already, so only an explanation is wanted. */
};

uint64_t oauth_fingerprint(struct str access_token);

/* Gives an object with "access_token", which is safe in a header, and any "refresh_token".
 * `vault` is the user's, and must last until this ends or is cancelled. */
struct oauth_flow *oauth_access(const struct config *config, const struct server_config *server,
                                struct vault *vault, const struct refusal *refusal,
                                store_done *done, void *arg);

/* A refresh that has begun goes on unseen, since its token may be good only once. Accepts NULL. */
void oauth_cancel(struct oauth_flow *flow);

/* Calls `settled` from the loop once this user has no such refresh left in this process. */
void oauth_settle(struct owner owner, void (*settled)(void *arg), void *arg);

struct sign_in {
    struct owner owner;
    const char *server;
    const char *return_url; /* Where the browser goes in the end, or NULL. */
};

/* Gives {"url","expires_at","id"}: the user opens `url`, which leads to OAUTH_CALLBACK. */
struct oauth_flow *oauth_sign_in(const struct config *config, struct store *store,
                                 const struct sign_in *wanted, store_done *done, void *arg);

#define OAUTH_CALLBACK "/v1/oauth/callback"

struct oauth_callback {
    const char *state, *code, *iss, *error; /* From its query; each may be NULL. */
};

/* Saves the grant. Gives {"server","return_url"}, also with an error, if the sign-in was ours. */
struct oauth_flow *oauth_finish(const struct config *config, struct store *store,
                                const struct oauth_callback *callback, store_done *done, void *arg);

/* Ends as the sign-in `id` does, on whichever host. */
struct oauth_flow *oauth_await(const struct config *config, struct store *store,
                               const struct sign_in *wanted, const char *id, store_done *done,
                               void *arg);

/* Appends the client's metadata: the document to publish at `url`, or with NULL a registration.
 * Some issuers let a client ask only for the `scope` that it registered with. It may be NULL. */
void oauth_put_client(struct buf *out, const struct config *config, const char *url,
                      const char *auth_method, const char *scope);
