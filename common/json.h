/* common/json.h: JSON as bytes. Other people's JSON is checked once, where it comes in, and then
 * travels as spans of those bytes, so numbers, key order and unknown fields survive untouched.
 *
 * A "value" below is a span of exactly one checked JSON value. NO_STR stands for a missing one and
 * is accepted everywhere, so lookups chain. Results borrow from their argument. */
#pragma once

#include <stdint.h>

#include "common/error.h"

enum { JSON_MAX_DEPTH = 128, JSON_SHALLOW_DEPTH = 100 };

enum json_kind {
    JSON_ABSENT,
    JSON_NULL,
    JSON_BOOL,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT
};

/* Checking (json_check.c) */

/* Is `text` one value by RFC 8259, in well-formed Unicode? `err` may be NULL. */
bool json_check(struct str text, struct err *err);

/* Gives the value in `text`, or NO_STR and `err` (which may be NULL) if it is not JSON. Faults
 * inside strings are mended in a copy, made in `spare`: invalid UTF-8 and half a surrogate pair
 * become U+FFFD, and control characters are escaped. */
struct str json_accept(struct str text, struct buf *spare, struct err *err);

/* Reading (json_read.c) */

enum json_kind json_kind(struct str value);
bool json_present(struct str value);                     /* Neither missing nor null. */
struct str json_get(struct str object, const char *key); /* The first such member. */
struct str json_at(struct str array, size_t index);
size_t json_count(struct str array_or_object);
struct str json_inside(struct str value); /* Between its quotes or brackets, escapes and all. */

/* Is it within JSON_SHALLOW_DEPTH, so that it still passes the check inside our own envelopes? */
bool json_is_shallow(struct str value);

bool json_is(struct str value, const char *text); /* Is it that string? */
bool json_true(struct str value);
int64_t json_int(struct str value, int64_t otherwise); /* Fractions are dropped; it saturates. */
void json_decode(struct buf *out, struct str string);  /* Appends its text; else nothing. */
char *json_strdup(struct str string); /* The caller frees its text. NULL if not a string. */

/* Appends a form that is the same for values that differ only in spacing, key order and escapes. */
void json_canonical(struct buf *out, struct str value);

struct json_item {
    struct str key; /* A string value; NO_STR in an array. */
    struct str value;
    size_t index;
    struct str container;
};

bool json_next(struct json_item *item);

/* Visits an array's elements or an object's members; anything else has none. */
#define JSON_EACH(item, value)                                                                     \
    for (struct json_item item = { .container = (value) }; json_next(&(item));)

/* Writing (json_write.c)
 *
 * Each call appends one member, or one element if `key` is NULL, and any comma that is due. */

void json_open(struct buf *out, const char *key, char bracket);
void json_close(struct buf *out, char bracket);
void json_put(struct buf *out, const char *key, struct str value);     /* Nothing for NO_STR. */
void json_put_text(struct buf *out, const char *key, struct str text); /* Any bytes; or NO_STR. */
void json_put_string(struct buf *out, const char *key, const char *text); /* Nothing for NULL. */
void json_put_int(struct buf *out, const char *key, int64_t number);
void json_put_bool(struct buf *out, const char *key, bool truth);
void json_put_member(struct buf *out, const struct json_item *member); /* Copies it. */
void json_put_err(struct buf *out, const char *key, const struct err *err);

/* A string from what json_inside() gave, or from several such joined. */
void json_put_escaped(struct buf *out, const char *key, struct str inside);

/* Appends `text` as it stands between a string's quotes. Invalid UTF-8 becomes U+FFFD. */
void json_escape(struct buf *out, struct str text);
