#include "common/http.h"
#include "common/loop.h"
#include "tests/unit/canned.h"
#include "tests/unit/spelling.h"
#include "workers/claude/claude.h"

#define KEY "sk-dummy-0123456789"
#define OPEN "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"
#define PING "event: ping\ndata: {}\n\n"
#define START                                                                                      \
    "event: message_start\ndata: {'message':{'usage':{'input_tokens':3}}}\n\n"                     \
    "event: content_block_start\ndata: "                                                           \
    "{'index':0,'content_block':{'type':'text','text':'Hi'}}\n\n"
#define MORE                                                                                       \
    "event: content_block_delta\ndata: {'index':0,'delta':{'type':'text_delta','text':'.'}}\n\n"
#define STOP                                                                                       \
    "event: message_delta\ndata: {'delta':{'stop_reason':'end_turn'}}\n\n"                         \
    "event: message_stop\ndata: {}\n\n"

static const struct canned *server;
static struct config *config;
static struct credentials *credentials;
static struct claude_call *call;
static struct claude_reply reply;
static struct buf message;
static int endings;
static int64_t stop_at;

static void on_usage(UNUSED void *arg, UNUSED const struct usage *so_far)
{
}

static void on_delta(UNUSED void *arg, UNUSED bool thinking, UNUSED struct str escaped)
{
    if (stop_at && now_ms() > stop_at)
        loop_stop();
}

static void on_tool(UNUSED void *arg, UNUSED const char *name)
{
}

static void on_done(UNUSED void *arg, const struct claude_reply *ended)
{
    reply = *ended;
    buf_set(&message, ended->message);
    endings++;
    loop_stop();
}

static void serve(const struct canned_reply *replies, size_t count)
{
    struct err err;
    ck_assert(http_setup(NULL, 10000, &err));
    server = canned_start(replies, count, false);
    config = config_parse(SPELL("{'anthropic':{'base_url':'%s','api_key':'" KEY "'},"
                                "'agents':{'default':{'betas':['one','two']}}}",
                                server->url),
                          &err);
    ck_assert_msg(config, "%s", err.message);
    credentials = credentials_new(config, NULL, (struct owner){ "", "ada" });
}

static void start(void)
{
    static const struct claude_handler handler = { on_usage, on_delta, on_tool, on_done };
    struct claude_request request = { .agent = config_agent(config, "default"),
                                      .messages = SPELL("{'role':'user','content':'q'}") };
    call = claude_start(config, credentials, &request, &handler, NULL);
}

static void ask(void)
{
    start();
    loop_run();
}

static void assert_failed(const char *code, enum err_class cls, const char *text)
{
    ck_assert_int_eq(reply.stop, STOP_FAILED);
    ck_assert_str_eq(reply.err.code, code);
    ck_assert_int_eq(reply.err.cls, cls);
    assert_contains(str_of(reply.err.message), text);
}

TEST(a_call_sends_its_headers_and_leaves_the_connection_for_the_next)
{
    const char *answer = canned_response(200, "Content-Type: text/event-stream\r\n", START STOP);
    serve((struct canned_reply[]){ { .bytes = answer }, { .bytes = answer } }, 2);
    ask();
    ask();
    assert_json(buf_str(&message), "{'role':'assistant','content':[{'type':'text','text':'Hi'}]}");
    assert_contains(buf_str(&server->head), "POST /v1/messages ");
    assert_contains(buf_str(&server->head), KEY "\r\n");
    assert_contains(buf_str(&server->head), "\ncontent-type: application/json\r\n");
    assert_contains(buf_str(&server->head), "\nanthropic-version: 2026-10-21\r\n");
    assert_contains(buf_str(&server->head), "\nanthropic-beta: one,two\r\n");
    assert_json(json_get(buf_str(&server->body), "messages"), "[{'role':'user','content':'q'}]");
    ck_assert_uint_eq(server->connections, 1);
}

