/* workers/turn/call.c: one tool call: whether it may go out, under which key, and its result. */
#include <sodium.h>

#include "common/ids.h"
#include "workers/claude/content.h"
#include "workers/tools/arguments.h"
#include "workers/turn/closing.h"
#include "workers/turn/machine.h"

enum { MOST_QUESTION_ROUNDS = 8 };

void call_identify(struct turn *turn, struct call *call)
{
    AUTO_BUF meaning = { 0 };
    unsigned char hash[16];
    json_put_string(&meaning, NULL, call->name);
    json_canonical(&meaning, call->input);
    crypto_generichash(hash, sizeof hash, (unsigned char *)meaning.p, meaning.n, NULL, 0);
    sodium_bin2hex(call->identity.digest, sizeof call->identity.digest, hash, sizeof hash);
    call->tool = turn->chat->catalog ? catalog_find(turn->chat->catalog, call->name) : NULL;
    call->history = map_find(&turn->histories, call->identity.digest);
    if (!call->history) {
        call->history = xcalloc(1, sizeof *call->history);
        call->history->digest = xstrdup(call->identity.digest);
        call->history->older = turn->newest_history;
        turn->newest_history = call->history;
        map_add(&turn->histories, call->history);
    }
    call->ordinal = call->history->calls++;
}

void call_free(struct call *call)
{
    free(call->name);
    buf_free(&call->progress);
    buf_free(&call->verdict);
    buf_free(&call->questions);
    buf_free(&call->question_state);
    buf_free(&call->answers);
    buf_free(&call->content);
}

void call_open_record(struct buf *record, const struct turn *turn, const struct call *call)
{
    json_open(record, NULL, '{');
    json_put_int(record, "index", call - turn->round.calls);
}

/* `outcome` is "answered", "failed" or "unknown". */
static void finish(struct turn *turn, struct call *call, const char *outcome, struct str content,
                   bool is_error, int64_t took_ms)
{
    AUTO_BUF record = { 0 };
    AUTO_BUF data = { 0 };
    call_open_record(&record, turn, call);
    json_put_string(&record, "outcome", outcome);
    json_put_bool(&record, "is_error", is_error);
    json_put(&record, "content", content);
    json_close(&record, '}');
    journal_write(turn, "result", buf_str(&record));

    json_open(&data, NULL, '{');
    json_put(&data, "id", call->id);
    json_put_string(&data, "name", call->name);
    json_put_bool(&data, "is_error", is_error);
    json_put_string(&data, "outcome", outcome);
    json_put_int(&data, "ms", took_ms);
    json_close(&data, '}');
    output_event(turn, "tool_finished", buf_str(&data));

    bool answered = strcmp(outcome, "answered") == 0;
    bool in_doubt = !answered && call->may_have_run && !call->read_only;
    if (in_doubt)
        chat_add_doubt(turn->chat, &call->identity);
    if (in_doubt || (answered && chat_settle_doubt(turn->chat, call->identity.key)))
        save_notes(turn);
}

void call_refuse(struct turn *turn, struct call *call, const char *code, const char *message)
{
    AUTO_BUF content = { 0 };
    content_failure(&content, code, message, 0);
    finish(turn, call, "failed", buf_str(&content), true, 0);
}

static void finish_unknown(struct turn *turn, struct call *call, const char *cause, int64_t took_ms)
{
    AUTO_BUF content = { 0 };
    put_outcome_unknown(&content, cause);
    json_put_string(&turn->unknown_at, NULL, call->tool ? call->tool->source : "");
    finish(turn, call, "unknown", buf_str(&content), true, took_ms);
    output_warning(turn, "outcome_unknown", "%s may or may not have run: %s", call->name, cause);
}

