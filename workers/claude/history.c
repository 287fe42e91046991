/* workers/claude/history.c: a history that an app kept, made into turns that the API accepts. One
 * pass finds every result; a second writes the messages, with each result right after its call. */
#include <search.h>

#include "workers/claude/blocks.h"
#include "workers/tools/alias.h"

/* All that is known under one tool_use id. */
struct call {
    char *id;
    struct buf result; /* The finished tool_result, if the history has one. */
    bool made, answered_by_server;
};

struct history {
    struct buf *out;
    void *calls;        /* A tsearch(3) tree. */
    struct buf blocks;  /* Of the message in hand. */
    struct buf results; /* Owed to the last assistant message. */
    bool in_turn;
};

static int compare_calls(const void *a, const void *b)
{
    return strcmp(((const struct call *)a)->id, ((const struct call *)b)->id);
}

static void call_free(void *node)
{
    struct call *call = node;
    buf_free(&call->result);
    free(call->id);
    free(call);
}

/* Finds or adds the call. NULL if `id` is not one that the API allows. */
static struct call *call_of(struct history *history, struct str id)
{
    struct buf text = { 0 };
    json_decode(&text, id);
    if (!tool_name_is_valid(buf_str(&text))) {
        buf_free(&text);
        return NULL;
    }
    struct call *fresh = xcalloc(1, sizeof *fresh);
    fresh->id = text.p;
    struct call *call = *(struct call **)must(tsearch(fresh, &history->calls, compare_calls));
    if (call != fresh)
        call_free(fresh);
    return call; /* NOLINT(clang-analyzer-unix.Malloc): the tree has it */
}

static const char NAME_RULE[] = "must be 1 to 128 letters, digits, underscores and hyphens";

static void put_as_it_is(struct buf *out, struct str block)
{
    json_open(out, NULL, '{');
    JSON_EACH(member, block) {
        if (!json_is(member.key, "cache_control"))
            json_put_member(out, &member);
    }
    json_close(out, '}');
}

/* A history may hold a few kinds of input that a job's message may not. */
static bool put_input(struct buf *out, struct str block, struct err *err)
{
    struct str type = json_get(block, "type");
    if (!json_is(type, "search_result") && !json_is(type, "container_upload") &&
        !json_is(type, "tool_reference"))
        return block_put_input(out, block, err);
    put_as_it_is(out, block);
    return true;
}

static bool keep_result(struct history *history, struct str block, struct err *err)
{
    struct str id = json_get(block, "tool_use_id"), content = json_get(block, "content");
    struct call *call = call_of(history, id);
    if (!call)
        return refuse(err, ".tool_use_id", NAME_RULE);
    if (!call->made)
        return refuse(err, ".tool_use_id", "matches no earlier tool_use");
    if (call->result.n)
        return refuse(err, ".tool_use_id", "matches a tool_use that already has a result");
    AUTO_BUF blocks = { 0 };
    if (json_kind(content) == JSON_ARRAY) {
        json_open(&blocks, NULL, '[');
        JSON_EACH(part, content) {
            if (!put_input(&blocks, part.value, err))
                return refuse_in(err, ".content", part.index);
        }
        json_close(&blocks, ']');
        content = buf_str(&blocks);
    } else if (json_present(content) && json_kind(content) != JSON_STRING) {
        return refuse(err, ".content", "must be a string or an array of content blocks");
    }
    content_tool_result(&call->result, id, content, json_true(json_get(block, "is_error")));
    return true;
}

static bool keep_call(struct history *history, struct str block, struct err *err)
{
    struct call *call = call_of(history, json_get(block, "id"));
    if (!call)
        return refuse(err, ".id", NAME_RULE);
    if (call->made)
        return refuse(err, ".id", "is that of an earlier tool_use");
    call->made = true;
    AUTO_BUF name = { 0 };
    json_decode(&name, json_get(block, "name"));
    if (!tool_name_is_valid(buf_str(&name)))
        return refuse(err, ".name", NAME_RULE);
    struct str input = json_get(block, "input");
    return !json_present(input) || json_kind(input) == JSON_OBJECT ||
           refuse(err, ".input", "must be an object");
}

static bool survey_assistant_block(struct history *history, struct str block, struct err *err)
{
    struct str type = json_get(block, "type");
    if (json_kind(type) != JSON_STRING)
        return refuse(err, "", "must be a content block, with a type");
    if (json_is(type, "tool_use"))
        return keep_call(history, block, err);
    if (json_is(type, "tool_result") || json_is(type, "image") || json_is(type, "document"))
        return refuse(err, ".type", "belongs in a user message");
    if (json_is(type, "text") && json_kind(json_get(block, "text")) != JSON_STRING)
        return refuse(err, ".text", "must be a string");
    struct call *call = call_of(history, json_get(block, "tool_use_id"));
    if (call)
        call->answered_by_server = true;
    return true;
}

static bool survey_message(struct history *history, struct str message, struct err *err)
{
    if (json_kind(message) != JSON_OBJECT)
        return refuse(err, "", "must be a message, with a role and content");
    struct str role = json_get(message, "role"), content = json_get(message, "content");
    bool from_user = json_is(role, "user");
    if (!from_user && !json_is(role, "assistant"))
        return refuse(err, ".role", "must be user or assistant");
    if (json_kind(content) != JSON_STRING && json_kind(content) != JSON_ARRAY)
        return refuse(err, ".content", "must be a string or an array of content blocks");
    JSON_EACH(block, content) {
        bool good = true;
        if (!from_user)
            good = survey_assistant_block(history, block.value, err);
        else if (json_is(json_get(block.value, "type"), "tool_result"))
            good = keep_result(history, block.value, err);
        if (!good)
            return refuse_in(err, ".content", block.index);
    }
    return true;
}

