/* tests/e2e/oauth_rig.h: a stage whose server `main` uses OAuth, and a browser for its users. */
#pragma once

#include "tests/e2e/api.h"

#define CONNECT_ADA "/v1/users/" ADA "/connect/main"

/* `auth` is merged into the server's auth, and `config` into the whole. Either may be NULL. */
void stage_oauth(const char *auth, const char *config);

void issuer_set(const char *settings); /* The stand-in's `oauth`. */
void issuer_forgets(const char *kind); /* Every "access" or "refresh" token so far. */

const char *consent(struct str link); /* Opens it. Gives the path and query of the callback. */
const char *new_callback(void);       /* Of a sign-in of Ada's. */
struct api_reply visit(const char *callback);
void sign_in(void); /* As Ada. */

struct str call_write(void); /* A turn in Ada's chat that calls a tool. Gives the result's text. */
void assert_sign_in_required(struct str turn); /* In its warning. */
