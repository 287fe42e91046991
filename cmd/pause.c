/* cmd/pause.c: pause and resume. A pause on the queue, a tenant, a user or an agent stands until it
 * is lifted, and so holds later turns too. Ids and narrower filters mark single turns. */
#include "cmd/bulk.h"
#include "cmd/words.h"
#include "common/store/operator.h"

static void mark_turn(struct store *store, bool paused, const char *id, store_done *done, void *arg)
{
    AUTO_BUF whom = { 0 };
    json_open(&whom, NULL, '{');
    json_put_string(&whom, "id", id);
    json_close(&whom, '}');
    store_pause(store, paused, buf_str(&whom), done, arg);
}

static void pause_turn(struct store *store, const char *id, UNUSED const char *state,
                       store_done *done, void *arg)
{
    mark_turn(store, true, id, done, arg);
}

static void resume_turn(struct store *store, const char *id, UNUSED const char *state,
                        store_done *done, void *arg)
{
    mark_turn(store, false, id, done, arg);
}

static bool is_paused(struct str row)
{
    return json_true(json_get(row, "paused"));
}

static bool is_not_paused(struct str row)
{
    return !is_paused(row);
}

static bool has_changed(struct str reply)
{
    return json_true(json_get(reply, "changed"));
}

static bool names_single_turns(const struct cli *cli)
{
    return cli->operand_count || cli_flag(cli, "state") || cli_flag(cli, "chat") ||
           cli_flag(cli, "error") || cli_flag(cli, "older-than") || cli_flag(cli, "newer-than");
}

static void tell_other_pauses(struct cli *cli)
{
    store_stats(cli_store(cli), 0, AWAIT(cli));
    JSON_EACH(hold, cli_await(cli) ? json_get(cli_reply(cli), "holds") : NO_STR) {
        if (json_is(json_get(hold.value, "reason"), "paused"))
            say(stderr, "Still: %s\n", explain_queue_hold(hold.value));
    }
}

static int set_standing(struct cli *cli, bool paused)
{
    static const char *const fields[] = { "tenant", "user", "agent" };
    AUTO_BUF whom = { 0 };
    if (!filter_check(cli))
        return EXIT_USAGE;
    if (cli_flag(cli, "agent") && (cli_flag(cli, "tenant") || cli_flag(cli, "user")))
        return cli_usage(cli, "--agent goes with a tenant or a user only for single turns; add "
                              "--state queued");
    if (cli_flag(cli, "dry-run"))
        return cli_usage(cli, "--dry-run counts single turns; add --state queued");
    json_open(&whom, NULL, '{');
    for (size_t i = 0; i < COUNT(fields); i++)
        json_put_string(&whom, fields[i], cli_value(cli, fields[i]));
    json_close(&whom, '}');
    store_pause(cli_store(cli), paused, buf_str(&whom), AWAIT(cli));
    if (!cli_await(cli))
        return EXIT_FAILED;
    bool changed = has_changed(cli_reply(cli));
    if (cli_flag(cli, "json")) {
        say_json(cli_reply(cli));
    } else if (paused) {
        say(stdout, "%s %s. Running turns go on, and no others start.\n",
            changed ? "Paused" : "Already paused:", name_holder(buf_str(&whom)));
        filter_mention_tenant(cli);
    } else {
        say(stdout, "%s %s.\n", changed ? "Resumed" : "There was no pause on",
            name_holder(buf_str(&whom)));
        tell_other_pauses(cli);
    }
    return EXIT_DONE;
}

static int run(struct cli *cli)
{
    bool pausing = strcmp(cli->command->name, "pause") == 0;
    const struct action action = {
        .verb = cli->command->name,
        .past = pausing ? "paused" : "resumed",
        .states = { "queued" },
        .default_states = 1,
        .oldest_first = true,
        .wants = pausing ? is_not_paused : is_paused,
        .start = pausing ? pause_turn : resume_turn,
        .took_effect = has_changed,
    };
    return names_single_turns(cli) ? bulk_run(cli, &action) : set_standing(cli, pausing);
}

COMMAND(pause) = {
    .name = "pause",
    .group = GROUP_OPERATE,
    .operands = "[ID...]",
    .summary = "keep turns from starting",
    .details = "Alone it pauses the whole queue, and with only --tenant, --user or --agent it "
               "pauses those, later turns included. With ids or any other filter it pauses just "
               "those queued turns. Running turns go on, and jobs are still accepted.",
    .examples = "pause\npause --tenant acme\npause t-1\npause --agent support --older-than 1h",
    .most_operands = ANY_NUMBER,
    .options = { OPTIONS_BULK, },
    .run = run,
};

COMMAND(resume) = {
    .name = "resume",
    .group = GROUP_OPERATE,
    .operands = "[ID...]",
    .summary = "lift a pause",
    .details = "It lifts the pause that the same arguments set. With --state queued it finds every "
               "turn that was paused singly.",
    .examples = "resume\nresume --tenant acme\nresume --state queued --yes",
    .most_operands = ANY_NUMBER,
    .options = { OPTIONS_BULK, },
    .run = run,
};
