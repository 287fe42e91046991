/* A turn's events as server-sent events. */
#include <dirent.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/e2e/api.h"

#define PAUSING "[{'content':['Before',{'gate':'g'},'After']}]"
#define ORIGIN "Origin: https://app.example.com"

static void assert_all_events(struct str got, const char *id)
{
    assert_same(pluck(events_in(got), "type"), pluck(events(id), "type"));
    assert_same(canonical(pluck(events_in(got), "data")), canonical(pluck(events(id), "data")));
}

static size_t open_files(void)
{
    size_t count = 0;
    DIR *folder = must(opendir(fmt("/proc/%d/fd", child_named(dispatcher(), "turnq-api"))));
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static int64_t redis_clients(void)
{
    return strtoll(strchr(strstr(redis("INFO clients")->str, "connected_clients"), ':') + 1, 0, 10);
}

/* An ended turn with more in its events than a socket's buffers hold. */
static const char *bulky_turn(void)
{
    const char *id = enqueue(.more = "{'delay_ms':600000}");
    const char *data = fmt("{\"message\":\r\n\"%040000d\"}", 0);
    for (int i = 0; i < 250; i++)
        redis("XADD %s * type warning data %s", fmt(KEY ":events:%s", id), data);
    for (int i = 0; i < 600; i++) /* And more than a page of small ones. */
        redis("XADD %s * type warning data {\"n\":%d}", fmt(KEY ":events:%s", id), i);
    fcall("cancel", id, NULL);
    return id;
}

TEST(events_come_as_they_happen_and_the_last_ends_the_stream)
{
    stage_http();
    const char *id = enqueue(.script = PAUSING);
    struct api_stream *stream = open_events(id, "");
    assert_contains(read_until(stream, "\"text\":\"Before"), "Content-Type: text/event-stream");
    open_gate("g");
    assert_all_events(read_until(stream, NULL), id);
    assert_all_events(call_api("GET", fmt("/v1/turns/%s/events", id)).body, id);
    assert_text(text_at(events_in(buf_str(&stream->got)), "-1.type"), "completed");
}

TEST(a_stream_that_its_host_ends_resumes_on_another)
{
    stage_http(.idle = true);
    pid_t working = start_serve();
    const char *id = enqueue(.script = PAUSING);
    await_gate("g", 1);
    use_api_of(start_serve());
    struct api_stream *first = open_events(id, "");
    read_until(first, "\"text\":\"Before");
    ck_assert_int_eq(stop(dispatcher(), SIGTERM), 0);
    struct str before = read_until(first, NULL);

    use_api_of(working);
    struct api_stream *second =
        open_events(id, fmt("Last-Event-ID: %s\r\n", text_at(events_in(before), "-1.id").p));
    read_until(second, "retry: ");
    open_gate("g");
    assert_all_events(str_of(fmt("%s%s", before.p, read_until(second, NULL).p)), id);
}

TEST(a_reader_that_has_seen_the_end_is_told_not_to_come_back)
{
    stage_http();
    run_turn(.id = "t");
    struct str all = events_in(call_api("GET", "/v1/turns/t/events").body);
    const char *path = fmt("/v1/turns/t/events?after=%s", text_at(all, "-2.id").p);
    assert_json(pluck(events_in(call_api("GET", path).body), "type"), "['completed']");
    assert_status(
        call_api("GET", path, .headers = { fmt("Last-Event-ID: %s", text_at(all, "-1.id").p) }),
        204);
    static const char *const wrong[] = { "", "$", "1-", "-1", "1-2-3", "99999999999999999999" };
    for (size_t i = 0; i < COUNT(wrong); i++)
        assert_refused(call_api("GET", fmt("/v1/turns/t/events?after=%s", wrong[i])), 400,
                       "invalid_request");
}

static const char *token_for(const char *id, const char *user)
{
    const char *job = fmt("{'id':'%s','user':'%s','message':'Hi'}", id, user);
    return text_at(call_api("POST", "/v1/turns?wait=600", .json = job).body, "stream_token").p;
}

static struct api_reply read_with(const char *id, const char *token)
{
    return call_api("GET", fmt("/v1/turns/%s/events?stream_token=%s", id, token), .token = "");
}

TEST(a_stream_token_opens_one_turns_events_on_any_host_and_nothing_else)
{
    stage_http();
    const char *token = token_for("a", "ada"), *other = token_for("b", "bob");
    use_api_of(start_serve());
    assert_all_events(read_with("a", token).body, "a");
    const char *wrong[] = { other, "", fmt("%.20s", token), fmt("1%s", token), API_TOKEN };
    for (size_t i = 0; i < COUNT(wrong); i++)
        assert_refused(read_with("a", wrong[i]), 401, "unauthorized");
    assert_refused(read_with("none", token), 401, "unauthorized");
    assert_refused(call_api("GET", "/v1/turns/a", .token = token), 401, "unauthorized");
    assert_refused(call_api("GET", fmt("/v1/turns/a?stream_token=%s", token), .token = ""), 401,
                   "unauthorized");

    assert_status(call_api("DELETE", "/v1/users/ada"), 200);
    token_for("a", "bob");
    assert_refused(read_with("a", token), 404, "not_found");
}

TEST(only_a_configured_origin_may_read_and_only_events)
{
    const char *allow = "Access-Control-Allow-Origin";
    stage_http(.config = "{'cors_origins':['https://app.example.com']}");
    const char *path = fmt("/v1/turns/t/events?stream_token=%s", token_for("t", "ada"));
    assert_text(header_of(call_api("GET", path, .token = "", .headers = { ORIGIN }), allow),
                "https://app.example.com");
    struct api_reply preflight = call_api("OPTIONS", path, .token = "", .headers = { ORIGIN });
    assert_status(preflight, 204);
    assert_contains(header_of(preflight, "Access-Control-Allow-Headers"), "Last-Event-ID");
    ck_assert(!header_of(call_api("GET", path, .headers = { ORIGIN ".example.net" }), allow).p);
    ck_assert(!header_of(call_api("GET", "/v1/turns/t", .headers = { ORIGIN }), allow).p);
}

TEST(a_stream_ends_when_its_turn_is_erased)
{
    stage_http();
    struct api_stream *stream = open_events(enqueue(.script = PAUSING), "");
    read_until(stream, "\"text\":\"Before");
    assert_status(call_api("DELETE", "/v1/users/" ADA), 200);
    assert_lacks(read_until(stream, NULL), "After");
}

TEST(a_stream_and_a_wait_outlast_a_restart_of_redis)
{
    stage_http(.aof = true);
    enqueue(.id = "t", .script = PAUSING);
    struct api_stream *wait = open_request("GET", "/v1/turns/t?wait=600", BEARER, "");
    struct api_stream *stream = open_events("t", "");
    read_until(stream, "\"text\":\"Before");
    stop(redis_process(), SIGKILL);
    start_redis();
    open_gate("g");
    assert_all_events(read_until(stream, NULL), "t");
    assert_contains(read_until(wait, NULL), "\"state\":\"completed\"");
}

TEST(a_reader_that_takes_nothing_is_dropped_and_holds_up_nobody)
{
    stage_http();
    const char *id = bulky_turn();
    assert_all_events(call_api("GET", fmt("/v1/turns/%s/events", id)).body, id);
    struct api_stream *slow = open_events(id, "");
    read_until(slow, "event: queued");
    size_t files = open_files();
    assert_all_events(call_api("GET", fmt("/v1/turns/%s/events", id)).body, id);
    await(open_files() < files);
    assert_lacks(read_until(slow, NULL), "event: cancelled");
}

TEST(five_thousand_streams_share_two_connections_to_redis)
{
    enum { STREAMS = 5000, TURNS = 500 };
    static struct api_stream *streams[STREAMS];
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = STREAMS + 200;
    ck_assert_msg(setrlimit(RLIMIT_NOFILE, &limit) == 0, "this needs 5200 open files");
    stage_http();
    for (int i = 0; i < TURNS; i++)
        enqueue(.id = fmt("%d", i), .more = "{'delay_ms':600000}");
    int64_t clients = redis_clients();
    size_t files = open_files();
    for (int i = 0; i < STREAMS; i++)
        streams[i] = open_events(fmt("%d", i % TURNS), "");
    for (int i = 0; i < STREAMS; i++)
        read_until(streams[i], "event: queued");
    ck_assert_int_le(redis_clients(), clients + 2);

    for (int i = 0; i < STREAMS; i += 3) /* These leave first. */
        close(streams[i]->fd);
    await(open_files() <= files + 2 + STREAMS * 2 / 3);
    for (int i = 0; i < TURNS; i++)
        fcall("cancel", fmt("%d", i), NULL);
    for (int i = 0; i < STREAMS; i++)
        if (i % 3)
            assert_contains(read_until(streams[i], NULL),
                            fmt("event: cancelled\ndata: {\"id\":\"%d\"", i % TURNS));
}
