#include "workers/mcp/redirect.h"

#include <curl/curl.h>

#include "common/text.h"

static bool add_part(struct buf *out, CURLU *url, CURLUPart part, unsigned flags)
{
    char *text;
    if (curl_url_get(url, part, &text, flags) != CURLUE_OK)
        return false;
    buf_adds(out, text);
    curl_free(text);
    return true;
}

static bool add_origin(struct buf *out, CURLU *url)
{
    static const CURLUPart parts[] = { CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT };
    for (size_t i = 0; i < COUNT(parts); i++) {
        if (!add_part(out, url, parts[i], CURLU_DEFAULT_PORT))
            return false;
        buf_addc(out, ' ');
    }
    return true;
}

char *mcp_redirect_target(const char *url, const char *location)
{
    AUTO_BUF before = { 0 };
    AUTO_BUF after = { 0 };
    struct buf target = { 0 };
    CURLU *parsed = must(curl_url());
    if (location && curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
        add_origin(&before, parsed) &&
        curl_url_set(parsed, CURLUPART_URL, location, 0) == CURLUE_OK &&
        add_origin(&after, parsed) && strcasecmp(before.p, after.p) == 0)
        add_part(&target, parsed, CURLUPART_URL, 0);
    curl_url_cleanup(parsed);
    return target.p;
}
