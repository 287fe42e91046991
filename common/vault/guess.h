/* common/vault/guess.h: telling which of the config's own values are credentials, by their names.
 * Does no I/O. */
#pragma once

#include "common/vault/redactor.h"

/* Adds what follows the scheme in a value such as "Bearer TOKEN", or else the whole value. */
void guess_token(struct redactor *redactor, struct str value);

void guess_password(struct redactor *redactor, const char *text); /* If it is a URL with one. */

/* A header, a variable or an option. Also looks inside the value, as guess_inside() does. */
void guess_named(struct redactor *redactor, const char *name, const char *value);

/* A URL's password and query, an argument such as --token=VALUE, or "Authorization: VALUE". Not for
 * users' text, which could hold so many that the redactor forgets the rest. */
void guess_inside(struct redactor *redactor, const char *text);
