#include "common/config/template.h"

static bool walk(struct buf *out, const char *template, const char *plain_opening,
                 template_filler *fill, void *arg, struct err *err)
{
    for (const char *open; (open = strstr(template, "${"));) {
        bool quoted = open > template && open[-1] == '$';
        buf_add(out, (struct str){ template, (size_t)(open - template) - quoted });
        template = open + 2;
        if (quoted) {
            buf_adds(out, plain_opening);
            continue;
        }
        const char *close = strchr(template, '}');
        if (!close)
            return err_set(err, ERR_FATAL, "config",
                           "a ${ is never closed; write $${ for a plain ${");
        if (!fill(arg, (struct str){ template, (size_t)(close - template) }, out, err))
            return false;
        template = close + 1;
    }
    buf_adds(out, template);
    return true;
}

bool template_fill(struct buf *out, const char *template, template_filler *fill, void *arg,
                   struct err *err)
{
    return walk(out, template, "${", fill, arg, err);
}

void template_quote(struct buf *out, struct str text)
{
    for (const char *open; (open = memmem(text.p, text.n, "${", 2));) {
        size_t before = (size_t)(open - text.p);
        buf_add(out, (struct str){ text.p, before });
        buf_adds(out, "$${");
        text = str_skip(text, before + 2);
    }
    buf_add(out, text);
}

static bool fill_from_env(UNUSED void *arg, struct str name, struct buf *out, struct err *err)
{
    if (str_is(name, "user") || str_is(name, "tenant") || str_starts(name, "secret.") ||
        str_starts(name, "tenant_secret.")) {
        buf_addf(out, "${%.*s}", STR_ARG(name));
        return true;
    }
    AUTO_FREE char *variable = str_dup(name);
    char *otherwise = strstr(variable, ":-");
    if (otherwise)
        *otherwise = '\0';
    const char *value = getenv(variable);
    if (otherwise && !(value && *value))
        value = otherwise + 2;
    if (!value)
        return err_set(err, ERR_FATAL, "unset", "the environment variable %s is not set", variable);
    template_quote(out, str_of(value));
    return true;
}

bool template_expand_env(struct buf *out, const char *template, struct err *err)
{
    return walk(out, template, "$${", fill_from_env, NULL, err);
}
