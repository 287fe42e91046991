#include "common/redis/address.h"
#include "tests/test.h"

static void describe(struct buf *out, const struct redis_address *address)
{
    const char *parts[][2] = { { "primary", address->primary },
                               { "user", address->user },
                               { "password", address->password },
                               { "db", address->database },
                               { "sentinel_user", address->sentinel_user },
                               { "sentinel_password", address->sentinel_password } };
    for (size_t i = 0; i < address->node_count; i++)
        buf_addf(out, "%s%s %d", i ? ", " : "", address->nodes[i].host, address->nodes[i].port);
    for (size_t i = 0; i < COUNT(parts); i++)
        if (parts[i][1])
            buf_addf(out, " %s=%s", parts[i][0], parts[i][1]);
    buf_adds(out, address->tls ? " tls" : "");
}

static const char *const good[][2] = {
    { "redis://h", "h 6379" },
    { "redis://h:1/", "h 1" },
    { "redis://h:65535/15", "h 65535 db=15" },
    { "redis://h?db=2", "h 6379 db=2" },
    { "redis://h/1?db=2", "h 6379 db=1" },
    { "redis://[::1]", "::1 6379" },
    { "redis://[fe80::1]:7,b,c:9", "fe80::1 7, b 6379, c 9" },
    { "redis://:secret@h", "h 6379 password=secret" },
    { "redis://secret@h", "h 6379 password=secret" },
    { "redis://ada:@h", "h 6379 user=ada" },
    { "redis://a%3Ada:p:+@%2F%3F%25,@h", "h 6379 user=a:da password=p:+@/?%," },
    { "rediss://h:6380", "h 6380 tls" },
    { "redis+sentinel://a,b:1/main", "a 26379, b 1 primary=main" },
    { "rediss+sentinel://u:p@a/my%2Fmain/4?sentinel_user=s&sentinel_password=t%26",
      "a 26379 primary=my/main user=u password=p db=4 sentinel_user=s sentinel_password=t& tls" },
    { "unix:///run/redis.sock", "/run/redis.sock 0" },
    { "unix://u:p@/run/a%20b@c?db=3", "/run/a b@c 0 user=u password=p db=3" },
};

TEST_EACH(each_form_of_url_is_taken_apart, COUNT(good))
{
    struct err err;
    AUTO_BUF seen = { 0 };
    struct redis_address *address = redis_address_parse(good[_i][0], NULL, &err);
    ck_assert_msg(address, "%s: %s", good[_i][0], err.message);
    describe(&seen, address);
    assert_text(buf_str(&seen), good[_i][1]);
    redis_address_free(address);
}

static const char *const bad[][2] = {
    { "", "must start with" },
    { "h:6379", "must start with" },
    { "http://:hush@h", "must start with" },
    { "redis:h", "must start with" },
    { "redis://", "expected HOST" },
    { "redis://a,,b", "expected HOST" },
    { "redis://h:0", "expected HOST" },
    { "redis://h:65536", "expected HOST" },
    { "redis://h:", "expected HOST" },
    { "redis://h ", "expected HOST" },
    { "redis://::1", "[IPV6]" },
    { "redis://[::1", "[IPV6]" },
    { "redis://[::1]x", "[IPV6]" },
    { "redis://:hush/hush@h", "percent-encode" },
    { "redis://ada:12?hush=hush@h", "percent-encode" },
    { "redis://:hush%00@h", "%00" },
    { "redis://h/first", "must be a number" },
    { "redis://h?db=-1", "must be a number" },
    { "redis://h?timeout=5", "no option \"timeout\"" },
    { "redis://h?ca_file=roots.pem", "no option \"ca_file\"" },
    { "redis://h?db", "NAME=VALUE" },
    { "rediss://h?ca_file=/dev/null", "from ca_file" },
    { "rediss://h?cert_file=/dev/null", "from cert_file" },
    { "rediss://h?key_file=/dev/null", "needs a cert_file" },
    { "redis+sentinel://h", "/PRIMARY" },
    { "unix://relative/path", "absolute" },
    { "unix:///", "absolute" },
};

TEST_EACH(a_bad_url_is_refused_with_its_cause_and_without_its_password, COUNT(bad))
{
    struct err err;
    ck_assert_msg(!redis_address_parse(bad[_i][0], NULL, &err), "%s is accepted", bad[_i][0]);
    ck_assert(err_is(&err, "config"));
    assert_contains(str_of(err.message), bad[_i][1]);
    ck_assert(!strstr(err.message, "hush"));
}

TEST_EACH(a_socket_path_may_have_107_bytes, 2)
{
    struct err err;
    AUTO_FREE char *url = xprintf("unix:///%0*d", 106 + _i, 0);
    struct redis_address *address = redis_address_parse(url, NULL, &err);
    ck_assert_int_eq(address == NULL, _i);
    redis_address_free(address);
}

TEST(a_node_that_redis_names_may_lack_a_host_or_brackets)
{
    static const char *const hosts[][2] = { { ":7000", "" }, { "::1:7000", "::1" } };
    for (size_t i = 0; i < COUNT(hosts); i++) {
        struct redis_node node;
        ck_assert(redis_node_parse(str_of(hosts[i][0]), 0, &node));
        ck_assert_str_eq(node.host, hosts[i][1]);
        ck_assert_int_eq(node.port, 7000);
        free(node.host);
    }
}
