#include "workers/turn/closing.h"

#include <stdio.h>

#include "workers/claude/content.h"

/* What the open records say of one call. */
struct trace {
    struct str id, sending, result, answer;
    bool offered;
};

void doubt_read(struct doubt *doubt, struct str sending)
{
    snprintf(doubt->digest, sizeof doubt->digest, "%.*s",
             STR_ARG(json_inside(json_get(sending, "digest"))));
    snprintf(doubt->key, sizeof doubt->key, "%.*s", STR_ARG(json_inside(json_get(sending, "key"))));
}

/* Redis reads more than JSON, such as NaN, and the last of two members where we read the first.
 * Its reading of the action is the one on record, and a value that we cannot read stays text. */
void answer_read(struct buf *answer, struct str payload)
{
    AUTO_BUF given = { 0 };
    AUTO_BUF mended = { 0 };
    json_decode(&given, json_get(payload, "given"));
    struct str checked = json_accept(buf_str(&given), &mended, NULL);
    json_open(answer, NULL, '{');
    json_put(answer, "id", json_get(payload, "id"));
    json_put(answer, "action", json_get(payload, "action"));
    json_put(answer, "value", checked.p ? json_get(checked, "value") : json_get(payload, "given"));
    json_close(answer, '}');
}

void put_outcome_unknown(struct buf *content, const char *cause)
{
    AUTO_FREE char *message =
        xprintf("This call may or may not have taken effect (%s). Do not repeat it: check with "
                "another tool, or tell the user.",
                cause);
    content_failure(content, "outcome_unknown", message, 0);
}

void put_answer_content(struct buf *content, struct str answer)
{
    struct str value = json_get(answer, "value"), action = json_get(answer, "action");
    AUTO_BUF text = { 0 };
    if (json_kind(value) == JSON_STRING && !content_is_blank(value))
        json_decode(&text, value);
    else if (json_present(value) && json_kind(value) != JSON_STRING)
        buf_add(&text, value);
    if (json_is(action, "result"))
        json_put_text(content, NULL, text.n ? buf_str(&text) : str_of("(no output)"));
    else if (json_is(action, "deny"))
        content_failure(content, "denied", text.n ? text.p : "The call was not approved.", 0);
    else
        content_failure(content, "tool_error", text.n ? text.p : "The tool failed.", 0);
}

static size_t find_calls(struct str message, struct trace **calls)
{
    size_t count = 0;
    JSON_EACH(block, json_get(message, "content")) {
        if (json_is(json_get(block.value, "type"), "tool_use"))
            ARRAY_PUSH(*calls, count)->id = json_get(block.value, "id");
    }
    return count;
}

static void trace_calls(struct trace *calls, size_t count, struct str records)
{
    JSON_EACH(record, records) {
        struct json_item only = { .container = record.value };
        if (!json_next(&only))
            continue;
        size_t i = (size_t)json_int(json_get(only.value, "index"), -1);
        if (i >= count)
            continue;
        if (json_is(only.key, "sending"))
            calls[i].sending = only.value;
        else if (json_is(only.key, "result"))
            calls[i].result = only.value;
        else if (json_is(only.key, "answer"))
            calls[i].answer = only.value;
        else if (json_is(only.key, "offered"))
            calls[i].offered = true;
        else if (json_is(only.key, "asked") && json_get(only.value, "questions").p)
            calls[i].sending = NO_STR; /* It answered, with a question. */
    }
}

static void put_unanswered(struct buf *content, struct closed_entry *closed, struct str sending)
{
    if (!json_true(json_get(sending, "read_only")))
        doubt_read(ARRAY_PUSH(closed->doubts, closed->doubt_count), sending);
    if (json_true(json_get(sending, "repeatable")))
        content_failure(content, "outcome_unknown",
                        "The turn ended before this call answered. It is safe to repeat.", 0);
    else
        put_outcome_unknown(content, "the turn ended while it was under way");
}

