/* tests/e2e/redis_access_test.c: ways into a Redis: users, databases, sockets and TLS. */
#include "tests/e2e/servers.h"

static void use_url(const char *url)
{
    reconfigure(fmt("{'redis':'%s'}", url));
}

static void assert_serves(const char *url)
{
    use_url(url);
    start_serve();
    run_turn(.chat = "c", .script = calls("{'call':'write'}"));
    assert_contains(turnq("send", "--user", BOB, "Hi").out, "You said: Hi");
    assert_lacks(serve_log(), "lost Redis");
}

static void assert_refused(const char *url, const char *cause)
{
    use_url(url);
    struct outcome serve = turnq("serve");
    ck_assert_int_ne(serve.status, 0);
    assert_contains(serve.err, cause);
    assert_lacks(serve.err, "hush");
}

static struct server *own_server(const char *settings)
{
    stage(.idle = true);
    struct server *server = start_server("%s", settings);
    use_server(server);
    return server;
}

/* With the very rights that the manual gives it. */
static void add_documented_user(const char *name, const char *password)
{
    AUTO_FREE char *manual = must(realpath("docs/redis.md", NULL));
    const char *opening = fmt("\nACL SETUSER %s on >PASSWORD ", name);
    const char *line = strstr(read_file(manual).p, opening);
    ck_assert_ptr_nonnull(line);
    line += strlen(opening);
    const char *command = fmt("ACL SETUSER %s on >%%s %.*s", name, (int)strcspn(line, "\n"), line);
    assert_text(str_of(redis(command, password)->str), "OK");
}

TEST(the_documented_acls_are_enough_and_reach_nothing_else)
{
    struct server *server = own_server("");
    add_documented_user("turnq", "p@ss/w?rd:");
    add_documented_user("producer", "other");
    redis("AUTH producer other");
    reconfigure("{'turn_ttl_ms':1500,'chat_ttl_ms':1500,"
                "'agents':{'default':{'require_approval':['put']}}}");
    assert_serves(fmt("redis://turnq:p%%40ss%%2Fw%%3Frd:@127.0.0.1:%d", server->port));

    const char *asking = enqueue(.chat = "c", .script = calls("{'call':'put'}"));
    const char *item = text_at(await_state(asking, "needs_action"), "pending.0.id").p;
    fcall("answer", asking, fmt("{\"id\":\"%s\",\"action\":\"approve\"}", item));
    await_state(asking, "completed");
    const char *held = enqueue(.chat = "c", .script = "[{'content':['Hm.',{'gate':'held'}]}]");
    await_event(held, "text");
    assert_contains(fcall("cancel", held, NULL), "cancelled");
    assert_contains(fcall("retry", held, NULL), "queued");
    open_gate("held");
    await(tell(server, "EXISTS " KEY ":results " KEY ":turn:%s", held)->integer == 1);
    ck_assert_int_eq(stop(dispatcher(), SIGTERM), 0);
    ck_assert_uint_eq(tell(server, "ACL LOG")->elements, 0);

    for (int i = 0; i < 2; i++) {
        const char *forbidden[] = { "GET other", "HGETALL turnq:{default2}", "KEYS *",
                                    "FLUSHALL",  "FUNCTION FLUSH",           "CONFIG GET dir" };
        for (size_t j = 0; j < COUNT(forbidden); j++)
            assert_starts(str_of(redis(forbidden[j])->str), "NOPERM");
        assert_text(str_of(redis("AUTH turnq p@ss/w?rd:")->str), "OK");
    }
}

TEST(a_password_is_sent_and_a_wrong_or_missing_one_is_named)
{
    struct server *server = own_server("");
    redis("CONFIG SET requirepass hush-right");
    assert_refused(fmt("redis://127.0.0.1:%d", server->port), "it asks for a password");
    assert_refused(fmt("redis://:hush-wrong@127.0.0.1:%d", server->port), "WRONGPASS");
    assert_serves(fmt("redis://:hush-right@127.0.0.1:%d", server->port));
}

TEST_EACH(all_keys_go_in_the_database_that_the_url_names, 2)
{
    struct server *server = own_server("");
    redis("SELECT 3");
    assert_refused(fmt("redis://127.0.0.1:%d/99", server->port), "DB index is out of range");
    assert_serves(_i ? fmt("redis://localhost:%d/3", server->port)
                     : fmt("unix://%s/%s.sock?db=3", test_dir(), server->name));
    ck_assert(info_has(server, "db3:") && !info_has(server, "db0:"));
}

