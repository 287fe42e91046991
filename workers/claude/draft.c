#include "workers/claude/draft.h"

#include "workers/claude/blocks.h"
#include "workers/tools/alias.h"

static enum block_kind kind_of(struct str type)
{
    static const char *const types[] = {
        [BLOCK_TEXT] = "text",
        [BLOCK_THINKING] = "thinking",
        [BLOCK_REDACTED_THINKING] = "redacted_thinking",
        [BLOCK_TOOL_USE] = "tool_use",
        [BLOCK_COMPACTION] = "compaction",
        [BLOCK_FALLBACK] = "fallback",
    };
    for (size_t kind = 0; kind < COUNT(types); kind++)
        if (types[kind] && json_is(type, types[kind]))
            return (enum block_kind)kind;
    return block_is_server_call(type) ? BLOCK_SERVER_CALL : BLOCK_OTHER;
}

struct block *draft_add(struct draft *draft, int64_t index, struct str start)
{
    struct block *block = ARRAY_PUSH(draft->blocks, draft->count);
    block->kind = kind_of(json_get(start, "type"));
    block->index = index;
    buf_add(&block->start, start);
    return block;
}

struct block *draft_find(struct draft *draft, int64_t index)
{
    for (size_t i = draft->count; i-- > 0;)
        if (draft->blocks[i].index == index)
            return draft->blocks[i].finished ? NULL : &draft->blocks[i];
    return NULL;
}

static struct str member_of(const struct block *block, const char *key)
{
    return json_get(buf_str(&block->start), key);
}

static bool is_thinking(const struct block *block)
{
    return block->kind == BLOCK_THINKING || block->kind == BLOCK_REDACTED_THINKING;
}

static bool has_result(const struct draft *draft, size_t call)
{
    struct str id = member_of(&draft->blocks[call], "id");
    for (size_t i = call + 1; i < draft->count; i++)
        if (draft->blocks[i].finished && !draft->blocks[i].dropped && id.n &&
            str_eq(member_of(&draft->blocks[i], "tool_use_id"), id))
            return true;
    return false;
}

/* Drops what the API would not take back. A model that a fallback replaced counts as cut off. */
static void choose_blocks(struct draft *draft, enum claude_stop stop)
{
    bool replaced = false, last = true;
    for (size_t i = draft->count; i-- > 0;) {
        struct block *block = &draft->blocks[i];
        bool goes_on = !replaced && (stop == STOP_TOOL_USE || stop == STOP_CONTINUE);
        if (block->kind == BLOCK_TEXT)
            block->dropped |= escaped_is_blank(buf_str(&block->text));
        else if (block->kind == BLOCK_TOOL_USE)
            block->dropped |= replaced || stop != STOP_TOOL_USE;
        else if (block->kind == BLOCK_SERVER_CALL)
            block->dropped |= !goes_on && !has_result(draft, i);
        else if (is_thinking(block))
            block->dropped |= replaced || last || !block->finished;
        else
            block->dropped |= !block->finished ||
                              (replaced && json_is(member_of(block, "type"), "connector_text"));
        replaced |= block->kind == BLOCK_FALLBACK && !block->dropped;
        last &= block->dropped;
    }
}

/* Citations split an answer into blocks, and the space between two cited sentences can be a block
 * of its own, which the API would not take back. The text that follows keeps it. */
static void keep_spacing(struct draft *draft)
{
    for (size_t i = 1; i + 1 < draft->count; i++) {
        struct block *block = &draft->blocks[i];
        if (block[-1].kind == BLOCK_TEXT && block->kind == BLOCK_TEXT &&
            block[1].kind == BLOCK_TEXT && escaped_is_blank(buf_str(&block->text))) {
            buf_add(&block->text, buf_str(&block[1].text));
            buf_move(&block[1].text, &block->text);
        }
    }
}

/* With no deltas the start block's input stands: a call made by code comes whole. */
static bool settle_input(struct block *block)
{
    AUTO_BUF string = { 0 };
    AUTO_BUF text = { 0 };
    json_put_escaped(&string, NULL, buf_str(&block->text));
    json_decode(&text, buf_str(&string));
    struct str input = str_trim(buf_str(&text));
    if (input.n == 0)
        input = member_of(block, "input");
    buf_add(&block->input, json_present(input) || text.n ? input : str_of("{}"));
    input = buf_str(&block->input);
    return block->finished && json_kind(input) == JSON_OBJECT && json_check(input, NULL) &&
           json_is_shallow(input);
}

/* A forbidden name becomes the alias that a tool of that name has, if there is one. */
static void settle_name(struct block *block)
{
    AUTO_BUF name = { 0 };
    json_decode(&name, member_of(block, "name"));
    char alias[TOOL_NAME_MAX + 1];
    if (!tool_name_is_valid(buf_str(&name))) {
        tool_alias(alias, buf_str(&name), 0);
        buf_set(&name, str_of(alias));
    }
    json_put_text(&block->name, NULL, buf_str(&name));
}

static const struct block *call_with_id(const struct draft *draft, size_t before, struct str id)
{
    for (size_t i = 0; i < before; i++)
        if (!draft->blocks[i].dropped && str_eq(buf_str(&draft->blocks[i].id), id))
            return &draft->blocks[i];
    return NULL;
}

