#include "workers/claude/stream.h"

#include "common/json.h"
#include "workers/claude/rejection.h"

static void give_up(struct stream *stream, enum err_class cls, const char *problem)
{
    stream->state = STREAM_FAILED;
    err_set(&stream->err, cls, "api_error", "Claude's reply %s", problem);
}

/* Deltas */

enum delta_kind { DELTA_TEXT, DELTA_INPUT, DELTA_THINKING };

#define DELTA(type, member)                                                                        \
    {                                                                                              \
        type, member, LITERAL(",\"delta\":{\"type\":\"" type "\",\"" member "\":")                 \
    }
#define LITERAL(text)                                                                              \
    {                                                                                              \
        text, sizeof(text) - 1                                                                     \
    }

static const struct {
    const char *type, *member;
    struct str spelling; /* What the API writes between the index and the string. */
} DELTAS[] = {
    [DELTA_TEXT] = DELTA("text_delta", "text"),
    [DELTA_INPUT] = DELTA("input_json_delta", "partial_json"),
    [DELTA_THINKING] = DELTA("thinking_delta", "thinking"),
};

static bool takes_delta(const struct block *block, enum delta_kind kind)
{
    if (kind == DELTA_INPUT)
        return block->kind == BLOCK_TOOL_USE || block->kind == BLOCK_SERVER_CALL;
    return block->kind == (kind == DELTA_TEXT ? BLOCK_TEXT : BLOCK_THINKING);
}

static void add_text(struct stream *stream, struct block *block, struct str escaped)
{
    buf_add(&block->text, escaped);
    if (escaped.n && (block->kind == BLOCK_TEXT || block->kind == BLOCK_THINKING))
        stream->handler->delta(stream->arg, block->kind == BLOCK_THINKING, escaped);
}

static bool take_front(struct str *text, struct str front)
{
    if (text->n < front.n || memcmp(text->p, front.p, front.n) != 0)
        return false;
    *text = (struct str){ text->p + front.n, text->n - front.n };
    return true;
}

static bool take_closing_brace(struct str *text)
{
    while (text->n && text->p[text->n - 1] == ' ')
        text->n--;
    return text->n && text->p[--text->n] == '}';
}

/* Nearly every event is a delta, spelled in just one way. Matching that spelling checks the event
 * and finds its string in one pass. Returns false, having done nothing, for anything else. */
static bool take_usual_delta(struct stream *stream, struct str data)
{
    if (!stream->draft.count ||
        !take_front(&data, (struct str)LITERAL("{\"type\":\"content_block_delta\",\"index\":")))
        return false;
    int64_t index = 0;
    size_t digits = 0;
    for (; digits < data.n && digits < 9 && data.p[digits] >= '0' && data.p[digits] <= '9';
         digits++)
        index = index * 10 + (data.p[digits] - '0');
    data = str_skip(data, digits);
    struct block *block = digits ? draft_find(&stream->draft, index) : NULL;
    if (!block || block->half[0])
        return false;
    for (enum delta_kind kind = DELTA_TEXT; kind <= DELTA_THINKING; kind++) {
        if (!takes_delta(block, kind) || !take_front(&data, DELTAS[kind].spelling))
            continue;
        for (int braces = 0; braces < 2; braces++)
            if (!take_closing_brace(&data))
                return false;
        if (data.n < 2 || data.p[0] != '"' || data.p[data.n - 1] != '"' || !json_check(data, NULL))
            return false;
        add_text(stream, block, (struct str){ data.p + 1, data.n - 2 });
        return true;
    }
    return false;
}

static bool ends_in_high_surrogate(struct str escaped)
{
    if (escaped.n < 6)
        return false;
    const char *escape = escaped.p + escaped.n - 6;
    size_t backslashes = 0;
    while (backslashes <= escaped.n - 6 && *(escape - backslashes) == '\\')
        backslashes++;
    return backslashes % 2 && escape[1] == 'u' && strchr("dD", escape[2]) &&
           strchr("89abAB", escape[3]);
}

/* Takes the inside of a string before any mending, which would ruin a surrogate pair that is split
 * between two deltas. */
