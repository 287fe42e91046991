#include <sodium.h>

#include "common/vault/redactor.h"
#include "tests/fuzz/fuzz.h"

#define SECRET "k3y/with+odd%41\"signs"

/* Whatever stands around a secret, it goes, and the JSON stays whole. */
static void fuzz(struct str input)
{
    static struct redactor redactor;
    if (!redactor.count && sodium_init() >= 0)
        redactor_add(&redactor, str_of(SECRET));
    int half = (int)input.n / 2;
    AUTO_FREE char *text = xprintf("%.*s%s%.*s", half, input.p, SECRET, half, input.p + half);
    AUTO_BUF json = { 0 };
    AUTO_BUF spare = { 0 };
    AUTO_BUF decoded = { 0 };
    json_put_string(&json, NULL, text);
    struct str redacted = redactor_apply(&redactor, buf_str(&json), &spare);
    REQUIRE(json_check(redacted, NULL));
    json_decode(&decoded, redacted);
    REQUIRE(!str_contains(buf_str(&decoded), SECRET));
}
