#include "cmd/bulk.h"

#include "cmd/prompt.h"
#include "common/loop.h"

enum { WINDOW = 100, MOST_COMPLAINTS = 10 };

struct target {
    char *id;
    const char *state;
};

struct bulk {
    struct cli *cli;
    const struct action *action;
    struct target *targets; /* Newest first. */
    size_t count, sent, answered;
    int64_t done, unchanged, refused;
    bool given_up;
};

static void bulk_free(struct bulk *bulk)
{
    for (size_t i = 0; i < bulk->count; i++)
        free(bulk->targets[i].id);
    free(bulk->targets);
}

static const struct target *nth_target(const struct bulk *bulk, size_t nth)
{
    bool reversed = bulk->action->oldest_first && !bulk->cli->operand_count;
    return &bulk->targets[reversed ? bulk->count - 1 - nth : nth];
}

static bool gather_state(struct bulk *bulk, const char *state)
{
    char *cursor = NULL;
    do {
        if (!filter_read_page(bulk->cli, state, PAGE_TURNS, &cursor))
            return false;
        JSON_EACH(row, json_get(cli_reply(bulk->cli), "turns")) {
            if (!bulk->action->wants || bulk->action->wants(row.value))
                *ARRAY_PUSH(bulk->targets, bulk->count) =
                    (struct target){ json_strdup(json_get(row.value, "id")), state };
        }
        say_progress("Counting: %s", amount((int64_t)bulk->count));
    } while (cursor);
    end_progress();
    return true;
}

static int gather(struct bulk *bulk)
{
    const struct action *action = bulk->action;
    const char *named = cli_value(bulk->cli, "state");
    bool possible = !named;
    for (size_t i = 0; action->states[i]; i++) {
        if (named ? strcmp(named, action->states[i]) != 0 : i >= action->default_states)
            continue;
        possible = true;
        if (!gather_state(bulk, action->states[i]))
            return EXIT_FAILED;
    }
    return possible ? EXIT_DONE
                    : cli_usage(bulk->cli, "a turn that is %s cannot be %s", named, action->past);
}

static void report_one(const struct bulk *bulk, const char *id, struct str reply)
{
    if (cli_flag(bulk->cli, "json"))
        say_json(reply);
    else if (json_present(json_get(reply, "state")))
        say(stdout, "%s %s%s\n", shown(json_get(reply, "id"), NAME_MAX_BYTES),
            bulk->action->took_effect(reply) ? "" : "is already ",
            shown(json_get(reply, "state"), 20));
    else
        say(stdout, "%s %s\n", id,
            bulk->action->took_effect(reply) ? bulk->action->past : "unchanged");
}

static void send_more(struct bulk *bulk);

static void on_reply(void *arg, struct str reply, const struct err *err)
{
    struct bulk *bulk = arg;
    const struct target *target = nth_target(bulk, bulk->answered++);
    if (!err)
        ++*(bulk->action->took_effect(reply) ? &bulk->done : &bulk->unchanged);
    else if ((++bulk->refused <= MOST_COMPLAINTS || !target->state) && !bulk->given_up) {
        end_progress();
        say(stderr, "turnq: %s: %s: %s\n", target->id, err->code, err->message);
    }
    bulk->given_up |= err_is(err, "redis_unavailable");
    if (!err && !target->state)
        report_one(bulk, target->id, reply);
    if (target->state && bulk->answered % WINDOW == 0)
        say_progress("%s of %s", amount((int64_t)bulk->answered), amount((int64_t)bulk->count));
    send_more(bulk);
}

static void send_more(struct bulk *bulk)
{
    while (!bulk->given_up && bulk->sent < bulk->count && bulk->sent - bulk->answered < WINDOW) {
        const struct target *target = nth_target(bulk, bulk->sent++);
        bulk->action->start(cli_store(bulk->cli), target->id, target->state, on_reply, bulk);
    }
    if (bulk->answered == bulk->sent)
        loop_stop();
}

static void report_all(const struct bulk *bulk)
{
    AUTO_BUF text = { 0 };
    const char *matched = counted((int64_t)bulk->count, "turn");
    if (cli_flag(bulk->cli, "json")) {
        json_open(&text, NULL, '{');
        json_put_int(&text, "matched", (int64_t)bulk->count);
        json_put_int(&text, "done", bulk->done);
        json_put_int(&text, "unchanged", bulk->unchanged);
        json_put_int(&text, "refused", bulk->refused);
        json_close(&text, '}');
        say_json(buf_str(&text));
    } else if (cli_flag(bulk->cli, "dry-run")) {
        say(stdout, "Would %s %s.\n", bulk->action->verb, matched);
    } else {
        say(stdout, "%s of %s %s%s%s.\n", amount(bulk->done), matched, bulk->action->past,
            bulk->unchanged ? phrase("; %s had moved on", amount(bulk->unchanged)) : "",
            bulk->refused ? phrase("; %s refused", amount(bulk->refused)) : "");
    }
}

static int get_consent(const struct bulk *bulk)
{
    const char *deed = phrase("%s %s", bulk->action->verb, counted((int64_t)bulk->count, "turn"));
    if (!can_prompt())
        return cli_usage(bulk->cli, "this would %s; add --yes to do it", deed);
    AUTO_BUF answer = { 0 };
    if (prompt(phrase("Really %s? [y/N] ", deed), &answer, NULL, NULL) && is_yes(buf_str(&answer)))
        return EXIT_DONE;
    say(stderr, "Nothing was done.\n");
    return EXIT_FAILED;
}

int bulk_run(struct cli *cli, const struct action *action)
{
    AUTO(bulk_free) struct bulk bulk = { .cli = cli, .action = action };
    bool by_filter = filter_is_given(cli), acts = !cli_flag(cli, "dry-run");
    if (by_filter == (cli->operand_count > 0))
        return cli_usage(cli, "give either ids or a filter");
    if (!filter_check(cli))
        return EXIT_USAGE;
    for (int i = 0; i < cli->operand_count; i++)
        ARRAY_PUSH(bulk.targets, bulk.count)->id = xstrdup(cli->operands[i]);
    int status = by_filter ? gather(&bulk) : EXIT_DONE;
    if (status == EXIT_DONE && by_filter && acts && bulk.count && !cli_flag(cli, "yes"))
        status = get_consent(&bulk);
    if (status != EXIT_DONE)
        return status;
    if (acts && bulk.count) {
        send_more(&bulk);
        loop_run();
        end_progress();
    }
    if (by_filter || !acts)
        report_all(&bulk);
    if (!bulk.count)
        filter_mention_tenant(cli);
    return bulk.refused ? EXIT_FAILED : EXIT_DONE;
}
