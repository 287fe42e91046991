/* common/json_check.c: the one scanner that other people's JSON goes through. */
#include "common/json.h"

#include <ctype.h>

struct scan {
    const char *at, *end;
    const char *problem;
};

static bool fail(struct scan *s, const char *problem)
{
    s->problem = problem;
    return false;
}

static struct str rest(const struct scan *s)
{
    return (struct str){ s->at, (size_t)(s->end - s->at) };
}

static bool take(struct scan *s, char byte)
{
    if (s->at == s->end || *s->at != byte)
        return false;
    s->at++;
    return true;
}

static void skip_space(struct scan *s)
{
    while (s->at < s->end && (*s->at == ' ' || *s->at == '\n' || *s->at == '\r' || *s->at == '\t'))
        s->at++;
}

/* The UTF-16 unit of the \uXXXX that starts `s`, or -1. */
static long escaped_unit(struct str s)
{
    char digits[5] = "";
    if (s.n < 6 || !str_starts(s, "\\u"))
        return -1;
    memcpy(digits, s.p + 2, 4);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

/* The length of the escape that starts `s`, a whole surrogate pair counting as one; else 0. */
static size_t escape_length(struct str s)
{
    if (s.n >= 2 && s.p[1] && strchr("\"\\/bfnrt", s.p[1]))
        return 2;
    long unit = escaped_unit(s);
    if (unit < 0xd800 || unit > 0xdfff)
        return unit < 0 ? 0 : 6;
    long low = escaped_unit(str_skip(s, 6));
    return unit < 0xdc00 && low >= 0xdc00 && low <= 0xdfff ? 12 : 0;
}

/* Strings are nearly all of what passes through, so skip their plain ASCII a word at a time. */
static void skip_plain(struct scan *s)
{
    const uint64_t ones = 0x0101010101010101;
    for (uint64_t word; s->end - s->at >= 8; s->at += 8) {
        memcpy(&word, s->at, 8);
        uint64_t control = word - ones * ' ';
        uint64_t quote = (word ^ ones * '"') - ones;
        uint64_t backslash = (word ^ ones * '\\') - ones;
        if ((word | control | quote | backslash) & ones * 0x80)
            break;
    }
    while (s->at < s->end && (signed char)*s->at >= ' ' && *s->at != '"' && *s->at != '\\')
        s->at++;
}

static bool scan_string(struct scan *s)
{
    if (!take(s, '"'))
        return fail(s, "expected a string");
    for (skip_plain(s); !take(s, '"'); skip_plain(s)) {
        if (s->at == s->end)
            return fail(s, "a string has no end");
        if ((unsigned char)*s->at < ' ')
            return fail(s, "a control character in a string");
        bool escape = *s->at == '\\';
        size_t length = escape ? escape_length(rest(s)) : utf8_length(rest(s));
        if (length == 0)
            return fail(s, escape ? "an invalid escape" : "invalid UTF-8");
        s->at += length;
    }
    return true;
}

static bool scan_digits(struct scan *s)
{
    const char *start = s->at;
    while (s->at < s->end && isdigit((unsigned char)*s->at))
        s->at++;
    return s->at > start || fail(s, "expected a value");
}

static bool scan_number(struct scan *s)
{
    take(s, '-');
    if (!take(s, '0') && !scan_digits(s))
        return false;
    if (take(s, '.') && !scan_digits(s))
        return false;
    if (!take(s, 'e') && !take(s, 'E'))
        return true;
    if (!take(s, '+'))
        take(s, '-');
    return scan_digits(s);
}

static bool scan_word(struct scan *s, const char *word)
{
    if (!str_starts(rest(s), word))
        return fail(s, "expected a value");
    s->at += strlen(word);
    return true;
}

static bool scan_value(struct scan *s, int depth);

static bool scan_container(struct scan *s, char close, int depth)
{
    if (depth > JSON_MAX_DEPTH)
        return fail(s, "nested more than 128 deep");
    s->at++;
    skip_space(s);
    if (take(s, close))
        return true;
    do {
        skip_space(s);
        if (close == '}') {
            if (!scan_string(s))
                return false;
            skip_space(s);
            if (!take(s, ':'))
                return fail(s, "expected a colon");
        }
        if (!scan_value(s, depth))
            return false;
        skip_space(s);
    } while (take(s, ','));
    return take(s, close) || fail(s, "expected a comma or a closing bracket");
}

static bool scan_value(struct scan *s, int depth)
{
    skip_space(s);
    switch (s->at < s->end ? *s->at : '\0') {
    case '"':
        return scan_string(s);
    case '{':
        return scan_container(s, '}', depth + 1);
    case '[':
        return scan_container(s, ']', depth + 1);
    case 't':
        return scan_word(s, "true");
    case 'f':
        return scan_word(s, "false");
    case 'n':
        return scan_word(s, "null");
    default:
        return scan_number(s);
    }
}

bool json_check(struct str text, struct err *err)
{
    const char *start = text.p ? text.p : "";
    struct scan s = { .at = start, .end = start + text.n };
    if (scan_value(&s, 0)) {
        skip_space(&s);
        if (s.at == s.end)
            return true;
        fail(&s, "text after the value");
    }
    if (err)
        err_set(err, ERR_PERMANENT, "invalid_json", "not valid JSON: %s at byte %td", s.problem,
                s.at - start + 1);
    return false;
}

static void mend_strings(struct buf *out, struct str text)
{
    bool in_string = false;
    for (size_t length; text.n; text = str_skip(text, length)) {
        length = 1;
        if (!in_string || *text.p == '"') {
            in_string ^= *text.p == '"';
            buf_addc(out, *text.p);
        } else if (*text.p != '\\') {
            size_t whole = utf8_length(text);
            length = whole ? whole : 1;
            json_escape(out, (struct str){ text.p, length });
        } else if (escape_length(text) == 0 && escaped_unit(text) >= 0) {
            length = 6;
            buf_adds(out, "\\ufffd");
        } else {
            size_t whole = escape_length(text);
            length = whole ? whole : 1;
            buf_add(out, (struct str){ text.p, length });
        }
    }
}

struct str json_accept(struct str text, struct buf *spare, struct err *err)
{
    if (json_check(text, NULL))
        return str_trim(text);
    buf_cut(spare, 0);
    mend_strings(spare, text);
    return json_check(buf_str(spare), err) ? str_trim(buf_str(spare)) : NO_STR;
}
