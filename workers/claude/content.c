/* workers/claude/content.c: blocks, and the messages of a job and of the model. */
#include "workers/claude/blocks.h"

/* Unicode's white space, and the few more that Python's strip() and JavaScript's trim() remove. */
static bool is_space(uint32_t point)
{
    if (point < 0x80)
        return (point >= '\t' && point <= '\r') || (point >= 0x1c && point <= ' ');
    return point == 0x85 || point == 0xa0 || point == 0x1680 ||
           (point >= 0x2000 && point <= 0x200a) || point == 0x2028 || point == 0x2029 ||
           point == 0x202f || point == 0x205f || point == 0x3000 || point == 0xfeff;
}

/* The length of the white space character, escaped or not, that starts `text`; else 0. */
static size_t space_length(struct str text)
{
    if (text.n >= 6 && str_starts(text, "\\u")) {
        char digits[5] = "";
        memcpy(digits, text.p + 2, 4);
        return is_space((uint32_t)strtoul(digits, NULL, 16)) ? 6 : 0;
    }
    if (text.p[0] == '\\')
        return text.n >= 2 && strchr("fnrt", text.p[1]) ? 2 : 0;
    size_t length = utf8_length(text);
    uint32_t point = (unsigned char)text.p[0] & (length > 1 ? 0x7fU >> length : 0xff);
    for (size_t i = 1; i < length; i++)
        point = point << 6 | (text.p[i] & 0x3f);
    return is_space(point) ? length : 0;
}

bool escaped_is_blank(struct str inside)
{
    for (size_t length; inside.n && (length = space_length(inside));)
        inside = str_skip(inside, length);
    return inside.n == 0;
}

bool content_is_blank(struct str string)
{
    return escaped_is_blank(json_inside(string));
}

bool block_is_thinking(struct str type)
{
    return json_is(type, "thinking") || json_is(type, "redacted_thinking");
}

bool block_is_server_call(struct str type)
{
    return json_is(type, "server_tool_use") || json_is(type, "mcp_tool_use");
}

bool refuse(struct err *err, const char *member, const char *problem)
{
    return err_set(err, ERR_PERMANENT, "invalid_job", "%s %s", member, problem);
}

bool refuse_in(struct err *err, const char *array, size_t index)
{
    return err_set(err, ERR_PERMANENT, "invalid_job", "%s[%zu]%s", array, index, err->message);
}

void block_put_rest(struct buf *out, struct str block, const char *const *except)
{
    JSON_EACH(member, block) {
        bool wanted = json_present(member.value) && !json_is(member.key, "cache_control");
        for (const char *const *name = except; wanted && *name; name++)
            wanted = !json_is(member.key, *name);
        if (wanted)
            json_put_member(out, &member);
    }
}

void block_put_text(struct buf *out, struct str inside)
{
    if (escaped_is_blank(inside))
        return;
    json_open(out, NULL, '{');
    json_put_string(out, "type", "text");
    json_put_escaped(out, "text", inside);
    json_close(out, '}');
}

static bool put_base64_block(struct buf *out, struct str block, struct str type, struct str data,
                             struct err *err)
{
    struct media media;
    const char *problem = media_inspect(&media, data);
    if (!problem) {
        json_open(out, NULL, '{');
        media_put_members(out, &media);
        if (json_is(type, media.block_type)) /* An image may not have a document's members. */
            block_put_rest(out, block, (const char *[]){ "type", "source", NULL });
        json_close(out, '}');
    }
    buf_free(&media.spare);
    return !problem || refuse(err, ".source.data", problem);
}

static bool put_sourced_block(struct buf *out, struct str block, struct str type, struct err *err)
{
    static const struct {
        const char *type, *member, *place;
        bool for_images;
    } sources[] = {
        { "url", "url", ".source.url", true },
        { "file", "file_id", ".source.file_id", true },
        { "text", "data", ".source.data", false },
        { "content", "content", ".source.content", false },
    };
    struct str source = json_get(block, "source"), source_type = json_get(source, "type");
    if (json_kind(source) != JSON_OBJECT)
        return refuse(err, ".source", "must be an object");
    if (json_is(source_type, "base64"))
        return put_base64_block(out, block, type, json_get(source, "data"), err);
    bool is_image = json_is(type, "image");
    for (size_t i = 0; i < COUNT(sources); i++) {
        if (!json_is(source_type, sources[i].type) || (is_image && !sources[i].for_images))
            continue;
        if (content_is_blank(json_get(source, sources[i].member)))
            return refuse(err, sources[i].place, "is missing or empty");
        json_open(out, NULL, '{');
        block_put_rest(out, block, (const char *[]){ NULL });
        json_close(out, '}');
        return true;
    }
    return refuse(err, ".source.type",
                  is_image ? "must be base64, url or file"
                           : "must be base64, url, file, text or content");
}

