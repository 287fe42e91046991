/* tests/unit/sim_tools.c: tools that answer at random, and a ledger that is kept apart from the
 * machine's own journal. A call's id is "c" and its place in the ledger. */
#include <stdio.h>

#include "tests/unit/sim.h"

enum tool { READ, PUT, WRITE, REFUND, ONCE, SHIP, MISSING, TOOLS };

static const char *const names[] = { "read", "put", "write", "refund", "once", "ship", "missing" };

static struct entry {
    enum tool tool;
    size_t argument;
    char origin[16], key[40];
    int runs; /* A request that was answered with a question is not one. */
    bool approved, finished, answered, told_unknown;
} * ledger;
static size_t count, listings;

void sim_tools_reset(void)
{
    free(ledger);
    ledger = NULL;
    count = listings = 0;
}

void sim_put_call(struct buf *content)
{
    struct entry *call = ARRAY_PUSH(ledger, count);
    call->tool = sim_one_in(3) ? WRITE : (enum tool)sim_below(TOOLS);
    call->argument = sim_below(2);
    memcpy(call->origin, sim_store.turn.origin, sizeof call->origin);
    AUTO_FREE char *block =
        xprintf("{\"type\":\"tool_use\",\"id\":\"c%zu\",\"name\":\"%s\",\"input\":{\"n\":%zu}}",
                count - 1, names[call->tool], call->argument);
    json_put(content, NULL, str_of(block));
}

static struct entry *entry_of(struct str id)
{
    return &ledger[json_int(str_skip(json_inside(id), 1), 0)];
}

static struct entry *entry_at(size_t index)
{
    return entry_of(json_get(sim_stored_call(index, NULL), "id"));
}

static bool has_effects(const struct entry *call)
{
    return call->tool > PUT;
}

static bool are_identical(const struct entry *a, const struct entry *b)
{
    return a->tool == b->tool && a->argument == b->argument;
}

/* No two listings are the same, so one that was not asked for shows in the next request. */
void sim_list_tools(struct turn *turn, size_t index, const char *source, bool calm)
{
    bool is_app = strcmp(source, APP_TOOLS) == 0;
    if (!calm && sim_one_in(8)) {
        turn_listed(turn, index, NULL, &(struct err){ ERR_TRANSIENT, "unavailable", "down" });
        return;
    }
    AUTO_BUF tools = { 0 };
    json_open(&tools, NULL, '[');
    for (enum tool tool = is_app ? SHIP : READ; tool <= (is_app ? SHIP : ONCE); tool++) {
        json_open(&tools, NULL, '{');
        buf_addf(&tools,
                 "\"name\":\"%s\",\"description\":\"%zu\",\"inputSchema\":{\"type\":\"object\"},"
                 "\"annotations\":{\"readOnlyHint\":%s,\"idempotentHint\":%s}}",
                 names[tool], ++listings, tool == READ ? "true" : "false",
                 tool == PUT ? "true" : "false");
    }
    json_close(&tools, ']');
    turn_listed(turn, index, &(struct source_listing){ .tools = buf_str(&tools) }, NULL);
}

static void run(struct entry *call)
{
    REQUIRE(!call->finished, "a finished call is not repeated");
    REQUIRE(call->runs++ == 0 || !has_effects(call), "a call with side effects is sent once");
    REQUIRE(call->approved || call->tool != REFUND, "a call that needs approval waits for it");
}

void sim_send_call(const struct turn_action *action)
{
    struct str record = NO_STR, block = sim_stored_call(action->index, &record);
    struct entry *call = entry_of(json_get(block, "id"));
    REQUIRE(json_get(record, "sending").p, "a call goes out only after `sending` is saved");
    REQUIRE(strcmp(call->key, action->call.key) == 0, "a call carries the key that was saved");
    REQUIRE(strcmp(action->call.tool, names[call->tool]) == 0 &&
                str_eq(action->call.input, json_get(block, "input")),
            "a call is the one that the model made");
    REQUIRE(action->call.repeatable != has_effects(call), "only a harmless call may be resent");
    run(call);
}