static void add_unmended_text(struct stream *stream, struct block *block, struct str escaped)
{
    AUTO_BUF string = { 0 };
    AUTO_BUF spare = { 0 };
    buf_addc(&string, '"');
    buf_add(&string, (struct str){ block->half, block->half[0] ? sizeof block->half : 0 });
    buf_add(&string, escaped);
    block->half[0] = '\0';
    if (!block->finished && ends_in_high_surrogate(buf_str(&string))) {
        memcpy(block->half, string.p + string.n - sizeof block->half, sizeof block->half);
        buf_cut(&string, string.n - sizeof block->half);
    }
    buf_addc(&string, '"');
    add_text(stream, block, json_inside(json_accept(buf_str(&string), &spare, NULL)));
}

static void replace(struct buf *member, struct str value)
{
    if (value.n)
        buf_set(member, value);
}

static void add_citation(struct block *block, struct str citation)
{
    if (block->citations.n) {
        buf_cut(&block->citations, block->citations.n - 1);
    } else {
        struct str earlier = json_get(buf_str(&block->start), "citations");
        json_open(&block->citations, NULL, '[');
        JSON_EACH(element, earlier)
            json_put(&block->citations, NULL, element.value);
    }
    json_put(&block->citations, NULL, citation);
    json_close(&block->citations, ']');
}

/* Events */

struct arrival {
    struct str json;     /* Checked. */
    struct str unmended; /* The same but for faults inside strings. */
};

static void on_block_delta(struct stream *stream, const struct arrival *event)
{
    struct block *block = draft_find(&stream->draft, json_int(json_get(event->json, "index"), -1));
    if (!block)
        return;
    struct str delta = json_get(event->json, "delta"), type = json_get(delta, "type");
    for (enum delta_kind kind = DELTA_TEXT; kind <= DELTA_THINKING; kind++) {
        if (!takes_delta(block, kind) || !json_is(type, DELTAS[kind].type))
            continue;
        struct str text = json_get(json_get(event->unmended, "delta"), DELTAS[kind].member);
        if (json_kind(text) == JSON_STRING)
            add_unmended_text(stream, block, json_inside(text));
    }
    if (block->kind == BLOCK_THINKING && json_is(type, "signature_delta")) {
        replace(&block->signature, json_get(delta, "signature"));
    } else if (block->kind == BLOCK_TEXT && json_is(type, "citations_delta")) {
        add_citation(block, json_get(delta, "citation"));
    } else if (block->kind == BLOCK_COMPACTION && json_is(type, "compaction_delta")) {
        replace(&block->content, json_get(delta, "content"));
        replace(&block->encrypted_content, json_get(delta, "encrypted_content"));
    }
}

static struct block *start_block(struct stream *stream, int64_t index, struct str start)
{
    if (json_kind(start) != JSON_OBJECT || json_kind(json_get(start, "type")) != JSON_STRING) {
        give_up(stream, ERR_TRANSIENT, "has a block with no type");
        return NULL;
    }
    if (stream->draft.count == STREAM_BLOCKS_MAX) {
        give_up(stream, ERR_PERMANENT, "has more than 4096 blocks");
        return NULL;
    }
    struct block *block = draft_add(&stream->draft, index, start);
    if (block->kind == BLOCK_TEXT || block->kind == BLOCK_THINKING) {
        struct str text = json_get(start, block->kind == BLOCK_TEXT ? "text" : "thinking");
        if (json_kind(text) == JSON_STRING)
            add_text(stream, block, json_inside(text));
    } else if (block->kind == BLOCK_TOOL_USE) {
        AUTO_FREE char *name = json_strdup(json_get(start, "name"));
        stream->handler->tool_coming(stream->arg, name ? name : "");
    }
    return block;
}

static void on_block_start(struct stream *stream, const struct arrival *event)
{
    start_block(stream, json_int(json_get(event->json, "index"), (int64_t)stream->draft.count),
                json_get(event->json, "content_block"));
}

static void on_block_stop(struct stream *stream, const struct arrival *event)
{
    struct block *block = draft_find(&stream->draft, json_int(json_get(event->json, "index"), -1));
    if (!block)
        return;
    block->finished = true;
    block->dropped = json_true(json_get(event->json, "incomplete"));
    if (block->half[0])
        add_unmended_text(stream, block, NO_STR);
}

