#include "workers/turn/closing.h"

#include <stdio.h>

#include "workers/claude/content.h"

/* What the open records say of one call. */
struct trace {
    struct str id, sending, result, answer;
    bool offered;
    struct buf content; /* Of the result that it is given, unless it has its own. */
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

static struct tool_result result_of(struct closed_entry *closed, struct trace *call)
{
    if (call->result.p)
        return (struct tool_result){ call->id, json_get(call->result, "content"),
                                     json_true(json_get(call->result, "is_error")) };
    AUTO_BUF answer = { 0 };
    if (call->answer.p)
        answer_read(&answer, call->answer);
    struct str action = json_get(buf_str(&answer), "action");
    bool to_app = json_true(json_get(call->sending, "to_app"));
    bool app_answered = to_app && answer.n && !json_is(action, "approve");
    if (app_answered)
        put_answer_content(&call->content, buf_str(&answer));
    else if (to_app ? call->offered : call->sending.p != NULL)
        put_unanswered(&call->content, closed, call->sending);
    else
        content_failure(&call->content, "not_run", "The turn ended before this call was run.", 0);
    return (struct tool_result){ call->id, buf_str(&call->content),
                                 !(app_answered && json_is(action, "result")) };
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
    AUTO_FREE struct tool_result *results = xcalloc(count, sizeof *results);
    int64_t room = INT64_MAX;
    for (size_t i = 0; i < count; i++) {
        results[i] = result_of(closed, &calls[i]);
        room = json_int(json_get(calls[i].sending, "round_bytes"), room);
    }
    open_message(&closed->results, "user");
    content_round(&closed->results, results, count, (size_t)room);
    add_message(closed, &closed->results);
    for (size_t i = 0; i < count; i++)
        buf_free(&calls[i].content);
}

/* The API rejected the request that ended in this message. A user's message goes; the model must
 * still learn that its calls were made. */
static void withhold_last(struct closed_entry *closed)
{
    struct str message = closed->messages[--closed->count];
    if (closed->count == 0)
        return;
    open_message(&closed->results, "user");
    JSON_EACH(block, json_get(message, "content")) {
        AUTO_BUF notice = { 0 };
        content_failure(
            &notice, "result_withheld",
            json_true(json_get(block.value, "is_error"))
                ? "The call was refused, failed, or has no known outcome; the model's API rejected "
                  "this round's results."
                : "The call was made, but the model's API rejected this round's results.",
            0);
        content_tool_result(&closed->results, json_get(block.value, "tool_use_id"),
                            buf_str(&notice), true);
    }
    add_message(closed, &closed->results);
}

static void drop_open_server_calls(struct closed_entry *closed)
{
    json_open(&closed->mended, NULL, '[');
    content_without_open_server_calls(&closed->mended, closed->messages, closed->count);
    json_close(&closed->mended, ']');
    closed->count = 0;
    JSON_EACH(message, buf_str(&closed->mended))
        closed->messages[closed->count++] = message.value;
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
    if (str_contains(entry, "_tool_use\""))
        drop_open_server_calls(closed);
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
    buf_free(&closed->mended);
}
