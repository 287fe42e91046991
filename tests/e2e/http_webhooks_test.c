/* Webhooks: signed, retried, kept across restarts, and sent by one host. */
#include "tests/e2e/app_endpoint.h"

#define SIGNING_KEY "dummy-dummy-dummy-dummy!"
#define OUTBOX KEY ":outbox"

static void stage_webhooks(const char *behaviour)
{
    start_app();
    app_answers(behaviour);
    stage(.aof = true, .config = "{'webhook_url':'${APP}/hooks',"
                                 "'signing_secret':'whsec_ZHVtbXktZHVtbXktZHVtbXktZHVtbXkh',"
                                 "'agents':{'default':{'require_approval':['write']}}}");
}

static struct str await_requests(size_t count)
{
    await(json_count(app_requests()) >= count);
    return app_requests();
}

static struct str await_empty_outbox(void)
{
    await(redis("ZCARD %s", OUTBOX)->integer == 0);
    return app_requests();
}

static void assert_one_message(struct str requests)
{
    JSON_EACH(request, requests) {
        assert_same(at(request.value, "headers.webhook-id"), at(requests, "0.headers.webhook-id"));
        assert_same(at(request.value, "body"), at(requests, "0.body"));
        assert_signed(request.value, str_of(SIGNING_KEY));
    }
}

TEST(each_wait_for_action_and_each_end_is_a_signed_message_of_its_own)
{
    stage_webhooks("{}");
    const char *id =
        enqueue(.script = "[{'content':[{'call':'write','input':{'key':'a'}}]},"
                          "{'content':[{'call':'write','input':{'key':'b'}}]},'Done.']");
    for (size_t round = 1; round <= 2; round++) {
        assert_same(at(await_requests(round), "-1.body.data.pending"), at(get_turn(id), "pending"));
        answer_item(id, 0, "'action':'approve'");
    }
    await_requests(3);
    fail_turn(.script = "[{'status':400}]");
    await_requests(4);
    fcall("cancel", enqueue(.more = "{'delay_ms':600000}"), NULL);
    struct str all = await_empty_outbox();
    assert_json(pluck(all, "body.type"), "['turn.needs_action','turn.needs_action',"
                                         "'turn.completed','turn.failed','turn.cancelled']");
    assert_same(at(all, "2.body.data"), await_event(id, "completed"));
    ck_assert_uint_eq(text_at(all, "2.body.timestamp").n, strlen("2027-01-01T00:00:00.000Z"));
    JSON_EACH(request, all) {
        const char *message = text_at(request.value, "headers.webhook-id").p;
        ck_assert_uint_eq(json_count(where(all, "headers.webhook-id", message)), 1);
        assert_signed(request.value, str_of(SIGNING_KEY));
    }
}

static const char *const failures[] = { "{'status':500}", "{'status':302}", "{'drop':true}" };

TEST_EACH(a_message_that_fails_is_sent_again_after_everything_restarts, COUNT(failures))
{
    stage_webhooks(failures[_i]);
    run_turn(.id = "t");
    await_requests(_i == 0 ? 2 : 1);
    ck_assert_int_eq(stop(dispatcher(), SIGTERM), 0);
    assert_contains(serve_log(), "a webhook failed");
    stop(redis_process(), SIGKILL);
    size_t failed = json_count(app_requests());
    app_answers("{'status':204}");
    start_redis();
    start_serve();
    ck_assert_uint_eq(json_count(await_empty_outbox()), failed + 1);
    assert_one_message(app_requests());
}

TEST_EACH(a_message_under_way_outlives_its_host, 2)
{
    stage_webhooks("{'hang':true}");
    run_turn(.id = "t");
    await_requests(1);
    stop(dispatcher(), _i ? SIGKILL : SIGTERM);
    if (_i) /* Rather than wait until the dead host's hold runs out. */
        redis("ZADD %s XX INCR -30000 completed:t", OUTBOX);
    app_answers("{}");
    start_serve();
    ck_assert_uint_eq(json_count(await_empty_outbox()), 2);
    assert_one_message(app_requests());
}

TEST(two_hosts_send_each_message_once)
{
    stage_webhooks("{}");
    start_serve();
    for (int i = 0; i < 100; i++)
        fcall("cancel", enqueue(.id = fmt("%d", i), .more = "{'delay_ms':600000}"), NULL);
    struct str all = await_empty_outbox();
    for (int i = 0; i < 100; i++)
        ck_assert_uint_eq(json_count(where(all, "body.data.id", fmt("%d", i))), 1);
}

static int64_t due_in_ms(const char *entry)
{
    return strtoll(redis("ZSCORE %s %s", OUTBOX, entry)->str, NULL, 10) -
           int_at(fcall("stats", 0, 0), "at");
}

TEST(retry_after_is_obeyed_and_erasure_withdraws_the_message)
{
    stage_webhooks("{'status':429,'retry_after':600}");
    run_turn(.id = "t");
    await(due_in_ms("completed:t") > 500000);
    ck_assert_int_eq(turnq("forget", "--user", ADA).status, 0);
    ck_assert_uint_eq(json_count(await_empty_outbox()), 1);
}

TEST(an_old_message_is_given_up_and_one_that_was_overtaken_is_not_sent)
{
    stage_webhooks("{'status':500}");
    stop(dispatcher(), SIGTERM);
    fcall("cancel", enqueue(.id = "t"), NULL);
    redis("HSET %s results %s", KEY ":turn:t", "1000-0 ");
    redis("ZADD %s 0 needs_action:t", OUTBOX);
    start_serve();
    assert_json(pluck(await_empty_outbox(), "body.type"), "['turn.cancelled']");
    assert_text(text_at(app_requests(), "0.body.timestamp"), "1970-01-01T00:00:01.000Z");
    assert_contains(serve_log(), "gave up on a webhook");
}
