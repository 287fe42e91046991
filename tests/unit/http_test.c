#include "common/http.h"

#include <unistd.h>

#include "common/lease.h"
#include "common/loop.h"
#include "tests/unit/canned.h"
#include "tests/unit/spelling.h"

static struct {
    struct http_call *call;
    bool cancel_on_data;
    int endings;
    enum http_outcome outcome;
    long status;
    int64_t retry_after_ms;
    struct buf body;
    struct err err;
} seen;

static const struct canned *server;

static void on_data(UNUSED void *arg, struct str bytes)
{
    buf_add(&seen.body, bytes);
    if (seen.cancel_on_data) {
        http_cancel(seen.call);
        loop_stop();
    }
}

static void on_done(UNUSED void *arg, enum http_outcome outcome, const struct err *err)
{
    seen.endings++;
    seen.outcome = outcome;
    seen.status = http_status(seen.call);
    seen.retry_after_ms = http_retry_after_ms(seen.call);
    seen.err = err ? *err : (struct err){ 0 };
    loop_stop();
}

static void serve(const struct canned_reply *replies, size_t count, bool stop_on_request)
{
    struct err err;
    ck_assert(http_setup(NULL, 10000, &err));
    server = canned_start(replies, count, stop_on_request);
}

static void send_request(const char *method, const struct str *body, size_t pieces)
{
    static const struct http_handler handler = { on_data, on_done };
    struct http_request request = { method, server->url, .body = body, .pieces = pieces };
    ck_assert(http_add_header(&request.headers, "X-Empty", ""));
    buf_cut(&seen.body, 0);
    seen.call = http_start(&request, &handler, NULL);
    loop_run();
}

static void post(void)
{
    static const struct str body = { "refund", 6 };
    send_request("POST", &body, 1);
}

TEST(pieces_go_out_as_one_body_and_any_status_is_a_complete_response)
{
    serve(&(struct canned_reply){ .bytes = canned_response(500, "", "oops") }, 1, false);
    const char *large = repeated("0123456789", 30000);
    send_request("POST", (struct str[]){ str_of("<"), NO_STR, str_of(large), str_of(">") }, 4);
    ck_assert(str_eq(buf_str(&server->body), SPELL("<%s>", large)));
    assert_contains(buf_str(&server->head), "\r\nX-Empty:\r\n");
    ck_assert(!str_contains(buf_str(&server->head), "Expect"));
    ck_assert_int_eq(seen.outcome, HTTP_COMPLETE);
    ck_assert_int_eq(seen.status, 500);
    assert_text(buf_str(&seen.body), "oops");
}

/* Left to itself, libcurl would send the second request again, and get the third reply. */
TEST_EACH(a_request_that_dies_on_a_reused_connection_is_not_sent_again, 3)
{
    const char *fine = canned_response(200, "", "fine");
    serve((struct canned_reply[]){ { .bytes = fine }, { .then_close = true }, { .bytes = fine } },
          3, false);
    post();
    if (_i == 0)
        post();
    else
        send_request(_i == 1 ? "GET" : "DELETE", NULL, 0);
    ck_assert_int_eq(seen.outcome, HTTP_BROKEN);
    ck_assert_int_eq(seen.err.cls, ERR_TRANSIENT);
    post();
    ck_assert_int_eq(seen.outcome, HTTP_COMPLETE);
    ck_assert_uint_eq(server->requests, 3);
}

TEST(calls_share_a_connection)
{
    const char *fine = canned_response(200, "", "fine");
    serve((struct canned_reply[]){ { .bytes = fine }, { .bytes = fine } }, 2, false);
    post();
    post();
    ck_assert_int_eq(seen.status, 200);
    ck_assert_uint_eq(server->connections, 1);
}

TEST(a_refused_connection_sent_nothing)
{
    serve(NULL, 0, false);
    canned_refuse();
    post();
    ck_assert_int_eq(seen.outcome, HTTP_NOT_SENT);
    ck_assert_int_eq(seen.err.cls, ERR_TRANSIENT);
}

TEST(nothing_is_sent_once_the_lease_has_lapsed)
{
    serve(NULL, 0, false);
    ck_assert_int_eq(close(lease_create()), 0);
    lease_extend(now_ms() - 1);
    post();
    ck_assert_int_eq(seen.outcome, HTTP_NOT_SENT);
    ck_assert_uint_eq(server->requests, 0);
}

TEST(a_response_cut_short_is_broken_and_what_came_is_delivered)
{
    serve(&(struct canned_reply){ .bytes = "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npart",
                                  .then_close = true },
          1, false);
    post();
    ck_assert_int_eq(seen.outcome, HTTP_BROKEN);
    assert_text(buf_str(&seen.body), "part");
}

TEST(a_redirect_is_not_followed)
{
    serve(&(struct canned_reply){ .bytes = canned_response(307, "Location: /there\r\n", "") }, 1,
          false);
    post();
    ck_assert_int_eq(seen.status, 307);
    ck_assert_uint_eq(server->requests, 1);
}

TEST(a_call_cancelled_from_its_data_never_ends)
{
    const char *fine = canned_response(200, "", "fine");
    serve((struct canned_reply[]){ { .bytes = fine }, { .bytes = fine } }, 2, false);
    seen.cancel_on_data = true;
    post();
    seen.cancel_on_data = false;
    post();
    ck_assert_uint_eq(server->requests, 2);
    ck_assert_int_eq(seen.endings, 1);
}

TEST(a_call_that_awaits_its_reply_counts_as_sent)
{
    serve(&(struct canned_reply){ 0 }, 1, true);
    post();
    ck_assert(http_was_sent(seen.call));
    http_cancel(seen.call);
    ck_assert_int_eq(seen.endings, 0);
}

static const struct {
    const char *headers;
    int64_t ms;
} WAITS[] = {
    { "", 0 },
    { "Retry-After: 1.5\r\n", 1500 },
    { "retry-after: 9\r\nretry-after-ms: 250\r\n", 250 },
    { "Retry-After: -3\r\n", 0 },
    { "Retry-After: soon\r\n", 0 },
    { "Retry-After: Sun, 06 Nov 1994 08:49:37 GMT\r\n", 0 },
    { "Retry-After: Fri, 31 Dec 2100 23:59:59 GMT\r\n", INT32_MAX },
};

TEST_EACH(the_wait_that_a_server_asks_for_is_read_in_each_form, COUNT(WAITS))
{
    serve(&(struct canned_reply){ .bytes = canned_response(429, WAITS[_i].headers, "") }, 1, false);
    post();
    ck_assert_int_eq(seen.retry_after_ms, WAITS[_i].ms);
}

TEST(text_cannot_break_out_of_a_header)
{
    struct curl_slist *headers = NULL;
    ck_assert(!http_add_header(&headers, "A", "x\r\nB: y"));
    ck_assert(!http_add_header(&headers, "A", "x\n"));
    ck_assert(!http_add_header(&headers, "A: b", "x"));
    ck_assert(!http_add_header(&headers, "", "x"));
    ck_assert_ptr_null(headers);
}
