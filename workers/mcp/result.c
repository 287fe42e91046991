#include "workers/mcp/result.h"

#include "workers/claude/content.h"
#include "workers/mcp/wire.h"

enum { MAX_MEDIA_BYTES = 20 * 1000 * 1000, MAX_LABEL_BYTES = 2048 };

struct mcp_result mcp_result_read(struct str result)
{
    struct mcp_result found;
    struct str is_error;
    const struct mcp_member members[] = {
        { "resultType", &found.type },
        { "content", &found.content },
        { "structuredContent", &found.structured },
        { "_meta", &found.meta },
        { "isError", &is_error },
    };
    mcp_pick(result, members, COUNT(members));
    found.is_error = json_true(is_error);
    return found;
}

static bool is_text(struct str string)
{
    return json_kind(string) == JSON_STRING && !content_is_blank(string);
}

static void put_text_block(struct buf *out, struct str string)
{
    if (!is_text(string))
        return;
    json_open(out, NULL, '{');
    json_put_string(out, "type", "text");
    json_put(out, "text", string);
    json_close(out, '}');
}

static void put_plain_block(struct buf *out, struct str text)
{
    json_open(out, NULL, '{');
    json_put_string(out, "type", "text");
    json_put_text(out, "text", text);
    json_close(out, '}');
}

/* Appends "[what (the labels that `object` has): remark]". */
static void put_note(struct buf *out, const char *what, struct str object, const char *remark)
{
    static const char *const labels[] = { "name", "uri", "mimeType", "description" };
    AUTO_BUF note = { 0 };
    AUTO_BUF label = { 0 };
    buf_addf(&note, "[%s", what);
    size_t bare = note.n;
    for (size_t i = 0; i < COUNT(labels); i++) {
        buf_cut(&label, 0);
        json_decode(&label, json_get(object, labels[i]));
        if (label.n)
            buf_addf(&note, "%s%.*s", note.n == bare ? " (" : ", ",
                     STR_ARG(str_head(buf_str(&label), MAX_LABEL_BYTES)));
    }
    buf_addf(&note, "%s%s%s]", note.n > bare ? ")" : "", remark ? ": " : "", remark ? remark : "");
    put_plain_block(out, buf_str(&note));
}

static void put_media(struct buf *out, const char *what, struct str object, struct str base64,
                      bool is_error)
{
    struct err err;
    if (is_error)
        put_note(out, what, object, "an error can hold only text");
    else if (json_kind(base64) != JSON_STRING)
        put_note(out, what, object, "it has no data");
    else if (!content_media(out, base64, &err))
        put_note(out, what, object, err.message);
}

static void put_resource(struct buf *out, struct str resource, bool is_error)
{
    struct str text = json_get(resource, "text");
    if (json_kind(text) != JSON_STRING) {
        put_media(out, "Resource left out", resource, json_get(resource, "blob"), is_error);
        return;
    }
    put_note(out, "Resource", resource, is_text(text) ? NULL : "empty");
    put_text_block(out, text);
}

static void put_unknown(struct buf *out, struct str type)
{
    AUTO_FREE char *what = xprintf("Content of unknown type %.*s left out",
                                   STR_ARG(type.p ? str_head(type, 80) : str_of("null")));
    put_note(out, what, NO_STR, NULL);
}

/* Is this text only the structured content over again? */
static bool repeats(struct str string, struct str structured)
{
    AUTO_BUF text = { 0 };
    AUTO_BUF ours = { 0 };
    AUTO_BUF theirs = { 0 };
    json_decode(&text, string);
    if (!json_check(buf_str(&text), NULL))
        return false;
    json_canonical(&ours, str_trim(buf_str(&text)));
    json_canonical(&theirs, structured);
    return str_eq(buf_str(&ours), buf_str(&theirs));
}

static void put_block(struct buf *out, const struct mcp_result *result, struct str block)
{
    struct str type = json_get(block, "type");
    if (json_is(type, "text")) {
        struct str text = json_get(block, "text");
        if (!json_present(result->structured) ||
            (result->is_error && !repeats(text, result->structured)))
            put_text_block(out, text);
    } else if (json_is(type, "image")) {
        put_media(out, "Image left out", block, json_get(block, "data"), result->is_error);
    } else if (json_is(type, "resource")) {
        put_resource(out, json_get(block, "resource"), result->is_error);
    } else if (json_is(type, "resource_link")) {
        put_note(out, "Link to a resource", block, NULL);
    } else if (json_is(type, "audio")) {
        put_note(out, "Audio left out", block, NULL);
    } else {
        put_unknown(out, type);
    }
}

/* The string of a result that is one text and nothing else, as most are. */
static struct str sole_text(const struct mcp_result *result)
{
    if (json_kind(result->content) == JSON_STRING)
        return result->content;
    struct json_item block = { .container = result->content };
    struct str type, text;
    const struct mcp_member members[] = { { "type", &type }, { "text", &text } };
    if (!json_next(&block))
        return NO_STR;
    mcp_pick(block.value, members, COUNT(members));
    return json_is(type, "text") && !json_next(&block) ? text : NO_STR;
}

static bool has_only_text(struct str blocks)
{
    JSON_EACH(block, blocks) {
        if (!json_is(json_get(block.value, "type"), "text"))
            return false;
    }
    return true;
}

static struct str convert(const struct mcp_result *result, struct buf *out)
{
    bool structured = json_present(result->structured);
    struct str text = structured ? NO_STR : sole_text(result);
    if (is_text(text))
        return text;
    if (structured && !result->is_error && has_only_text(result->content)) {
        json_put_text(out, NULL, result->structured);
        return buf_str(out);
    }
    json_open(out, NULL, '[');
    if (structured)
        put_plain_block(out, result->structured);
    JSON_EACH(block, result->content)
        put_block(out, result, block.value);
    json_close(out, ']');
    if (out->n > 2)
        return buf_str(out);
    return str_of(result->is_error ? "\"The tool failed and gave no reason.\""
                                   : "\"The tool returned no content.\"");
}

struct str mcp_result_content(const struct mcp_result *result, size_t most_text, struct buf *spare)
{
    struct str content = convert(result, spare);
    if (content.n <= most_text && content.n <= MAX_MEDIA_BYTES)
        return content;
    struct buf fitted = { 0 };
    content_fit(&fitted, content, (struct content_size){ most_text, MAX_MEDIA_BYTES });
    buf_move(spare, &fitted);
    return buf_str(spare);
}
