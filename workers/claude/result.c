/* workers/claude/result.c: the content of a tool_result. */
#include "workers/claude/blocks.h"

/* The API takes 128 MB, and a chat must have room for more than one round. */
enum { ROUND_MEDIA_BYTES = 32 * 1024 * 1024 };

/* The JSON string that the model will read of a text block or a plain-text document. */
static struct str text_of(struct str block)
{
    struct str type = json_get(block, "type");
    if (json_is(type, "text"))
        return json_get(block, "text");
    struct str source = json_is(type, "document") ? json_get(block, "source") : NO_STR;
    return json_is(json_get(source, "type"), "text") ? json_get(source, "data") : NO_STR;
}

struct content_size content_measure(struct str content)
{
    struct content_size size = { 0 };
    if (json_kind(content) == JSON_STRING)
        size.text = json_inside(content).n;
    JSON_EACH(block, content) {
        struct str text = text_of(block.value);
        size.text += json_inside(text).n;
        size.media += text.p ? 0 : block.value.n;
    }
    return size;
}

/* At most `most` bytes of a string's inside, splitting no character, escape or surrogate pair. */
static struct str escaped_head(struct str inside, size_t most)
{
    struct str head = str_head(inside, most);
    for (size_t at = 0; at < head.n;) {
        const char *escape = memchr(head.p + at, '\\', head.n - at);
        if (!escape)
            break;
        size_t start = (size_t)(escape - head.p);
        bool pair = escape[1] == 'u' && strchr("dD", escape[2]) && strchr("89abAB", escape[3]);
        at = start + (pair ? 12 : escape[1] == 'u' ? 6 : 2);
        if (at > head.n)
            head.n = start;
    }
    return head;
}

static void add_cut_note(struct buf *out, size_t kept, size_t whole)
{
    buf_addf(out, "[Cut short: only the first %zu of %zu bytes of this result are shown.]", kept,
             whole);
}

static void fit_blocks(struct buf *out, struct str blocks, struct content_size room, size_t text)
{
    size_t text_kept = 0, left_out = 0;
    json_open(out, NULL, '[');
    JSON_EACH(block, blocks) {
        struct str inside = json_inside(text_of(block.value));
        size_t *left = inside.p ? &room.text : &room.media;
        size_t size = inside.p ? inside.n : block.value.n;
        if (size <= *left) {
            json_put(out, NULL, block.value);
            *left -= size;
            text_kept += inside.n;
        } else if (inside.p) {
            struct str head = escaped_head(inside, room.text);
            block_put_text(out, head);
            room.text = 0;
            text_kept += head.n;
        } else {
            left_out++;
        }
    }
    AUTO_BUF note = { 0 };
    if (text_kept < text)
        add_cut_note(&note, text_kept, text);
    if (left_out)
        buf_addf(&note, "[Left out for lack of room: %zu image or document block%s.]", left_out,
                 left_out == 1 ? "" : "s");
    block_put_text(out, buf_str(&note));
    json_close(out, ']');
}

void content_fit(struct buf *out, struct str content, struct content_size most)
{
    struct content_size size = content_measure(content);
    if (size.text <= most.text && size.media <= most.media) {
        json_put(out, NULL, content);
    } else if (json_kind(content) == JSON_STRING) {
        struct str head = escaped_head(json_inside(content), most.text);
        json_open(out, NULL, '"');
        buf_add(out, head);
        buf_adds(out, "\\n");
        add_cut_note(out, head.n, size.text);
        json_close(out, '"');
    } else {
        fit_blocks(out, content, most, size.text);
    }
}

void content_failure(struct buf *out, const char *code, const char *message, int64_t retry_after_ms)
{
    AUTO_BUF failure = { 0 };
    json_open(&failure, NULL, '{');
    json_put_bool(&failure, "ok", false);
    json_put_string(&failure, "error", code);
    json_put_string(&failure, "message", message);
    if (retry_after_ms > 0)
        json_put_int(&failure, "retry_after", (retry_after_ms - 1) / 1000 + 1);
    json_close(&failure, '}');
    json_put_text(out, NULL, buf_str(&failure));
}

/* The API takes an error only with some text, and with nothing but text. */
static void put_error_content(struct buf *out, struct str content)
{
    static const char silent[] = "The tool failed and did not say why.";
    if (json_kind(content) != JSON_ARRAY) {
        json_put_escaped(out, "content",
                         content_is_blank(content) ? str_of(silent) : json_inside(content));
        return;
    }
    json_open(out, "content", '[');
    size_t empty = out->n;
    JSON_EACH(block, content) {
        struct str inside = json_inside(text_of(block.value));
        block_put_text(out, inside.p ? inside : str_of("[Left out: an error can hold only text.]"));
    }
    if (out->n == empty)
        block_put_text(out, str_of(silent));
    json_close(out, ']');
}

void content_tool_result(struct buf *out, struct str tool_use_id, struct str content, bool is_error)
{
    json_open(out, NULL, '{');
    json_put_string(out, "type", "tool_result");
    json_put(out, "tool_use_id", tool_use_id);
    if (is_error) {
        put_error_content(out, content);
        json_put_bool(out, "is_error", true);
    } else if (!content_is_blank(content)) {
        json_put(out, "content", content);
    }
    json_close(out, '}');
}

static int compare_sizes(const void *a, const void *b)
{
    size_t first = *(const size_t *)a, second = *(const size_t *)b;
    return (first > second) - (first < second);
}

/* The most that each may keep so that all fit in `room`: small ones stay whole. Sorts `sizes`. */
static size_t fair_share(size_t *sizes, size_t count, size_t room)
{
    qsort(sizes, count, sizeof *sizes, compare_sizes);
    for (size_t i = 0; i < count; room -= sizes[i++])
        if (sizes[i] > room / (count - i))
            return room / (count - i);
    return SIZE_MAX;
}

void content_round(struct buf *out, const struct tool_result *results, size_t count, size_t room)
{
    size_t all = 0;
    for (size_t i = 0; i < count; i++)
        all += results[i].content.n;
    if (all <= room) {
        for (size_t i = 0; i < count; i++)
            content_tool_result(out, results[i].id, results[i].content, results[i].is_error);
        return;
    }
    AUTO_FREE size_t *texts = xcalloc(count, sizeof *texts);
    for (size_t i = 0; i < count; i++)
        texts[i] = content_measure(results[i].content).text;
    struct content_size most = { fair_share(texts, count, room), ROUND_MEDIA_BYTES };
    for (size_t i = 0; i < count; i++) {
        AUTO_BUF fitted = { 0 };
        content_fit(&fitted, results[i].content, most);
        most.media -= content_measure(buf_str(&fitted)).media;
        content_tool_result(out, results[i].id, buf_str(&fitted), results[i].is_error);
    }
}