static int64_t tokens(struct str value, int64_t otherwise)
{
    int64_t count = json_int(value, otherwise);
    return count >= 0 && count <= INT32_MAX ? count : otherwise;
}

/* A counter is a running total. The tokens of a compaction show only among the iterations. */
static void take_counter(int64_t *counter, struct str usage, struct str iterations, const char *key)
{
    int64_t sum = 0;
    JSON_EACH(iteration, iterations)
        sum += tokens(json_get(iteration.value, key), 0);
    *counter = tokens(json_get(usage, key), *counter);
    if (sum > *counter)
        *counter = sum;
}

static void take_usage(struct usage *usage, struct str json)
{
    struct str iterations = json_get(json, "iterations");
    take_counter(&usage->input, json, iterations, "input_tokens");
    take_counter(&usage->output, json, iterations, "output_tokens");
    take_counter(&usage->cache_read, json, iterations, "cache_read_input_tokens");
    take_counter(&usage->cache_creation, json, iterations, "cache_creation_input_tokens");
}

/* From the message that starts a reply, or a change to it. */
static void take_outcome(struct stream *stream, struct str message)
{
    JSON_EACH(member, message) {
        if (json_is(member.key, "stop_reason") && json_kind(member.value) == JSON_STRING)
            buf_set(&stream->stop_reason, member.value);
        else if (json_is(member.key, "stop_details") && json_present(member.value))
            buf_set(&stream->said, member.value);
        else if (json_is(member.key, "container") &&
                 json_kind(json_get(member.value, "id")) == JSON_STRING)
            buf_set(&stream->container, json_get(member.value, "id"));
    }
}

static void on_message_start(struct stream *stream, const struct arrival *event)
{
    if (stream->state != STREAM_WAITING) {
        give_up(stream, ERR_TRANSIENT, "started twice");
        return;
    }
    stream->state = STREAM_OPEN;
    struct str message = json_get(event->json, "message");
    buf_set(&stream->draft.id, json_get(message, "id"));
    take_outcome(stream, message);
    take_usage(&stream->usage, json_get(message, "usage"));
    stream->handler->usage(stream->arg, &stream->usage);
    JSON_EACH(whole, json_get(message, "content")) {
        struct block *block = start_block(stream, (int64_t)whole.index, whole.value);
        if (!block)
            return;
        block->finished = true;
    }
}

static void on_message_delta(struct stream *stream, const struct arrival *event)
{
    take_outcome(stream, json_get(event->json, "delta"));
    take_usage(&stream->usage, json_get(event->json, "usage"));
}

static void on_message_stop(struct stream *stream, UNUSED const struct arrival *event)
{
    stream->state = STREAM_STOPPED;
}

static void on_error(struct stream *stream, const struct arrival *event)
{
    stream->state = STREAM_FAILED;
    buf_set(&stream->said, event->json);
}

static const struct {
    struct str name;
    void (*take)(struct stream *stream, const struct arrival *event);
    bool may_come_first;
} EVENTS[] = {
    { LITERAL("content_block_delta"), on_block_delta, false },
    { LITERAL("content_block_start"), on_block_start, false },
    { LITERAL("content_block_stop"), on_block_stop, false },
    { LITERAL("message_start"), on_message_start, true },
    { LITERAL("message_delta"), on_message_delta, false },
    { LITERAL("message_stop"), on_message_stop, false },
    { LITERAL("error"), on_error, true },
};

static void take_event(struct stream *stream, const struct sse_event *raw)
{
    size_t kind = 0;
    while (kind < COUNT(EVENTS) && !str_eq(raw->name, EVENTS[kind].name))
        kind++;
    if (kind == COUNT(EVENTS) || (stream->state == STREAM_WAITING && !EVENTS[kind].may_come_first))
        return;
    stream->progress++;
    if (EVENTS[kind].take == on_block_delta && take_usual_delta(stream, raw->data))
        return;
    struct arrival event = { json_accept(raw->data, &stream->spare, NULL), str_trim(raw->data) };
    if (json_kind(event.json) == JSON_OBJECT && json_is_shallow(event.json))
        EVENTS[kind].take(stream, &event);
    else
        give_up(stream, ERR_TRANSIENT, "has an event that is not a JSON object");
}

