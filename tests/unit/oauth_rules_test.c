/* tests/unit/oauth_rules_test.c: addresses here are only parsed and judged; nothing connects. */
#include <event2/util.h>

#include "common/oauth/rules.h"
#include "tests/test.h"

static void assert_public(const char *addresses, bool expected)
{
    AUTO_FREE char *copy = xstrdup(addresses);
    for (char *rest = copy, *text; (text = strsep(&rest, " "));) {
        struct sockaddr_storage address;
        int size = sizeof address;
        ck_assert_int_eq(evutil_parse_sockaddr_port(text, (void *)&address, &size), 0);
        ck_assert_msg(address_is_public((void *)&address) == expected, "%s", text);
    }
}

TEST(only_addresses_of_the_open_internet_are_public)
{
    assert_public("0.0.0.0 0.1.2.3 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 "
                  "169.254.0.0 169.254.255.255 172.16.0.0 172.31.255.255 192.0.0.1 192.168.1.1 "
                  "198.19.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fc00::1 fdff::1 ff02::1 "
                  "::ffff:127.0.0.1 ::ffff:169.254.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 "
                  "2002:a00:1::1 2001::1 2001:db8::1",
                  false);
    assert_public("9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 169.253.255.255 169.255.0.0 "
                  "172.15.255.255 172.32.0.0 192.169.0.0 223.255.255.255 2001:200::1 2a00::1 "
                  "::ffff:11.0.0.0 64:ff9b::11.0.0.0",
                  true);
    ck_assert(!address_is_public(&(struct sockaddr){ .sa_family = AF_UNIX }));
}

TEST(a_resource_covers_its_own_origin_and_path)
{
    const char *url = "https://mcp.example.com/a/mcp?key=1";
    ck_assert(resource_covers("https://mcp.example.com/a/mcp", url));
    ck_assert(resource_covers("HTTPS://MCP.example.com:443/a/", url));
    ck_assert(resource_covers("https://mcp.example.com", url));
    const char *others[] = { "https://mcp.example.com/a/m",
                             "https://mcp.example.com/a/mcp/b",
                             "http://mcp.example.com",
                             "https://mcp.example.com:444",
                             "https://mcp.example.com@example.org",
                             "mcp.example.com",
                             "",
                             NULL };
    for (size_t i = 0; i < COUNT(others); i++)
        ck_assert_msg(!resource_covers(others[i], url), "%s", others[i]);
}

static const char *const challenges[][2] = {
    { "Bearer scope=\"a b\"", "a b" },
    { "bearer error=x,SCOPE = a", "a" },
    { "Basic scope=\"no\", Bearer realm=\"scope=\\\"no\\\", x\", scope=\"y\\es\"", "yes" },
    { "Negotiate abc==, Bearer scope=\"\"", "" },
    { "Bearer scope=\"open\\", "open\\" },
    { "Bearer realm=x, DPoP scope=no", NULL },
    { "Bearer my_scope=no, =, scope", NULL },
    { NULL, NULL },
};

TEST_EACH(a_parameter_is_read_from_the_bearer_challenge_alone, COUNT(challenges))
{
    AUTO_FREE char *scope = challenge_param(challenges[_i][0], "scope");
    ck_assert_pstr_eq(scope, challenges[_i][1]);
}

TEST(scopes_are_a_bounded_set)
{
    AUTO_BUF scopes = { 0 };
    scopes_add(&scopes, "read:all  write");
    scopes_add(&scopes, NULL);
    scopes_add(&scopes, "write read new\nline \"quoted\" é");
    assert_text(buf_str(&scopes), "read:all write read");
    AUTO_FREE char *huge = xprintf("%0*d last", MOST_SCOPE_BYTES, 0);
    scopes_add(&scopes, huge);
    assert_text(buf_str(&scopes), "read:all write read last");
}
