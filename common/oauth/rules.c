#include "common/oauth/rules.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <sodium.h>

#include "common/url.h"

struct range {
    unsigned char start[16];
    unsigned bits;
};

static bool is_in(const unsigned char *address, const struct range *ranges, size_t count)
{
    for (const struct range *range = ranges; range < ranges + count; range++) {
        unsigned whole = range->bits / 8, rest = range->bits % 8;
        if (memcmp(address, range->start, whole) == 0 &&
            (address[whole] ^ range->start[whole]) >> (8 - rest) == 0)
            return true;
    }
    return false;
}

static bool is_public_v4(const unsigned char *address)
{
    static const struct range special[] = {
        { { 0 }, 8 },
        { { 10 }, 8 },
        { { 100, 64 }, 10 },
        { { 127 }, 8 },
        { { 169, 254 }, 16 },
        { { 172, 16 }, 12 },
        { { 192, 0, 0 }, 24 },
        { { 192, 0, 2 }, 24 },
        { { 192, 168 }, 16 },
        { { 198, 18 }, 15 },
        { { 198, 51, 100 }, 24 },
        { { 203, 0, 113 }, 24 },
        { { 224 }, 3 },
    };
    return !is_in(address, special, COUNT(special));
}

bool address_is_public(const struct sockaddr *address)
{
    /* Mapped and NAT64 addresses lead to the IPv4 address that they end in. */
    static const struct range wrappers[] = { { { [10] = 0xff, 0xff }, 96 },
                                             { { 0, 0x64, 0xff, 0x9b }, 96 } };
    static const struct range global = { { 0x20 }, 3 };
    static const struct range special[] = { { { 0x20, 0x01 }, 23 },
                                            { { 0x20, 0x01, 0x0d, 0xb8 }, 32 },
                                            { { 0x20, 0x02 }, 16 } };
    if (address->sa_family == AF_INET)
        return is_public_v4((const void *)&((const struct sockaddr_in *)address)->sin_addr);
    if (address->sa_family != AF_INET6)
        return false;
    const unsigned char *bytes = ((const struct sockaddr_in6 *)address)->sin6_addr.s6_addr;
    if (is_in(bytes, wrappers, COUNT(wrappers)))
        return is_public_v4(bytes + 12);
    return is_in(bytes, &global, 1) && !is_in(bytes, special, COUNT(special));
}

bool resource_covers(const char *resource, const char *url)
{
    if (!url_same_origin(resource, url))
        return false;
    AUTO_FREE char *folder = url_path(resource), *path = url_path(url);
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/');
}

char *well_known_url(const char *url, const char *name, bool with_path)
{
    AUTO_FREE char *origin = url_origin(url), *path = url_path(url);
    return origin ? xprintf("%s/.well-known/%s%s", origin, name, with_path ? path : "") : NULL;
}

/* Reads a token or a quoted string, and gives what follows it. */
static const char *read_value(const char *at, struct buf *value)
{
    buf_set(value, (struct str){ at, *at == '"' ? 0 : strcspn(at, ", \t") });
    if (*at != '"')
        return at + value->n;
    for (at++; *at && *at != '"'; at++) {
        at += *at == '\\' && at[1];
        buf_addc(value, *at);
    }
    return at + (*at == '"');
}

static bool is_word(struct str word, const char *wanted)
{
    return word.n == strlen(wanted) && strncasecmp(word.p, wanted, word.n) == 0;
}

char *challenge_param(const char *header, const char *name)
{
    AUTO_BUF value = { 0 };
    bool bearer = false;
    for (const char *at = header; at && *(at += strspn(at, ", \t"));) {
        struct str word = { at, strcspn(at, "=, \t") };
        at += word.n + strspn(at + word.n, " \t");
        if (*at != '=') {
            bearer = is_word(word, "Bearer");
            continue;
        }
        at = read_value(at + 1 + strspn(at + 1, " \t"), &value);
        if (bearer && is_word(word, name))
            return xprintf("%.*s", STR_ARG(buf_str(&value)));
    }
    return NULL;
}

static bool is_new_scope(const struct buf *scopes, const char *scope)
{
    for (const char *at = scope; *at; at++)
        if (*at <= ' ' || *at > '~' || *at == '"' || *at == '\\')
            return false;
    AUTO_FREE char *all = xprintf(" %.*s ", STR_ARG(buf_str(scopes)));
    AUTO_FREE char *one = xprintf(" %s ", scope);
    return *scope && !strstr(all, one);
}

void scopes_add(struct buf *scopes, const char *more)
{
    AUTO_FREE char *copy = xstrdup(more);
    for (char *rest = copy, *scope; (scope = strsep(&rest, " "));)
        if (scopes->n + strlen(scope) < MOST_SCOPE_BYTES && is_new_scope(scopes, scope))
            buf_addf(scopes, "%s%s", scopes->n ? " " : "", scope);
}

void form_escape(struct buf *out, const char *text)
{
    char *escaped = must(curl_easy_escape(NULL, text, 0));
    buf_adds(out, escaped);
    sodium_memzero(escaped, strlen(escaped));
    curl_free(escaped);
}

void form_add(struct buf *form, const char *name, const char *value)
{
    if (!value || !*value)
        return;
    buf_addf(form, "%s%s=", form->n && form->p[form->n - 1] != '?' ? "&" : "", name);
    form_escape(form, value);
}

void query_open(struct buf *out, const char *url)
{
    buf_set(out, (struct str){ url, strcspn(url, "#") });
    if (!strchr(out->p, '?'))
        buf_addc(out, '?');
}

void base64url_add(struct buf *out, struct str bytes)
{
    enum { VARIANT = sodium_base64_VARIANT_URLSAFE_NO_PADDING };
    size_t size = sodium_base64_encoded_len(bytes.n, VARIANT);
    sodium_bin2base64(buf_extend(out, size), size, (const void *)bytes.p, bytes.n, VARIANT);
    buf_cut(out, out->n - 1);
}
