/* tests/e2e/bad_jobs_test.c: jobs that are wrong, large or oddly named. */
#include "tests/e2e/faults.h"

static struct str try_job(const char *fields)
{
    return fcall("enqueue", requote(fmt("{'id':'a','user':'u',%s}", fields)), NULL);
}

static const char *copies_of(const char *part, size_t times)
{
    AUTO_BUF all = { 0 };
    while (times--)
        buf_adds(&all, part);
    return keep(buf_str(&all)).p;
}

TEST(bad_content_fails_its_own_turn_by_name_and_changes_nothing_in_the_chat)
{
    static const char *const cases[][2] = {
        { "{'message':[{'type':'text','text':7}]}", "message" },
        { "{'message':[{'type':'image'}]}", "source" },
        { "{'message':[{'type':'image','source':{'type':'base64','media_type':'image/png',"
          "'data':'bm90IGFuIGltYWdl'}}]}",
          "message" },
        { "{'history':[{'role':'user','content':7}]}", "history" },
        { "{'history':[{'role':'user','content':[{'type':'tool_result','tool_use_id':'x'}]}]}",
          "tool_use_id" },
        { "{'replaces':'nobody'}", "replaces" },
    };
    stage();
    run_turn(.chat = "c", .message = "First");
    const char *bystander = enqueue(.script = "[{'gate':'held','content':'Late.'}]");
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct str turn = fail_turn(.chat = "c", .more = cases[i][0]);
        assert_json(at(turn, "error.code"), "'invalid_job'");
        assert_contains(at(turn, "error.message"), cases[i][1]);
    }
    open_gate("held");
    assert_json(at(await_state(bystander, "completed"), "attempts"), "1");
    ck_assert_uint_eq(json_count(chat_goes_on()), 3);
}

TEST(what_only_a_lenient_parser_takes_for_json_fails_its_own_turn)
{
    stage();
    assert_starts(try_job("'message':[{'type':'text','text':'m','n':0x10}]"), "{");
    assert_json(at(await_state("a", "failed"), "error.code"), "'invalid_job'");
    chat_goes_on();
}

TEST(half_an_emoji_is_mended_and_run)
{
    stage();
    struct str turn = run_turn(.chat = "c", .more = "{'message':'\\ud83d\\ude00 cut \\ud83d'}");
    assert_text(text_at(turn, "text"), "You said: \U0001F600 cut \uFFFD");
    chat_goes_on();
}

TEST(a_job_read_from_a_file_may_keep_its_bom)
{
    stage();
    fcall("enqueue", requote("\uFEFF{'id':'b','user':'u','message':'Hi'}\r\n"), NULL);
    assert_text(text_at(await_state("b", "completed"), "text"), "You said: Hi");
}

TEST(a_job_has_room_for_several_photos_and_no_more_than_its_limit)
{
    /* The head of a PNG, and then 4 MB of its data. */
    const char *photo = fmt("{'type':'image','source':{'type':'base64','media_type':'image/png',"
                            "'data':'%.48s%s'}},",
                            PIXEL_PNG, copies_of("AAAAAAAAAAAAAAAA", 250000));
    stage(.standin = "{'record':false,'context_tokens':100000000}");
    run_turn(.more = fmt("{'message':[%s{'type':'text','text':'Look'}]}", copies_of(photo, 4)));
    struct str refusal = try_job(fmt("'message':[%s{}]", copies_of(photo, 9)));
    assert_starts(refusal, "too_large");
    assert_contains(refusal, "32 MiB");
}

TEST(nesting_has_a_limit)
{
    stage();
    for (size_t depth = 100; depth <= 100000; depth *= 1000)
        assert_starts(try_job(fmt("'message':'m','output_schema':%s1%s", copies_of("{'a':", depth),
                                  copies_of("}", depth))),
                      "invalid_job");
    run_turn(.more = fmt("{'history':[{'role':'assistant','content':[{'type':'tool_use','id':'x',"
                         "'name':'read','input':%s1%s}]}]}",
                         copies_of("{'a':", 55), copies_of("}", 55)));
}

TEST(names_may_hold_any_text_and_reach_nobody_elses_chat)
{
    static const char *const names[][3] = {
        { "a", "b:c", "d" },        { "a:b", "c", "d" },    { "a", "b", "c:d" },
        { "a", "b", "1:c" },        { "a", "b1", ":c" },    { "}", "{x}", "{y}:*" },
        { "a", "b c\\r\\n", "%s" }, { "a", "\\'", "\\\\" }, { "\u00E9", "\U0001F600", "../c" },
    };
    stage();
    for (size_t turns = 1; turns <= 2; turns++) {
        for (size_t i = 0; i < COUNT(names); i++) {
            run_turn(.id = fmt("{%zu}:turn:%zu \"\\\n", i, turns),
                     .more = fmt("{'tenant':'%s','user':'%s','chat':'%s'}", names[i][0],
                                 names[i][1], names[i][2]));
            ck_assert_uint_eq(json_count(at(model_request(-1), "messages")), 2 * turns - 1);
        }
    }
    ck_assert_uint_eq(redis("KEYS *")->elements, redis("KEYS " KEY "*")->elements);
}
