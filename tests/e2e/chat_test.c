/* tests/e2e/chat_test.c: order, history and identity. */
#include "tests/e2e/stage.h"

static const char held[] = "[{'gate':'held','content':'Late.'}]";

static size_t last_history_length(void)
{
    return json_count(at(model_request(-1), "messages"));
}

TEST(a_later_turn_sees_the_earlier_ones_whole)
{
    stage();
    struct str first = run_turn(.chat = "c", .script = calls("'Looking.',{'call':'read'}"));
    struct str second = run_turn(.chat = "c", .message = "And now?");

    struct str sent = at(model_request(-1), "messages");
    assert_json(pluck(sent, "role"), "['user','assistant','user','assistant','user']");
    JSON_EACH(message, at(first, "messages"))
        assert_same(json_at(sent, message.index), message.value);
    assert_json(pluck(at(second, "messages"), "role"), "['user','assistant']");
}

TEST(a_chat_runs_one_turn_at_a_time)
{
    stage();
    const char *first = enqueue(.chat = "c", .script = held);
    const char *second = enqueue(.chat = "c", .more = "{'priority':'high'}");
    await_gate("held", 1);

    run_turn(.chat = "another");
    assert_json(at(get_turn(first), "state"), "'running'");
    assert_json(at(get_turn(second), "state"), "'queued'");

    open_gate("held");
    await_state(second, "completed");
    ck_assert_uint_eq(last_history_length(), 3);
}

TEST(chats_keep_their_order_across_two_dispatchers)
{
    enum { CHATS = 6, TURNS = 8 };
    stage();
    start_serve();
    for (int turn = 0; turn < TURNS; turn++)
        for (int chat = 0; chat < CHATS; chat++)
            enqueue(.id = fmt("%d-%d", chat, turn), .user = chat % 2 ? ADA : BOB,
                    .chat = fmt("c%d", chat), .message = fmt("c%d/%d", chat, turn),
                    .script = calls("{'call':'write'}"));

    for (int chat = 0; chat < CHATS; chat++) {
        await_state(fmt("%d-%d", chat, TURNS - 1), "completed");
        assert_json(ledger("turns/c%d", chat), "['0','1','2','3','4','5','6','7']");
    }
    ck_assert_int_eq(tally("calls/write/runs"), CHATS * TURNS);
}

TEST(a_failed_turn_frees_its_chat)
{
    stage();
    fail_turn(.chat = "c", .script = "[{'stop':'refusal'}]");
    assert_json(at(run_turn(.chat = "c", .message = "Again"), "text"), "'You said: Again'");
}

TEST(one_off_turns_run_side_by_side_and_keep_no_history)
{
    stage();
    const char *together = "[{'gate':'both','barrier':2,'content':'Here.'}]";
    enqueue(.script = together);
    run_turn(.script = together);

    run_turn();
    ck_assert_uint_eq(last_history_length(), 1);
}

TEST(two_users_with_one_chat_name_have_two_chats)
{
    stage();
    enqueue(.user = ADA, .chat = "c", .script = held);
    await_gate("held", 1);

    run_turn(.user = BOB, .chat = "c");
    ck_assert_uint_eq(last_history_length(), 1);
}

TEST(one_email_under_two_tenants_is_two_users)
{
    stage();
    run_turn(.chat = "c", .more = "{'tenant':'acme'}");
    struct str turn = run_turn(.chat = "c", .more = "{'tenant':'globex'}");

    assert_json(at(turn, "tenant"), "'globex'");
    ck_assert_uint_eq(last_history_length(), 1);
    ck_assert_uint_eq(count_workers(dispatcher()), 2);
    run_turn(.chat = "c", .more = "{'tenant':'acme'}");
    ck_assert_uint_eq(last_history_length(), 3);
}

TEST(a_chat_outlives_its_dispatcher)
{
    stage();
    run_turn(.chat = "c");
    stop(dispatcher(), SIGTERM);
    start_serve();

    run_turn(.chat = "c");
    ck_assert_uint_eq(last_history_length(), 3);
}

TEST(a_message_may_be_content_blocks)
{
    stage();
    run_turn(.more = "{'message':[{'type':'image','source':{'type':'base64',"
                     "'media_type':'image/png','data':'" PIXEL_PNG "'}},"
                     "{'type':'text','text':'What is this? \\u00e9 \xf0\x9f\x98\x80'}]}");

    struct str sent = at(model_request(0), "messages.0.content");
    assert_text(text_at(sent, "0.source.data"), PIXEL_PNG);
    assert_text(text_at(sent, "1.text"), "What is this? \xc3\xa9 \xf0\x9f\x98\x80");
}

TEST(the_first_turn_fixes_the_agent_and_the_system_text)
{
    stage(.config = "{'agents':{'terse':{'model':'claude-haiku-5-5','system':'Be terse.'}}}");
    run_turn(.chat = "c", .more = "{'agent':'terse','system':'Speak French.'}");
    assert_contains(at(model_request(0), "system"), "Be terse.");
    assert_contains(at(model_request(0), "system"), "Speak French.");

    run_turn(.chat = "c");
    assert_json(events_of("t-2", "warning"), "[]");
    run_turn(.chat = "c", .more = "{'agent':'default','system':'Speak German.'}");
    await_event("t-3", "warning");
    assert_json(at(model_request(2), "model"), "'claude-haiku-5-5'");
    assert_same(at(model_request(2), "system"), at(model_request(0), "system"));
}

TEST(an_unknown_agent_fails_the_turn_by_name)
{
    stage();
    assert_contains(at(fail_turn(.more = "{'agent':'nobody'}"), "error.message"), "nobody");
}
