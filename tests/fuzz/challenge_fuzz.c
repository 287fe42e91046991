#include "common/oauth/rules.h"
#include "tests/fuzz/fuzz.h"

static void fuzz(struct str input)
{
    AUTO_FREE char *header = xprintf("%.*s", STR_ARG(input));
    AUTO_FREE char *scope = challenge_param(header, "scope");
    REQUIRE(!scope || (strlen(scope) < strlen(header) && strcasestr(header, "bearer")));

    AUTO_BUF scopes = { 0 };
    scopes_add(&scopes, scope);
    REQUIRE(!scopes.n || !strpbrk(scopes.p, "\"\\\r\n"));
}
