/* Each line of the input is an event's name, a space and its data. */
#include "tests/fuzz/fuzz.h"
#include "workers/claude/blocks.h"
#include "workers/claude/stream.h"
#include "workers/tools/alias.h"

static void on_usage(UNUSED void *arg, const struct usage *so_far)
{
    REQUIRE(so_far->input >= 0 && so_far->output >= 0);
}

static void on_delta(UNUSED void *arg, UNUSED bool thinking, struct str escaped)
{
    AUTO_BUF string = { 0 };
    json_put_escaped(&string, NULL, escaped);
    REQUIRE(escaped.n && is_json(&string));
}

static void on_tool(UNUSED void *arg, const char *name)
{
    REQUIRE(name);
}

static void check_call(struct str blocks, const struct json_item *call)
{
    struct str id = json_get(call->value, "id");
    REQUIRE(tool_name_is_valid(json_inside(id)));
    REQUIRE(tool_name_is_valid(json_inside(json_get(call->value, "name"))));
    REQUIRE(json_kind(json_get(call->value, "input")) == JSON_OBJECT);
    JSON_EACH(other, blocks) {
        REQUIRE(other.index == call->index || !has_type(other.value, "tool_use") ||
                !str_eq(json_get(other.value, "id"), id));
    }
}

/* What claude.h promises of a reply. */
static void check_reply(const struct claude_reply *reply)
{
    REQUIRE((reply->stop >= STOP_CUT_OFF) == (reply->err.code[0] != '\0'));
    REQUIRE(!reply->message.p ||
            (reply->stop < STOP_DISCARDED && json_check(reply->message, NULL)));
    struct str blocks = json_get(reply->message, "content"), last = NO_STR;
    bool calls = false;
    JSON_EACH(block, blocks) {
        last = block.value;
        REQUIRE(!has_type(last, "text") || !content_is_blank(json_get(last, "text")));
        if (has_type(last, "tool_use")) {
            check_call(blocks, &block);
            calls = true;
        }
    }
    REQUIRE(calls == (reply->stop == STOP_TOOL_USE));
    REQUIRE(!reply->message.p || (last.p && !block_is_thinking(json_get(last, "type"))));
}

/* A `gap` before the data keeps an event off the fast path, which must make no difference. */
static void play(struct str input, const char *gap, struct buf *outcome)
{
    static const struct claude_handler handler = { on_usage, on_delta, on_tool, NULL };
    struct stream stream = { .handler = &handler };
    AUTO_FREE char *lines = str_dup(input);
    for (char *rest = lines, *data; (data = strsep(&rest, "\r\n"));) {
        const char *name = strsep(&data, " ");
        AUTO_FREE char *event =
            xprintf("event: %s\ndata: %s%s\n\n", name, data && *data ? gap : "", data ? data : "");
        stream_feed(&stream, str_of(event));
    }
    struct claude_reply reply;
    stream_finish(&stream, NULL, &reply);
    check_reply(&reply);
    buf_addf(outcome, "%d %.*s", reply.stop, STR_ARG(reply.message));
    stream_free(&stream);
}

static void fuzz(struct str input)
{
    AUTO_BUF fast = { 0 };
    AUTO_BUF slow = { 0 };
    play(input, "", &fast);
    play(input, " ", &slow);
    REQUIRE(str_eq(buf_str(&fast), buf_str(&slow)));
}
