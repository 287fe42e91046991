/* cmd/output.h: text for people and JSON for scripts. No text that passes through here can act on
 * the terminal; colour and cursor moves come only from these functions, and only on a screen. */
#pragma once

#include <stdio.h>

#include "common/json.h"

enum tone { PLAIN, FAINT, STRONG, GOOD, BUSY, WARY, BAD };

bool is_screen(FILE *to);

PRINTF(2, 3) void say(FILE *to, const char *format, ...);
PRINTF(3, 4) void say_in(FILE *to, enum tone tone, const char *format, ...);
PRINTF(3, 0) void vsay(FILE *to, enum tone tone, const char *format, va_list args);
void say_json(struct str json); /* On one line of standard output. */

/* Replaces the last line of standard error if that is a screen, and else says nothing. */
PRINTF(1, 2) void say_progress(const char *format, ...);
#define end_progress() say_progress("%s", "")

/* Pieces of a line. Each lasts for as long as it takes to make 31 more. */

PRINTF(1, 2) const char *phrase(const char *format, ...);

/* The text of a JSON string, or any other value as it stands; "-" if there is none. It is on one
 * line, and cut to `most` bytes. */
const char *shown(struct str value, size_t most);

const char *quoted(struct str string);                   /* As one word for a shell. */
const char *amount(int64_t number);                      /* 12,345 */
const char *counted(int64_t number, const char *noun);   /* 1 turn, 2 turns */
const char *duration(int64_t ms);                        /* 350ms, 4.2s, 3m05s, 2h10m, 6d01h */
const char *moment(const char *format, int64_t unix_ms); /* By strftime(3), in UTC. */

enum { MOST_COLUMNS = 12 };

struct table {
    struct cell *cells;
    size_t count, columns;
    bool flush_right[MOST_COLUMNS];
};

struct table table_new(const char *headings); /* "NAME|>SIZE", where > sets a column flush right. */
void table_add(struct table *table, enum tone tone, const char *text); /* The next cell. */
void table_print(struct table *table); /* Less any column that is all empty. Frees it. */
