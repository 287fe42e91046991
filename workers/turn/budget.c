/* workers/turn/budget.c: counting tokens, and the limits on them. */
#include <inttypes.h>

#include "workers/turn/machine.h"

/* The input is known when a reply starts. It is written with the first delta, or after this long,
 * so that it counts even if the turn is cancelled or its worker dies. */
enum { USAGE_DELAY_MS = 100 };

static int64_t total(const struct usage *usage)
{
    return usage->input + usage->output + usage->cache_read + usage->cache_creation;
}

void budget_read_usage(struct turn *turn, struct str stored)
{
    turn->usage = (struct usage){
        .input = json_int(json_get(stored, "input_tokens"), 0),
        .output = json_int(json_get(stored, "output_tokens"), 0),
        .cache_read = json_int(json_get(stored, "cache_read_input_tokens"), 0),
        .cache_creation = json_int(json_get(stored, "cache_creation_input_tokens"), 0),
    };
}

void budget_read_spent(struct turn *turn, struct str spent)
{
    turn->user_spent = json_int(json_get(spent, "user"), turn->user_spent);
    turn->tenant_spent = json_int(json_get(spent, "tenant"), turn->tenant_spent);
}

static bool has_daily_budget(const struct turn *turn)
{
    return turn->config->limits.user_daily_tokens || turn->config->limits.tenant_daily_tokens;
}

/* While tools ran, other turns may have spent the rest. Spending nothing reads the sums. */
void budget_reread_spent(struct turn *turn)
{
    turn->rereading_spent = has_daily_budget(turn);
    if (turn->rereading_spent)
        batch_spend(output_now(turn), 0);
}

void turn_counted(struct turn *turn, const struct usage *so_far, int64_t now)
{
    int64_t more = total(so_far) - total(&turn->call_usage);
    if (memcmp(so_far, &turn->call_usage, sizeof *so_far) == 0)
        return;
    turn->usage.input += so_far->input - turn->call_usage.input;
    turn->usage.output += so_far->output - turn->call_usage.output;
    turn->usage.cache_read += so_far->cache_read - turn->call_usage.cache_read;
    turn->usage.cache_creation += so_far->cache_creation - turn->call_usage.cache_creation;
    turn->call_usage = *so_far;

    AUTO_BUF usage = { 0 };
    usage_put(&usage, NULL, &turn->usage);
    struct batch *batch = output_by(turn, now + USAGE_DELAY_MS);
    batch_set(batch, "usage", buf_str(&usage));
    if (has_daily_budget(turn)) {
        batch_spend(batch, more);
        turn->unsaved_spend += more;
    }
}

static bool within(int64_t spent, int64_t limit, const char *setting, enum err_class cls,
                   struct err *err)
{
    return limit == 0 || spent < limit ||
           err_set(err, cls, "budget_exceeded", "%" PRId64 " tokens are spent, and %s is %" PRId64,
                   spent, setting, limit);
}

bool budget_allows_call(const struct turn *turn, struct err *err)
{
    const struct limits *limits = &turn->config->limits;
    int64_t tenant_limit = *turn->claim->owner.tenant ? limits->tenant_daily_tokens : 0;
    return within(total(&turn->usage), turn->agent->max_turn_tokens, "the agent's max_turn_tokens",
                  ERR_PERMANENT, err) &&
           within(turn->user_spent + turn->unsaved_spend, limits->user_daily_tokens,
                  "limits.user_daily_tokens", ERR_TRANSIENT, err) &&
           within(turn->tenant_spent + turn->unsaved_spend, tenant_limit,
                  "limits.tenant_daily_tokens", ERR_TRANSIENT, err);
}
