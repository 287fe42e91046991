/* tests/unit/sim_model.c: a model that replies at random, and holds each request to the API's
 * rules.
 *
 * It rejects a request that is too long, that holds "poison", or that holds "sour" in an earlier
 * turn: content that it once accepted. */
#include <inttypes.h>

#include "tests/unit/sim.h"

enum { CONTEXT_BYTES = 6000 };

static struct buf prefix, message;
static bool prefix_is_pinned;
static struct claude_reply reply;
static size_t pieces_left;
static int serial;
static int64_t counted;

/* As a signature binds them: all that came before but thinking, and the last thinking block. */
static uint64_t before;
static int64_t last_thought;

void sim_model_reset(void)
{
    buf_free(&prefix);
    buf_free(&message);
    prefix_is_pinned = false;
    serial = 0;
}

void sim_allow_new_prefix(void)
{
    prefix_is_pinned = false;
}

void sim_see_reply(void)
{
    prefix_is_pinned =
        str_contains(buf_str(&prefix), "\"write\"") && str_contains(buf_str(&prefix), "\"ship\"");
}

static void mix(struct str bytes)
{
    for (size_t i = 0; i < bytes.n; i++)
        before = ((before ^ (unsigned char)bytes.p[i]) * 0x100000001b3) & INT64_MAX;
}

static bool is_a(struct str block, const char *type)
{
    return json_is(json_get(block, "type"), type);
}

static void check_prefix(const struct claude_request *request)
{
    AUTO_BUF now = { 0 };
    buf_add(&now, request->system);
    buf_add(&now, request->tools);
    REQUIRE(!prefix_is_pinned || str_eq(buf_str(&now), buf_str(&prefix)),
            "system and tools stay the same");
    buf_move(&prefix, &now);
    before = 1;
    last_thought = 0;
    mix(buf_str(&prefix));
}

static void check_thinking(struct str block)
{
    REQUIRE(json_int(json_get(block, "before"), 0) == (int64_t)before,
            "thinking is sent only with the prefix that it is bound to");
    REQUIRE(!last_thought || json_int(json_get(block, "after"), 0) == last_thought,
            "thinking is not left out from the middle");
    last_thought = json_int(json_get(block, "number"), 0);
}

static void check_messages(struct str messages)
{
    AUTO_BUF owed = { 0 };
    JSON_EACH(each, messages) {
        struct str content = json_get(each.value, "content");
        AUTO_BUF calls = { 0 };
        AUTO_BUF results = { 0 };
        REQUIRE(each.index || json_is(json_get(each.value, "role"), "user"), "a user begins");
        REQUIRE(json_inside(content).n, "no message is empty");
        JSON_EACH(block, content) {
            if (is_a(block.value, "thinking")) {
                check_thinking(block.value);
            } else if (is_a(block.value, "tool_use")) {
                buf_add(&calls, json_get(block.value, "id"));
            } else if (is_a(block.value, "tool_result")) {
                buf_add(&results, json_get(block.value, "tool_use_id"));
                sim_check_result(block.value);
            }
            mix(is_a(block.value, "thinking") ? NO_STR : block.value);
        }
        REQUIRE(str_eq(buf_str(&owed), buf_str(&results)),
                "the results follow their calls, in one message and in order");
        buf_move(&owed, &calls);
    }
    REQUIRE(owed.n == 0, "no call is left open");
}

static void check_goes_on_from_journal(struct str messages)
{
    const struct sim_list *journal = &sim_store.turn.journal;
    for (size_t i = 0; i < journal->count; i++) {
        JSON_EACH(block, json_get(json_get(journal->items[i], "message"), "content"))
            REQUIRE(is_a(block.value, "thinking") ||
                        memmem(messages.p, messages.n, block.value.p, block.value.n),
                    "no saved reply or result is lost or asked for again");
    }
}

static bool reject(struct str messages)
{
    size_t own = 0, count = json_count(messages);
    JSON_EACH(each, messages)
        own = str_contains(each.value, "Question") ? each.index : own;
    reply.fault = messages.n > CONTEXT_BYTES ? FAULT_TOO_LONG : FAULT_NONE;
    JSON_EACH(each, messages) {
        if (!str_contains(each.value, "poison") &&
            (each.index >= own || !str_contains(each.value, "sour")))
            continue;
        reply.fault = sim_one_in(2) ? FAULT_MESSAGE : FAULT_UNNAMED;
        reply.fault_index = sim_one_in(2) ? each.index : count - 1; /* It may blame a neighbour. */
    }
    return reply.fault != FAULT_NONE;
}

static void compose(enum claude_stop stop, bool calm)
{
    serial++;
    buf_set(&message, str_of("{\"role\":\"assistant\",\"content\":["));
    if (sim_one_in(2))
        buf_addf(&message,
                 "{\"type\":\"thinking\",\"number\":%d,\"before\":%" PRIu64 ",\"after\":%" PRId64
                 "},",
                 serial, before, last_thought);
    buf_addf(&message, "{\"type\":\"text\",\"text\":\"Reply %d%s\"}", serial,
             !calm && sim_one_in(20) ? " sour" : "");
    for (size_t calls = stop == STOP_TOOL_USE ? 1 + sim_below(5) : 0; calls > 0; calls--)
        sim_put_call(&message);
    buf_adds(&message, "]}");
    reply.stop = stop;
    reply.message = buf_str(&message);
}

void sim_ask_model(const struct claude_request *request, bool calm)
{
    static const enum claude_stop stops[] = { STOP_FAILED,   STOP_FAILED,  STOP_CONTINUE,
                                              STOP_CONTINUE, STOP_CUT_OFF, STOP_DISCARDED };
    AUTO_FREE char *array = xprintf("[%.*s]", STR_ARG(request->messages));
    struct str messages = str_of(array);
    REQUIRE(json_check(messages, NULL), "a request is JSON");
    check_prefix(request);
    check_messages(messages);
    check_goes_on_from_journal(messages);

    reply = (struct claude_reply){ .stop = STOP_FAILED, .err = { ERR_PERMANENT, "refused", "no" } };
    pieces_left = sim_below(4);
    counted = 0;
    if (reject(messages))
        return;
    reply.err.cls = ERR_TRANSIENT;
    reply.retry_after_ms = 500;
    if (calm || sim_one_in(4) || request->forbid_tools)
        compose(STOP_ANSWER, calm);
    else
        compose(sim_one_in(4) ? stops[sim_below(COUNT(stops))] : STOP_TOOL_USE, calm);
    if (reply.stop != STOP_TOOL_USE && !calm && sim_one_in(8))
        reply.message = NO_STR;
}

bool sim_model_step(struct turn *turn, int64_t now, int64_t *tokens)
{
    reply.usage.input = 100;
    reply.usage.output += (int64_t)sim_below(10);
    *tokens += reply.usage.input + reply.usage.output - counted;
    counted = reply.usage.input + reply.usage.output;
    if (pieces_left == 0) {
        turn_replied(turn, &reply, now);
        return false;
    }
    pieces_left--;
    turn_counted(turn, &reply.usage, now);
    turn_streamed(turn, sim_one_in(3), str_of("word "));
    return true;
}
