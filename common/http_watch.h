/* common/http_watch.h: curl's sockets and timer on the loop. For http.c alone. */
#pragma once

#include <curl/curl.h>
#include <stdbool.h>

/* `driver` runs curl for a socket that is ready, or for CURL_SOCKET_TIMEOUT. It returns whether
 * curl took any of a request's body meanwhile. */
void http_watch(CURLM *handle, bool (*driver)(curl_socket_t socket, int events));
