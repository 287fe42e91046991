/* The HTTP server itself: health, the token, and its limits. */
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
    stage_http(.config = "{'timeouts':{'lease_ms':1000}}");
    kill(dispatcher(), SIGSTOP);
    await(call_api("GET", "/readyz").status == 503);
    assert_status(call_api("GET", "/healthz"), 200);
    kill(dispatcher(), SIGCONT);
    await(call_api("GET", "/readyz").status == 200);
}