static void finish_from_answer(struct turn *turn, struct call *call)
{
    AUTO_BUF content = { 0 };
    AUTO_BUF fitted = { 0 };
    struct str action = json_get(buf_str(&call->verdict), "action");
    put_answer_content(&content, buf_str(&call->verdict));
    content_fit(&fitted, buf_str(&content),
                (struct content_size){ (size_t)turn->config->limits.result_bytes, 0 });
    finish(turn, call, json_is(action, "deny") ? "failed" : "answered", buf_str(&fitted),
           !json_is(action, "result"), 0);
}

static void finish_as_repeat(struct turn *turn, struct call *call)
{
    static const char note[] = "This call was not run again: an identical one was made earlier in "
                               "this turn. Its result was:";
    struct str first = buf_str(&call->history->first_result);
    AUTO_BUF content = { 0 };
    if (json_kind(first) == JSON_STRING) {
        buf_addf(&content, "\"%s\\n%.*s\"", note, STR_ARG(json_inside(first)));
    } else {
        buf_addf(&content, "[{\"type\":\"text\",\"text\":\"%s\"}", note);
        JSON_EACH(block, first)
            json_put(&content, NULL, block.value);
        json_close(&content, ']');
    }
    finish(turn, call, "answered", buf_str(&content), false, 0);
}

/* An identical call earlier in the round that has not ended. */
static bool has_open_twin(const struct turn *turn, const struct call *call)
{
    for (const struct call *other = turn->round.calls; call->ordinal && other < call; other++)
        if (other->history == call->history && other->state != CALL_DONE)
            return true;
    return false;
}

static void choose_key(struct turn *turn, struct call *call)
{
    if (*call->identity.key)
        return;
    const struct doubt *doubt = chat_find_doubt(turn->chat, call->identity.digest);
    if (doubt && !has_open_twin(turn, call)) {
        call->identity = *doubt;
        return;
    }
    AUTO_FREE char *ordinal = xprintf("%zu", call->ordinal);
    const char *parts[] = { turn->config->namespace, turn->claim->owner.tenant,
                            turn->claim->owner.user, turn->origin,
                            call->identity.digest,   ordinal };
    uuid_of_parts(call->identity.key, parts, COUNT(parts));
}

static void announce(struct turn *turn, struct call *call, bool to_app)
{
    bool repeatable = tool_is_repeatable(call->tool, turn->config);
    struct str read_only = json_get(tool_annotations(call->tool, turn->config), "readOnlyHint");
    AUTO_BUF record = { 0 };
    choose_key(turn, call);
    call_open_record(&record, turn, call);
    json_put_string(&record, "digest", call->identity.digest);
    json_put_string(&record, "key", call->identity.key);
    json_put_bool(&record, "repeatable", repeatable);
    json_put_bool(&record, "read_only", repeatable && json_true(read_only));
    json_put_bool(&record, "to_app", to_app);
    json_put_int(&record, "round_bytes", turn->config->limits.round_bytes); /* For closing.c. */
    json_close(&record, '}');
    journal_write(turn, "sending", buf_str(&record));
    if (to_app) {
        pending_ask(turn, call, "app_tool", NULL);
        return;
    }
    call->state = CALL_ANNOUNCING;
    output_now(turn)->must_replicate |= !repeatable;
}

/* Why the call cannot be made at all, if so. */
static bool is_callable(const struct turn *turn, const struct call *call, struct err *err)
{
    if (!call->tool)
        return err_set(err, ERR_PERMANENT, "unknown_tool", "There is no tool named %s.",
                       call->name);
    if (!tool_is_granted(call->tool, turn->agent))
        return err_set(err, ERR_PERMANENT, "unavailable", "The tool %s has been removed.",
                       call->name);
    if (call->history->unknown)
        return err_set(
            err, ERR_PERMANENT, "outcome_unknown",
            "Not run: an identical call earlier in this turn may already have taken effect.");
    const struct app_tool_config *app_tool = tool_of_app(call->tool, turn->config);
    return !app_tool || arguments_check(str_of(app_tool->input_schema), call->input, err);
}

