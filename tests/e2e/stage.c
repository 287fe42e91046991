/* tests/e2e/stage.c: sets the stage up, and checks it when the test is over. */
#include "tests/e2e/stage.h"

#include <arpa/inet.h>
#include <json-c/json_object.h>
#include <json-c/json_object_iterator.h>
#include <json-c/json_tokener.h>
#include <sys/wait.h>
#include <unistd.h>

static struct setup setup;
static struct json_object *config;
static pid_t dispatchers[64], redis_pid;
static size_t dispatcher_count;
static int redis_port;
static redisContext *link_to_redis;
static redisReply **replies;
static size_t reply_count;

static void merge(struct json_object *into, struct json_object *changes)
{
    struct json_object_iterator each = json_object_iter_begin(changes);
    struct json_object_iterator end = json_object_iter_end(changes);
    for (; !json_object_iter_equal(&each, &end); json_object_iter_next(&each)) {
        const char *key = json_object_iter_peek_name(&each);
        struct json_object *value = json_object_iter_peek_value(&each);
        struct json_object *old = json_object_object_get(into, key);
        if (!value)
            json_object_object_del(into, key);
        else if (json_object_is_type(value, json_type_object) &&
                 json_object_is_type(old, json_type_object))
            merge(old, value);
        else
            json_object_object_add(into, key, json_object_get(value));
    }
}

void reconfigure(const char *changes)
{
    struct json_object *parsed = json_tokener_parse(requote(changes));
    ck_assert_msg(parsed, "not JSON: %s", changes);
    merge(config, parsed);
    json_object_put(parsed);
    write_file("turnq.json", json_object_to_json_string(config));
}

static int free_port(void)
{
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert(bind(fd, (void *)&address, size) == 0);
    getsockname(fd, (void *)&address, &size);
    close(fd);
    return ntohs(address.sin_port);
}

const char *redis_url(void)
{
    return setup.tcp ? fmt("redis://127.0.0.1:%d", redis_port) : fmt("unix://%s/redis", test_dir());
}

/* NULL if Redis is away or still loading. */
static const redisReply *try_redis(const char *format, va_list arguments)
{
    if (!link_to_redis)
        link_to_redis = must(redisConnectUnix(fmt("%s/redis", test_dir())));
    redisReply *reply = link_to_redis->err ? NULL : redisvCommand(link_to_redis, format, arguments);
    if (!reply) {
        redisFree(link_to_redis);
        link_to_redis = NULL;
        return NULL;
    }
    *ARRAY_PUSH(replies, reply_count) = reply;
    return reply->type == REDIS_REPLY_ERROR && strncmp(reply->str, "LOADING", 7) == 0 ? NULL
                                                                                      : reply;
}

const redisReply *redis(const char *format, ...)
{
    for (int64_t since = 0;;) {
        va_list arguments;
        va_start(arguments, format);
        const redisReply *reply = try_redis(format, arguments);
        va_end(arguments);
        if (reply)
            return reply;
        ck_assert_msg(be_patient(&since), "Redis does not answer %s", format);
    }
}

void start_redis(void)
{
    const char *settings = fmt("port %d\nbind 127.0.0.1\nunixsocket redis\nsave \"\"\n"
                               "appendonly %s\nappendfsync always\n",
                               redis_port, setup.aof ? "yes" : "no");
    redis_pid =
        spawn((const char *[]){ "redis-server", "-", 0 }, settings, "redis.out", "redis.log");
    redis("PING");
}

pid_t redis_process(void)
{
    return redis_pid;
}

static struct str live_hosts(void)
{
    struct str stats = setup.private_redis ? turnq("status", "--json").out : fcall("stats", 0, 0);
    return json_check(stats, NULL) ? at(str_trim(stats), "hosts") : NO_STR;
}

static bool has_joined(pid_t serve)
{
    ck_assert_msg(is_alive(serve), "turnq serve has exited");
    JSON_EACH(host, live_hosts())
        if (int_at(host.value, "pid") == serve)
            return template_of(serve) != 0;
    return false;
}

pid_t start_serve(void)
{
    const char *argv[] = { BUILD_DIR "/turnq", "serve", 0 };
    ck_assert_uint_lt(dispatcher_count, COUNT(dispatchers));
    pid_t serve = dispatchers[dispatcher_count++] = spawn(argv, "", "serve.log", "serve.log");
    await(has_joined(serve));
    return serve;
}

pid_t dispatcher(void)
{
    ck_assert_uint_gt(dispatcher_count, 0);
    return dispatchers[dispatcher_count - 1];
}

pid_t template_of(pid_t dispatcher)
{
    return child_named(dispatcher, "turnq-template");
}

pid_t worker_of(pid_t dispatcher, size_t nth)
{
    return child_of(template_of(dispatcher), nth);
}

size_t count_workers(pid_t dispatcher)
{
    size_t count = 0;
    for (pid_t template = template_of(dispatcher); child_of(template, count);)
        count++;
    return count;
}

struct str serve_log(void)
{
    return read_file("serve.log");
}

/* Dispatchers are let finish, since a leak is reported only at exit. */
static void stage_end(void)
{
    check_rejections();
    open_gate("*");
    if (redis_pid && waitpid(redis_pid, NULL, WNOHANG) == 0)
        kill(redis_pid, SIGCONT);
    for (size_t i = 0; i < dispatcher_count; i++) {
        if (waitpid(dispatchers[i], NULL, WNOHANG) != 0)
            continue;
        kill(dispatchers[i], SIGCONT);
        stop(dispatchers[i], SIGTERM);
    }
    assert_no_sanitizer_report(serve_log());
    assert_no_sanitizer_report(read_file("standin.log"));
}

void stage_start(struct setup wanted)
{
    setup = wanted;
    signal(SIGPIPE, SIG_IGN);
    start_standin(setup.standin);
    test_at_end(stage_end);
    add_env(fmt("STANDIN=%s", standin_url()));
    for (char *rest = (char *)keep(str_of(setup.env)).p; rest && *rest;)
        add_env(strsep(&rest, " "));

    config = json_object_new_object();
    reconfigure(fmt("{'listen':false,'state_dir':'%s/state',"
                    "'anthropic':{'base_url':'${STANDIN}','api_key':'" ANTHROPIC_KEY "'},"
                    "'mcpServers':{'main':{'url':'${STANDIN}/mcp/main'}}}",
                    test_dir()));
    if (!setup.private_redis) {
        redis_port = setup.tcp ? free_port() : 0;
        start_redis();
        reconfigure(fmt("{'redis':'%s'}", redis_url()));
    }
    if (setup.config)
        reconfigure(setup.config);
    if (!setup.idle)
        start_serve();
}