TEST(only_a_policy_that_could_evict_a_turn_is_refused)
{
    struct server *server = own_server("maxmemory 1gb\nmaxmemory-policy allkeys-random");
    const char *url = fmt("redis://127.0.0.1:%d", server->port);
    assert_refused(url, "allkeys-random; set it to noeviction");
    redis("CONFIG SET maxmemory-policy volatile-lru");
    assert_serves(url);
    ck_assert(info_has(server, "expires=0,"));
}

TEST(an_idle_connection_that_redis_closes_is_no_outage)
{
    stage(.tcp = true);
    run_turn();
    const char *line = strstr(redis("CLIENT LIST")->str, "\n");
    long newest = 0;
    for (; line && line[1]; line = strchr(line + 1, '\n'))
        newest = strtol(line + strlen("\nid="), NULL, 10);
    ck_assert_int_eq(redis("CLIENT KILL ID %ld", newest)->integer, 1); /* The worker's. */
    run_turn();
    assert_lacks(serve_log(), "\"process\":\"worker\",\"message\":\"lost Redis");
}

/* Makes NAME.pem and NAME.key, signed by ISSUER or else by itself. */
static void make_certificate(const char *name, const char *issuer)
{
    const char *command =
        fmt("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "
            "-subj /CN=%s -keyout %s.key -out %s.pem %s",
            name, name, name,
            issuer ? fmt("-CA %s.pem -CAkey %s.key -addext basicConstraints=CA:false "
                         "-addext subjectAltName=DNS:localhost",
                         issuer, issuer)
                   : "");
    const char *argv[] = { "sh", "-c", command, NULL };
    ck_assert_int_eq(await_exit(spawn(argv, "", "openssl.log", "openssl.log")), 0);
}

/* Gives the TLS port. The certificate is for localhost. */
static int start_tls(const char *demands_certificate)
{
    int port = reserve_port();
    const char *dir = test_dir();
    make_certificate("ca", NULL);
    make_certificate("stranger", NULL);
    make_certificate("server", "ca");
    make_certificate("client", "ca");
    own_server(fmt("tls-port %d\ntls-cert-file %s/server.pem\ntls-key-file %s/server.key\n"
                   "tls-ca-cert-file %s/ca.pem\ntls-auth-clients %s",
                   port, dir, dir, dir, demands_certificate));
    return port;
}

TEST(tls_is_verified_against_the_roots_and_the_name)
{
    int port = start_tls("no");
    assert_refused(fmt("rediss://localhost:%d", port), "its certificate is refused");
    assert_refused(fmt("rediss://localhost:%d?ca_file=stranger.pem", port),
                   "its certificate is refused");
    assert_refused(fmt("rediss://127.0.0.1:%d?ca_file=ca.pem", port), "IP address mismatch");
    assert_refused(fmt("rediss://localhost:%d?ca_file=missing.pem", port), "from ca_file");

    reconfigure("{'ca_file':'ca.pem'}");
    assert_serves(fmt("rediss://localhost:%d", port));
}

TEST(tls_to_a_plain_port_is_named_as_the_likely_cause)
{
    use_url(fmt("rediss://localhost:%d", own_server("")->port));
    assert_contains(turnq("status").err, "is that its TLS port?");
}

TEST(a_certificate_for_another_name_is_refused)
{
    int port = start_tls("no");
    redis("CONFIG SET tls-cert-file %s/ca.pem tls-key-file %s/ca.key", test_dir(), test_dir());
    assert_refused(fmt("rediss://localhost:%d?ca_file=ca.pem", port), "hostname mismatch");
}

TEST(a_client_certificate_is_shown_and_a_wrong_or_missing_one_is_named)
{
    const char *url = fmt("rediss://localhost:%d?ca_file=ca.pem", start_tls("yes"));
    assert_refused(url, "certificate required; check cert_file");
    assert_refused(fmt("%s&cert_file=stranger.pem&key_file=stranger.key", url), "check cert_file");
    assert_refused(fmt("%s&cert_file=client.pem&key_file=server.key", url), "and its key");
    assert_serves(fmt("%s&cert_file=client.pem&key_file=client.key", url));
}

TEST(a_large_turn_crosses_tls_and_survives_a_broken_connection)
{
    use_url(fmt("rediss://localhost:%d?ca_file=ca.pem", start_tls("no")));
    start_serve();
    const char *id = enqueue(.chat = "c", .message = fmt("%1000000s", "Long"),
                             .script = calls("{'call':'write','input':{'gate':'held'}}"));
    await_gate("held", 1);
    redis("CLIENT KILL TYPE normal");
    open_gate("held");
    struct str turn = await_state(id, "completed");
    ck_assert_uint_gt(turn.n, 1000000);
    ck_assert_int_eq(int_at(turn, "attempts"), 1);
}
