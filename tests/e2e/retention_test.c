/* tests/e2e/retention_test.c: what Redis forgets, and when. */
#include "tests/e2e/faults.h"

static size_t count_keys(const char *kind)
{
    return redis("KEYS " KEY ":%s:*", kind)->elements;
}

TEST(events_shrink_to_the_final_one_and_the_turn_stays)
{
    stage(.config = "{'events_ttl_ms':100,'timeouts':{'lease_ms':2000}}");
    struct str turn = run_turn(.script = calls("{'call':'read'}"));
    await(json_count(events("t-1")) == 1);
    assert_json(at(events("t-1"), "0.type"), "'completed'");
    assert_same(get_turn("t-1"), turn);
    ck_assert_int_lt(redis("MEMORY USAGE " KEY ":events:t-1")->integer, 2048);
}

TEST(a_queued_turns_stream_is_small_and_wakes_a_reader_that_came_first)
{
    stage();
    redisContext *reader = redisConnectUnix(fmt("%s/redis", test_dir()));
    redisAppendCommand(reader, "XREAD BLOCK 30000 STREAMS " KEY ":events:t-1 0");
    redisBufferWrite(reader, NULL);
    await(strstr(redis("INFO clients")->str, "\nblocked_clients:2\r")); /* With the dispatcher. */
    enqueue(.more = "{'delay_ms':86400000}");
    redisReply *reply;
    ck_assert_int_eq(redisGetReply(reader, (void **)&reply), REDIS_OK);
    ck_assert_int_eq(reply->type, REDIS_REPLY_ARRAY);
    assert_text(stream_field(reply->element[0]->element[1]->element[0], "type"), "queued");
    freeReplyObject(reply);
    redisFree(reader);
    ck_assert_int_lt(redis("MEMORY USAGE " KEY ":events:t-1")->integer, 2048);
}

TEST(ended_turns_expire_and_their_chat_stays)
{
    stage(.config = "{'turn_ttl_ms':500,'timeouts':{'lease_ms':2000}}");
    enqueue(.script = "[{'gate':'held','content':'Late.'}]");
    enqueue(.chat = "c", .message = "Remember me");
    enqueue(.script = "[{'status':401}]");
    await(!get_turn("t-2").p && !get_turn("t-3").p);
    assert_json(at(get_turn("t-1"), "state"), "'running'");
    fcall("cancel", "t-1", NULL);
    await(!get_turn("t-1").p);

    ck_assert_int_eq(redis("XLEN " KEY ":results")->integer, 0);
    ck_assert_uint_eq(count_keys("turn") + count_keys("journal") + count_keys("messages") +
                          count_keys("events") + count_keys("state") + count_keys("owned"),
                      0);
    assert_contains(chat_goes_on(), "Remember me");
}

TEST(an_idle_chat_expires_and_a_busy_one_does_not)
{
    stage(.config = "{'chat_ttl_ms':300,'timeouts':{'lease_ms':2000}}");
    enqueue(.chat = "busy", .message = "Remember me");
    enqueue(.chat = "busy", .script = "[{'gate':'held','content':'Late.'}]");
    await_gate("held", 1);
    run_turn(.chat = "c", .message = "Forget me");
    await(count_keys("history") == 1);
    assert_lacks(chat_goes_on(), "Forget me"); /* Though its worker still had a copy. */

    enqueue(.id = "last", .chat = "busy");
    open_gate("held");
    await_state("last", "completed");
    assert_contains(model_request(-1), "Remember me");
    await(count_keys("history") + count_keys("chat") + count_keys("chats") == 0);
}
