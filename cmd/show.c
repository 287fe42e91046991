#include "cmd/pending.h"
#include "cmd/words.h"
#include "common/loop.h"
#include "common/store/operator.h"

enum { BAR_WIDTH = 24, TOOL_TEXT_BYTES = 200 };

static void print_field(const char *name, enum tone tone, const char *text)
{
    say_in(stdout, FAINT, "%-10s ", name);
    say_in(stdout, tone, "%s", text);
    putchar('\n');
}

static int64_t prompt_tokens(struct str usage)
{
    return json_int(json_get(usage, "input_tokens"), 0) +
           json_int(json_get(usage, "cache_read_input_tokens"), 0) +
           json_int(json_get(usage, "cache_creation_input_tokens"), 0);
}

static const char *cache_share(struct str usage)
{
    int64_t all = prompt_tokens(usage),
            hit = json_int(json_get(usage, "cache_read_input_tokens"), 0);
    return all > 0 ? phrase("%d%%", (int)(hit * 100 / all)) : "";
}

static void print_heading(struct str turn)
{
    static const char *const fields[] = { "tenant", "user", "chat", "agent", "model", "retry_of" };
    struct str state = json_get(turn, "state"), usage = json_get(turn, "usage");
    struct str error = json_get(turn, "error");
    int64_t created = json_int(json_get(turn, "created_at"), 0);
    int64_t ended = json_int(json_get(turn, "finished_at"), wall_ms());
    int64_t started = json_int(json_get(turn, "started_at"), ended);
    print_field("id", STRONG, shown(json_get(turn, "id"), NAME_MAX_BYTES));
    print_field("state", tone_of_state(state), shown(state, 20));
    for (size_t i = 0; i < COUNT(fields); i++)
        if (json_present(json_get(turn, fields[i])))
            print_field(fields[i], PLAIN, shown(json_get(turn, fields[i]), NAME_MAX_BYTES));
    if (json_count(json_get(turn, "metadata")))
        print_field("metadata", PLAIN, shown(json_get(turn, "metadata"), 1000));
    print_field(
        "enqueued", PLAIN,
        phrase("%s; queued for %s", moment("%F %T UTC", created), duration(started - created)));
    if (json_present(json_get(turn, "started_at")))
        print_field("ran", PLAIN,
                    phrase("%s, in %s", duration(ended - started),
                           counted(json_int(json_get(turn, "attempts"), 1), "attempt")));
    if (prompt_tokens(usage))
        print_field("tokens", PLAIN,
                    phrase("%s in (%s from the cache), %s out", amount(prompt_tokens(usage)),
                           cache_share(usage),
                           amount(json_int(json_get(usage, "output_tokens"), 0))));
    JSON_EACH(answer, json_get(turn, "answers"))
        print_field("answered", PLAIN,
                    phrase("%s: %s, by %s", shown(json_get(answer.value, "id"), 80),
                           shown(json_get(answer.value, "action"), 10),
                           shown(json_get(answer.value, "by"), 80)));
    if (json_present(error))
        print_field("error", BAD,
                    phrase("%s (%s): %s", shown(json_get(error, "code"), 40),
                           shown(json_get(error, "class"), 20),
                           shown(json_get(error, "message"), 600)));
}

static bool read_events(struct cli *cli, const char *id, struct buf *events)
{
    AUTO_BUF after = { 0 };
    buf_adds(&after, "0");
    json_open(events, NULL, '[');
    do {
        store_events(cli_store(cli), id, after.p, 0, AWAIT(cli));
        if (!cli_await(cli))
            return false;
        JSON_EACH(event, cli_reply(cli)) {
            json_put(events, NULL, event.value);
            buf_set(&after, json_inside(json_get(event.value, "id")));
        }
    } while (json_count(cli_reply(cli)));
    json_close(events, ']');
    return true;
}

static int64_t event_age_ms(struct str event) /* An entry's id starts with its time. */
{
    return wall_ms() - strtoll(shown(json_get(event, "id"), 40), NULL, 10);
}

/* A call enters the timeline when it ends, so what is under way is read from the events. */
static void print_activity(struct str row, struct str events, struct str stats)
{
    AUTO_FREE struct str *calls = NULL;
    struct str last = NO_STR;
    size_t count = 0, open = 0;
    JSON_EACH(event, events) {
        struct str type = json_get(last = event.value, "type"), data = json_get(last, "data");
        if (json_is(type, "tool_use"))
            *ARRAY_PUSH(calls, count) = last;
        else if (json_is(type, "warning"))
            print_field("warning", WARY, shown(json_get(data, "message"), 600));
        for (size_t i = 0; i < count && json_is(type, "tool_finished"); i++)
            if (str_eq(json_get(json_get(calls[i], "data"), "id"), json_get(data, "id")))
                calls[i] = NO_STR;
    }
    print_field("host", PLAIN, shown(json_get(row, "host"), 100));
    for (size_t i = 0; i < count; i++) {
        if (calls[i].p && ++open)
            print_field("now", BUSY,
                        phrase("calling %s, asked for %s ago",
                               shown(json_get(json_get(calls[i], "data"), "name"), 128),
                               duration(event_age_ms(calls[i]))));
    }
    const char *stall = explain_stall(row, stats, open > 0);
    if (stall)
        print_field("now", WARY, stall);
    else if (!open && last.p)
        print_field(
            "now", BUSY,
            phrase("waiting for the model or a list of tools; the last event (%s) was %s ago",
                   shown(json_get(last, "type"), 20), duration(event_age_ms(last))));
}

