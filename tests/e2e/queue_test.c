/* tests/e2e/queue_test.c: the Redis interface, as a backend sees it. */
#include "tests/e2e/stage.h"

static struct str try_enqueue(const char *job)
{
    return fcall("enqueue", requote(job), NULL);
}

/* The functions are loaded, and nothing takes turns from the queue. */
static void stage_without_dispatcher(const char *config)
{
    stage(.config = config);
    stop(dispatcher(), SIGTERM);
}

TEST(a_job_becomes_a_completed_turn)
{
    stage();
    struct str reply = try_enqueue("{'id':'t-1','user':'" ADA "','chat':'c-1','message':'Hello',"
                                   "'metadata':{'ticket':'42'}}");
    assert_json(reply, "{'id':'t-1','state':'queued'}");

    struct str turn = await_state("t-1", "completed");
    assert_json(at(turn, "id"), "'t-1'");
    assert_json(at(turn, "tenant"), "null");
    assert_json(at(turn, "user"), "'" ADA "'");
    assert_json(at(turn, "chat"), "'c-1'");
    assert_json(at(turn, "agent"), "'default'");
    assert_same(at(turn, "model"), at(model_request(0), "model"));
    assert_json(at(turn, "text"), "'You said: Hello'");
    assert_json(at(turn, "stop_reason"), "'end_turn'");
    assert_json(pluck(at(turn, "messages"), "role"), "['user','assistant']");
    assert_json(at(turn, "pending"), "[]");
    assert_json(at(turn, "error"), "null");
    assert_json(at(turn, "attempts"), "1");
    assert_json(at(turn, "metadata"), "{'ticket':'42'}");
    ck_assert_int_gt(int_at(turn, "created_at"), 1000000000000);
    ck_assert_int_ge(int_at(turn, "started_at"), int_at(turn, "created_at"));
    ck_assert_int_ge(int_at(turn, "finished_at"), int_at(turn, "started_at"));
}

TEST(events_tell_the_turn_from_start_to_end)
{
    stage();
    struct str turn =
        run_turn(.script = "[{'content':[{'call':'read','input':{'text':'x'}}]},'Ok']");

    assert_json(pluck(events("t-1"), "type"), "['queued','started','tool_use','tool_finished',"
                                              "'tool_results','text','completed']");
    const char *id = text_at(turn, "messages.1.content.0.id").p;
    assert_json(events_of("t-1", "tool_use"),
                fmt("[{'call':1,'id':'%s','name':'read','input':{'text':'x'}}]", id));
    struct str finished = await_event("t-1", "tool_finished");
    assert_text(text_at(finished, "id"), id);
    assert_json(at(finished, "name"), "'read'");
    assert_json(at(finished, "is_error"), "false");
    ck_assert_int_ge(int_at(finished, "ms"), 0);
    struct str results = await_event("t-1", "tool_results");
    assert_json(at(results, "call"), "1");
    assert_same(at(results, "results"), at(turn, "messages.2.content"));
    assert_json(events_of("t-1", "text"), "[{'call':2,'text':'Ok'}]");
}

TEST(the_final_event_is_the_turn_without_its_messages)
{
    stage();
    struct str turn = run_turn();

    struct str final = await_event("t-1", "completed");
    ck_assert_uint_eq(json_count(final), json_count(turn) - 1);
    JSON_EACH(member, turn)
        if (!json_is(member.key, "messages"))
            assert_same(canonical(json_get(final, text_at(member.key, "").p)),
                        canonical(member.value));
}

TEST(a_blocked_reader_of_results_gets_the_usage_and_no_content)
{
    stage();
    enqueue(.message = "private words", .more = "{'tenant':'acme'}");

    const redisReply *read = redis("XREAD BLOCK 0 STREAMS " KEY ":results 0");
    const redisReply *entry = read->element[0]->element[1]->element[0];
    assert_text(stream_field(entry, "id"), "t-1");
    assert_text(stream_field(entry, "state"), "completed");
    assert_text(stream_field(entry, "tenant"), "acme");
    assert_same(stream_field(entry, "model"), text_at(get_turn("t-1"), "model"));
    assert_same(canonical(stream_field(entry, "usage")), canonical(at(get_turn("t-1"), "usage")));
    for (size_t i = 0; i < entry->element[1]->elements; i++)
        assert_lacks(str_of(entry->element[1]->element[i]->str), "private words");
}

TEST(an_unknown_turn_is_nil)
{
    stage();
    ck_assert_ptr_null(get_turn("nobody").p);
}

TEST(the_same_job_again_is_the_same_turn)
{
    stage();
    try_enqueue("{'id':'t-1','user':'ada','message':'Hello'}");
    await_state("t-1", "completed");

    assert_json(try_enqueue("{ 'message': 'Hello', 'user': 'ada', 'id': 't-1' }"),
                "{'id':'t-1','state':'completed'}");
    run_turn(.id = "t-2");
    ck_assert_int_eq(tally("model_calls"), 2);
}