/* `content` is a JSON string, or else blocks without their brackets. */
static void put_message(struct buf *out, const char *role, struct str content)
{
    json_open(out, NULL, '{');
    json_put_string(out, "role", role);
    if (json_kind(content) == JSON_STRING) {
        json_put(out, "content", content);
    } else {
        json_open(out, "content", '[');
        buf_add(out, content);
        json_close(out, ']');
    }
    json_close(out, '}');
}

static void put_results(struct history *history)
{
    if (history->results.n)
        put_message(history->out, "user", buf_str(&history->results));
    buf_cut(&history->results, 0);
}

static void end_turn(struct history *history)
{
    put_results(history);
    if (history->in_turn)
        json_close(history->out, ']');
}

static void start_turn(struct history *history, struct str content)
{
    end_turn(history);
    json_open(history->out, NULL, '[');
    put_message(history->out, "user", content);
    history->in_turn = true;
}

static bool put_user_message(struct history *history, struct str content, struct err *err)
{
    bool answers = false;
    JSON_EACH(block, content) {
        if (json_is(json_get(block.value, "type"), "tool_result"))
            answers = true;
        else if (!put_input(&history->blocks, block.value, err))
            return refuse_in(err, ".content", block.index);
    }
    if (answers && history->results.n)
        json_put(&history->results, NULL, buf_str(&history->blocks));
    else if (history->blocks.n)
        start_turn(history, buf_str(&history->blocks));
    else if (json_kind(content) == JSON_STRING && !content_is_blank(content))
        start_turn(history, content);
    return true;
}

static bool is_answered_by_server(struct history *history, struct str id)
{
    const struct call *call = call_of(history, id);
    return call && call->answered_by_server;
}

static void put_call(struct history *history, struct str block, struct buf *results)
{
    struct str id = json_get(block, "id"), code = json_get(json_get(block, "caller"), "tool_id");
    bool orphaned = code.p && !is_answered_by_server(history, code);
    json_open(&history->blocks, NULL, '{');
    block_put_rest(&history->blocks, block, (const char *[]){ orphaned ? "caller" : NULL, NULL });
    if (!json_present(json_get(block, "input")))
        json_put(&history->blocks, "input", str_of("{}"));
    json_close(&history->blocks, '}');

    struct call *call = call_of(history, id);
    if (call && call->result.n) {
        json_put(results, NULL, buf_str(&call->result));
        return;
    }
    AUTO_BUF failure = { 0 };
    content_failure(&failure, "outcome_unknown",
                    "No result of this call was kept. It may or may not have run.", 0);
    content_tool_result(results, id, buf_str(&failure), true);
}

static void put_assistant_block(struct history *history, struct str block, struct buf *results)
{
    struct str type = json_get(block, "type");
    if (json_is(type, "tool_use")) {
        put_call(history, block, results);
    } else if (json_is(type, "text")) {
        if (content_is_blank(json_get(block, "text")))
            return;
        json_open(&history->blocks, NULL, '{');
        block_put_rest(&history->blocks, block, (const char *[]){ "parsed_output", NULL });
        json_close(&history->blocks, '}');
    } else if (block_is_server_call(type)) {
        if (is_answered_by_server(history, json_get(block, "id")))
            put_as_it_is(&history->blocks, block);
    } else if (!block_is_thinking(type)) {
        put_as_it_is(&history->blocks, block);
    }
}

static void put_assistant_message(struct history *history, struct str content)
{
    AUTO_BUF results = { 0 };
    JSON_EACH(block, content)
        put_assistant_block(history, block.value, &results);
    if (json_kind(content) == JSON_ARRAY ? history->blocks.n == 0 : content_is_blank(content))
        return;
    if (!history->in_turn) /* Apps often open with a greeting. */
        start_turn(history, str_of("\"(The conversation begins.)\""));
    put_results(history);
    put_message(history->out, "assistant", history->blocks.n ? buf_str(&history->blocks) : content);
    buf_move(&history->results, &results);
}

static bool put_turns(struct history *history, struct str messages, struct err *err)
{
    JSON_EACH(message, messages) {
        if (!survey_message(history, message.value, err))
            return refuse_in(err, "history", message.index);
    }
    json_open(history->out, NULL, '[');
    JSON_EACH(message, messages) {
        struct str content = json_get(message.value, "content");
        buf_cut(&history->blocks, 0);
        if (json_is(json_get(message.value, "role"), "assistant"))
            put_assistant_message(history, content);
        else if (!put_user_message(history, content, err))
            return refuse_in(err, "history", message.index);
    }
    end_turn(history);
    json_close(history->out, ']');
    return true;
}

bool content_history(struct buf *out, struct str history, struct err *err)
{
    if (json_kind(history) != JSON_ARRAY)
        return refuse(err, "history", "must be an array of messages");
    if (!json_is_shallow(history))
        return refuse(err, "history", "is nested more than 100 deep");
    size_t start = out->n;
    struct history state = { .out = out };
    bool good = put_turns(&state, history, err);
    if (!good)
        buf_cut(out, start);
    tdestroy(state.calls, call_free);
    buf_free(&state.blocks);
    buf_free(&state.results);
    return good;
}