bool stream_feed(struct stream *stream, struct str bytes)
{
    stream->bytes += bytes.n;
    if (stream->state <= STREAM_OPEN && stream->bytes > STREAM_BYTES_MAX)
        give_up(stream, ERR_PERMANENT, "is larger than 64 MB");
    for (struct sse_event raw;
         stream->state <= STREAM_OPEN && sse_next(&stream->sse, &bytes, &raw);)
        take_event(stream, &raw);
    return stream->state <= STREAM_OPEN;
}

/* The end */

static void explain_stop(struct claude_reply *reply, struct str details)
{
    static const struct {
        const char *reason;
        enum claude_stop stop;
        const char *code, *text;
    } stops[] = {
        { "end_turn", STOP_ANSWER, NULL, NULL },
        { "tool_use", STOP_TOOL_USE, NULL, NULL },
        { "stop_sequence", STOP_ANSWER, NULL, NULL },
        { "pause_turn", STOP_CONTINUE, NULL, NULL },
        { "compaction", STOP_CONTINUE, NULL, NULL },
        { "max_tokens", STOP_CUT_OFF, "max_tokens",
          "the reply was cut off at the agent's max_tokens; raise it, or ask for less" },
        { "model_context_window_exceeded", STOP_CUT_OFF, "context_window_exceeded",
          "the reply was cut off because the model's context window is full" },
        { "refusal", STOP_DISCARDED, "refusal", "Claude declined to answer" },
        { "schema_enforcement_failed", STOP_DISCARDED, "schema_enforcement_failed",
          "Claude's reply did not match the schema that it was given" },
    };
    size_t i = 0;
    while (i < COUNT(stops) && !json_is(reply->stop_reason, stops[i].reason))
        i++;
    if (i == COUNT(stops)) {
        reply->stop = STOP_CUT_OFF;
        err_set(&reply->err, ERR_PERMANENT, "unknown_stop_reason",
                "Claude stopped for a reason that turnq does not know: %.*s",
                STR_ARG(reply->stop_reason));
        return;
    }
    reply->stop = stops[i].stop;
    if (!stops[i].code)
        return;
    struct err *err = &reply->err;
    err_set(err, ERR_PERMANENT, stops[i].code, "%s", stops[i].text);
    if (err_is(err, "context_window_exceeded"))
        reply->fault = FAULT_TOO_LONG;
    AUTO_FREE char *category = json_strdup(json_get(details, "category"));
    AUTO_FREE char *explanation = json_strdup(json_get(details, "explanation"));
    if (category)
        err_set(err, err->cls, err->code, "%s (%s)", err->message, category);
    if (explanation)
        err_set(err, err->cls, err->code, "%s: %s", err->message, explanation);
}

void stream_finish(struct stream *stream, const struct credentials *credentials,
                   struct claude_reply *reply)
{
    *reply = (struct claude_reply){ .stop = STOP_FAILED, .usage = stream->usage };
    struct str said = buf_str(&stream->said);
    if (credentials && said.n)
        said = credentials_redact(credentials, said, &stream->spare);
    if (stream->state == STREAM_STOPPED && !stream->stop_reason.n)
        give_up(stream, ERR_TRANSIENT, "ended with no stop reason");

    if (stream->err.code[0]) {
        reply->err = stream->err;
    } else if (stream->state == STREAM_FAILED) {
        rejection_explain(&(struct rejection){ .body = said }, reply);
    } else if (stream->state != STREAM_STOPPED) {
        err_set(&reply->err, ERR_TRANSIENT, "connection",
                "Claude's reply ended before it was whole");
    } else {
        reply->stop_reason = buf_str(&stream->stop_reason);
        reply->container = buf_str(&stream->container);
        explain_stop(reply, said);
        if (reply->stop != STOP_DISCARDED &&
            !draft_finish(&stream->draft, &reply->stop, &stream->message, &reply->err))
            reply->stop = STOP_FAILED;
        reply->message = stream->message.n ? buf_str(&stream->message) : NO_STR;
    }
}

void stream_free(struct stream *stream)
{
    sse_free(&stream->sse);
    draft_free(&stream->draft);
    buf_free(&stream->stop_reason);
    buf_free(&stream->container);
    buf_free(&stream->message);
    buf_free(&stream->spare);
    buf_free(&stream->said);
}