TEST(another_job_under_the_same_id_is_a_conflict)
{
    stage();
    run_turn(.message = "One");

    assert_starts(try_enqueue("{'id':'t-1','user':'" ADA "','message':'Two'}"), "conflict ");
    assert_json(at(get_turn("t-1"), "text"), "'You said: One'");
}

TEST(a_bad_job_is_refused_with_the_name_of_its_field)
{
    static const char *const cases[][2] = {
        { "not json", "JSON" },
        { "['id']", "object" },
        { "{'user':'u','message':'m'}", "id" },
        { "{'id':'a','message':'m'}", "user" },
        { "{'id':'a','user':7,'message':'m'}", "user" },
        { "{'id':'a','user':'u'}", "message" },
        { "{'id':'a','user':'u','message':'m','mesage':'m'}", "mesage" },
        { "{'id':'a','user':'u','message':'m','priority':'urgent'}", "priority" },
        { "{'id':'a','user':'u','message':'m','refresh_tools':'yes'}", "refresh_tools" },
        { "{'id':'a','user':'u','message':'m','metadata':{'a':{'b':'c'}}}", "metadata" },
    };
    stage();
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_starts(try_enqueue(cases[i][0]), "invalid_job ");
        assert_contains(try_enqueue(cases[i][0]), cases[i][1]);
    }
    ck_assert_ptr_null(get_turn("a").p);
}

TEST(null_means_absent)
{
    stage();
    struct str turn = run_turn(.more = "{'chat':null,'tenant':null,'agent':null,'metadata':null}");
    assert_json(at(turn, "chat"), "null");
    assert_json(at(turn, "metadata"), "{}");
}

TEST(a_malformed_key_is_refused)
{
    stage();
    const char *job = requote("{'id':'a','user':'u','message':'m'}");
    assert_starts(str_of(redis("FCALL turnq_enqueue 1 turnq:default %s", job)->str),
                  "invalid_key ");
}

TEST(a_full_backlog_refuses_more)
{
    stage_without_dispatcher("{'limits':{'backlog':2}}");
    enqueue();
    enqueue();
    assert_starts(try_enqueue("{'id':'a','user':'u','message':'m'}"), "backlog_full ");
}

TEST(turns_wait_in_the_queue_for_a_dispatcher)
{
    stage_without_dispatcher(NULL);
    enqueue(.user = ADA);
    enqueue(.user = BOB);
    assert_json(at(get_turn("t-1"), "state"), "'queued'");
    assert_json(at(fcall("stats", 0, 0), "queued"), "2");

    start_serve();
    await_state("t-1", "completed");
    await_state("t-2", "completed");
    assert_json(at(fcall("stats", 0, 0), "queued"), "0");
}

TEST(stats_count_turns_by_state_and_list_the_hosts)
{
    stage();
    run_turn();
    fail_turn(.script = "[{'stop':'refusal'}]");
    enqueue(.chat = "c", .script = "[{'gate':'held','content':'Late.'}]");
    enqueue(.chat = "c");
    await_gate("held", 1);

    struct str stats = fcall("stats", 0, 0);
    assert_json(at(stats, "queued"), "1");
    assert_json(at(stats, "running"), "1");
    assert_json(at(stats, "completed"), "1");
    assert_json(at(stats, "failed"), "1");
    ck_assert_uint_eq(json_count(at(stats, "hosts")), 1);
}

TEST(a_dispatcher_serves_only_its_own_namespace)
{
    stage();
    const char *job = requote("{'id':'t-1','user':'u','message':'Elsewhere'}");
    redis("FCALL turnq_enqueue 1 turnq:{other} %s", job);

    assert_json(at(run_turn(.message = "Here"), "text"), "'You said: Here'");
    struct str other = str_of(redis("FCALL_RO turnq_get 1 turnq:{other} t-1")->str);
    assert_json(at(other, "state"), "'queued'");
}

TEST(a_turn_outlives_a_restart_of_a_durable_redis)
{
    stage(.aof = true);
    struct str turn = run_turn();
    stop(redis_process(), SIGKILL);
    start_redis();

    assert_same(get_turn("t-1"), turn);
    run_turn();
}

TEST(redis_may_be_on_a_tcp_port)
{
    stage(.tcp = true);
    assert_json(at(run_turn(), "text"), "'You said: Hello'");
}

TEST(an_idle_dispatcher_is_woken_and_does_not_poll)
{
    /* With this lease the next heartbeat is minutes away, so it cannot be what finds the job. */
    stage(.config = "{'timeouts':{'lease_ms':3600000}}");
    run_turn(.user = ADA);
    run_turn(.user = BOB);
    assert_json(at(run_turn(), "text"), "'You said: Hello'");
}
