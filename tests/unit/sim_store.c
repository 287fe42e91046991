/* tests/unit/sim_store.c: one chat and its latest turn, kept as common/store/lua keeps them. */
#include <stdio.h>

#include "tests/unit/sim.h"

struct sim_store sim_store;
static struct sim_turn *const turn = &sim_store.turn;

static void push(struct sim_list *list, struct str item)
{
    *ARRAY_PUSH(list->items, list->count) = (struct str){ str_dup(item), item.n };
}

static void cut(struct sim_list *list, size_t keep)
{
    while (list->count > keep)
        free((char *)list->items[--list->count].p);
    if (list->count == 0) {
        free(list->items);
        list->items = NULL;
    }
}

static void next_turn(void)
{
    snprintf(turn->id, sizeof turn->id, "t-%d", ++sim_store.turns);
    turn->state = SIM_QUEUED;
    turn->started = false;
    buf_free(&turn->usage);
    buf_free(&turn->error);
    buf_free(&turn->streamed);
    cut(&turn->asks, 0);
}

void sim_store_reset(void)
{
    next_turn();
    cut(&turn->journal, 0);
    cut(&sim_store.history, 0);
    buf_free(&turn->job);
    buf_free(&sim_store.catalog);
    buf_free(&sim_store.notes);
    sim_store = (struct sim_store){ 0 };
}

void sim_enqueue(const char *job)
{
    next_turn();
    memcpy(turn->origin, turn->id, sizeof turn->origin);
    buf_set(&turn->job, str_of(job));
    cut(&turn->journal, 0);
}

void sim_retry(void)
{
    struct sim_list *journal = &turn->journal;
    struct str last = journal->count ? journal->items[journal->count - 1] : NO_STR;
    if (json_get(last, "partial").p || json_get(last, "rejected").p)
        cut(journal, journal->count - 1);
    next_turn();
}

struct stored_turn sim_claim(void)
{
    turn->state = SIM_RUNNING;
    turn->started = true;
    return (struct stored_turn){ .job = buf_str(&turn->job),
                                 .origin = turn->origin,
                                 .agent = "default",
                                 .usage = buf_str(&turn->usage),
                                 .journal = turn->journal.items,
                                 .records = turn->journal.count };
}

static size_t first_open_record(void)
{
    size_t at = turn->journal.count;
    while (at > 0 && !str_starts(turn->journal.items[at - 1], "{\"message\":"))
        at--;
    return at;
}

struct str sim_stored_call(size_t index, struct str *last_record)
{
    size_t open = first_open_record(), seen = 0;
    for (size_t i = open; last_record && i < turn->journal.count; i++) {
        JSON_EACH(only, turn->journal.items[i])
            if (json_int(json_get(only.value, "index"), -1) == (int64_t)index)
                *last_record = turn->journal.items[i];
    }
    struct str message = open ? json_get(turn->journal.items[open - 1], "message") : NO_STR;
    JSON_EACH(block, json_get(message, "content"))
        if (json_is(json_get(block.value, "type"), "tool_use") && seen++ == index)
            return block.value;
    sim_broken("a call belongs to a saved reply");
}

static void add_to_history(const char *state)
{
    size_t open = first_open_record();
    if (open == 0 || !turn->started)
        return;
    AUTO_BUF entry = { 0 };
    buf_addf(&entry, "{\"turn\":\"%s\",\"origin\":\"%s\",\"state\":\"%s\",\"open\":[", turn->id,
             turn->origin, state);
    for (size_t i = open; i < turn->journal.count; i++)
        json_put(&entry, NULL, turn->journal.items[i]);
    buf_adds(&entry, "],\"messages\":[");
    for (size_t i = 0; i < open; i++)
        json_put(&entry, NULL, json_get(turn->journal.items[i], "message"));
    buf_adds(&entry, "]}");
    if (strcmp(sim_store.last_origin, turn->origin) == 0)
        cut(&sim_store.history, sim_store.history.count - 1);
    push(&sim_store.history, buf_str(&entry));
    memcpy(sim_store.last_origin, turn->origin, sizeof turn->origin);
}

