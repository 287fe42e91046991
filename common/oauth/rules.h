/* common/oauth/rules.h: OAuth's rules for URLs, addresses, challenges and scopes. Does no I/O.
 * The caller frees the strings that these give. */
#pragma once

#include <sys/socket.h>

#include "common/text.h"

enum { MOST_SCOPE_BYTES = 4096 };

/* Is it on the open internet: not private, loopback, link-local, multicast or reserved? */
bool address_is_public(const struct sockaddr *address);

/* Does `resource` name the server at `url`: its origin, and its path or a folder above that? */
bool resource_covers(const char *resource, const char *url);

/* The origin of `url`, /.well-known/NAME, and then its path if that is wanted. NULL for no URL. */
char *well_known_url(const char *url, const char *name, bool with_path);

/* A parameter of the Bearer challenge in a WWW-Authenticate `header`, which may be NULL. */
char *challenge_param(const char *header, const char *name);

/* Adds those of the scopes in `more`, which may be NULL, that are well formed, new and fit. */
void scopes_add(struct buf *scopes, const char *more);

void form_escape(struct buf *out, const char *text);
void form_add(struct buf *form, const char *name, const char *value); /* Nothing for NULL or "". */
void query_open(struct buf *out, const char *url); /* Sets `out` to `url`, ready for form_add(). */
void base64url_add(struct buf *out, struct str bytes);
