#include "common/vault/guess.h"

#include <event2/http.h>
#include <sodium.h>

enum { SHORTEST_GUESSED = 8 }; /* More than for a known secret, since a guess may be wrong. */

void guess_token(struct redactor *redactor, struct str value)
{
    const char *space = memchr(value.p, ' ', value.n);
    struct str rest = space ? str_skip(value, (size_t)(space + 1 - value.p)) : value;
    struct str token = memchr(rest.p, ' ', rest.n) ? value : rest;
    if (token.n >= SHORTEST_GUESSED)
        redactor_add(redactor, token);
}

static bool is_telling(const char *name)
{
    static const char *const words[] = { "key",  "auth",   "token",     "secret",
                                         "pass", "cookie", "credential" };
    for (size_t i = 0; i < COUNT(words); i++)
        if (strcasestr(name, words[i]))
            return true;
    return false;
}

/* A server may echo it as it was written, or decoded. */
static void guess_encoded(struct redactor *redactor, struct str value)
{
    AUTO(buf_wipe) struct buf written = { 0 };
    size_t size;
    buf_add(&written, str_trim(value));
    if (!written.n)
        return;
    AUTO_FREE char *decoded = must(evhttp_uridecode(written.p, false, &size));
    guess_token(redactor, buf_str(&written));
    guess_token(redactor, (struct str){ decoded, size });
    sodium_memzero(decoded, size);
}

void guess_password(struct redactor *redactor, const char *text)
{
    const char *scheme_end = strstr(text, "://");
    if (!scheme_end)
        return;
    const char *user = scheme_end + strlen("://");
    const char *at = memrchr(user, '@', strcspn(user, "/?#"));
    const char *colon = at ? memchr(user, ':', (size_t)(at - user)) : NULL;
    if (colon)
        guess_encoded(redactor, (struct str){ colon + 1, (size_t)(at - colon - 1) });
}

void guess_inside(struct redactor *redactor, const char *text)
{
    guess_password(redactor, text);
    AUTO(buf_wipe) struct buf copy = { 0 };
    buf_adds(&copy, text);
    for (char *rest = copy.p, *value; (value = strsep(&rest, "?&"));) {
        const char *name = strsep(&value, "=:");
        if (value && is_telling(name))
            guess_encoded(redactor, str_of(value));
    }
}

void guess_named(struct redactor *redactor, const char *name, const char *value)
{
    if (is_telling(name))
        guess_token(redactor, str_of(value));
    guess_inside(redactor, value);
}
