#include "common/vault/redactor.h"

#include <ctype.h>
#include <sodium.h>

#include "common/json.h"

enum {
    SHORTEST = 4, /* Anything shorter would be found all over ordinary text. */
    MOST_KNOWN = 1024,
    SPARE_BYTES = 1024,
};

struct known_secret {
    struct str text; /* In the arena. */
    size_t plain;    /* The length of its start that no encoder would touch. */
};

static struct str store_text(struct redactor *redactor, struct str text)
{
    struct str stored = { memcpy(redactor->next, text.p, text.n), text.n };
    redactor->next += text.n;
    redactor->room -= text.n;
    return stored;
}

/* Moves those still known to a new arena, since guarded memory costs several pages a piece. */
static void make_room(struct redactor *redactor, size_t more)
{
    size_t needed = more;
    for (size_t i = 0; i < redactor->count; i++)
        needed += redactor->secrets[i].text.n;
    char *old = redactor->arena;
    redactor->room = 2 * needed + SPARE_BYTES;
    redactor->arena = redactor->next = must(sodium_malloc(redactor->room));
    for (size_t i = 0; i < redactor->count; i++)
        redactor->secrets[i].text = store_text(redactor, redactor->secrets[i].text);
    sodium_free(old);
}

static struct known_secret take_out(struct redactor *redactor, size_t at)
{
    struct known_secret *all = redactor->secrets, taken = all[at];
    memmove(&all[at], &all[at + 1], (--redactor->count - at) * sizeof *all);
    return taken;
}

void redactor_add(struct redactor *redactor, struct str secret)
{
    if (secret.n < SHORTEST)
        return;
    for (size_t at = redactor->count; at > 0; at--) {
        if (str_eq(redactor->secrets[at - 1].text, secret)) {
            struct known_secret used = take_out(redactor, at - 1);
            redactor->secrets[redactor->count++] = used;
            return;
        }
    }
    if (redactor->count == MOST_KNOWN) {
        struct str oldest = take_out(redactor, 0).text;
        sodium_memzero((char *)oldest.p, oldest.n);
    }
    if (secret.n > redactor->room)
        make_room(redactor, secret.n);
    struct known_secret added = { store_text(redactor, secret), 0 };
    while (added.plain < secret.n &&
           (isalnum((unsigned char)secret.p[added.plain]) || strchr("_-.", secret.p[added.plain])))
        added.plain++;
    *ARRAY_PUSH(redactor->secrets, redactor->count) = added;
}

void redactor_clear(struct redactor *redactor)
{
    sodium_free(redactor->arena);
    free(redactor->secrets);
    *redactor = (struct redactor){ 0 };
}

static size_t backslashes(struct str text)
{
    size_t count = 0;
    while (count < text.n && text.p[count] == '\\')
        count++;
    return count;
}

/* The length of `character`'s JSON escape at the start of `text`, or 0. JSON inside a JSON string
 * has more backslashes in front of each. */
static size_t match_escape(struct str text, struct str character)
{
    size_t run = backslashes(text), length = run;
    if (run == 0 || run == text.n || character.p[0] == '\\')
        return run;
    AUTO_BUF string = { 0 };
    AUTO_BUF decoded = { 0 };
    buf_addc(&string, '"');
    for (int unit = character.n == 4 ? 2 : 1; unit > 0; unit--) {
        struct str escape = str_head(str_skip(text, length), text.p[run] == 'u' ? 5 : 1);
        buf_addc(&string, '\\');
        buf_add(&string, escape);
        length += escape.n + (unit > 1 ? run : 0);
    }
    buf_addc(&string, '"');
    json_decode(&decoded, buf_str(&string));
    return str_eq(buf_str(&decoded), character) ? length : 0;
}

static size_t match_percent(struct str text, struct str character)
{
    if (str_is(character, " ") && str_starts(text, "+"))
        return 1;
    for (size_t i = 0; i < character.n; i++) {
        unsigned char byte;
        if (text.n < 3 * (i + 1) || text.p[3 * i] != '%' ||
            sodium_hex2bin(&byte, 1, text.p + 3 * i + 1, 2, NULL, NULL, NULL) != 0 ||
            byte != (unsigned char)character.p[i])
            return 0;
    }
    return 3 * character.n;
}

