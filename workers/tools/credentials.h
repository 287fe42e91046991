/* workers/tools/credentials.h: what one user presents to the outside, and keeping it from
 * coming back in. */
#pragma once

#include "common/oauth/oauth.h"

struct credentials;
struct credentials_lookup;

/* `store` may be NULL unless the config uses the vault, in which case it needs its keys too. */
struct credentials *credentials_new(const struct config *config, struct store *store,
                                    struct owner owner);

/* Whoever has the master key writes one user's keys, and that user's credentials take them. */
void credentials_put_keys(struct buf *out, const char *key, const struct keyring *master,
                          struct owner owner);
void credentials_take_keys(struct credentials *credentials, struct str keys);

void credentials_free(struct credentials *credentials); /* After its lookups have ended. */
struct owner credentials_owner(const struct credentials *credentials);

struct credentials_request {
    const struct server_config *server; /* NULL for the Messages API. */
    const char *session_id;             /* The chat's UUID. */

    /* If the server refused the last ones, the lookup fails, saying what a person must do, unless
     * it can get better ones. */
    struct refusal refusal;
};

/* `values` are headers, each safe to send, or a stdio server's environment. NULL with `err`. */
typedef void credentials_done(void *arg, const struct pairs *values, const struct err *err);

/* Look them up for each request, so that a change applies to the next. Copies `request`. */
struct credentials_lookup *credentials_start(struct credentials *credentials,
                                             const struct credentials_request *request,
                                             credentials_done *done, void *arg);
void credentials_cancel(struct credentials_lookup *lookup); /* Accepts NULL. */

/* What a refusal of these `values` is to give as its `token`. */
uint64_t credentials_fingerprint(const struct pairs *values);

/* Gives the checked JSON `value` with "[redacted]" wherever a string held a credential that was
 * handed out. That is `value` itself, or else a copy made in `spare`. */
struct str credentials_redact(const struct credentials *credentials, struct str value,
                              struct buf *spare);
