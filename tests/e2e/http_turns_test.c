/* The routes that make, show and act on turns. */
#include <sys/socket.h>

#include "tests/e2e/api.h"

static struct str ids_of(const char *query)
{
    struct api_reply page = call_api("GET", fmt("/v1/turns?%s", query));
    assert_status(page, 200);
    return pluck(at(page.body, "turns"), "id");
}

TEST(a_job_is_accepted_once_and_reads_as_it_does_through_redis)
{
    const char *job = "{'id':'a/b é','user':'ada','message':'Hi'}";
    stage_http();
    struct api_reply made = call_api("POST", "/v1/turns", .json = job);
    assert_status(made, 202);
    assert_text(text_at(made.body, "state"), "queued");
    struct str turn = await_state("a/b é", "completed");
    assert_same(call_api("GET", "/v1/turns/a%2Fb%20%C3%A9").body, turn);

    struct api_reply again = call_api("POST", "/v1/turns", .json = fmt("\xEF\xBB\xBF%s\r\n", job));
    assert_text(text_at(again.body, "state"), "completed");
    assert_same(at(again.body, "stream_token"), at(made.body, "stream_token"));
    assert_refused(call_api("POST", "/v1/turns", .json = "{'id':'a/b é','user':'b','message':'.'}"),
                   409, "conflict");
    ck_assert_int_eq(tally("model_calls"), 1);
}

TEST(what_is_no_job_is_refused_with_its_cause)
{
    static const char *const bodies[] = { "",          "[]",    "{",
                                          "{}",        "{'a}",  "{'id':}",
                                          "{,}",       "{'\\}", "{'id':[[[[}",
                                          "{'a':1}{}", "\xff",  "{'user':'ada'}" };
    stage_http();
    for (size_t i = 0; i < COUNT(bodies); i++)
        assert_refused(call_api("POST", "/v1/turns", .json = bodies[i]), 400, "invalid_job");
    assert_contains(call_api("POST", "/v1/turns", .json = "{'mesage':'Hi'}").body, "mesage");
    static const char *const queries[] = { "wait=601", "wait=-1", "wait=", "wait=1&wait=2", "w=1" };
    for (size_t i = 0; i < COUNT(queries); i++)
        assert_refused(call_api("POST", fmt("/v1/turns?%s", queries[i]),
                                .json = "{'user':'ada','message':'Hi'}"),
                       400, "invalid_request");
    assert_json(ids_of(""), "[]");
}

TEST(a_busy_chat_and_a_full_backlog_have_their_statuses)
{
    stage_http(.config = "{'limits':{'backlog':1}}");
    enqueue(.chat = "c", .script = "[{'gate':'g','content':['Hi']}]");
    await_gate("g", 1);
    assert_refused(
        call_api("POST", "/v1/turns",
                 .json = "{'user':'" ADA "','chat':'c','message':'.','on_busy':'reject'}"),
        409, "chat_busy");
    enqueue(.chat = "c");
    struct api_reply full = call_api("POST", "/v1/turns", .json = "{'user':'b','message':'.'}");
    assert_refused(full, 429, "backlog_full");
    assert_text(header_of(full, "Retry-After"), "1");
}

TEST(wait_gives_the_whole_turn_once_it_ends)
{
    stage_http();
    struct api_reply done =
        call_api("POST", "/v1/turns?wait=600", .json = "{'user':'ada','message':'Hi'}");
    assert_status(done, 200);
    assert_text(text_at(done.body, "text"), "You said: Hi");
    ck_assert_uint_eq(json_count(at(done.body, "messages")), 2);
    ck_assert_uint_eq(text_at(done.body, "id").n, 36);
    ck_assert(text_at(done.body, "stream_token").n > 0);
}

TEST(a_wait_that_runs_out_leaves_the_turn_going)
{
    stage_http(.standin = "{'script':[{'gate':'g','content':['Late']}]}");
    struct api_reply early =
        call_api("POST", "/v1/turns?wait=1", .json = "{'id':'t','user':'ada','message':'Hi'}");
    assert_status(early, 202);
    assert_json(at(early.body, "finished_at"), "null");
    open_gate("g");
    assert_text(text_at(call_api("GET", "/v1/turns/t?wait=600").body, "text"), "Late");
}

TEST(wait_ends_at_an_approval_and_the_answer_lets_the_turn_go_on)
{
    stage_http(.config = "{'agents':{'default':{'require_approval':['write']}}}");
    const char *id = enqueue(.script = calls("{'call':'write','input':{}}"));
    struct str parked = call_api("GET", fmt("/v1/turns/%s?wait=600", id)).body;
    const char *path = fmt("/v1/turns/%s/answer", id);
    const char *answer =
        fmt("{'id':'%s','action':'approve','by':'eve'}", text_at(parked, "pending.0.id").p);
    assert_refused(call_api("POST", path, .json = "{'id':'x'}"), 400, "invalid_answer");
    assert_refused(call_api("POST", path, .json = "{'id':'x','action':'deny'}"), 404, "not_found");
    assert_status(call_api("POST", path, .json = answer), 200);
    assert_refused(call_api("POST", path, .json = answer), 409, "conflict");
    assert_text(text_at(call_api("GET", fmt("/v1/turns/%s?wait=600", id)).body, "text"), "Done.");
    ck_assert_int_eq(tally("calls/write/runs"), 1);
}