/* The length of some spelling of `secret` at the start of `text`, or 0. */
static size_t match(struct str text, struct str secret, bool percent_encoded)
{
    size_t length = 0;
    while (secret.n) {
        size_t whole = utf8_length(secret), run = backslashes(secret);
        struct str character = { secret.p, run     ? run
                                           : whole ? whole
                                                   : 1 },
                   rest = str_skip(text, length);
        size_t step = percent_encoded ? match_percent(rest, character) : 0;
        if (!step)
            step = !run && str_eq(str_head(rest, character.n), character)
                       ? character.n
                       : match_escape(rest, character);
        if (!step && length && text.p[length - 1] == '\\') /* The last one was this escape's. */
            step = match_escape(str_skip(text, --length), character);
        if (!step)
            return 0;
        length += step;
        secret = str_skip(secret, character.n);
    }
    return length;
}

static bool is_escaped(const char *start, const char *at)
{
    const char *run = at;
    while (run > start && run[-1] == '\\')
        run--;
    return (at - run) % 2;
}

/* Appends nothing if the secret is not there. */
static void replace(struct buf *out, struct str value, const struct known_secret *secret)
{
    const char *copied = value.p, *end = value.p + value.n;
    for (const char *at = value.p;
         at < end && (at = memmem(at, (size_t)(end - at), secret->text.p, secret->plain));) {
        struct str rest = { at, (size_t)(end - at) };
        size_t length = match(rest, secret->text, true);
        if (!length) /* It may hold what looks like an encoding. */
            length = match(rest, secret->text, false);
        if (length && !is_escaped(copied, at)) {
            buf_add(out, (struct str){ copied, (size_t)(at - copied) });
            buf_adds(out, "[redacted]");
            copied = at += length;
        } else {
            at += *at == '\\' ? backslashes(rest) : 1;
        }
    }
    if (out->n)
        buf_add(out, (struct str){ copied, (size_t)(end - copied) });
}

static int longest_first(const void *a, const void *b)
{
    size_t first = ((const struct known_secret *)a)->text.n;
    size_t second = ((const struct known_secret *)b)->text.n;
    return (first < second) - (first > second);
}

/* Longest first, or a secret that holds another would be left half readable. */
static bool replace_all(const struct redactor *redactor, struct str value, struct buf *out)
{
    AUTO_FREE struct known_secret *suspects = NULL;
    size_t count = 0;
    for (size_t i = 0; i < redactor->count; i++)
        if (memmem(value.p, value.n, redactor->secrets[i].text.p, redactor->secrets[i].plain))
            *ARRAY_PUSH(suspects, count) = redactor->secrets[i];
    if (count > 1)
        qsort(suspects, count, sizeof *suspects, longest_first);
    for (size_t i = 0; i < count; i++) {
        struct buf clean = { 0 };
        replace(&clean, out->n ? buf_str(out) : value, &suspects[i]);
        if (clean.n)
            buf_move(out, &clean);
    }
    return out->n > 0;
}

/* Value by value, for when a secret stood outside a string, as a PIN might. */
static void rebuild(const struct redactor *redactor, struct buf *out, struct str value)
{
    AUTO_BUF clean = { 0 };
    if (json_kind(value) < JSON_ARRAY) {
        bool changed = replace_all(redactor, value, &clean);
        json_put(out, NULL,
                 !changed ? value
                 : json_check(buf_str(&clean), NULL) && json_kind(value) == JSON_STRING
                     ? buf_str(&clean)
                     : str_of("\"[redacted]\""));
        return;
    }
    json_open(out, NULL, value.p[0]);
    JSON_EACH(item, value) {
        if (item.key.p) {
            rebuild(redactor, out, item.key);
            buf_addc(out, ':');
        }
        rebuild(redactor, out, item.value);
    }
    json_close(out, value.p[value.n - 1]);
}

struct str redactor_apply(const struct redactor *redactor, struct str value, struct buf *spare)
{
    struct buf clean = { 0 };
    if (value.n == 0 || !replace_all(redactor, value, &clean))
        return value;
    if (!json_check(buf_str(&clean), NULL)) {
        buf_cut(&clean, 0);
        rebuild(redactor, &clean, value);
    }
    buf_move(spare, &clean);
    return buf_str(spare);
}
