/* common/url.h: the parts of an http or https URL, as libcurl will read it. The caller frees what
 * these give, which is NULL for anything else. Each accepts NULL. */
#pragma once

#include <stdbool.h>

char *url_origin(const char *url); /* SCHEME://HOST, and :PORT unless that is the scheme's own. */
char *url_path(const char *url);   /* With no / at its end. */
bool url_same_origin(const char *a, const char *b);

/* Where `location` leads from `url`. NULL for another origin, which no credential may reach. */
char *url_redirect_target(const char *url, const char *location);
