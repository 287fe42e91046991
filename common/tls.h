/* common/tls.h: what every TLS connection of a process, and of its forks, has in common. */
#pragma once

#include <openssl/ssl.h>

#include "common/error.h"

/* Parses the roots once: those in `ca_file`, or the system's if it is NULL. */
bool tls_load_roots(const char *ca_file, struct err *err);

void tls_use_roots(SSL_CTX *context);

/* Runs a handshake in memory. OpenSSL builds its tables on first use, and a template that has
 * done so spares each worker the time and the pages. No key of that handshake is kept. */
void tls_warm(void);
