/* GET /metrics, and /readyz. `make dashboard` holds the format against promtool. */
#include "tests/e2e/faults.h"
#include "tests/e2e/scrape.h"

#define NAMED_MODEL "{'agents':{'default':{'model':'m'}}}"
#define COMPLETED "turn_outcomes_total{agent='default',outcome='completed'}"
#define UNKNOWN "unknown_outcomes_total{server='main'}"

static size_t count_lines(void)
{
    size_t count = 0;
    for (const char *at = call_api("GET", "/metrics").body.p; (at = strchr(at, '\n')); at++)
        count++;
    return count;
}

TEST(a_turn_is_counted_with_its_calls_and_tokens)
{
    stage_http(.config = NAMED_MODEL);
    assert_refused(call_api("GET", "/metrics", .token = ""), 401, "unauthorized");
    assert_starts(header_of(call_api("GET", "/metrics"), "Content-Type"), "text/plain; version=");
    assert_metric(COMPLETED, 0);
    run_turn(.script = "[{'content':[{'call':'read'},"
                       "{'call':'write','input':{'result':{'content':[],'isError':true}}}]},"
                       "[{'status':529},'Done.']]");
    await(metric(COMPLETED) == 1);

    assert_metric("turns{state='completed'}", 1);
    assert_metric("turns_ended_total{state='completed'}", 1);
    assert_metric("queue_wait_seconds_count{agent='default'}", 1);
    assert_metric("turn_duration_seconds_count{agent='default'}", 1);
    assert_metric("model_calls_total{model='m',outcome='ok'}", 2);
    assert_metric("model_calls_total{model='m',outcome='overloaded'}", 1);
    assert_metric("model_retries_total{model='m'}", 1);
    assert_metric("first_token_seconds_count{model='m'}", 2);
    assert_metric("model_call_duration_seconds_count{model='m'}", 2);
    assert_metric("tokens_total{model='m',type='input'}", 200);
    assert_metric("tokens_total{model='m',type='output'}", 40);
    assert_metric("tokens_total{model='m',type='cache_read'}", 100);
    assert_metric("tokens_total{model='m',type='cache_creation'}", 20);
    assert_metric("tool_listings_total{server='main',outcome='ok'}", 1);
    assert_metric("tool_calls_total{server='main',outcome='ok'}", 1);
    assert_metric("tool_calls_total{server='main',outcome='tool_error'}", 1);
    assert_metric("tool_call_duration_seconds_count{server='main'}", 2);
}

TEST(the_backlog_is_told_with_its_age_and_why_it_is_held)
{
    stage_http();
    fcall("pause", "1", "{}");
    enqueue();
    enqueue(.more = "{'delay_ms':600000}");
    assert_metric("turns{state='queued'}", 2);
    assert_metric("delayed_turns", 1);
    assert_metric("holds{reason='paused',scope='all'}", 1);
    assert_metric("holds{reason='provider',scope='all'}", 0);
    await(metric("oldest_queued_seconds") >= 1);

    fcall("pause", "0", "{}");
    await_state("t-1", "completed");
    assert_metric("oldest_queued_seconds", 0);
    assert_metric("holds{reason='paused',scope='all'}", 0);
}

TEST(a_call_whose_worker_died_is_an_unknown_outcome)
{
    stage_http();
    assert_metric(UNKNOWN, 0);
    enqueue(.script = calls("{'call':'write','input':{'gate':'held'}}"));
    await_gate("held", 1);
    kill_worker();
    await(metric(COMPLETED) == 1);
    assert_metric(UNKNOWN, 1);
    await(metric("worker_restarts_total") == 1);
}

TEST(a_lost_reply_is_an_unknown_outcome_only_where_it_matters)
{
    stage_http();
    run_turn(.script = calls("{'call':'write','input':{'drop':true}},"
                             "{'call':'read','input':{'drop':true}}"));
    await(metric(COMPLETED) == 1);
    assert_metric(UNKNOWN, 1);
}

TEST(users_and_models_cannot_add_a_series)
{
    stage_http();
    size_t lines = 0;
    for (int i = 1; i <= 3; i++) {
        const char *name = fmt("private-%d", i);
        fail_turn(.more = fmt("{'agent':'%s'}", name));
        run_turn(.user = name, .chat = name, .more = fmt("{'tenant':'%s'}", name),
                 .script = calls("{'call':'%s'},{'call':'read'}", name));
        await(metric(COMPLETED) == i &&
              metric("turn_outcomes_total{agent='',outcome='unknown_agent'}") == i);
        lines = lines ? lines : count_lines();
        ck_assert_uint_eq(count_lines(), lines);
    }
    assert_lacks(call_api("GET", "/metrics").body, "private");
}

TEST(a_host_without_redis_is_not_ready_and_can_still_be_scraped)
{
    stage_http(.config = SHORT_LEASE, .aof = true);
    assert_metric("redis_up", 1);
    await(metric("ready") == 1);
    stop(redis_process(), SIGKILL);
    await(call_api("GET", "/readyz").status == 503);
    struct str page = call_api("GET", "/metrics").body;
    assert_contains(page, "\nturnq_redis_up 0\n");
    assert_contains(page, "\nturnq_ready 0\n");
    assert_lacks(page, "turnq_turns{");
    assert_status(call_api("GET", "/healthz"), 200);

    start_redis();
    await(call_api("GET", "/readyz").status == 200 && metric("redis_up") == 1);
}

TEST(a_host_whose_claims_are_refused_is_not_ready)
{
    stage_http(.config = SHORT_LEASE);
    redis("SET " KEY ":paused no-longer-a-set");
    await(call_api("GET", "/readyz").status == 503);
    assert_contains(serve_log(), "Redis refused a claim");
    redis("DEL " KEY ":paused");
    await(call_api("GET", "/readyz").status == 200);
}

TEST(a_host_that_drains_is_not_ready_while_it_finishes)
{
    stage_http();
    enqueue(.script = calls("{'call':'write','input':{'gate':'held'}}"));
    await_gate("held", 1);
    kill(dispatcher(), SIGTERM);
    await(call_api("GET", "/readyz").status == 503);
    assert_metric("draining", 1);
    assert_metric("running_turns", 1);
    open_gate("held");
    ck_assert_int_eq(await_exit(dispatcher()), 0);
}
