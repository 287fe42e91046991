#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/unit/spelling.h"

TEST(an_absent_str_is_not_an_empty_one)
{
    ck_assert(str_is(str_of(""), ""));
    ck_assert(!str_is(NO_STR, ""));
    ck_assert(!str_starts(NO_STR, ""));
    ck_assert(!str_contains(NO_STR, ""));
    ck_assert_ptr_null(str_dup(NO_STR));
    ck_assert_ptr_null(str_skip(NO_STR, 3).p);
}

TEST(searches_stay_inside_the_span)
{
    struct str front = { "abcdef", 3 };
    ck_assert(str_starts(front, "abc") && !str_starts(front, "abcd"));
    ck_assert(str_contains(front, "bc") && !str_contains(front, "cd"));
    assert_text(str_skip(front, 9), "");
    assert_text(str_trim(str_of(" \t a b\r\n")), "a b");
}

TEST(a_head_never_splits_a_character)
{
    static const size_t kept[] = { 0, 1, 1, 3, 3, 3, 6, 6, 6, 6, 10, 10 };
    for (size_t most = 0; most < COUNT(kept); most++)
        ck_assert_uint_eq(str_head(str_of("aé€😀"), most).n, kept[most]);
}

TEST(only_well_formed_utf8_has_a_length)
{
    static const struct {
        const char *bytes;
        size_t length;
    } cases[] = {
        { "a", 1 },
        { "\xc2\x80", 2 },
        { "\xe0\xa0\x80", 3 },
        { "\xed\x9f\xbf", 3 },
        { "\xf0\x90\x80\x80", 4 },
        { "\xf4\x8f\xbf\xbf", 4 },
        { "", 0 },
        { "\x80", 0 },
        { "\xc1\xbf", 0 },
        { "\xe0\x9f\xbf", 0 },
        { "\xed\xa0\x80", 0 },
        { "\xf0\x8f\xbf\xbf", 0 },
        { "\xf4\x90\x80\x80", 0 },
        { "\xf5\x80\x80\x80", 0 },
        { "\xe2\x82", 0 },
        { "\xe2(\xac", 0 },
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        ck_assert_msg(utf8_length(str_of(cases[i].bytes)) == cases[i].length, "case %zu", i);
}

TEST(formatting_is_whole_at_every_length)
{
    for (size_t length = 0; length < 300; length++) {
        AUTO_BUF buf = { 0 };
        buf_addc(&buf, 'x');
        buf_addf(&buf, "%s", repeated("x", length));
        ck_assert_str_eq(buf.p, repeated("x", length + 1));
        ck_assert_uint_eq(buf.n, length + 1);
    }
}

TEST(a_buf_stays_terminated_as_it_shrinks_and_moves)
{
    AUTO_BUF buf = { 0 };
    AUTO_BUF other = { 0 };
    buf_adds(&buf, "one two three");
    buf_adds(&other, "replaced");
    buf_consume(&buf, 4);
    buf_cut(&buf, 3);
    buf_cut(&buf, 99);
    buf_move(&other, &buf);
    ck_assert_str_eq(other.p, "two");
    ck_assert_ptr_null(buf.p);
}

TEST_EACH(reading_stops_just_past_its_limit, 2)
{
    enum { SIZE = 40000 };
    int fd = memfd_create("text", 0);
    ck_assert_int_eq(pwrite(fd, repeated("x", SIZE), SIZE, 0), SIZE);
    AUTO_BUF buf = { 0 };
    bool whole = buf_read(&buf, fd, SIZE - (size_t)_i);
    ck_assert(_i ? !whole && errno == EFBIG : whole && buf.n == SIZE);
}