TEST(a_whole_reply_does_not_wait_for_the_server_to_close)
{
    serve(&(struct canned_reply){ .bytes = spell(OPEN START STOP), .then_repeat = PING }, 1);
    ask();
    ck_assert_int_eq(reply.stop, STOP_ANSWER);
}

TEST(a_rejection_carries_the_wait_and_obeys_x_should_retry)
{
    serve((struct canned_reply[]){ { .bytes = canned_response(429, "retry-after: 7\r\n", "") },
                                   { .bytes = canned_response(503, "x-should-retry: false\r\n",
                                                              "<html>") } },
          2);
    ask();
    assert_failed("rate_limited", ERR_TRANSIENT, "HTTP 429");
    ck_assert_int_eq(reply.retry_after_ms, 7000);
    ask();
    assert_failed("api_error", ERR_PERMANENT, "HTTP 503");
}

TEST_EACH(a_key_that_the_api_quotes_is_redacted, 2)
{
    const char *error = "{'error':{'type':'authentication_error','message':'bad key " KEY "'}}";
    serve(&(struct canned_reply){ .bytes = _i ? canned_response(401, "", error)
                                              : spell(OPEN "event: error\ndata: %s\n\n", error) },
          1);
    ask();
    assert_failed("authentication", ERR_FATAL, "ANTHROPIC_API_KEY");
    assert_contains(str_of(reply.err.message), "bad key [redacted]");
}

TEST(an_endless_error_body_is_not_read_to_its_end)
{
    serve(&(struct canned_reply){ .bytes = "HTTP/1.1 500 Oops\r\n\r\n",
                                  .then_repeat = repeated("x", 30000) },
          1);
    ask();
    assert_failed("api_error", ERR_TRANSIENT, "HTTP 500");
}

TEST(a_dropped_stream_is_worth_a_retry_and_keeps_its_usage)
{
    serve(&(struct canned_reply){ .then_close = true,
                                  .bytes = spell(
                                      "HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n" START) },
          1);
    ask();
    assert_failed("connection", ERR_TRANSIENT, "lost");
    ck_assert_int_eq(reply.usage.input, 3);
}

TEST(an_unreachable_api_is_worth_a_retry)
{
    serve(NULL, 0);
    canned_refuse();
    ask();
    assert_failed("connection", ERR_TRANSIENT, "could not reach");
}

TEST(a_web_page_points_to_the_base_url)
{
    serve(&(struct canned_reply){ .bytes =
                                      canned_response(200, "Content-Type: text/html\r\n", "<p>") },
          1);
    ask();
    assert_failed("api_error", ERR_PERMANENT, "base_url");
}

TEST(silence_times_out)
{
    serve(&(struct canned_reply){ .bytes = spell(OPEN START) }, 1);
    config->timeouts.silence_ms = 50;
    ask();
    assert_failed("timeout", ERR_TRANSIENT, "sent nothing for 0.05 s");
}

TEST(pings_are_not_progress)
{
    serve(&(struct canned_reply){ .bytes = spell(OPEN START), .then_repeat = PING }, 1);
    config->timeouts.progress_ms = 50;
    ask();
    assert_failed("timeout", ERR_TRANSIENT, "made no progress");
}

TEST(a_reply_that_keeps_coming_outlasts_both_limits)
{
    serve(&(struct canned_reply){ .bytes = spell(OPEN START), .then_repeat = spell(MORE) }, 1);
    config->timeouts.silence_ms = config->timeouts.progress_ms = 1000;
    stop_at = now_ms() + 1300;
    ask();
    claude_cancel(call);
    ck_assert_int_eq(endings, 0);
}

TEST(a_call_cancelled_at_once_sends_nothing_and_never_ends)
{
    serve(&(struct canned_reply){ .bytes = spell(OPEN START STOP), .then_close = true }, 1);
    start();
    claude_cancel(call);
    ask();
    ck_assert_int_eq(endings, 1);
    ck_assert_uint_eq(server->requests, 1);
}
