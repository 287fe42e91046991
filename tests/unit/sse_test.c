#include "common/sse.h"
#include "tests/unit/spelling.h"

static void feed(struct sse *sse, struct str bytes, struct buf *seen)
{
    for (struct sse_event event; sse_next(sse, &bytes, &event);)
        buf_addf(seen, "<%.*s|%.*s|%.*s>", STR_ARG(event.name), STR_ARG(event.data),
                 STR_ARG(buf_str(&sse->last_id)));
}

static const struct {
    const char *stream, *events;
} CASES[] = {
    { "event: a\ndata: 1\n\ndata: 2\n\n", "<a|1|><|2|>" },
    { "event: a\r\ndata: 1\r\n\r\nevent: b\rdata: 2\r\r", "<a|1|><b|2|>" },
    { "data: one\ndata:\ndata\ndata:  two\n\n", "<|one\n\n\n two|>" },
    { "\xef\xbb\xbf"
      "data:x\n\n\xef\xbb\xbf"
      "data:y\n\n",
      "<|x|>" },
    { ": comment\nunknown: 1\ndata: a: b\n\n", "<|a: b|>" },
    { "event: no data\n\ndata: x\n\n", "<|x|>" },
    { "id: 1\ndata:\n\ndata: a\n\nid: 2\ndata: b\n\nid\ndata: c\n\n", "<|a|1><|b|2><|c|>" },
    { "data: whole\n\nid: 9\ndata: unfinished\n", "<|whole|>" },
};

TEST_EACH(events_are_the_same_wherever_the_bytes_are_split, COUNT(CASES))
{
    struct str stream = str_of(CASES[_i].stream);
    for (size_t first = 0; first <= stream.n; first++) {
        for (size_t second = first; second <= stream.n; second++) {
            struct sse sse = { 0 };
            AUTO_BUF seen = { 0 };
            feed(&sse, (struct str){ stream.p, first }, &seen);
            feed(&sse, (struct str){ stream.p + first, second - first }, &seen);
            feed(&sse, str_skip(stream, second), &seen);
            if (!str_is(buf_str(&seen), CASES[_i].events))
                ck_abort_msg("split at %zu and %zu gives %s", first, second, seen.p);
            sse_free(&sse);
        }
    }
}

TEST(an_unfinished_event_sets_no_id_and_counts_as_pending)
{
    struct sse sse = { 0 };
    AUTO_BUF seen = { 0 };
    feed(&sse, str_of("id: 1\n\nid: 2\ndata: abc\ndata: d"), &seen);
    assert_text(buf_str(&sse.last_id), "1");
    ck_assert_uint_eq(sse_pending(&sse), strlen("abc") + strlen("data: d"));
    feed(&sse, str_of("\n\n"), &seen);
    ck_assert_uint_eq(sse_pending(&sse), 0);
    sse_free(&sse);
}

TEST(retry_takes_only_digits)
{
    struct sse sse = { 0 };
    AUTO_BUF seen = { 0 };
    feed(&sse, str_of("retry: 250\nretry: -1\nretry: 1s\nretry:\nretry: 99999999999999\n"), &seen);
    ck_assert_int_eq(sse.retry_ms, 250);
    sse_free(&sse);
}