bool block_put_input(struct buf *out, struct str block, struct err *err)
{
    if (json_kind(block) != JSON_OBJECT)
        return refuse(err, "", "must be a content block, such as {\"type\":\"text\",\"text\":...}");
    struct str type = json_get(block, "type");
    if (json_is(type, "image") || json_is(type, "document"))
        return put_sourced_block(out, block, type, err);
    if (!json_is(type, "text"))
        return refuse(err, ".type", "must be text, image or document");
    struct str text = json_get(block, "text");
    if (json_kind(text) != JSON_STRING)
        return refuse(err, ".text", "must be a string");
    block_put_text(out, json_inside(text));
    return true;
}

static bool put_user_content(struct buf *out, struct str message, struct err *err)
{
    if (json_kind(message) == JSON_STRING) {
        json_put(out, "content", message);
        return !content_is_blank(message) || refuse(err, "message", "is blank");
    }
    if (json_kind(message) != JSON_ARRAY)
        return refuse(err, "message", "must be a string or an array of content blocks");
    if (!json_is_shallow(message))
        return refuse(err, "message", "is nested more than 100 deep");
    json_open(out, "content", '[');
    size_t empty = out->n;
    JSON_EACH(block, message) {
        if (!block_put_input(out, block.value, err))
            return refuse_in(err, "message", block.index);
    }
    if (out->n == empty)
        return refuse(err, "message", "is blank");
    json_close(out, ']');
    return true;
}

bool content_user_message(struct buf *out, struct str message, struct err *err)
{
    size_t start = out->n;
    json_open(out, NULL, '{');
    json_put_string(out, "role", "user");
    if (!put_user_content(out, message, err)) {
        buf_cut(out, start);
        return false;
    }
    json_close(out, '}');
    return true;
}

typedef void block_filter(struct buf *out, struct str block, struct str arg);

/* Appends `message` with what `filter` writes of each block: nothing, if that is nothing. */
static void put_filtered(struct buf *out, struct str message, block_filter *filter, struct str arg)
{
    struct str content = json_get(message, "content");
    if (json_kind(content) != JSON_ARRAY) {
        json_put(out, NULL, message);
        return;
    }
    size_t start = out->n;
    json_open(out, NULL, '{');
    json_put(out, "role", json_get(message, "role"));
    json_open(out, "content", '[');
    size_t empty = out->n;
    JSON_EACH(block, content)
        filter(out, block.value, arg);
    if (out->n == empty)
        buf_cut(out, start);
    else
        buf_adds(out, "]}");
}

static void unless_thinking(struct buf *out, struct str block, UNUSED struct str arg)
{
    if (!block_is_thinking(json_get(block, "type")))
        json_put(out, NULL, block);
}

void content_without_thinking(struct buf *out, struct str message)
{
    put_filtered(out, message, unless_thinking, NO_STR);
}

static bool is_open(struct str id, struct str answered)
{
    return id.p && !(answered.p && memmem(answered.p, answered.n, id.p, id.n));
}

static void unless_open(struct buf *out, struct str block, struct str answered)
{
    if (block_is_server_call(json_get(block, "type")) && is_open(json_get(block, "id"), answered))
        return;
    if (!is_open(json_get(json_get(block, "caller"), "tool_id"), answered)) {
        json_put(out, NULL, block);
        return;
    }
    json_open(out, NULL, '{'); /* It was made by code that is now left out. */
    block_put_rest(out, block, (const char *[]){ "caller", NULL });
    json_close(out, '}');
}

void content_without_open_server_calls(struct buf *out, const struct str *messages, size_t count)
{
    AUTO_BUF answered = { 0 };
    for (size_t i = 0; i < count; i++) {
        JSON_EACH(block, json_get(messages[i], "content"))
            json_put(&answered, NULL, json_get(block.value, "tool_use_id"));
    }
    for (size_t i = 0; i < count; i++)
        put_filtered(out, messages[i], unless_open, buf_str(&answered));
}

void content_text(struct buf *out, struct str message)
{
    struct str content = json_get(message, "content");
    if (json_kind(content) == JSON_STRING)
        buf_add(out, json_inside(content));
    JSON_EACH(block, content) {
        if (json_is(json_get(block.value, "type"), "text"))
            buf_add(out, json_inside(json_get(block.value, "text")));
    }
}
