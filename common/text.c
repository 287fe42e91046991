#include "common/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

bool str_starts(struct str s, const char *prefix)
{
    size_t n = strlen(prefix);
    return s.p && s.n >= n && memcmp(s.p, prefix, n) == 0;
}

bool str_contains(struct str s, const char *part)
{
    return s.p && memmem(s.p, s.n, part, strlen(part));
}

struct str str_skip(struct str s, size_t count)
{
    if (count > s.n)
        count = s.n;
    return s.p ? (struct str){ s.p + count, s.n - count } : s;
}

static bool is_continuation(char byte)
{
    return (byte & 0xc0) == 0x80;
}

struct str str_head(struct str s, size_t most)
{
    if (s.n <= most)
        return s;
    for (int back = 0; back < 3 && most > 0 && is_continuation(s.p[most]); back++)
        most--;
    return (struct str){ s.p, most };
}

struct str str_trim(struct str s)
{
    while (s.n && isspace((unsigned char)s.p[0]))
        s = str_skip(s, 1);
    while (s.n && isspace((unsigned char)s.p[s.n - 1]))
        s.n--;
    return s;
}

struct str str_without_bom(struct str s)
{
    return str_skip(s, str_starts(s, "\xef\xbb\xbf") ? 3 : 0);
}

char *str_dup(struct str s)
{
    return s.p ? must(strndup(s.p, s.n)) : NULL;
}

size_t utf8_length(struct str s)
{
    if (s.n == 0)
        return 0;
    unsigned char lead = (unsigned char)s.p[0];
    if (lead < 0x80)
        return 1;
    size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    if (lead < 0xc2 || lead > 0xf4 || s.n < length)
        return 0;
    for (size_t i = 1; i < length; i++)
        if (!is_continuation(s.p[i]))
            return 0;
    unsigned char second = (unsigned char)s.p[1];
    bool overlong = (lead == 0xe0 && second < 0xa0) || (lead == 0xf0 && second < 0x90);
    bool surrogate = lead == 0xed && second > 0x9f;
    bool past_unicode = lead == 0xf4 && second > 0x8f;
    return overlong || surrogate || past_unicode ? 0 : length;
}

char *buf_extend(struct buf *buf, size_t count)
{
    size_t needed = buf->n + count + 1;
    if (!buf->p || needed > buf->capacity) {
        size_t grown = buf->capacity + buf->capacity / 2 + 120;
        buf->capacity = needed > grown ? needed : grown;
        buf->p = xrealloc(buf->p, buf->capacity, 1);
    }
    buf->n += count;
    buf->p[buf->n] = '\0';
    return buf->p + buf->n - count;
}

void buf_add(struct buf *buf, struct str bytes)
{
    char *room = buf_extend(buf, bytes.n);
    if (bytes.n)
        memcpy(room, bytes.p, bytes.n);
}

void buf_set(struct buf *buf, struct str bytes)
{
    buf->n = 0;
    buf_add(buf, bytes);
}

void buf_addc(struct buf *buf, char byte)
{
    *buf_extend(buf, 1) = byte;
}

void buf_adds(struct buf *buf, const char *text)
{
    buf_add(buf, str_of(text));
}

void buf_addf(struct buf *buf, const char *format, ...)
{
    char small[128];
    va_list args;
    va_start(args, format);
    size_t length = (size_t)vsnprintf(small, sizeof small, format, args);
    va_end(args);
    if (length < sizeof small) {
        buf_add(buf, (struct str){ small, length });
        return;
    }
    va_start(args, format);
    vsnprintf(buf_extend(buf, length), length + 1, format, args);
    va_end(args);
}

void buf_cut(struct buf *buf, size_t length)
{
    if (length < buf->n)
        buf->p[buf->n = length] = '\0';
}

void buf_consume(struct buf *buf, size_t count)
{
    if (count == 0)
        return;
    memmove(buf->p, buf->p + count, buf->n - count);
    buf_cut(buf, buf->n - count);
}

void buf_move(struct buf *to, struct buf *from)
{
    free(to->p);
    *to = *from;
    *from = (struct buf){ 0 };
}

void buf_wipe(struct buf *buf)
{
    if (buf->p)
        explicit_bzero(buf->p, buf->capacity);
    buf_free(buf);
}

void buf_free(struct buf *buf)
{
    free(buf->p);
    *buf = (struct buf){ 0 };
}

void add_shell_option(struct buf *buf, const char *option, const char *value)
{
    static const char harmless[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789@_.+-";
    const char *quote = *value && !value[strspn(value, harmless)] ? "" : "'";
    buf_addf(buf, " %s %s", option, quote);
    for (; *value; value++)
        buf_add(buf, *value == '\'' ? str_of("'\\''") : (struct str){ value, 1 });
    buf_adds(buf, quote);
}

bool buf_read(struct buf *buf, int fd, size_t most)
{
    enum { CHUNK = 16 * 1024 };
    while (buf->n <= most) {
        size_t before = buf->n;
        ssize_t got = read(fd, buf_extend(buf, CHUNK), CHUNK);
        buf_cut(buf, before + (got > 0 ? (size_t)got : 0));
        if (got == 0 || (got < 0 && errno != EINTR))
            return got == 0;
    }
    errno = EFBIG;
    return false;
}
