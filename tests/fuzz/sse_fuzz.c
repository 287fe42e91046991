#include "common/sse.h"
#include "tests/fuzz/fuzz.h"

static void transcribe(struct buf *out, struct str input, size_t piece_size)
{
    struct sse sse = { 0 };
    for (struct str rest = input; rest.n; rest = str_skip(rest, piece_size)) {
        struct str piece = { rest.p, piece_size < rest.n ? piece_size : rest.n };
        for (struct sse_event event; sse_next(&sse, &piece, &event);) {
            REQUIRE(event.data.n > 0 && !memchr(event.data.p, '\r', event.data.n));
            const struct str parts[] = { event.name, event.data, buf_str(&sse.last_id) };
            for (size_t i = 0; i < COUNT(parts); i++) {
                buf_add(out, parts[i]);
                buf_addc(out, '\r');
            }
        }
        REQUIRE(piece.n == 0 && sse_pending(&sse) <= input.n);
    }
    buf_addf(out, "%lld", (long long)sse.retry_ms);
    sse_free(&sse);
}

/* How the bytes are split makes no difference. */
static void fuzz(struct str input)
{
    AUTO_BUF whole = { 0 };
    AUTO_BUF split = { 0 };
    transcribe(&whole, input, input.n);
    transcribe(&split, input, 1 + input.n % 7);
    REQUIRE(str_eq(buf_str(&whole), buf_str(&split)));
}
