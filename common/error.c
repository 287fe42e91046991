#include "common/error.h"

#include <stdio.h>

bool err_set(struct err *err, enum err_class cls, const char *code, const char *format, ...)
{
    struct err made = { .cls = cls };
    char whole[sizeof made.message + 4]; /* Room to see the character that a cut would split. */
    va_list args;
    va_start(args, format);
    vsnprintf(whole, sizeof whole, format, args);
    va_end(args);
    memcpy(made.message, whole, str_head(str_of(whole), sizeof made.message - 1).n);
    snprintf(made.code, sizeof made.code, "%s", code);
    *err = made;
    return false;
}

bool err_is(const struct err *err, const char *code)
{
    return err && strcmp(err->code, code) == 0;
}

const char *err_class_name(enum err_class cls)
{
    return cls == ERR_FATAL ? "fatal" : cls == ERR_TRANSIENT ? "transient" : "permanent";
}