/* A call that came twice must run once. Any other whose id is taken or forbidden gets a new one. */
static void settle_id(struct draft *draft, size_t at)
{
    struct block *block = &draft->blocks[at];
    struct str id = member_of(block, "id");
    for (size_t i = 0; i < at; i++) {
        const struct block *earlier = &draft->blocks[i];
        if (!earlier->dropped && str_eq(buf_str(&earlier->name), buf_str(&block->name)) &&
            str_eq(buf_str(&earlier->input), buf_str(&block->input)) &&
            str_eq(member_of(earlier, "id"), id)) {
            block->dropped = true;
            return;
        }
    }
    if (json_kind(id) == JSON_STRING && tool_name_is_valid(json_inside(id)))
        buf_add(&block->id, id);
    for (unsigned attempt = 0; !block->id.n || call_with_id(draft, at, buf_str(&block->id));
         attempt++) {
        AUTO_FREE char *stem =
            xprintf("toolu_%.*s_%zu", STR_ARG(json_inside(buf_str(&draft->id))), at);
        char fresh[TOOL_NAME_MAX + 1];
        tool_alias(fresh, str_of(stem), attempt);
        buf_cut(&block->id, 0);
        json_put_string(&block->id, NULL, fresh);
    }
}

static bool settle_calls(struct draft *draft, struct err *err)
{
    for (size_t i = 0; i < draft->count; i++) {
        struct block *block = &draft->blocks[i];
        if (block->dropped || (block->kind != BLOCK_TOOL_USE && block->kind != BLOCK_SERVER_CALL))
            continue;
        if (!settle_input(block))
            return err_set(err, ERR_TRANSIENT, "api_error",
                           "Claude sent a tool call whose input is not a whole JSON object");
        if (block->kind == BLOCK_TOOL_USE) {
            settle_name(block);
            settle_id(draft, i);
        }
    }
    return true;
}

/* The start block's members, in its order, then any that only deltas brought. */
static void put_block(struct buf *out, const struct block *block)
{
    AUTO_BUF text = { 0 };
    if (block->text.n && (block->kind == BLOCK_TEXT || block->kind == BLOCK_THINKING))
        json_put_escaped(&text, NULL, buf_str(&block->text));
    struct {
        const char *key;
        struct str value;
        bool written;
    } changes[] = {
        { .key = block->kind == BLOCK_TEXT ? "text" : "thinking", .value = buf_str(&text) },
        { .key = "signature", .value = buf_str(&block->signature) },
        { .key = "citations", .value = buf_str(&block->citations) },
        { .key = "content", .value = buf_str(&block->content) },
        { .key = "encrypted_content", .value = buf_str(&block->encrypted_content) },
        { .key = "id", .value = buf_str(&block->id) },
        { .key = "name", .value = buf_str(&block->name) },
        { .key = "input", .value = buf_str(&block->input) },
    };
    json_open(out, NULL, '{');
    JSON_EACH(member, buf_str(&block->start)) {
        struct json_item changed = member;
        for (size_t i = 0; i < COUNT(changes); i++) {
            if (changes[i].value.n && json_is(member.key, changes[i].key)) {
                changed.value = changes[i].value;
                changes[i].written = true;
            }
        }
        json_put_member(out, &changed);
    }
    for (size_t i = 0; i < COUNT(changes); i++)
        if (!changes[i].written)
            json_put(out, changes[i].key, changes[i].value);
    json_close(out, '}');
}

static bool keeps(const struct draft *draft, enum block_kind kind)
{
    for (size_t i = 0; i < draft->count; i++)
        if (!draft->blocks[i].dropped && draft->blocks[i].kind == kind)
            return true;
    return false;
}

bool draft_finish(struct draft *draft, enum claude_stop *stop, struct buf *out, struct err *err)
{
    keep_spacing(draft);
    choose_blocks(draft, *stop);
    if (!settle_calls(draft, err))
        return false;
    if (*stop == STOP_TOOL_USE && !keeps(draft, BLOCK_TOOL_USE))
        *stop = STOP_ANSWER;
    choose_blocks(draft, *stop); /* Either step may have left more to drop. */

    size_t start = out->n;
    json_open(out, NULL, '{');
    json_put_string(out, "role", "assistant");
    json_open(out, "content", '[');
    size_t empty = out->n;
    for (size_t i = 0; i < draft->count; i++)
        if (!draft->blocks[i].dropped)
            put_block(out, &draft->blocks[i]);
    if (out->n == empty)
        buf_cut(out, start);
    else
        buf_adds(out, "]}");
    return true;
}

void draft_free(struct draft *draft)
{
    for (size_t i = 0; i < draft->count; i++) {
        struct block *block = &draft->blocks[i];
        struct buf *parts[] = { &block->start,     &block->text,    &block->signature,
                                &block->citations, &block->content, &block->encrypted_content,
                                &block->input,     &block->id,      &block->name };
        for (size_t part = 0; part < COUNT(parts); part++)
            buf_free(parts[part]);
    }
    free(draft->blocks);
    buf_free(&draft->id);
}