static void put_result(struct closed_entry *closed, const struct trace *call)
{
    AUTO_BUF content = { 0 };
    AUTO_BUF answer = { 0 };
    if (call->answer.p)
        answer_read(&answer, call->answer);
    struct str action = json_get(buf_str(&answer), "action");
    bool is_error = true, to_app = json_true(json_get(call->sending, "to_app"));
    if (call->result.p) {
        json_put(&content, NULL, json_get(call->result, "content"));
        is_error = json_true(json_get(call->result, "is_error"));
    } else if (answer.n && to_app && !json_is(action, "approve")) {
        put_answer_content(&content, buf_str(&answer));
        is_error = !json_is(action, "result");
    } else if (to_app ? call->offered : call->sending.p != NULL) {
        put_unanswered(&content, closed, call->sending);
    } else {
        content_failure(&content, "not_run", "The turn ended before this call was run.", 0);
    }
    content_tool_result(&closed->results, call->id, buf_str(&content), is_error);
}

static void open_message(struct buf *out, const char *role)
{
    buf_addf(out, "{\"role\":\"%s\",\"content\":[", role);
}

static void add_message(struct closed_entry *closed, struct buf *unclosed)
{
    buf_adds(unclosed, "]}");
    *ARRAY_PUSH(closed->messages, closed->count) = buf_str(unclosed);
}

static bool last_is_assistant(const struct closed_entry *closed)
{
    return closed->count &&
           json_is(json_get(closed->messages[closed->count - 1], "role"), "assistant");
}

static void close_round(struct closed_entry *closed, struct str records)
{
    AUTO_FREE struct trace *calls = NULL;
    size_t count = find_calls(closed->messages[closed->count - 1], &calls);
    if (count == 0) {
        /* A paused reply may stop inside a server's tool call, and is good only to be continued. */
        while (last_is_assistant(closed))
            closed->count--;
        return;
    }
    trace_calls(calls, count, records);
    open_message(&closed->results, "user");
    for (size_t i = 0; i < count; i++)
        put_result(closed, &calls[i]);
    add_message(closed, &closed->results);
}

/* The API rejected the request that ended in this message. A user's message goes; the model must
 * still learn that its calls were made. */
static void withhold_last(struct closed_entry *closed)
{
    struct str message = closed->messages[--closed->count];
    if (closed->count == 0)
        return;
    AUTO_BUF notice = { 0 };
    content_failure(&notice, "result_withheld",
                    "The call was made, but the model's API rejected this round's results.", 0);
    open_message(&closed->results, "user");
    JSON_EACH(block, json_get(message, "content"))
        content_tool_result(&closed->results, json_get(block.value, "tool_use_id"),
                            buf_str(&notice), true);
    add_message(closed, &closed->results);
}

void entry_close(struct closed_entry *closed, struct str entry)
{
    *closed = (struct closed_entry){ 0 };
    struct str records = json_get(entry, "open"), partial = NO_STR;
    JSON_EACH(message, json_get(entry, "messages"))
        *ARRAY_PUSH(closed->messages, closed->count) = message.value;
    if (closed->count == 0 || json_is(json_get(entry, "state"), "completed"))
        return;
    JSON_EACH(record, records) {
        closed->rejected |= json_get(record.value, "rejected").p != NULL;
        partial = json_get(record.value, "partial");
    }
    if (last_is_assistant(closed))
        close_round(closed, records);
    else if (closed->rejected)
        withhold_last(closed);
    if (partial.p && !content_is_blank(partial)) {
        open_message(&closed->partial, "assistant");
        buf_addf(&closed->partial, "{\"type\":\"text\",\"text\":%.*s}", STR_ARG(partial));
        add_message(closed, &closed->partial);
    }
}

void closed_entry_free(struct closed_entry *closed)
{
    free(closed->messages);
    free(closed->doubts);
    buf_free(&closed->results);
    buf_free(&closed->partial);
}