static bool print_present(struct cli *cli, const char *id)
{
    AUTO_BUF row = { 0 };
    AUTO_BUF events = { 0 };
    store_summary(cli_store(cli), id, AWAIT(cli));
    if (!cli_await(cli))
        return false;
    buf_set(&row, cli_reply(cli));
    struct str state = json_get(buf_str(&row), "state");
    bool is_running = json_is(state, "running");
    if (!is_running && !json_is(state, "queued"))
        return true;
    if (is_running && !read_events(cli, id, &events))
        return false;
    store_stats(cli_store(cli), 0, AWAIT(cli));
    if (!cli_await(cli))
        return false;
    if (is_running)
        print_activity(buf_str(&row), buf_str(&events), cli_reply(cli));
    else
        print_field("now", WARY, explain_wait(buf_str(&row), cli_reply(cli)));
    return true;
}

struct step {
    int64_t at, ms;
    struct str span;
};

static int by_start(const void *one, const void *other)
{
    const struct step *a = one, *b = other;
    return a->at != b->at ? (a->at > b->at) - (a->at < b->at)
                          : (a->span.p > b->span.p) - (a->span.p < b->span.p);
}

static const char *bar(int64_t from_ms, int64_t ms, int64_t whole_ms)
{
    AUTO_BUF text = { 0 };
    int64_t first = from_ms * BAR_WIDTH / (whole_ms + 1);
    int64_t last = (from_ms + ms) * BAR_WIDTH / (whole_ms + 1);
    for (int64_t i = 0; i < BAR_WIDTH; i++)
        buf_adds(&text, i >= first && i <= last ? "█" : "·");
    return phrase("%s", text.p);
}

static void add_step(struct table *table, const struct step *step, int64_t start, int64_t end)
{
    struct str span = step->span, usage = json_get(span, "usage"), kind = json_get(span, "kind");
    struct str first_token = json_get(span, "first_token_ms");
    bool failed = json_true(json_get(span, "failed")), billed = prompt_tokens(usage) > 0;
    table_add(table, PLAIN, duration(step->at - start));
    table_add(table, PLAIN, duration(step->ms));
    table_add(table,
              failed                   ? BAD
              : json_is(kind, "model") ? GOOD
                                       : BUSY,
              bar(step->at - start, step->ms, end - start));
    table_add(table, PLAIN, phrase("%-5s %s", shown(kind, 5), shown(json_get(span, "name"), 64)));
    table_add(table, failed ? BAD : PLAIN, shown(json_get(span, "outcome"), 40));
    table_add(table, PLAIN, first_token.p ? duration(json_int(first_token, 0)) : "");
    table_add(table, PLAIN, billed ? amount(prompt_tokens(usage)) : "");
    table_add(table, PLAIN, cache_share(usage));
    table_add(table, PLAIN, billed ? amount(json_int(json_get(usage, "output_tokens"), 0)) : "");
}

static void print_timeline(struct str spans)
{
    AUTO_FREE struct step *steps = NULL;
    size_t count = 0;
    int64_t end = 0;
    JSON_EACH(span, spans) {
        struct step step = { json_int(json_get(span.value, "at"), 0),
                             json_int(json_get(span.value, "ms"), 0), span.value };
        end = step.at + step.ms > end ? step.at + step.ms : end;
        *ARRAY_PUSH(steps, count) = step;
    }
    if (count == 0)
        return;
    qsort(steps, count, sizeof *steps, by_start);
    struct table table = table_new(">AT|>TOOK||STEP|OUTCOME|>1ST TOKEN|>IN|>CACHED|>OUT");
    for (size_t i = 0; i < count; i++)
        add_step(&table, &steps[i], steps[0].at, end);
    putchar('\n');
    table_print(&table);
}

static int run(struct cli *cli)
{
    const char *id = cli->operands[0];
    bool json = cli_flag(cli, "json"), whole = !cli_flag(cli, "timeline");
    AUTO_BUF turn = { 0 };
    if (!cli_get_turn(cli, id))
        return EXIT_FAILED;
    buf_set(&turn, cli_reply(cli));
    if (json && whole) {
        say_json(buf_str(&turn));
        return EXIT_DONE;
    }
    if (!json) {
        print_heading(buf_str(&turn));
        if (!print_present(cli, id))
            return EXIT_FAILED;
    }
    store_timeline(cli_store(cli), id, AWAIT(cli));
    if (!cli_await(cli))
        return EXIT_FAILED;
    (json ? say_json : print_timeline)(cli_reply(cli));
    if (whole && json_count(json_get(buf_str(&turn), "messages"))) {
        putchar('\n');
        say_messages(json_get(buf_str(&turn), "messages"), TOOL_TEXT_BYTES);
    }
    if (whole)
        pending_list(stdout, buf_str(&turn));
    return EXIT_DONE;
}

COMMAND(show) = {
    .name = "show",
    .group = GROUP_OPERATE,
    .operands = "ID",
    .summary = "show a turn: what it waits for, its timeline and its messages",
    .details = "The timeline has a line for each model call, tool call and listing of tools that "
               "has ended. IN counts the whole prompt, and CACHED is the share read from the cache.",
    .examples = "show t-1\nshow --json t-1\nshow --timeline --json t-1",
    .least_operands = 1,
    .most_operands = 1,
    .options = { { "timeline", NULL, "leave out the messages; with --json, print only the steps" }, OPTION_JSON, },
    .run = run,
};
