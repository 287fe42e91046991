/* common/error.h: why something failed. Inline, so that failing never allocates. */
#pragma once

#include "common/text.h"

enum err_class {
    ERR_PERMANENT, /* The same attempt would fail again. */
    ERR_TRANSIENT, /* It may work later. */
    ERR_FATAL,     /* Nothing will work until a person acts: a key, a limit, a sign-in. */
};

struct err {
    enum err_class cls;
    char code[32];     /* For programs. docs/errors.md lists those that users see. */
    char message[512]; /* For people: the cause, and what to do if that is not plain. */
};

/* Fills `err` and returns false. The arguments may refer to `err` itself, to add context. */
PRINTF(4, 5)
bool err_set(struct err *err, enum err_class cls, const char *code, const char *format, ...);

bool err_is(const struct err *err, const char *code); /* False for NULL. */
const char *err_class_name(enum err_class cls);
