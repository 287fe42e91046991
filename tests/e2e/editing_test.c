/* What a job can say about its chat: on_busy, replaces, history, output_schema and attachments. */
#include "tests/e2e/faults.h"

#define HELD "[{'content':['Once upon',{'gate':'held'}]}]"

static struct str texts_sent(void)
{
    AUTO_BUF texts = { 0 };
    json_open(&texts, NULL, '[');
    JSON_EACH(message, at(model_request(-1), "messages")) {
        struct str content = at(message.value, "content");
        json_put(&texts, NULL, json_kind(content) == JSON_STRING ? content : at(content, "0.text"));
    }
    json_close(&texts, ']');
    return keep(buf_str(&texts));
}

static struct str offer(const char *id, const char *more)
{
    return fcall(
        "enqueue",
        requote(fmt("{'id':'%s','user':'" ADA "','chat':'c','message':'Hi',%s}", id, more)), NULL);
}

TEST(on_busy_reject_refuses_only_while_a_turn_is_queued_or_running)
{
    stage();
    const char *first = enqueue(.chat = "c", .script = HELD);
    assert_starts(offer("second", "'on_busy':'reject'"), "chat_busy");
    ck_assert_ptr_null(get_turn("second").p);
    open_gate("held");
    await_state(first, "completed");
    assert_starts(offer("second", "'on_busy':'reject'"), "{");
    await_state("second", "completed");
}

TEST(on_busy_interrupt_cancels_all_before_it_and_keeps_what_was_seen)
{
    stage();
    const char *running = enqueue(.chat = "c", .script = HELD);
    const char *queued = enqueue(.chat = "c", .message = "Never sent");
    await(str_is(streamed_text(running), "Once upon"));
    run_turn(.chat = "c", .message = "Stop", .more = "{'on_busy':'interrupt'}");
    assert_json(at(get_turn(running), "state"), "'cancelled'");
    assert_json(at(get_turn(running), "text"), "'Once upon'");
    assert_json(at(get_turn(queued), "state"), "'cancelled'");
    assert_json(at(texts_sent(), "1"), "'Once upon'");
    assert_json(at(texts_sent(), "2"), "'Stop'");
    assert_lacks(ledger("model"), "Never sent");
}

TEST(replaces_cuts_the_history_back_on_every_host)
{
    stage();
    run_turn(.chat = "c", .message = "One");
    run_turn(.chat = "c", .message = "Two", .id = "two");
    run_turn(.chat = "c", .message = "Three", .id = "three");
    run_turn(.chat = "c", .message = "Deux", .more = "{'replaces':'two'}");
    assert_json(texts_sent(), "['One','You said: One','Deux']");
    assert_json(at(get_turn("two"), "text"), "'You said: Two'");

    stop(dispatcher(), SIGTERM);
    start_serve();
    struct str error = at(fail_turn(.chat = "c", .more = "{'replaces':'three'}"), "error");
    assert_contains(error, "replaces");
    chat_goes_on();
    assert_json(texts_sent(), "['One','You said: One','Deux','You said: Deux','Next']");
}

TEST(a_turn_that_was_stopped_or_never_began_can_be_replaced_too)
{
    stage();
    run_turn(.chat = "c", .message = "One");
    enqueue(.chat = "c", .id = "slow", .script = HELD);
    await_gate("held", 1);
    run_turn(.chat = "c", .message = "Again", .more = "{'replaces':'slow','on_busy':'interrupt'}");
    assert_json(texts_sent(), "['One','You said: One','Again']");

    enqueue(.chat = "c", .id = "late", .more = "{'delay_ms':600000}");
    fcall("cancel", "late", NULL);
    run_turn(.chat = "c", .message = "Sooner", .more = "{'replaces':'late'}");
    assert_json(texts_sent(), "['One','You said: One','Again','You said: Again','Sooner']");
}

TEST(replacing_a_turn_that_wrote_nothing_cuts_where_it_would_have_stood)
{
    stage();
    run_turn(.chat = "c", .message = "One");
    run_turn(.chat = "c", .message = "Two", .id = "two");
    enqueue(.chat = "c", .id = "again", .more = "{'replaces':'two','delay_ms':600000}");
    fcall("cancel", "again", NULL);
    run_turn(.chat = "c", .message = "Deux", .more = "{'replaces':'again'}");
    assert_json(texts_sent(), "['One','You said: One','Deux']");

    fail_turn(.chat = "c", .id = "bad", .more = "{'message':[{'type':'image'}]}");
    run_turn(.chat = "c", .message = "After");
    run_turn(.chat = "c", .message = "Mended", .more = "{'replaces':'bad'}");
    assert_json(texts_sent(), "['One','You said: One','Deux','You said: Deux','Mended']");
}

TEST(another_chats_turn_cannot_be_replaced)
{
    stage();
    run_turn(.chat = "c", .user = BOB, .id = "bobs");
    run_turn(.chat = "c", .message = "One");
    assert_contains(at(fail_turn(.chat = "c", .more = "{'replaces':'bobs'}"), "error"), "replaces");
    ck_assert_uint_eq(json_count(chat_goes_on()), 3);
}

