/* The HTTP server itself: health, the token, and its limits. */
#include <sys/resource.h>
#include <sys/stat.h>

#include "tests/e2e/api.h"

TEST(health_checks_need_no_token)
{
    stage_http();
    assert_status(call_api("GET", "/healthz", .token = ""), 200);
    assert_status(call_api("HEAD", "/healthz", .token = ""), 200);
    assert_status(call_api("GET", "/readyz", .token = ""), 200);
    assert_refused(call_api("GET", "/nothing", .token = ""), 401, "unauthorized");
    assert_refused(call_api("GET", "/nothing"), 404, "not_found");
    assert_refused(call_api("POST", "/healthz", .json = "{}"), 405, "method_not_allowed");
}

TEST(a_host_whose_dispatcher_hangs_is_alive_but_not_ready)
{
    stage_http(.config = "{'timeouts':{'lease_ms':2000}}");
    kill(dispatcher(), SIGSTOP);
    await(call_api("GET", "/readyz").status == 503);
    assert_status(call_api("GET", "/healthz"), 200);
    kill(dispatcher(), SIGCONT);
    await(call_api("GET", "/readyz").status == 200);
}

TEST(only_the_whole_token_opens_a_route)
{
    static const char *const wrong[] = { "", "dummy-api-toke", API_TOKEN "n", "Dummy-api-token" };
    stage_http();
    for (size_t i = 0; i < COUNT(wrong); i++)
        assert_refused(call_api("GET", "/v1/stats", .token = wrong[i]), 401, "unauthorized");
    assert_text(header_of(call_api("GET", "/v1/stats", .token = ""), "WWW-Authenticate"), "Bearer");
    assert_status(call_api("GET", "/v1/stats", .token = "",
                           .headers = { "authorization: bearer " API_TOKEN }),
                  200);
}

TEST(a_token_that_came_from_a_file_opens_routes_without_its_line_end)
{
    stage_http(.config = "{'api_token':'" API_TOKEN "\\r\\n'}");
    assert_status(call_api("GET", "/v1/stats"), 200);
}

TEST(an_empty_token_file_stops_the_host_from_starting)
{
    stage_http(.idle = true, .config = "{'api_token':null}");
    ck_assert_int_eq(mkdir(fmt("%s/state", test_dir()), 0700), 0);
    write_file("state/api.token", "\n");
    struct outcome serve = turnq("serve");
    ck_assert_int_eq(serve.status, 2);
    assert_contains(serve.err, "api.token is empty");
}

static const char *job_of(size_t bytes)
{
    return fmt("{\"user\":\"ada\",\"delay_ms\":600000,\"message\":\"%0*d\"}", (int)bytes - 45, 0);
}

TEST(what_is_too_large_is_refused_in_the_usual_shape)
{
    const size_t most = 32UL * 1024 * 1024;
    stage_http();
    assert_status(call_api("POST", "/v1/turns", .body = job_of(most - 100)), 202);
    const char *huge = job_of(most + 100000);
    assert_refused(call_api("POST", "/v1/turns", .body = huge), 413, "too_large");
    assert_refused(
        call_api("POST", "/v1/turns", .body = huge, .headers = { "Transfer-Encoding: chunked" }),
        413, "too_large");
    assert_refused(call_api("POST", "/v1/turns", .body = job_of(100000), .token = ""), 401,
                   "unauthorized");
    assert_refused(call_api("GET", "/healthz", .headers = { fmt("X-Long: %040000d", 0) }), 431,
                   "too_large");
    ck_assert_int_eq(int_at(call_api("GET", "/v1/stats").body, "queued"), 1);
}

TEST(a_name_that_no_user_can_have_is_refused)
{
    stage_http();
    const char *paths[] = { "/v1/users/a%00b",          "/v1/users/a%FF",
                            "/v1/users/a?tenant=%FF",   "/v1/users/a?tennant=acme",
                            fmt("/v1/users/%0513d", 0), "/v1/users/a?tenant=",
                            "/v1/users/a?tenant",       fmt("/v1/users/a?tenant=%0513d", 0) };
    for (size_t i = 0; i < COUNT(paths); i++)
        assert_refused(call_api("DELETE", paths[i]), 400, "invalid_request");
}

TEST(a_full_redis_refuses_new_turns_and_still_shows_the_old)
{
    stage_http();
    run_turn(.id = "t");
    redis("CONFIG SET maxmemory 1");
    assert_refused(call_api("POST", "/v1/turns", .json = "{'user':'ada','message':'Hi'}"), 503,
                   "redis_full");
    assert_status(call_api("GET", "/v1/turns/t?wait=5"), 200);
    assert_contains(call_api("GET", "/v1/turns/t/events").body, "event: completed\n");
}

TEST(with_few_descriptors_left_newcomers_wait_and_are_then_served)
{
    struct api_stream *streams[100];
    stage_http();
    enqueue(.id = "t", .more = "{'delay_ms':600000}");
    ck_assert_int_eq(prlimit(child_named(dispatcher(), "turnq-api"), RLIMIT_NOFILE,
                             &(struct rlimit){ 100, 100 }, NULL),
                     0);
    for (size_t i = 0; i < COUNT(streams); i++)
        streams[i] = open_events("t", "");
    await(str_contains(serve_log(), "raise the limit on open files"));
    fcall("cancel", "t", NULL);
    for (size_t i = 0; i < COUNT(streams); i++)
        assert_contains(read_until(streams[i], NULL), "event: cancelled");
}
