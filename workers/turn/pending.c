/* workers/turn/pending.c: calls that wait for someone: an approval, the app's result, or answers
 * to a server's questions. When nothing else is left to do, the turn parks and holds no worker. */
#include <fnmatch.h>

#include "workers/turn/closing.h"
#include "workers/turn/machine.h"

static bool any_string_matches(struct str value, const char *pattern)
{
    AUTO_FREE char *text = json_strdup(value);
    if (text)
        return fnmatch(pattern, text, FNM_CASEFOLD) == 0;
    JSON_EACH(item, value) {
        if (any_string_matches(item.key, pattern) || any_string_matches(item.value, pattern))
            return true;
    }
    return false;
}

static bool arguments_match(struct str input, const char *pattern)
{
    AUTO_BUF whole = { 0 };
    json_canonical(&whole, input);
    return fnmatch(pattern, whole.p, FNM_CASEFOLD) == 0 || any_string_matches(input, pattern);
}

/* Where a server says nothing, or is not trusted, each hint has MCP's cautious default. */
static bool annotation_holds(struct str annotations, const char *hint)
{
    bool read_only = json_true(json_get(annotations, "readOnlyHint"));
    if (read_only && strcmp(hint, "openWorldHint") != 0)
        return false;
    if (*hint == '!')
        return !json_true(json_get(annotations, hint + 1));
    return !str_is(json_get(annotations, hint), "false");
}

bool needs_approval(const struct turn *turn, const struct call *call)
{
    struct str annotations = tool_annotations(call->tool, turn->config);
    for (size_t i = 0; i < turn->agent->approval_rule_count; i++) {
        const struct approval_rule *rule = &turn->agent->approval_rules[i];
        if ((!rule->tool || tool_fits(call->tool, rule->tool)) &&
            (!rule->annotation || annotation_holds(annotations, rule->annotation)) &&
            (!rule->arguments || arguments_match(call->input, rule->arguments)))
            return true;
    }
    return false;
}

void pending_ask(struct turn *turn, struct call *call, const char *kind,
                 const struct source_result *asking)
{
    AUTO_BUF record = { 0 };
    call_open_record(&record, turn, call);
    json_put_string(&record, "kind", kind);
    if (asking) {
        json_put(&record, "questions", asking->questions);
        json_put(&record, "state", asking->state);
    }
    json_close(&record, '}');
    journal_write(turn, "asked", buf_str(&record));
}

void pending_apply_asked(struct call *call, struct str payload)
{
    struct str kind = json_get(payload, "kind"), state = json_get(payload, "state");
    call->state = CALL_WAITING;
    call->waits_for = json_is(kind, "approval")   ? ASK_APPROVAL
                      : json_is(kind, "app_tool") ? ASK_APP_TOOL
                                                  : ASK_ELICITATION;
    if (call->waits_for != ASK_ELICITATION)
        return;
    call->was_sent = false; /* It has answered, with a question. */
    call->questions_asked++;
    buf_set(&call->questions, json_get(payload, "questions"));
    buf_set(&call->answers, str_of("{}"));
    buf_free(&call->question_state);
    if (state.p)
        buf_set(&call->question_state, state);
}

/* A call's id, and for one of its questions that and the question's number. The caller frees it. */
static char *item_id(const struct call *call, const struct json_item *question)
{
    AUTO_FREE char *id = json_strdup(call->id);
    return question ? xprintf("%s.%zu.%zu", id, call->questions_asked, question->index + 1)
                    : xstrdup(id);
}

static void answer_question(struct call *call, struct str answer)
{
    struct str value = json_get(answer, "value");
    bool accepted = !json_is(json_get(answer, "action"), "deny");
    JSON_EACH(question, buf_str(&call->questions)) {
        AUTO_FREE char *id = item_id(call, &question);
        AUTO_FREE char *key = json_strdup(question.key);
        if (!json_is(json_get(answer, "id"), id))
            continue;
        buf_cut(&call->answers, call->answers.n - 1);
        json_open(&call->answers, key, '{');
        json_put_string(&call->answers, "action", accepted ? "accept" : "decline");
        if (accepted && json_kind(value) == JSON_OBJECT)
            json_put(&call->answers, "content", value);
        buf_adds(&call->answers, "}}");
    }
    if (json_count(buf_str(&call->answers)) == json_count(buf_str(&call->questions)))
        call->state = CALL_NEW;
}

void pending_apply_answer(struct call *call, struct str payload)
{
    AUTO_BUF answer = { 0 };
    answer_read(&answer, payload);
    if (call->waits_for == ASK_ELICITATION) {
        answer_question(call, buf_str(&answer));
        return;
    }
    call->state = CALL_NEW;
    if (json_is(json_get(buf_str(&answer), "action"), "approve"))
        call->approved = true;
    else
        buf_move(&call->verdict, &answer);
}

static void add_item(struct turn *turn, const struct call *call, const struct json_item *question)
{
    static const char *const kinds[] = { "approval", "app_tool", "elicitation" };
    AUTO_FREE char *id = item_id(call, question);
    AUTO_BUF item = { 0 };
    struct str params = question ? json_get(question->value, "params") : call->input;
    json_open(&item, NULL, '{');
    json_put_string(&item, "id", id);
    json_put_string(&item, "kind", kinds[call->waits_for]);
    json_put_string(&item, "tool", call->name);
    json_put(&item, "input", params.p ? params : str_of("{}"));
    if (call->waits_for == ASK_APP_TOOL)
        json_put_string(&item, "idempotency_key", call->identity.key);
    json_close(&item, '}');
    batch_ask(output_now(turn), (size_t)(call - turn->round.calls), kinds[call->waits_for], id,
              buf_str(&item));
}

static void note_offer(struct turn *turn, const struct call *call)
{
    AUTO_BUF record = { 0 };
    call_open_record(&record, turn, call);
    json_close(&record, '}');
    journal_write(turn, "offered", buf_str(&record));
}

void pending_park(struct turn *turn)
{
    for (size_t i = 0; i < turn->round.count; i++) {
        const struct call *call = &turn->round.calls[i];
        if (call->state == CALL_WAITING && call->waits_for != ASK_ELICITATION)
            add_item(turn, call, NULL);
        JSON_EACH(question, call->state == CALL_WAITING ? buf_str(&call->questions) : NO_STR) {
            AUTO_FREE char *key = json_strdup(question.key);
            if (!json_get(buf_str(&call->answers), key).p)
                add_item(turn, call, &question);
        }
        if (call->state == CALL_WAITING && call->waits_for == ASK_APP_TOOL)
            note_offer(turn, call);
    }
    batch_park(output_now(turn), turn->config->timeouts.answer_ms);
    turn_leave(turn, "needs_action");
}
