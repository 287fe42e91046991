/* common/text.h: borrowed bytes (str) and owned, contiguous, growing bytes (buf). */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <string.h>

#include "common/alloc.h"

/* Borrowed, not NUL-terminated, and may hold NULs. A NULL `p` means "absent". */
struct str {
    const char *p;
    size_t n;
};

#define NO_STR ((struct str){ 0 })
#define STR_ARG(s) (int)(s).n, (s).p ? (s).p : "" /* For "%.*s". */

static inline struct str str_of(const char *text) /* NULL gives NO_STR. */
{
    return (struct str){ text, text ? strlen(text) : 0 };
}

static inline bool str_eq(struct str a, struct str b)
{
    return a.n == b.n && (a.n == 0 || memcmp(a.p, b.p, a.n) == 0);
}

static inline bool str_is(struct str s, const char *text)
{
    return s.p && str_eq(s, str_of(text));
}

bool str_starts(struct str s, const char *prefix);
bool str_contains(struct str s, const char *part);
struct str str_skip(struct str s, size_t count); /* What follows the first `count` bytes. */
struct str str_head(struct str s, size_t most);  /* At most `most` bytes, in whole characters. */
struct str str_trim(struct str s);               /* Without ASCII white space at either end. */
struct str str_without_bom(struct str s);
char *str_dup(struct str s); /* The caller frees it. NO_STR gives NULL. */

/* The length of the well-formed UTF-8 character that starts `s`, or 0 if there is none. */
size_t utf8_length(struct str s);

/* A zeroed buf is empty. Once anything was added, `p` is NUL-terminated. */
struct buf {
    char *p;
    size_t n, capacity;
};

#define AUTO_BUF AUTO(buf_free) struct buf

static inline struct str buf_str(const struct buf *buf) /* Valid until the buf next changes. */
{
    return (struct str){ buf->p, buf->n };
}

void buf_add(struct buf *buf, struct str bytes); /* `bytes` must not lie in `buf`. */
void buf_set(struct buf *buf, struct str bytes);
void buf_addc(struct buf *buf, char byte);
void buf_adds(struct buf *buf, const char *text);
PRINTF(2, 3) void buf_addf(struct buf *buf, const char *format, ...);
char *buf_extend(struct buf *buf, size_t count); /* Adds `count` bytes for the caller to fill. */
void buf_cut(struct buf *buf, size_t length);    /* Keeps the first `length` bytes. */
void buf_consume(struct buf *buf, size_t count); /* Drops the first `count` bytes. */
void buf_move(struct buf *to, struct buf *from); /* Frees `to`'s bytes and leaves `from` empty. */
void buf_wipe(struct buf *buf);                  /* As buf_free(), for one that held a secret. */
void buf_free(struct buf *buf);                  /* Leaves it empty and usable. */

/* Appends " OPTION VALUE", quoted so that a shell takes the value as it is. */
void add_shell_option(struct buf *buf, const char *option, const char *value);

/* Appends all that can be read from `fd`. Fails with errno set, to EFBIG past `most` bytes. */
bool buf_read(struct buf *buf, int fd, size_t most);
