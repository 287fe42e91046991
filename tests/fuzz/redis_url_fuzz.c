#include <event2/http.h>
#include <sys/un.h>

#include "common/redis/address.h"
#include "tests/fuzz/fuzz.h"

static void check_url(const char *url)
{
    struct err err = { 0 };
    struct redis_address *address = redis_address_parse(url, NULL, &err);
    REQUIRE(address ? address->node_count > 0 : err_is(&err, "config"));
    for (size_t i = 0; address && i < address->node_count; i++) {
        const struct redis_node *node = &address->nodes[i];
        bool is_socket = str_starts(str_of(url), "unix:");
        REQUIRE(*node->host && node->port < 65536 && (node->port == 0) == is_socket);
        REQUIRE(!is_socket || strlen(node->host) < sizeof((struct sockaddr_un *)0)->sun_path);
    }
    redis_address_free(address);
}

/* Any text, once encoded, is a password and nothing else. */
static void check_as_password(const char *text)
{
    struct err err;
    AUTO_FREE char *encoded = evhttp_uriencode(text, -1, 0);
    AUTO_FREE char *url = xprintf("redis://u:%s@h", encoded);
    struct redis_address *address = redis_address_parse(url, NULL, &err);
    REQUIRE(address && address->node_count == 1 && strcmp(address->nodes[0].host, "h") == 0);
    REQUIRE(str_eq(str_of(address->password), str_of(text)));
    redis_address_free(address);
}

static void fuzz(struct str input)
{
    AUTO_FREE char *text = xprintf("%.*s", STR_ARG(input));
    if (!str_starts(input, "rediss")) /* The same parser, which then opens the files named. */
        check_url(text);
    check_as_password(text);
}
