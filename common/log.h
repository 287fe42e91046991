/* common/log.h: one line an event on standard error: readable on a terminal, JSON otherwise.
 * Never pass a secret or chat content, nor a message from outside that may quote either. */
#pragma once

#include "common/text.h"

enum log_level { LOG_DEBUG, LOG_INFO, LOG_WARN, LOG_ERROR };

struct log_field {
    const char *name;
    const char *text; /* A field with neither text nor number is left out. */
    const long long *number;
};

#define LOG_TEXT(name, value)                                                                      \
    {                                                                                              \
        name, value, NULL                                                                          \
    }
#define LOG_NUMBER(name, value)                                                                    \
    {                                                                                              \
        name, NULL, &(long long)                                                                   \
        {                                                                                          \
            (long long)(value)                                                                     \
        }                                                                                          \
    }

/* LOG(LOG_INFO, "turn ended", LOG_TEXT("turn", id), LOG_NUMBER("ms", took)); */
#define LOG(level, message, ...)                                                                   \
    log_write(level, message, (const struct log_field[]){ { 0 }, ##__VA_ARGS__, { 0 } } + 1)

void log_setup(const char *process, enum log_level least); /* Keeps `process`. */
void log_write(enum log_level level, const char *message, const struct log_field *fields);

/* Appends `text` so that a terminal shows it and obeys none of it. Keeps newlines and tabs if
 * `multiline`. */
void add_printable(struct buf *out, struct str text, bool multiline);
