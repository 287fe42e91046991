#include "common/url.h"

#include <curl/curl.h>

#include "common/text.h"

/* A part of `url`, or of where `reference` leads from it. */
static char *part_of(const char *url, const char *reference, CURLUPart part)
{
    CURLU *parsed = must(curl_url());
    char *text = NULL;
    if (url && (strncasecmp(url, "http://", 7) == 0 || strncasecmp(url, "https://", 8) == 0) &&
        curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
        (!reference || curl_url_set(parsed, CURLUPART_URL, reference, 0) == CURLUE_OK))
        curl_url_get(parsed, part, &text, CURLU_NO_DEFAULT_PORT);
    curl_url_cleanup(parsed);
    char *copy = xstrdup(text);
    curl_free(text);
    return copy;
}

char *url_origin(const char *url)
{
    AUTO_FREE char *scheme = part_of(url, NULL, CURLUPART_SCHEME);
    AUTO_FREE char *host = part_of(url, NULL, CURLUPART_HOST);
    AUTO_FREE char *port = part_of(url, NULL, CURLUPART_PORT);
    return host ? xprintf("%s://%s%s%s", scheme, host, port ? ":" : "", port ? port : "") : NULL;
}

char *url_path(const char *url)
{
    char *path = part_of(url, NULL, CURLUPART_PATH);
    for (size_t length = str_of(path).n; length && path[length - 1] == '/';)
        path[--length] = '\0';
    return path;
}

bool url_same_origin(const char *a, const char *b)
{
    AUTO_FREE char *first = url_origin(a), *second = url_origin(b);
    return first && second && strcasecmp(first, second) == 0;
}

char *url_redirect_target(const char *url, const char *location)
{
    AUTO_FREE char *target = location ? part_of(url, location, CURLUPART_URL) : NULL;
    return url_same_origin(url, target) ? xstrdup(target) : NULL;
}
