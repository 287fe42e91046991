/* common/tls_shelf.h: keeps side by side the few OpenSSL objects that every handshake writes to.
 *
 * They are the reference counts and locks of its algorithms: 25 kB, which malloc() would scatter
 * over some 80 pages that each forked worker then copies. */
#pragma once

void tls_shelf_open(void);  /* Before any other use of OpenSSL. */
void tls_shelf_close(void); /* What is allocated from here on goes where it always would. */
