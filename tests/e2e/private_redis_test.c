/* tests/e2e/private_redis_test.c: `turnq serve` with no Redis configured. */
#include "tests/e2e/stage.h"

#include <sys/stat.h>

static pid_t private_redis(void)
{
    return child_named(dispatcher(), "redis-server");
}

static void send_as_ada(const char *text)
{
    struct outcome sent = turnq("send", "--user", ADA, "--chat", "c", text);
    ck_assert_int_eq(sent.status, 0);
    assert_text(sent.out, fmt("You said: %s\n", text));
}

TEST(the_cli_finds_the_private_redis_by_itself)
{
    stage(.private_redis = true);
    ck_assert(private_redis());
    send_as_ada("Hello");
}

TEST(send_may_follow_serve_at_once)
{
    stage(.private_redis = true, .idle = true);
    struct cli serve = turnq_start("serve");
    send_as_ada("Hello");
    kill(serve.pid, SIGTERM);
    ck_assert_int_eq(cli_finish(serve).status, 0);
}

TEST(the_environment_is_config_enough)
{
    stage(.private_redis = true, .idle = true, .env = "ANTHROPIC_API_KEY=" ANTHROPIC_KEY);
    add_env(fmt("ANTHROPIC_BASE_URL=%s", standin_url()));
    write_file("turnq.json", "{\"listen\": false}");
    start_serve();
    send_as_ada("Hello");

    struct stat status;
    ck_assert_int_eq(stat(fmt("%s/.local/state/turnq", test_dir()), &status), 0);
    ck_assert_int_eq(status.st_mode & 0777, 0700);
}

TEST_EACH(chats_survive_the_end_of_serve_and_its_redis, 2)
{
    stage(.private_redis = true);
    send_as_ada("One");
    pid_t first = private_redis();
    stop(dispatcher(), _i ? SIGKILL : SIGTERM);
    await(!is_alive(first));

    start_serve();
    send_as_ada("Two");
    ck_assert_uint_eq(json_count(at(model_request(-1), "messages")), 3);
}

TEST(without_serve_the_cli_says_what_to_start)
{
    stage(.private_redis = true, .idle = true);
    struct outcome sent = turnq("send", "--user", ADA, "Hello");
    ck_assert_int_eq(sent.status, 1);
    assert_contains(sent.err, "turnq serve");
}
