/* common/oauth/grant.h: one user's tokens for one server, with all that it takes to get more.
 * A sign-in under way is a grant that has no tokens yet. */
#pragma once

#include "common/config/server.h"
#include "common/text.h"

/* Zeroed, it is none. It owns its strings, of which any may be NULL. */
struct grant {
    char *binding; /* See grant_binding(). */
    char *resource, *issuer, *token_endpoint;
    char *client_id, *auth_method;
    char *client_secret; /* Only one that a registration gave. */
    char *scope;
    char *access_token, *refresh_token;
    int64_t refresh_at, expires_at; /* Unix time; 0 if the issuer did not say. */

    /* Until the callback: */
    char *verifier, *redirect_uri, *return_url;
    bool needs_iss;
};

/* Stands for the settings that a grant is good for, so that no token follows a changed url. */
char *grant_binding(const struct server_config *server);

void grant_set(char **field, const char *text); /* Wipes what was there, and copies `text`. */

/* Likewise, if `value` is a JSON string of text. */
void grant_take(char **field, struct str value);

void grant_read(struct grant *grant, struct str json); /* Replaces it. */
void grant_put(struct buf *out, const struct grant *grant);
void grant_clear(struct grant *grant);
