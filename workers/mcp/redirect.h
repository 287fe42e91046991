/* workers/mcp/redirect.h: where a redirect may take a request and its credentials. */
#pragma once

/* The URL that `location` names, seen from `url`, or NULL unless it has the same scheme, host and
 * port. The caller frees it. */
char *mcp_redirect_target(const char *url, const char *location);