static void end_claim(enum sim_state state)
{
    turn->state = state;
    turn->streaming = false;
    buf_free(&turn->streamed);
}

static void finish(enum sim_state state, const char *name)
{
    if (turn->streaming && turn->streamed.n) {
        AUTO_FREE char *record = xprintf("{\"partial\":\"%s\"}", turn->streamed.p);
        push(&turn->journal, str_of(record));
    }
    end_claim(state);
    add_to_history(name);
}

void sim_requeue(void)
{
    end_claim(SIM_QUEUED);
}

void sim_cancel(void)
{
    finish(SIM_CANCELLED, "cancelled");
}

static void set_field(struct str name, struct str value)
{
    if (str_is(name, "usage"))
        buf_set(&turn->usage, value);
    if (str_is(name, "error"))
        buf_set(&turn->error, value);
    if (str_is(name, "streaming")) {
        turn->streaming = value.p;
        buf_free(&turn->streamed);
    }
}

static void apply_step(struct str name, struct str first, struct str second)
{
    if (str_is(name, "event")) {
        REQUIRE(json_check(second, NULL), "an event is JSON");
        if (str_is(first, "text"))
            buf_add(&turn->streamed, json_inside(json_get(second, "text")));
    } else if (str_is(name, "record") || str_is(name, "message")) {
        AUTO_BUF record = { 0 };
        buf_addf(&record, str_is(name, "message") ? "{\"message\":%.*s}" : "%.*s", STR_ARG(first));
        REQUIRE(json_check(buf_str(&record), NULL), "a record is JSON");
        sim_see_record(buf_str(&record));
        push(&turn->journal, buf_str(&record));
    } else if (str_is(name, "set") || str_is(name, "unset")) {
        set_field(first, str_is(name, "set") ? second : NO_STR);
    } else if (str_is(name, "chat") && !str_is(first, "agent")) {
        buf_set(str_is(first, "notes") ? &sim_store.notes : &sim_store.catalog, second);
    } else if (str_is(name, "cut")) {
        cut(&sim_store.history, (size_t)json_int(first, 0));
    } else if (str_is(name, "history")) {
        push(&sim_store.history, first);
    } else if (str_is(name, "ask")) {
        push(&turn->asks, first);
        char *kind;
        size_t index = strtoul(turn->asks.items[turn->asks.count - 1].p, &kind, 10);
        sim_see_ask(index, kind + 1);
    } else if (str_is(name, "park")) {
        REQUIRE(turn->asks.count, "a parked turn waits for something");
        end_claim(SIM_PARKED);
    } else if (str_is(name, "yield")) {
        sim_requeue();
    } else if (str_is(name, "finish")) {
        bool completed = str_is(first, "completed");
        finish(completed ? SIM_COMPLETED : SIM_FAILED, completed ? "completed" : "failed");
    }
}

void sim_apply(const struct batch *batch)
{
    for (size_t i = 0; i < batch->words; i += 3) {
        REQUIRE(turn->state == SIM_RUNNING, "a claim ends once, and nothing follows its end");
        apply_step(batch_word(batch, i), batch_word(batch, i + 1), batch_word(batch, i + 2));
    }
}

void sim_answer(void)
{
    struct sim_list *asks = &turn->asks;
    char *kind;
    size_t index = strtoul(asks->items[asks->count - 1].p, &kind, 10);
    bool is_approval = str_starts(str_of(kind), " approval"), denied = sim_one_in(4);
    AUTO_BUF record = { 0 };
    buf_addf(&record, "{\"answer\":{\"index\":%zu", index);
    json_put_string(&record, "id", strrchr(kind, ' ') + 1);
    json_put_string(&record, "action", denied ? "deny" : is_approval ? "approve" : "result");
    json_put_string(&record, "given", "{\"value\":{}}");
    buf_adds(&record, "}}");
    push(&turn->journal, buf_str(&record));
    if (is_approval && !denied)
        sim_see_approval(index);
    cut(asks, asks->count - 1);
    if (asks->count == 0)
        sim_requeue();
}
