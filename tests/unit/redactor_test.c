#include "common/vault/guess.h"
#include "tests/unit/spelling.h"

static struct redactor redactor;

static struct str clean(struct str json)
{
    static struct buf spare;
    struct str result = redactor_apply(&redactor, json, &spare);
    ck_assert(json_check(result, NULL));
    return result;
}

static const struct {
    const char *secret, *given, *expected;
} cases[] = {
    { "s3cret", "{'s3cret':['a s3cret, s3crets3cret']}",
      "{'[redacted]':['a [redacted], [redacted][redacted]']}" },
    { "a/b+c=", "'a\\/b\\u002Bc='", "'[redacted]'" },
    { "a/b+c=", "'?key=a%2Fb%2bc%3D&'", "'?key=[redacted]&'" },
    { "pa\"ss", "'pa\\'ss'", "'[redacted]'" },
    { "pa\"ss", "'{\\'k\\':\\'pa\\\\\\'ss\\'}'", "'{\\'k\\':\\'[redacted]\\'}'" },
    { "back\\slash", "'back\\\\slash'", "'[redacted]'" },
    { "line\nbreak", "'line\\nbreak'", "'[redacted]'" },
    { "cl\xc3\xa9\xf0\x9f\x94\x91", "'cl\\u00e9\\ud83d\\udd11'", "'[redacted]'" },
    { "$dollar", "'%24dollar or $dollar'", "'[redacted] or [redacted]'" },
    { "sig=a%253D", "'sig=a%253D or sig%3Da%25253D'", "'[redacted] or [redacted]'" },
    { "end\\\nof", "'end\\\\\\nof'", "'[redacted]'" },
    { "two words", "'?q=two+words'", "'?q=[redacted]'" },
    { "123456", "{'pin':123456,'n':1}", "{'pin':'[redacted]','n':1}" },
    { "name", "'a\\name'", "'a\\name'" }, /* That is a line break and "ame". */
    { "abc", "'abc'", "'abc'" },
    { "s3cret", "'s3cre'", "'s3cre'" },
};

TEST_EACH(a_secret_is_found_in_any_spelling_and_the_json_stays_valid, COUNT(cases))
{
    redactor_add(&redactor, str_of(cases[_i].secret));
    assert_json(clean(SPELL("%s", cases[_i].given)), "%s", cases[_i].expected);
}

TEST_EACH(a_secret_that_holds_another_goes_whole, 2)
{
    static const char *const secrets[] = { "user", "user:password" };
    redactor_add(&redactor, str_of(secrets[_i]));
    redactor_add(&redactor, str_of(secrets[!_i]));
    assert_json(clean(SPELL("'user:password user'")), "'[redacted] [redacted]'");
}

TEST(a_value_without_secrets_is_not_copied)
{
    struct str value = SPELL("'nothing here'");
    redactor_add(&redactor, str_of("s3cret"));
    ck_assert_ptr_eq(clean(value).p, value.p);
}

TEST(past_its_limit_it_forgets_the_one_unused_longest)
{
    for (int i = 0; i < 3000; i++) {
        redactor_add(&redactor, str_of("in-use"));
        redactor_add(&redactor, SPELL("token-%04d", i));
    }
    assert_json(clean(SPELL("'in-use token-1976 token-1977 token-2999'")),
                "'[redacted] token-1976 [redacted] [redacted]'");
    redactor_clear(&redactor);
    assert_json(clean(SPELL("'in-use'")), "'in-use'");
}

static const struct {
    const char *text, *echo, *expected;
} guesses[] = {
    { "https://host/mcp?a=ordinary&Token=ab%2Fcdefgh", "'ordinary ab/cdefgh'",
      "'ordinary [redacted]'" },
    { "https://someuser:p@ssw0rd@host/", "'someuser p@ssw0rd'", "'someuser [redacted]'" },
    { "--api-key=abcdefgh", "'abcdefgh'", "'[redacted]'" },
    { "Authorization: Bearer abcdefgh", "'Bearer abcdefgh'", "'Bearer [redacted]'" },
    { "https://auth.example.com:8443/a@b?key=short&token=", "'auth.example.com:8443/a short'",
      "'auth.example.com:8443/a short'" },
};

TEST_EACH(a_credential_inside_a_setting_is_guessed_and_the_rest_is_left, COUNT(guesses))
{
    guess_inside(&redactor, guesses[_i].text);
    assert_json(clean(SPELL("%s", guesses[_i].echo)), "%s", guesses[_i].expected);
}
