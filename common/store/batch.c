#include "common/store/batch.h"

#include <inttypes.h>

static void end_word(struct batch *batch, struct str last_bytes)
{
    buf_add(&batch->bytes, last_bytes);
    *ARRAY_PUSH(batch->ends, batch->words) = batch->bytes.n;
}

static void add_step(struct batch *batch, const char *name, struct str first, struct str second)
{
    end_word(batch, str_of(name));
    end_word(batch, first);
    end_word(batch, second);
}

static void add_number_step(struct batch *batch, const char *name, int64_t number)
{
    AUTO_FREE char *digits = xprintf("%" PRId64, number);
    add_step(batch, name, str_of(digits), NO_STR);
}

void batch_event(struct batch *batch, const char *type, struct str data)
{
    add_step(batch, "event", str_of(type), data);
}

void batch_record(struct batch *batch, const char *kind, struct str payload)
{
    if (strcmp(kind, "message") == 0) {
        add_step(batch, kind, payload, NO_STR);
        return;
    }
    end_word(batch, str_of("record"));
    buf_addf(&batch->bytes, "{\"%s\":", kind);
    buf_add(&batch->bytes, payload);
    end_word(batch, str_of("}"));
    end_word(batch, NO_STR);
}

void batch_set(struct batch *batch, const char *field, struct str value)
{
    add_step(batch, value.p ? "set" : "unset", str_of(field), value);
}

void batch_spend(struct batch *batch, int64_t tokens)
{
    add_number_step(batch, "spend", tokens);
}

void batch_add_spans(struct batch *batch, struct str spans)
{
    add_step(batch, "timeline", spans, NO_STR);
}

void batch_report(struct batch *batch, struct str report)
{
    add_step(batch, "provider", report, NO_STR);
}

void batch_set_chat(struct batch *batch, const char *field, struct str value)
{
    add_step(batch, "chat", str_of(field), value);
}

void batch_cut_history(struct batch *batch, size_t keep)
{
    add_number_step(batch, "cut", (int64_t)keep);
}

void batch_add_history(struct batch *batch, struct str entry)
{
    add_step(batch, "history", entry, NO_STR);
}

void batch_ask(struct batch *batch, size_t call, const char *kind, const char *id, struct str item)
{
    AUTO_FREE char *name = xprintf("%zu %s %s", call, kind, id);
    add_step(batch, "ask", str_of(name), item);
}

void batch_park(struct batch *batch, int64_t wait_ms)
{
    add_number_step(batch, "park", wait_ms);
}

void batch_yield(struct batch *batch)
{
    add_step(batch, "yield", NO_STR, NO_STR);
}

void batch_finish(struct batch *batch, const char *state)
{
    add_step(batch, "finish", str_of(state), NO_STR);
}

struct str batch_word(const struct batch *batch, size_t index)
{
    size_t start = index ? batch->ends[index - 1] : 0;
    return (struct str){ batch->bytes.p + start, batch->ends[index] - start };
}

void batch_free(struct batch *batch)
{
    buf_free(&batch->bytes);
    free(batch->ends);
    *batch = (struct batch){ 0 };
}
