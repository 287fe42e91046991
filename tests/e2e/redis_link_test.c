/* tests/e2e/redis_link_test.c: the link itself, on real servers that misbehave. */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <netdb.h>

#include "common/loop.h"
#include "common/redis/link.h"
#include "tests/e2e/servers.h"

static struct redis_address *address;
static struct redis_link *line;
static struct buf heard; /* Each call's last reply or error code, and a space. */
static size_t calls_open;
static void (*after_call)(void);

static void open_line(int port)
{
    struct err err;
    address = redis_address_parse(fmt("redis://127.0.0.1:%d", port), NULL, &err);
    line = redis_open(address, &(struct redis_options){ .patience_ms = 1 });
}

static void on_done(UNUSED void *room, redisReply *const *replies, const struct err *err)
{
    while (replies && replies[1])
        replies++;
    buf_addf(&heard, "%s ", replies ? fmt("%lld", (*replies)->integer) : err->code);
    calls_open--;
    void (*next)(void) = after_call;
    after_call = NULL;
    if (next)
        next();
}

static struct redis_call *send_command(const char *name, int64_t replicas)
{
    struct redis_request request = { .replicas = replicas };
    void *room;
    REDIS_ADD(&request, str_of(name), str_of("n"));
    calls_open++;
    return redis_start(line, &request, on_done, 3, &room);
}

static void count_once(void)
{
    send_command("INCR", 0);
}

static void assert_heard(const char *expected)
{
    while (calls_open)
        ck_assert_msg(event_base_loop(loop_base(), EVLOOP_ONCE) == 0, "a call is never answered");
    assert_text(buf_str(&heard), expected);
    buf_cut(&heard, 0);
}

TEST(a_refusal_or_a_cancel_leaves_the_other_calls_in_order)
{
    open_line(start_server("%s", "")->port);
    count_once();
    send_command("LLEN", 0);
    redis_cancel(send_command("INCR", 0));
    calls_open--;
    count_once();
    assert_heard("1 WRONGTYPE 3 ");
}

TEST(a_call_whose_reply_is_lost_is_sent_again)
{
    struct proxy *proxy = start_proxy(&start_server("%s", "")->port, 1);
    open_line(proxy->ports[0]);
    count_once();
    assert_heard("1 ");
    proxy->drops = 1;
    count_once();
    assert_heard("3 ");
}

TEST(a_silent_connection_is_given_up_for_a_new_one)
{
    struct server *first = start_server("%s", ""), *second = start_server("%s", "");
    struct proxy *proxy = start_proxy(&first->port, 1);
    open_line(proxy->ports[0]);
    count_once();
    assert_heard("1 ");
    tell(second, "SET n 10");
    proxy->targets[0] = second->port;
    kill(first->pid, SIGSTOP);
    count_once();
    assert_heard("11 ");
}

static int first_port; /* If set, every name has one more address, before its own: this port. */

int getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
                struct addrinfo **pai)
{
    __typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    if (first_port && real(name, fmt("%d", first_port), req, pai) == 0)
        pai = &(*pai)->ai_next;
    return real(name, service, req, pai);
}

/* With its backlog full, a listener ignores whoever else calls. */
static int deaf_port(void)
{
    struct sockaddr_in place = { .sin_family = AF_INET,
                                 .sin_port = htons((uint16_t)reserve_port()),
                                 .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    ck_assert(bind(listener, (void *)&place, sizeof place) == 0 && listen(listener, 0) == 0);
    ck_assert(connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&place, sizeof place) == 0);
    return ntohs(place.sin_port);
}

TEST_EACH(an_address_that_refuses_or_is_silent_gives_way_to_the_next, 2)
{
    open_line(start_server("%s", "")->port);
    first_port = _i ? deaf_port() : reserve_port();
    count_once();
    assert_heard("1 ");
}

TEST(a_call_started_while_others_fail_gets_its_own_try)
{
    open_line(reserve_port());
    after_call = count_once;
    count_once();
    count_once();
    assert_heard("redis_unavailable redis_unavailable redis_unavailable ");
}

TEST(calls_sent_together_share_one_wait_for_the_replicas)
{
    struct server *primary = start_server("%s", "");
    struct server *replica = start_server("replicaof 127.0.0.1 %d", primary->port);
    await_replicas(primary, 1);
    tell(primary, "CONFIG RESETSTAT");
    open_line(primary->port);
    send_command("INCR", 1);
    count_once();
    send_command("INCR", 1);
    assert_heard("1 2 1 ");
    ck_assert(str_contains(str_of(tell(primary, "INFO commandstats")->str), "_wait:calls=1,"));

    kill(replica->pid, SIGSTOP);
    after_call = count_once; /* It is started while the wait is under way. */
    count_once();
    send_command("INCR", 1);
    assert_heard("4 0 6 ");
}
