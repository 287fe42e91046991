#include "tests/chaos/chaos.h"

#include <stdio.h>

enum promise { ONE_ENDING, RIGHT_ENDING, ORDER, NO_REPEAT, TRUE_RESULT, NO_REJECTION, PROMISES };

static const char *const broken_as[PROMISES] = {
    "not exactly one ending", "a wrong ending",         "out of order",
    "a repeated side effect", "a result that is false", "a rejected request",
};

static size_t breaches[PROMISES];

static struct seen {
    size_t endings, ended_as_nth;
    int64_t runs[MOST_EFFECTS];
    int64_t attempts, started_at, finished_at;
    bool completed, reached_model;
} * seen;

static struct {
    size_t completed, cancelled, crashed, resumed, effects, unknown, not_run;
} totals;

PRINTF(3, 4) static void require(bool kept, enum promise promise, const char *format, ...)
{
    if (kept || ++breaches[promise] > 3)
        return;
    const char *detail;
    FORMAT_INTO(detail, format);
    printf("  BROKEN: %s: %s\n", broken_as[promise], detail);
}

static size_t number_in(const char *text, char **rest)
{
    size_t number = strtoul(text + strcspn(text, "0123456789"), rest, 10);
    ck_assert_msg(number < accepted, "nobody enqueued %.20s", text);
    return number;
}

static void read_results(void)
{
    const redisReply *entries = redis("XRANGE " KEY ":results - +");
    for (size_t i = 0; i < entries->elements; i++) {
        struct seen *turn = &seen[number_in(stream_field(entries->element[i], "id").p, NULL)];
        turn->endings++;
        turn->ended_as_nth = i;
    }
}

static void read_calls(void)
{
    JSON_EACH(call, ledger("calls")) {
        char *rest;
        if (!str_starts(json_inside(call.key), "w"))
            continue;
        size_t number = number_in(call.key.p, &rest);
        int64_t runs = seen[number].runs[rest[1] == '1'] = int_at(call.value, "runs");
        require(runs <= 1, NO_REPEAT, "%.*s ran %d times", STR_ARG(call.key), (int)runs);
        totals.effects++;
    }
}

static bool is_ending(struct str type)
{
    return json_is(type, "completed") || json_is(type, "failed") || json_is(type, "cancelled");
}

static void check_ending(size_t number, struct str turn)
{
    struct str types = pluck(events(fmt("t-%zu", number)), "type"), state = at(turn, "state");
    size_t endings = 0;
    JSON_EACH(type, types)
        endings += is_ending(type.value);
    require(seen[number].endings == 1 && endings == 1 && str_eq(at(types, "-1"), state), ONE_ENDING,
            "t-%zu is %.*s, with %zu results and the events %s", number, STR_ARG(state),
            seen[number].endings, types.p);

    bool completed = json_is(state, "completed") && str_contains(at(turn, "text"), "Done.");
    bool cancelled = json_is(state, "cancelled") && plan[number].cancelled;
    bool crashed = json_is(at(turn, "error.code"), "crashed") && int_at(turn, "attempts") >= 3;
    require(completed || cancelled || crashed, RIGHT_ENDING, "t-%zu is %.*s, error %.*s", number,
            STR_ARG(state), STR_ARG(at(turn, "error")));
    seen[number].completed = completed;
    totals.completed += completed;
    totals.cancelled += cancelled;
    totals.crashed += crashed;
}

/* What the model was told of each side effect must fit what the tool saw. */
static void check_results(size_t number, struct str turn)
{
    size_t messages = json_count(at(turn, "messages"));
    require(messages == 2 + 2 * plan[number].effects, TRUE_RESULT, "t-%zu has %zu messages", number,
            messages);
    for (size_t i = 0; i < plan[number].effects; i++) {
        struct str result = at(turn, "messages.%zu.content.0", 2 + 2 * i);
        bool unknown = str_contains(result, "outcome_unknown");
        bool not_run = str_contains(result, "not_run");
        int64_t runs = seen[number].runs[i];
        require(unknown || (not_run ? runs == 0
                                    : runs > 0 && str_contains(result, fmt("w%zu.%zu", number, i))),
                TRUE_RESULT, "w%zu.%zu ran %d times, and gave %.*s", number, i, (int)runs,
                STR_ARG(result));
        totals.unknown += unknown;
        totals.not_run += not_run;
    }
}

static void check_turn(size_t number)
{
    struct str turn = get_turn(fmt("t-%zu", number));
    seen[number].attempts = int_at(turn, "attempts");
    seen[number].started_at = int_at(turn, "started_at");
    seen[number].finished_at = int_at(turn, "finished_at");
    totals.resumed += seen[number].attempts > 1;
    check_ending(number, turn);
    if (seen[number].completed)
        check_results(number, turn);
}

/* As Redis saw it: a turn that started did so after the last one of its chat had ended. */
static void check_order_of_endings(void)
{
    AUTO_FREE const struct seen **last = xcalloc(accepted + 1000, sizeof *last);
    for (size_t number = 0; number < accepted; number++) {
        const struct seen *turn = &seen[number], *before = last[plan[number].chat];
        if (turn->started_at < 0)
            continue;
        require(!before || (before->ended_as_nth < turn->ended_as_nth &&
                            before->finished_at <= turn->started_at),
                ORDER, "t-%zu overlaps the turn before it", number);
        last[plan[number].chat] = turn;
    }
}

/* As the model saw it. A request that had left a worker when its turn was taken away may arrive
 * late; any other must come in the order accepted. */
static void check_order_of_requests(void)
{
    JSON_EACH(chat, ledger("turns")) {
        size_t latest = 0;
        JSON_EACH(label, chat.value) {
            size_t number = number_in(label.value.p, NULL);
            struct seen *turn = &seen[number];
            bool may_be_late = !turn->completed || (turn->attempts > 1 && turn->reached_model);
            require(number >= latest || may_be_late, ORDER, "the model saw %.*s as %.*s",
                    STR_ARG(chat.key), STR_ARG(chat.value));
            latest = number > latest ? number : latest;
            turn->reached_model = true;
        }
    }
    for (size_t number = 0; number < accepted; number++)
        require(seen[number].reached_model || !seen[number].completed, TRUE_RESULT,
                "t-%zu completed without the model", number);
}

void audit(void)
{
    seen = xcalloc(accepted, sizeof *seen);
    read_results();
    read_calls();
    for (size_t number = 0; number < accepted; number++)
        check_turn(number);
    check_order_of_endings();
    check_order_of_requests();
    JSON_EACH(why, ledger("rejected"))
        require(false, NO_REJECTION, "%.*s", STR_ARG(why.value));

    printf("  %zu turns: %zu completed, %zu cancelled, %zu failed as crashed; %zu resumed\n"
           "  %zu side effects ran; the model heard of %zu unknown and %zu not run\n",
           accepted, totals.completed, totals.cancelled, totals.crashed, totals.resumed,
           totals.effects, totals.unknown, totals.not_run);
    size_t all = 0;
    for (size_t i = 0; i < PROMISES; i++) {
        all += breaches[i];
        if (breaches[i])
            printf("  %zu times: %s\n", breaches[i], broken_as[i]);
    }
    fflush(stdout);
    ck_assert_msg(all == 0, "a promise was broken");
    ck_assert_msg(totals.resumed > 0 && totals.effects > 0, "no fault met a running turn");
}