void sim_see_ask(size_t index, const char *kind)
{
    if (str_starts(str_of(kind), "app_tool"))
        run(entry_at(index));
}

void sim_see_approval(size_t index)
{
    entry_at(index)->approved = true;
}

void sim_end_call(struct turn *turn, size_t index, int64_t now)
{
    struct entry *call = entry_at(index);
    AUTO_FREE char *text =
        xprintf(sim_one_in(2) ? "\"result of c%td.%s\""
                              : "[{\"type\":\"text\",\"text\":\"result of c%td.%s\"}]",
                call - ledger, sim_one_in(40) ? " poison" : "");
    struct source_result result = { .content = str_of(sim_one_in(20) ? "[]" : text),
                                    .is_error = sim_one_in(8),
                                    .err = { ERR_TRANSIENT, "unavailable", "lost" } };
    static const char *const questions[] = { "{\"a\":{}}", "{\"a\":{},\"b\":{}}" };
    static const enum call_outcome odd[] = { CALL_FAILED, CALL_UNKNOWN, CALL_NEEDS_INPUT };
    result.outcome = sim_one_in(3) ? odd[sim_below(COUNT(odd))] : CALL_ANSWERED;
    result.questions = str_of(questions[sim_below(COUNT(questions))]);
    call->runs -= result.outcome == CALL_NEEDS_INPUT;
    turn_called(turn, index, &result, now);
}

static bool has_twin_in_round(size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (are_identical(entry_at(i), entry_at(index)))
            return true;
    return false;
}

static void see_key(size_t index, struct str key)
{
    struct entry *call = entry_at(index);
    if (*call->key) {
        REQUIRE(json_is(key, call->key), "a call keeps its key");
        return;
    }
    bool repeats_unknown = false, inherits = false;
    for (const struct entry *other = ledger; other < ledger + count; other++) {
        bool same_key = json_is(key, other->key),
             in_doubt = other->told_unknown && !other->answered;
        REQUIRE(!same_key || (are_identical(call, other) && !other->answered),
                "a key is shared only with an identical call that has no answer");
        REQUIRE(!in_doubt || !are_identical(call, other) || !other->finished ||
                    strcmp(other->origin, call->origin) != 0,
                "a call of unknown outcome is not repeated in its turn");
        repeats_unknown |= in_doubt && are_identical(call, other);
        inherits |= same_key;
    }
    REQUIRE(inherits || !repeats_unknown || has_twin_in_round(index),
            "a repeat of a call of unknown outcome keeps its key");
    snprintf(call->key, sizeof call->key, "%.*s", STR_ARG(json_inside(key)));
}

void sim_see_record(struct str record)
{
    struct str sending = json_get(record, "sending"), result = json_get(record, "result");
    if (json_is(json_get(json_get(record, "message"), "role"), "assistant"))
        sim_see_reply();
    if (sending.p)
        see_key((size_t)json_int(json_get(sending, "index"), -1), json_get(sending, "key"));
    if (!result.p)
        return;
    struct entry *call = entry_at((size_t)json_int(json_get(result, "index"), -1));
    REQUIRE(!call->finished, "a call has one result");
    call->finished = true;
    for (size_t i = 0; *call->key && i < count; i++)
        if (json_is(json_get(result, "outcome"), "answered") && !strcmp(ledger[i].key, call->key))
            ledger[i].answered = true;
}

void sim_check_result(struct str block)
{
    struct entry *call = entry_of(json_get(block, "tool_use_id"));
    AUTO_FREE char *own = xprintf("result of c%td.", call - ledger);
    bool is_repeat = str_contains(block, "not run again");
    REQUIRE(is_repeat || !str_contains(block, "result of") || str_contains(block, own),
            "a result goes to its own call");
    REQUIRE(!has_effects(call) || !call->runs ||
                !(is_repeat || str_contains(block, "not_run") || str_contains(block, "Not run")),
            "the model is never told that a call that was sent did not run");
    call->told_unknown |= *call->key && str_contains(block, "may or may not");
}