#define HISTORY "'history':[{'role':'user','content':'Q'},{'role':'assistant','content':'A'}]"

TEST(history_takes_the_place_of_what_is_stored)
{
    stage();
    run_turn(.message = "Alone", .more = "{" HISTORY "}");
    assert_json(texts_sent(), "['Q','A','Alone']");

    run_turn(.chat = "c", .message = "Forgotten");
    struct str turn = run_turn(.chat = "c", .message = "Hi", .more = "{" HISTORY "}");
    ck_assert_uint_eq(json_count(at(turn, "messages")), 2);
    stop(dispatcher(), SIGTERM);
    start_serve();
    chat_goes_on();
    assert_json(texts_sent(), "['Q','A','Hi','You said: Hi','Next']");

    run_turn(.chat = "c", .message = "Afresh", .more = "{'history':[]}");
    assert_json(texts_sent(), "['Afresh']");
}

TEST(each_chat_has_its_own_system_text_after_the_agents)
{
    stage(.config = "{'agents':{'default':{'system':'Be kind.'}}}");
    run_turn(.chat = "c", .more = "{'system':'Speak French.'}");
    struct str system = at(model_request(0), "system");
    ck_assert(strstr(keep(system).p, "Be kind.") != NULL);
    assert_contains(str_of(strstr(keep(system).p, "Be kind.")), "Speak French.");
    run_turn(.chat = "other");
    assert_lacks(model_request(1), "French");
    chat_goes_on();
    assert_same(at(model_request(2), "system"), system);
}

#define SCHEMA                                                                                     \
    "{'type':'object','properties':{'n':{'type':'integer'}},'additionalProperties':false}"

TEST(output_schema_goes_to_the_model_and_the_answer_comes_back_parsed)
{
    stage(.config = "{'agents':{'default':{'params':{'output_config':{'effort':'high'}}}}}");
    struct str turn = run_turn(.chat = "c", .more = "{'output_schema':" SCHEMA "}",
                               .script = "[{'content':['Let me see.',{'call':'read'}]},"
                                         "'{\\'n\\': 12345678901234567890}']");
    assert_text(at(turn, "output.n"), "12345678901234567890");
    assert_json(at(model_request(0), "output_config"),
                "{'effort':'high','format':{'type':'json_schema','schema':" SCHEMA "}}");

    turn = fail_turn(.chat = "c", .more = "{'output_schema':" SCHEMA "}", .script = "['Sorry.']");
    assert_json(at(turn, "error.code"), "'invalid_output'");
    chat_goes_on();
    assert_json(at(model_request(-1), "output_config"), "{'effort':'high'}");
}

TEST(images_and_documents_reach_the_model_and_stay_in_the_chat)
{
    static const char blocks[] =
        "[{'type':'image','source':{'type':'base64','media_type':'image/png','data':'" PIXEL_PNG
        "'}},{'type':'document','source':{'type':'base64','media_type':'application/pdf',"
        "'data':'JVBERi0xLjQKJSVFT0YK'},'title':'Terms'},"
        "{'type':'document','source':{'type':'text','media_type':'text/plain','data':'Notes'}},"
        "{'type':'text','text':'What are these?'}]";
    stage();
    run_turn(.chat = "c", .more = fmt("{'message':%s}", blocks));
    assert_json(at(chat_goes_on(), "0.content"), blocks);
}

TEST(any_turn_in_a_line_of_retries_can_be_replaced)
{
    stage(.config = "{'agents':{'default':{'max_retries':0}}}");
    fail_turn(.chat = "c", .script = "[[{'status':529},{'status':529},'Done.']]");
    const char *retry = retry_turn("t-1");
    await_state(retry, "failed");
    await_state(retry_turn(retry), "completed");
    const char *id =
        enqueue(.chat = "c", .message = "Anew", .more = fmt("{'replaces':'%s'}", retry));
    await(endings_of(id) == 1);
    assert_json(texts_sent(), "['Anew']");
}

TEST(a_history_that_stops_inside_the_apis_own_code_keeps_no_trace_of_that_code)
{
    stage();
    run_turn(.more = "{'history':[{'role':'user','content':'Q'},{'role':'assistant','content':["
                     "{'type':'server_tool_use','id':'code','name':'code_execution','input':{}},"
                     "{'type':'tool_use','id':'a','name':'read','input':{},"
                     "'caller':{'type':'code_execution_20250825','tool_id':'code'}}]}]}");
    assert_json(at(model_request(0), "messages.1.content"),
                "[{'type':'tool_use','id':'a','name':'read','input':{}}]");
}

TEST(turns_that_replace_each_other_are_no_place_to_cut)
{
    stage();
    enqueue(.chat = "c", .id = "a", .more = "{'replaces':'b','delay_ms':600000}");
    enqueue(.chat = "c", .id = "b", .more = "{'replaces':'a','delay_ms':600000}");
    assert_contains(at(fail_turn(.chat = "c", .more = "{'replaces':'a'}"), "error"), "replaces");
    chat_goes_on();
}
