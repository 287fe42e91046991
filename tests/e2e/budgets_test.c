/* Limits on tokens, and the ledger of them. Unless it is told otherwise, a reply costs 180. */
#include "tests/e2e/faults.h"

#define ACME "{'tenant':'acme'}"

static void assert_over_budget(struct str turn, const char *setting)
{
    assert_json(at(turn, "error.code"), "'budget_exceeded'");
    assert_contains(at(turn, "error.message"), setting);
}

static void change_hosts(void)
{
    stop(dispatcher(), SIGTERM);
    start_serve();
}

TEST(a_turn_stops_at_its_budget_also_across_a_crash_and_the_chat_goes_on)
{
    stage(.config = "{'agents':{'default':{'max_turn_tokens':500}}}");
    const char *id = enqueue(.chat = "c", .script = "[{'content':[{'call':'read'}]},"
                                                    "{'content':[{'call':'read','input':"
                                                    "{'gate':'slow'}}]}]");
    await_gate("slow", 1);
    kill_worker();
    open_gate("slow");
    assert_over_budget(await_state(id, "failed"), "max_turn_tokens");
    ck_assert_int_eq(tally("model_calls"), 3);
    chat_goes_on();
}

TEST(a_users_daily_budget_holds_across_hosts_and_for_that_user_alone)
{
    stage(.config = "{'limits':{'user_daily_tokens':360}}");
    run_turn();
    change_hosts();
    run_turn();
    change_hosts();
    assert_over_budget(fail_turn(), "user_daily_tokens");
    ck_assert_int_eq(tally("model_calls"), 2);
    run_turn(.user = BOB);
    run_turn(.more = ACME);
}

TEST(a_tenants_daily_budget_is_shared_by_its_users_across_hosts)
{
    stage(.config = "{'limits':{'tenant_daily_tokens':360}}");
    run_turn(.more = ACME);
    change_hosts();
    run_turn(.more = ACME, .user = BOB);
    assert_over_budget(fail_turn(.more = ACME, .user = "carol"), "tenant_daily_tokens");
    run_turn(.more = "{'tenant':'other'}");
    for (int i = 0; i < 3; i++)
        run_turn(); /* Users with no tenant are not one tenant. */
}

TEST(a_running_turn_learns_what_another_host_has_spent)
{
    stage(.config = "{'concurrency':1,'limits':{'user_daily_tokens':300}}");
    const char *id = enqueue(.script = calls("{'call':'read','input':{'gate':'slow'}}"));
    await_gate("slow", 1);
    start_serve();
    run_turn();
    open_gate("slow");
    assert_over_budget(await_state(id, "failed"), "user_daily_tokens");
}

TEST(a_retry_goes_on_from_the_same_step_once_there_is_budget_again)
{
    stage(.config = "{'limits':{'user_daily_tokens':100}}");
    const char *id = enqueue(.script = calls("{'call':'write'}"));
    assert_json(at(await_state(id, "failed"), "error.class"), "'transient'");
    reconfigure("{'limits':{'user_daily_tokens':1000}}");
    change_hosts();
    assert_json(at(await_state(retry_turn(id), "completed"), "text"), "'Done.'");
    ck_assert_int_eq(tally("calls/write/runs"), 1);
}

/* Over two days, since the test may run at midnight. */
static int64_t in_ledger(const char *tenant, const char *model, const char *counter)
{
    int64_t sum = 0;
    JSON_EACH(day, at(fcall("usage", "2", NULL), "days")) {
        JSON_EACH(row, where(at(day.value, "rows"), "model", model))
            sum += str_is(at(row.value, "tenant"), tenant) ? int_at(row.value, counter) : 0;
    }
    return sum;
}

static int64_t in_results(const char *counter)
{
    const redisReply *entries = redis("XRANGE " KEY ":results - +");
    int64_t sum = 0;
    for (size_t i = 0; i < entries->elements; i++)
        if (!str_is(stream_field(entries->element[i], "state"), "needs_action"))
            sum += int_at(stream_field(entries->element[i], "usage"), counter);
    return sum;
}

TEST(usage_adds_up_by_tenant_and_model_with_every_failed_attempt)
{
    stage(.config = "{'agents':{'default':{'model':'big','require_approval':['write']},"
                    "'cheap':{'model':'small'}}}");
    run_turn();
    run_turn(.more = "{'tenant':'acme','agent':'cheap'}", .script = calls("{'call':'read'}"));

    /* Nine replies begin for acme on the big model. */
    run_turn(.more = ACME, .script = "[[{'content':['Half',{'eof':true}]},'Whole.']]");
    const char *refused = enqueue(.more = ACME, .script = "[[{'stop':'refusal'},'Fine.']]");
    await_state(refused, "failed");
    await_state(retry_turn(refused), "completed");
    const char *parked = enqueue(.more = ACME, .script = calls("{'call':'write'}"));
    const char *item = text_at(await_state(parked, "needs_action"), "pending.0.id").p;
    fcall("answer", parked, requote(fmt("{'id':'%s','action':'approve'}", item)));
    await_state(parked, "completed");
    const char *stopped = enqueue(.more = ACME, .script = "[{'content':['A',{'gate':'g'}]}]");
    await_event(stopped, "text");
    fcall("cancel", stopped, NULL);
    const char *crashed =
        enqueue(.more = ACME, .script = "[[{'content':['A',{'gate':'g'}]},'Whole.']]");
    await_event(crashed, "text");
    ck_assert_int_gt(template_of(dispatcher()), 0);
    kill(template_of(dispatcher()), SIGKILL);
    await_state(crashed, "completed");

    ck_assert_int_eq(tally("model_calls"), 12);
    ck_assert_int_eq(in_ledger("null", "big", "input_tokens"), 100);
    ck_assert_int_eq(in_ledger("\"acme\"", "small", "output_tokens"), 40);
    ck_assert_int_eq(in_ledger("\"acme\"", "big", "turns"), 6);
    ck_assert_int_eq(in_ledger("\"acme\"", "big", "input_tokens"), 900);
    ck_assert_int_eq(in_ledger("\"acme\"", "big", "cache_read_input_tokens"), 450);
    ck_assert_int_eq(in_ledger("\"acme\"", "big", "cache_creation_input_tokens"), 90);
    ck_assert_int_eq(in_results("input_tokens"), 1200);
    ck_assert_int_eq(in_results("output_tokens"),
                     60 + in_ledger("\"acme\"", "big", "output_tokens"));
}
