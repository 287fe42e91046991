#include "tests/unit/spelling.h"
#include "workers/claude/content.h"

#define USER(content) "{'role':'user','content':" content "}"
#define ASSISTANT(content) "{'role':'assistant','content':" content "}"
#define TEXT(text) "{'type':'text','text':'" text "'}"
#define CALL(id) "{'type':'tool_use','id':'" id "','name':'n','input':{}}"
#define RESULT(id) "{'type':'tool_result','tool_use_id':'" id "','content':'r'}"
#define SEARCH(id) "{'type':'server_tool_use','id':'" id "','name':'web_search','input':{}}"
#define FOUND(id) "{'type':'web_search_tool_result','tool_use_id':'" id "','content':[]}"
#define Q USER("'q'")
#define A ASSISTANT("'a'")

static struct buf out;
static struct err err;

static void assert_turns(const char *messages, const char *turns)
{
    buf_cut(&out, 0);
    ck_assert_msg(content_history(&out, SPELL("[%s]", messages), &err), "%s", err.message);
    assert_json(buf_str(&out), "[%s]", turns);
}

TEST(a_turn_starts_at_each_user_message_that_answers_no_call)
{
    const char *round = ASSISTANT("[" CALL("1") "]") "," USER("[" RESULT("1") "," TEXT("and") "]");
    assert_turns("", "");
    assert_turns(spell(Q ",%s," A "," Q "," A, round),
                 spell("[" Q ",%s," A "],[" Q "," A "]", round));
}

TEST(blank_text_thinking_and_the_messages_that_they_leave_empty_are_dropped)
{
    assert_turns(
        Q "," ASSISTANT("[{'type':'thinking','thinking':'t'}," TEXT(" ") "]") "," USER("''") "," A,
        "[" Q "," A "]");
}

TEST(what_an_sdk_or_an_app_added_is_dropped)
{
    assert_turns(Q ",{'id':7,'role':'assistant','content':[{'type':'text','text':'a','citations':"
                   "null,'cache_control':{}}]}",
                 "[" Q "," ASSISTANT("[" TEXT("a") "]") "]");
}

TEST(results_go_right_after_their_calls_in_order)
{
    const char *calls = ASSISTANT("[" CALL("1") "," CALL("2") "]");
    assert_turns(
        spell(Q ",%s,%s", calls, USER("[" TEXT("x") "," RESULT("2") "," RESULT("1") "]")),
        spell("[" Q ",%s,%s]", calls, USER("[" RESULT("1") "," RESULT("2") "," TEXT("x") "]")));
    assert_turns(
        spell(Q ",%s,%s," A ",%s", calls, USER("[" RESULT("2") "]"), USER("[" RESULT("1") "]")),
        spell("[" Q ",%s,%s," A "]", calls, USER("[" RESULT("1") "," RESULT("2") "]")));
}

TEST_EACH(an_unanswered_call_gets_an_unknown_outcome, 2)
{
    ck_assert(content_history(
        &out, SPELL("[" Q "," ASSISTANT("[" CALL("1") "]") "%s]", _i ? "," Q : ""), &err));
    ck_assert_uint_eq(json_count(buf_str(&out)), 1 + (size_t)_i);
    struct str result = json_at(json_get(json_at(json_at(buf_str(&out), 0), 2), "content"), 0);
    assert_json(json_get(result, "tool_use_id"), "'1'");
    assert_contains(json_get(result, "content"), "outcome_unknown");
    ck_assert(json_true(json_get(result, "is_error")));
}

TEST(a_server_call_is_kept_only_with_its_result)
{
    assert_turns(Q "," ASSISTANT("[" SEARCH("1") "," FOUND("1") "," SEARCH("2") "]"),
                 "[" Q "," ASSISTANT("[" SEARCH("1") "," FOUND("1") "]") "]");
}

TEST(a_greeting_gets_a_user_message_to_follow)
{
    assert_turns(A "," Q, "[" USER("'(The conversation begins.)'") "," A "],[" Q "]");
}

static const char *const REFUSED[][2] = {
    { "{}", "history must be an array" },
    { "['q']", "history[0] must be a message" },
    { "[" Q ",{'role':'system','content':'s'}]", "history[1].role must be user or assistant" },
    { "[" ASSISTANT("null") "]", "history[0].content must be" },
    { "[" USER("[" RESULT("1") "]") "]", "history[0].content[0].tool_use_id matches no earlier" },
    { "[" USER("[" CALL("1") "]") "]", "history[0].content[0].type must be" },
    { "[" ASSISTANT("[" RESULT("1") "]") "]", "history[0].content[0].type belongs in a user" },
    { "[" ASSISTANT("[" CALL("1") "," CALL("1") "]") "]", "history[0].content[1].id is that of" },
    { "[" ASSISTANT("[" CALL("a.b") "]") "]", "history[0].content[0].id must be" },
    { "[" ASSISTANT("[{'type':'tool_use','id':'1','name':'a b'}]") "]", "content[0].name must be" },
    { "[" ASSISTANT("[{'type':'tool_use','id':'1','name':'n','input':'{}'}]") "]",
      ".input must be" },
    { "[" ASSISTANT("[" CALL("1") "]") "," USER("[" RESULT("1") "," RESULT("1") "]") "]",
      "history[1].content[1].tool_use_id matches a tool_use that already has a result" },
    { "[" ASSISTANT("[" CALL("1") "]") "," USER(
          "[{'type':'tool_result','tool_use_id':'1','content':[{'type':'image'}]}]") "]",
      "history[1].content[0].content[0].source must be" },
};

TEST_EACH(what_has_no_right_mending_is_refused_by_its_place, COUNT(REFUSED))
{
    ck_assert(!content_history(&out, SPELL("%s", REFUSED[_i][0]), &err));
    ck_assert_str_eq(err.code, "invalid_job");
    assert_contains(str_of(err.message), REFUSED[_i][1]);
    ck_assert_uint_eq(out.n, 0);
}
