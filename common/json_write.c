/* common/json_write.c: building JSON around spans that must not be re-encoded. */
#include "common/json.h"

#include <inttypes.h>

/* The length of the run that starts `text` and needs no escape. */
static size_t plain_length(struct str text)
{
    size_t length = 0;
    while (length < text.n) {
        unsigned char byte = (unsigned char)text.p[length];
        size_t step = byte < 0x80 ? 1 : utf8_length(str_skip(text, length));
        if (byte < ' ' || byte == '"' || byte == '\\' || step == 0)
            break;
        length += step;
    }
    return length;
}

void json_escape(struct buf *out, struct str text)
{
    static const char special[] = "\"\\\n\r\t", letters[] = "\"\\nrt";
    for (;;) {
        size_t plain = plain_length(text);
        buf_add(out, (struct str){ text.p, plain });
        if (plain == text.n)
            return;
        unsigned char byte = (unsigned char)text.p[plain];
        const char *known = byte ? strchr(special, byte) : NULL;
        if (known)
            buf_add(out, (struct str){ (char[]){ '\\', letters[known - special] }, 2 });
        else
            buf_addf(out, "\\u%04x", byte < ' ' ? byte : 0xfffd);
        text = str_skip(text, plain + 1);
    }
}

static void begin(struct buf *out, const char *key)
{
    if (out->n && !strchr("{[:,\n", out->p[out->n - 1]))
        buf_addc(out, ',');
    if (key) {
        buf_addc(out, '"');
        json_escape(out, str_of(key));
        buf_adds(out, "\":");
    }
}

void json_open(struct buf *out, const char *key, char bracket)
{
    begin(out, key);
    buf_addc(out, bracket);
}

void json_close(struct buf *out, char bracket)
{
    buf_addc(out, bracket);
}

void json_put(struct buf *out, const char *key, struct str value)
{
    if (value.n == 0)
        return;
    begin(out, key);
    buf_add(out, value);
}

void json_put_text(struct buf *out, const char *key, struct str text)
{
    if (!text.p)
        return;
    json_open(out, key, '"');
    json_escape(out, text);
    json_close(out, '"');
}

void json_put_string(struct buf *out, const char *key, const char *text)
{
    json_put_text(out, key, str_of(text));
}

void json_put_escaped(struct buf *out, const char *key, struct str inside)
{
    json_open(out, key, '"');
    buf_add(out, inside);
    json_close(out, '"');
}

void json_put_int(struct buf *out, const char *key, int64_t number)
{
    begin(out, key);
    buf_addf(out, "%" PRId64, number);
}

void json_put_bool(struct buf *out, const char *key, bool truth)
{
    json_put(out, key, str_of(truth ? "true" : "false"));
}

void json_put_member(struct buf *out, const struct json_item *member)
{
    json_put(out, NULL, member->key);
    buf_addc(out, ':');
    buf_add(out, member->value);
}

void json_put_err(struct buf *out, const char *key, const struct err *err)
{
    json_open(out, key, '{');
    json_put_string(out, "code", err->code);
    json_put_string(out, "class", err_class_name(err->cls));
    json_put_string(out, "message", err->message);
    json_close(out, '}');
}
