/* common/oauth/flow.h: what the files of this folder share. A flow is a chain of steps. Each step
 * either starts one thing and names the step that follows it, or ends the flow. Whatever cannot be
 * done ends the flow by itself, so no step checks for that. */
#pragma once

#include <sys/queue.h>

#include "common/http.h"
#include "common/ids.h"
#include "common/json.h"
#include "common/loop.h"
#include "common/oauth/grant.h"
#include "common/oauth/oauth.h"
#include "common/oauth/rules.h"
#include "common/vault/redactor.h"

enum { FETCH_MS = 20000, SIGN_IN_MS = 15 * 60 * 1000 };

#define OUTCOME "ended:" /* Starts the note that a callback leaves, before any error's message. */

typedef void flow_step(struct oauth_flow *flow);

struct oauth_flow {
    const struct config *config;
    const struct server_config *server;
    struct vault *vault, own_vault;
    store_done *done; /* NULL once it is cancelled. */
    void *arg;
    struct buf result;
    struct err err; /* Its code is empty unless the flow has failed. */

    /* What is under way. */
    flow_step *next, *after_fetch;
    flow_step *rescue; /* If set, it is run once in place of a failure, which is in `err`. */
    struct timer timer;
    struct http_call *http;
    struct redis_call *call;
    struct vault_write *write;
    struct buf sent;
    bool must_finish; /* Even if it is cancelled. */
    LIST_ENTRY(oauth_flow) unseen;

    /* What the last request brought. `reply` is checked JSON, or empty. */
    long status;
    struct buf reply;
    char *challenge;

    /* What Redis last said: see lua/oauth.lua. */
    struct buf view;
    char *note;               /* The name of the one that this flow works on, */
    char claim[UUID_STR_LEN]; /* which holds this while the flow has it to itself. */
    bool leaves_outcome;      /* In that note, when it ends. */

    struct grant grant;
    struct buf scopes; /* To ask for, or to add to those of the grant. */
    struct redactor sent_secrets;

    /* discover.c, client.c and token.c each go on with `then`. */
    flow_step *then;
    char *candidates[3];
    size_t candidate;
    struct buf metadata, offered_scopes;

    /* access.c */
    struct refusal refusal;
    bool lacks_scope, renewed;
    char *spent_token;
    int64_t give_up_at;

    /* sign_in.c */
    char *state, *return_url, *code, *iss, *error;
};

/* flow.c */

struct oauth_flow *flow_new(const struct config *config, store_done *done, void *arg);
void flow_end(struct oauth_flow *flow); /* With `result`, and `err` if that is set. */
void flow_fail_with(struct oauth_flow *flow, const struct err *err);

/* The message gets the server's name in front. */
PRINTF(4, 5)
void flow_fail(struct oauth_flow *flow, enum err_class cls, const char *code, const char *format,
               ...);

void flow_pause(struct oauth_flow *flow, int64_t ms, flow_step *next);

/* These two renew `view`. The second sets a note, if it holds `old`: see lua/oauth.lua. */
void flow_look(struct oauth_flow *flow, flow_step *next);
void flow_swap(struct oauth_flow *flow, const char *name, const char *old, const char *new,
               int64_t keep_ms, flow_step *next);

struct str flow_note(const struct oauth_flow *flow, const char *name); /* A JSON string. */
bool flow_has_claim(const struct oauth_flow *flow);
char *flow_scope_note(const struct oauth_flow *flow); /* The name of that note. */

/* Opens the grant in `view`. One for other settings counts as none. */
bool flow_open_grant(const struct oauth_flow *flow, struct grant *grant, struct err *err);

/* Saves `grant`: over what is in `view` and nothing else, if `careful`. `reply` is then {"set"}. */
void flow_save(struct oauth_flow *flow, bool careful, flow_step *next);

/* fetch.c */

/* May a request or a browser be sent to `url`, which may be NULL? If not, fails the flow. */
bool flow_check_url(struct oauth_flow *flow, const char *what, const char *url);

/* A GET, or a POST of `sent` if that is not empty. Takes `headers`. */
void flow_fetch(struct oauth_flow *flow, const char *url, struct curl_slist *headers,
                flow_step *next);

struct str flow_field(const struct oauth_flow *flow, const char *name); /* Of `reply`. */
char *flow_objection(const struct oauth_flow *flow); /* The reply as an error, in words. */

/* discover.c: starts `grant` afresh with the resource and the issuer. Fills `metadata`, and adds to
 * `scopes`. */
void flow_discover(struct oauth_flow *flow, flow_step *then);
bool issuer_lists(const struct oauth_flow *flow, const char *key, const char *item);

/* client.c: gives `grant` its client, registering one if need be. */
void flow_choose_client(struct oauth_flow *flow, flow_step *then);

/* token.c: asks for tokens with the form that is begun in `sent`. They go into `grant`, and `then`
 * is run. A refusal fails the flow with "oauth_failed", and stays in `reply`. */
void flow_get_tokens(struct oauth_flow *flow, flow_step *then);
void flow_add_secret(struct oauth_flow *flow, const char *name, const char *value); /* To `sent`. */

/* assertion.c: appends a JWT for private_key_jwt. False if the key cannot sign one. */
bool assertion_add(struct buf *out, const struct oauth_config *oauth, const char *audience);
