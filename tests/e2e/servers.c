#include "tests/e2e/servers.h"

#include <arpa/inet.h>
#include <sys/stat.h>
#include <unistd.h>

/* A socket that is bound and does not listen keeps the port, yet lets a server bind it too. */
int reserve_port(void)
{
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert(bind(fd, (void *)&address, sizeof address) == 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    getsockname(fd, (void *)&address, &(socklen_t){ sizeof address });
    return ntohs(address.sin_port);
}

static const char *socket_of(const struct server *server)
{
    return fmt("%s/%s.sock", test_dir(), server->name);
}

static void launch(struct server *server)
{
    const char *argv[] = { "redis-server", fmt("%s/%s/conf", test_dir(), server->name),
                           server->sentinel ? "--sentinel" : NULL, NULL };
    server->pid = spawn(argv, "", fmt("%s.log", server->name), fmt("%s.log", server->name));
}

void restart_server(struct server *server)
{
    launch(server);
    tell(server, "PING");
}

static struct server *launch_new(int port, bool sentinel, const char *settings)
{
    static struct server servers[16];
    static size_t count;
    ck_assert_uint_lt(count, COUNT(servers));
    struct server *server = &servers[count];
    *server = (struct server){ fmt("r%zu", ++count), port, .sentinel = sentinel };
    const char *dir = fmt("%s/%s", test_dir(), server->name);
    ck_assert_int_eq(mkdir(dir, 0700), 0);
    write_file(fmt("%s/conf", dir),
               fmt("port %d\nbind 127.0.0.1\nunixsocket %s\ndir %s\nloglevel warning\n%s%s\n", port,
                   socket_of(server), dir,
                   sentinel ? "" : "save \"\"\nrepl-diskless-sync-delay 0\n", settings));
    signal(SIGPIPE, SIG_IGN); /* A server may hang up on redis(). */
    launch(server);
    return server;
}

struct server *start_server(const char *settings, ...)
{
    const char *lines;
    FORMAT_INTO(lines, settings);
    struct server *server = launch_new(reserve_port(), false, lines);
    tell(server, "PING");
    return server;
}

static const char *sentinel_secret;

static redisReply *try_once(const struct server *server, const char *format, va_list arguments)
{
    redisContext *link = must(redisConnectUnix(socket_of(server)));
    if (!link->err && server->sentinel && sentinel_secret)
        freeReplyObject(redisCommand(link, "AUTH %s", sentinel_secret));
    redisReply *reply = link->err ? NULL : redisvCommand(link, format, arguments);
    redisFree(link);
    return reply;
}

const redisReply *tell(const struct server *server, const char *format, ...)
{
    static redisReply **replies;
    static size_t count;
    for (int64_t since = 0;;) {
        va_list arguments;
        va_start(arguments, format);
        redisReply *reply = try_once(server, format, arguments);
        va_end(arguments);
        *ARRAY_PUSH(replies, count) = reply;
        if (reply && !str_starts(str_of(reply->str), "LOADING"))
            return reply;
        ck_assert_msg(is_alive(server->pid) && be_patient(&since), "%s does not answer %s",
                      server->name, format);
    }
}

bool info_has(const struct server *server, const char *part)
{
    return str_contains(str_of(tell(server, "INFO")->str), part);
}

void use_server(const struct server *server)
{
    const char *path = fmt("%s/redis", test_dir());
    unlink(path);
    ck_assert_int_eq(symlink(socket_of(server), path), 0);
    redis("QUIT");
}

void await_replicas(const struct server *primary, int count)
{
    use_server(primary);
    await(redis("SET probe 1")->type == REDIS_REPLY_STATUS &&
          redis("WAIT %d 200", count)->integer >= count);
}

/* The Sentinels are told of the replicas and each other, which would take seconds to find. */
static const char *sentinel_settings(const struct watched *group, const int *ports, size_t self)
{
    const char *lines = fmt("sentinel myid %040zu\nsentinel monitor main 127.0.0.1 %d 2\n"
                            "sentinel down-after-milliseconds main 1500\n"
                            "sentinel failover-timeout main 3000\n",
                            self, group->nodes[0]->port);
    for (size_t i = 0; i < 3; i++) {
        if (i > 0)
            lines =
                fmt("%ssentinel known-replica main 127.0.0.1 %d\n", lines, group->nodes[i]->port);
        if (i != self)
            lines = fmt("%ssentinel known-sentinel main 127.0.0.1 %d %040zu\n", lines, ports[i], i);
    }
    return sentinel_secret ? fmt("%srequirepass %s\n", lines, sentinel_secret) : lines;
}

struct watched start_watched(const char *node_settings, const char *sentinel_password)
{
    struct watched group = { .nodes = { start_server("%s", node_settings) } };
    const int ports[] = { reserve_port(), reserve_port(), reserve_port() };
    sentinel_secret = sentinel_password;
    for (size_t i = 1; i < 3; i++)
        group.nodes[i] =
            start_server("%s\nreplicaof 127.0.0.1 %d", node_settings, group.nodes[0]->port);
    for (size_t i = 0; i < 3; i++)
        group.sentinels[i] = launch_new(ports[i], true, sentinel_settings(&group, ports, i));
    for (size_t i = 0; i < 3; i++)
        tell(group.sentinels[i],
             "SENTINEL DEBUG info-period 300 publish-period 300 ask-period 200");
    await_settled(&group);
    return group;
}

struct server *primary_of(const struct watched *group)
{
    int votes[3] = { 0 };
    for (size_t i = 0; i < 3; i++) {
        const redisReply *named =
            tell(group->sentinels[i], "SENTINEL GET-MASTER-ADDR-BY-NAME main");
        for (size_t node = 0; named->elements == 2 && node < 3; node++)
            if (strtol(named->element[1]->str, NULL, 10) == group->nodes[node]->port &&
                ++votes[node] == 2)
                return group->nodes[node];
    }
    return NULL;
}

static bool is_settled(const struct watched *group)
{
    const struct server *primary = primary_of(group);
    for (size_t i = 0; primary && i < 3; i++)
        if (!info_has(group->sentinels[i], fmt("status=ok,address=127.0.0.1:%d", primary->port)) ||
            (group->nodes[i] != primary &&
             !info_has(group->nodes[i],
                       fmt("master_port:%d\r\nmaster_link_status:up", primary->port))))
            return false;
    return primary;
}

void await_settled(const struct watched *group)
{
    await(is_settled(group));
    await_replicas(primary_of(group), 2);
}
