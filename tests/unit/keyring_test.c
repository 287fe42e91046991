#include <sodium.h>
#include <stdio.h>

#include "common/vault/keyring.h"
#include "tests/unit/spelling.h"

static struct err err;

static struct keyring *ring_of(const char *holder, const char *digit, const char *previous_digit)
{
    struct config config = { .master_key = repeated(digit, 64) };
    config.previous_master_key = previous_digit ? repeated(previous_digit, 64) : NULL;
    struct keyring *master = keyring_load(&config, &err), *derived = keyring_derive(master, holder);
    keyring_free(master);
    return derived;
}

static char *seal(const struct keyring *ring, const char *value)
{
    return keyring_seal(ring, keyring_newest(ring), "ada", "token", str_of(value));
}

/* The value, or else the error's code. */
static struct str opened(const struct keyring *ring, const char *holder, const char *name,
                         struct str sealed)
{
    char *value = keyring_open(ring, holder, name, sealed, &err);
    struct str result = SPELL("%s", value ? value : err.code);
    sodium_free(value);
    return result;
}

TEST(a_sealed_value_opens_only_under_its_key_holder_and_name)
{
    struct keyring *adas = ring_of("ada", "1", NULL);
    AUTO_FREE char *sealed = seal(adas, "value"), *again = seal(adas, "value");
    ck_assert(str_starts(str_of(sealed), keyring_newest(adas)));
    ck_assert_str_ne(sealed, again);
    assert_text(opened(adas, "ada", "token", str_of(sealed)), "value");
    assert_text(opened(adas, "ada", "other", str_of(sealed)), "broken_secret");
    assert_text(opened(adas, "bob", "token", str_of(sealed)), "broken_secret");
    assert_text(opened(ring_of("bob", "1", NULL), "ada", "token", str_of(sealed)), "broken_secret");
    assert_text(opened(ring_of("ada", "2", NULL), "ada", "token", str_of(sealed)), "wrong_key");
    assert_text(opened(ring_of("ada", "2", "1"), "ada", "token", str_of(sealed)), "value");
}

TEST(no_cut_or_changed_byte_opens)
{
    struct keyring *ring = ring_of("ada", "1", NULL);
    AUTO_FREE char *sealed = seal(ring, "value");
    for (size_t i = 0; sealed[i]; i++) {
        ck_assert(!keyring_open(ring, "ada", "token", (struct str){ sealed, i }, &err));
        sealed[i] ^= 1;
        ck_assert(i == KEY_ID_SIZE - 1 || /* The colon. */
                  !keyring_open(ring, "ada", "token", str_of(sealed), &err));
        sealed[i] ^= 1;
    }
}

TEST(a_derived_ring_travels_whole_and_without_its_master)
{
    struct keyring *ring = ring_of("ada", "2", "1");
    AUTO_BUF json = { 0 };
    keyring_put(&json, NULL, ring);
    ck_assert(!str_contains(buf_str(&json), repeated("2", 64)));
    ck_assert(keyring_equal(keyring_read(buf_str(&json)), ring));
    ck_assert(!keyring_equal(ring_of("bob", "2", "1"), ring));
    ck_assert_uint_eq(keyring_count(keyring_read(SPELL("{'short':'00','b':7}"))), 0);
}

TEST(a_key_file_is_made_once_and_holds_two_keys_during_a_rotation)
{
    struct config config = { .state_dir = spell("%s/state", test_dir()) };
    struct keyring *first = keyring_load(&config, &err);
    ck_assert(keyring_equal(keyring_load(&config, &err), first));

    ck_assert(keyring_rewrite(&config, first, keyring_newest(first), true, &err));
    struct keyring *both = keyring_load(&config, &err);
    ck_assert(keyring_has(both, keyring_newest(first)));
    ck_assert_str_ne(keyring_newest(both), keyring_newest(first));

    ck_assert(keyring_rewrite(&config, both, keyring_newest(both), false, &err));
    ck_assert_uint_eq(keyring_count(keyring_load(&config, &err)), 1);
    ck_assert_str_eq(keyring_newest(keyring_load(&config, &err)), keyring_newest(both));
}

static struct keyring *from_file(const char *text)
{
    FILE *file = must(fopen(spell("%s/master.key", test_dir()), "w"));
    fputs(text, file);
    fclose(file);
    return keyring_load(&(struct config){ .state_dir = test_dir() }, &err);
}

TEST(a_key_file_may_be_untidy_but_not_wrong)
{
    const char *one = repeated("1", 64), *two = repeated("2", 64);
    struct keyring *untidy = from_file(spell("\xef\xbb\xbf%s\r\n\r\n%s\r\n\r\n", one, two));
    ck_assert(untidy && keyring_equal(untidy, from_file(spell("%s\n%s", one, two))));
    const char *const wrong[] = { "", one + 1, repeated("g", 64),
                                  spell("%s\n%s\n%s", one, two, one) };
    for (size_t i = 0; i < COUNT(wrong); i++) {
        ck_assert_ptr_null(from_file(wrong[i]));
        assert_contains(str_of(err.message),
                        *wrong[i] ? "master.key must hold" : "master.key is empty");
    }
}
