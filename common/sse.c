#include "common/sse.h"

static bool take_line(struct sse *sse, struct str *input, struct str *line)
{
    if (sse->after_cr && input->n) {
        sse->after_cr = false;
        *input = str_skip(*input, input->p[0] == '\n');
    }
    if (input->n == 0)
        return false;
    const char *lf = memchr(input->p, '\n', input->n);
    size_t length = lf ? (size_t)(lf - input->p) : input->n;
    const char *cr = memchr(input->p, '\r', length);
    *line = (struct str){ input->p, cr ? (size_t)(cr - input->p) : length };
    *input = str_skip(*input, line->n + 1);
    sse->after_cr = cr != NULL;
    if (sse->line.n || !(lf || cr)) {
        buf_add(&sse->line, *line);
        *line = buf_str(&sse->line);
    }
    return lf || cr;
}

static void take_retry(struct sse *sse, struct str value)
{
    char digits[10] = "";
    if (value.n > 0 && value.n < sizeof digits && memcpy(digits, value.p, value.n) &&
        strspn(digits, "0123456789") == value.n)
        sse->retry_ms = strtol(digits, NULL, 10);
}

static void take_field(struct sse *sse, struct str line)
{
    const char *colon = memchr(line.p, ':', line.n);
    struct str field = { line.p, colon ? (size_t)(colon - line.p) : line.n };
    struct str value = str_skip(line, field.n + 1);
    value = str_skip(value, value.n && value.p[0] == ' ');
    if (str_is(field, "data")) {
        if (sse->has_data)
            buf_addc(&sse->data, '\n');
        buf_add(&sse->data, value);
        sse->has_data = true;
    } else if (str_is(field, "event")) {
        buf_set(&sse->name, value);
    } else if (str_is(field, "id") && !memchr(value.p, '\0', value.n)) {
        buf_set(&sse->id, value);
    } else if (str_is(field, "retry")) {
        take_retry(sse, value);
    }
}

/* Ends the event in hand. Its bytes stay where they are until the next one's overwrite them. */
static bool end_event(struct sse *sse, struct sse_event *event)
{
    if (sse->id.p)
        buf_move(&sse->last_id, &sse->id);
    *event = (struct sse_event){ buf_str(&sse->name), buf_str(&sse->data) };
    sse->name.n = sse->data.n = 0;
    sse->has_data = false;
    return event->data.n > 0;
}

bool sse_next(struct sse *sse, struct str *input, struct sse_event *event)
{
    for (struct str line; take_line(sse, input, &line);) {
        if (!sse->started)
            line = str_without_bom(line);
        sse->started = true;
        if (line.n)
            take_field(sse, line);
        buf_cut(&sse->line, 0);
        if (line.n == 0 && end_event(sse, event))
            return true;
    }
    return false;
}

size_t sse_pending(const struct sse *sse)
{
    return sse->line.n + sse->data.n;
}

void sse_free(struct sse *sse)
{
    buf_free(&sse->last_id);
    buf_free(&sse->line);
    buf_free(&sse->name);
    buf_free(&sse->data);
    buf_free(&sse->id);
    *sse = (struct sse){ 0 };
}