TEST(a_cancelled_turn_can_be_retried)
{
    stage_http();
    enqueue(.id = "t", .script = "[{'gate':'g','content':['At last']}]");
    await_gate("g", 1);
    assert_refused(call_api("POST", "/v1/turns/t/retry"), 409, "conflict");
    assert_json(call_api("POST", "/v1/turns/t/cancel").body, "{'id':'t','state':'cancelled'}");
    open_gate("g");
    struct str retry = call_api("POST", "/v1/turns/t/retry?wait=600").body;
    assert_text(text_at(retry, "retry_of"), "t");
    assert_text(text_at(retry, "text"), "At last");
    ck_assert(text_at(retry, "stream_token").n > 0);
}

TEST(a_turn_that_does_not_exist_is_not_found)
{
    static const char *const routes[][2] = {
        { "GET", "" },          { "GET", "?wait=600" }, { "GET", "/events" },
        { "GET", "/timeline" }, { "POST", "/cancel" },  { "POST", "/retry" },
        { "POST", "/answer" },
    };
    stage_http();
    for (size_t i = 0; i < COUNT(routes); i++)
        assert_refused(call_api(routes[i][0], fmt("/v1/turns/t%s", routes[i][1])), 404,
                       "not_found");
}

TEST(turns_are_listed_by_filter_and_page)
{
    stage_http();
    run_turn(.id = "a", .chat = "c");
    run_turn(.id = "b", .user = "b+c@example.com", .more = "{'tenant':'7'}");
    fail_turn(.id = "c", .script = "[{'status':400}]");
    assert_json(ids_of(""), "['c','b','a']");
    assert_json(ids_of("state=failed"), "['c']");
    assert_json(ids_of("tenant=7&user=b%2Bc@example.com"), "['b']");
    assert_json(ids_of("user=" ADA "&chat=c"), "['a']");
    assert_json(ids_of("older_than_ms=3600000"), "[]");
    assert_json(ids_of("limit=2&cursor="), "['c','b']");
    struct str cursor = text_at(call_api("GET", "/v1/turns?limit=2").body, "cursor");
    assert_json(ids_of(fmt("limit=2&cursor=%s", cursor.p)), "['a']");
    static const char *const wrong[] = { "state=done", "limit=x", "limit=201", "user=", "chat=c" };
    for (size_t i = 0; i < COUNT(wrong); i++)
        assert_refused(call_api("GET", fmt("/v1/turns?%s", wrong[i])), 400, "invalid_filter");
}

TEST(the_timeline_usage_and_stats_tell_of_a_turn)
{
    stage_http();
    run_turn(.id = "t", .script = calls("{'call':'read','input':{}}"), .more = "{'tenant':'acme'}");
    assert_contains(call_api("GET", "/v1/turns/t/timeline").body, "\"read\"");
    struct str row = at(call_api("GET", "/v1/usage").body, "days.0.rows.0");
    assert_text(text_at(row, "tenant"), "acme");
    ck_assert_int_eq(int_at(row, "output_tokens"), 40);
    struct str stats = call_api("GET", "/v1/stats?samples=1").body;
    ck_assert_int_eq(int_at(stats, "completed"), 1);
    ck_assert_uint_eq(json_count(at(stats, "samples")), 1);
}

TEST(a_wait_is_answered_when_its_host_stops_and_forgotten_when_its_client_leaves)
{
    const char *job = "{\"user\":\"ada\",\"message\":\"Hi\",\"delay_ms\":600000}";
    stage_http();
    struct api_stream *leaving = open_request("POST", "/v1/turns?wait=600", BEARER, job);
    struct api_stream *staying = open_request("POST", "/v1/turns?wait=600", BEARER, job);
    await(json_count(ids_of("")) == 2);
    shutdown(leaving->fd, SHUT_WR);
    ck_assert_uint_eq(read_until(leaving, NULL).n, 0);
    ck_assert_int_eq(stop(dispatcher(), SIGTERM), 0);
    assert_starts(read_until(staying, NULL), "HTTP/1.0 202");
    assert_contains(buf_str(&staying->got), "\"stream_token\"");
}

TEST(a_wait_is_signalled_once_and_not_for_every_event)
{
    stage_http();
    enqueue(.id = "t",
            .script = "[{'gate':'g','content':['One',{'call':'read','input':{}}]},'Two']");
    struct api_stream *wait = open_request("GET", "/v1/turns/t?wait=600", BEARER, "");
    await(redis("HEXISTS %s awaited", KEY ":turn:t")->integer);
    open_gate("g");
    assert_contains(read_until(wait, NULL), "\"state\":\"completed\"");
    ck_assert_int_eq(redis("XLEN %s", KEY ":activity")->integer, 1);
}