static bool is_answered_by_app(const struct turn *turn, const struct call *call)
{
    const struct app_tool_config *app_tool = tool_of_app(call->tool, turn->config);
    return app_tool && !app_tool->url;
}

void call_plan(struct turn *turn, struct call *call, bool may_start)
{
    struct err err;
    if (call->lacks_room && !may_start) /* Or each result would have all the rest checked anew. */
        return;
    call->lacks_room = false;
    call->may_have_run |= call->was_sent && !call->verdict.n;
    if (call->verdict.n)
        finish_from_answer(turn, call);
    else if (call->was_sent &&
             !(call->repeatable && call->tool && tool_is_repeatable(call->tool, turn->config)))
        finish_unknown(turn, call, "the turn was interrupted while it was under way", 0);
    else if (!is_callable(turn, call, &err))
        call_refuse(turn, call, err.code, err.message);
    else if (call->history->first_result.n)
        finish_as_repeat(turn, call);
    else if (has_open_twin(turn, call) && tool_is_deduplicated(call->tool, turn->config))
        return;
    else if (!call->approved && needs_approval(turn, call))
        pending_ask(turn, call, "approval", NULL);
    else if (is_answered_by_app(turn, call))
        announce(turn, call, true);
    else if (may_start)
        announce(turn, call, false);
    else
        call->lacks_room = true;
}

void turn_called(struct turn *turn, size_t index, const struct source_result *result, int64_t now)
{
    struct call *call = &turn->round.calls[index];
    int64_t took_ms = now - call->started_at;
    AUTO_BUF failure = { 0 };
    output_warnings(turn, result->warnings);
    call->may_have_run |= result->outcome == CALL_UNKNOWN;
    if (result->outcome == CALL_ANSWERED) {
        finish(turn, call, "answered", result->content, result->is_error, took_ms);
    } else if (result->outcome == CALL_NEEDS_INPUT &&
               call->questions_asked < MOST_QUESTION_ROUNDS) {
        pending_ask(turn, call, "elicitation", result);
    } else if (result->outcome == CALL_NEEDS_INPUT) {
        call_refuse(turn, call, "tool_error", "The tool kept asking for more input.");
    } else if (result->outcome == CALL_UNKNOWN && !call->repeatable) {
        finish_unknown(turn, call, result->err.message, took_ms);
    } else {
        content_failure(&failure, result->err.code, result->err.message, result->retry_after_ms);
        finish(turn, call, "failed", buf_str(&failure), true, took_ms);
        if (result->err.cls == ERR_FATAL)
            output_trouble(turn, call->tool->source, &result->err);
    }
}

static void apply_result(struct turn *turn, struct call *call, struct str payload)
{
    struct call_history *history = call->history;
    call->state = CALL_DONE;
    call->is_error = json_true(json_get(payload, "is_error"));
    buf_set(&call->content, json_get(payload, "content"));
    history->unknown |= json_is(json_get(payload, "outcome"), "unknown");
    if (!call->is_error && !history->first_result.n && call->tool &&
        tool_is_deduplicated(call->tool, turn->config))
        buf_set(&history->first_result, buf_str(&call->content));
}

void call_apply(struct turn *turn, struct call *call, struct str kind, struct str payload)
{
    turn->round.changed = true;
    if (str_is(kind, "sending")) {
        doubt_read(&call->identity, payload);
        call->repeatable = json_true(json_get(payload, "repeatable"));
        call->read_only = json_true(json_get(payload, "read_only"));
        call->was_sent = call->approved = true;
    } else if (str_is(kind, "result")) {
        apply_result(turn, call, payload);
    } else if (str_is(kind, "asked")) {
        pending_apply_asked(call, payload);
    } else if (str_is(kind, "offered")) {
        call->state = CALL_NEW; /* Unless an answer follows, it is a call sent with no result. */
    } else if (str_is(kind, "answer")) {
        pending_apply_answer(call, payload);
    }
}
