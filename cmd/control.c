/* cmd/control.c: cancel and retry. */
#include "cmd/bulk.h"
#include "common/store/operator.h"

static void cancel(struct store *store, const char *id, const char *state, store_done *done,
                   void *arg)
{
    if (state)
        store_cancel_if(store, id, state, done, arg);
    else
        store_cancel(store, id, done, arg);
}

static bool is_cancelled(struct str reply)
{
    return json_is(json_get(reply, "state"), "cancelled");
}

static int run_cancel(struct cli *cli)
{
    /* Queued ones first and newest first, so that ending one never starts the next of its chat. */
    static const struct action action = {
        .verb = "cancel",
        .past = "cancelled",
        .states = { "queued", "running", "needs_action" },
        .default_states = 3,
        .start = cancel,
        .took_effect = is_cancelled,
    };
    return bulk_run(cli, &action);
}

static void retry(struct store *store, const char *id, UNUSED const char *state, store_done *done,
                  void *arg)
{
    store_retry(store, id, done, arg);
}

/* A turn that was retried before gives that retry, in whatever state it has reached. */
static bool is_queued(struct str reply)
{
    return json_is(json_get(reply, "state"), "queued");
}

static int run_retry(struct cli *cli)
{
    static const struct action action = {
        .verb = "retry",
        .past = "retried",
        .states = { "failed", "cancelled" },
        .default_states = 1,
        .oldest_first = true,
        .start = retry,
        .took_effect = is_queued,
    };
    return bulk_run(cli, &action);
}

COMMAND(cancel) = {
    .name = "cancel",
    .group = GROUP_OPERATE,
    .operands = "[ID...]",
    .summary = "end turns, wherever they are",
    .details = "With a filter, it counts the unfinished turns that match and asks first. A turn "
               "that has moved to another state by then is left alone.",
    .examples = "cancel t-1\ncancel --tenant acme --state queued --older-than 1h",
    .most_operands = ANY_NUMBER,
    .options = { OPTIONS_BULK, },
    .run = run_cancel,
};

COMMAND(retry) = {
    .name = "retry",
    .group = GROUP_OPERATE,
    .operands = "[ID...]",
    .summary = "go on with failed or cancelled turns, as new ones",
    .details = "A retry repeats no finished step, and asking twice makes one retry. A filter finds "
               "failed turns unless --state is cancelled; it counts them and asks first.",
    .examples = "retry t-1\nretry --error overloaded --newer-than 2h --yes",
    .most_operands = ANY_NUMBER,
    .options = { OPTIONS_BULK, },
    .run = run_retry,
};
