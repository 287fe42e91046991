#include <sodium.h>

#include "tests/fuzz/fuzz.h"
#include "workers/claude/blocks.h"

/* The start of `message` answers each call of `previous`, in order; nothing else is a result. */
static void check_message(struct str previous, struct str message)
{
    struct str content = json_get(message, "content");
    size_t calls = 0;
    JSON_EACH(call, json_get(previous, "content")) {
        if (has_type(call.value, "tool_use"))
            REQUIRE(has_type(json_at(content, calls++), "tool_result"));
    }
    REQUIRE(!message.p || !content_is_blank(content));
    JSON_EACH(block, content) {
        REQUIRE(has_type(block.value, "tool_result") == (block.index < calls));
        REQUIRE(!has_type(block.value, "text") || !content_is_blank(json_get(block.value, "text")));
        REQUIRE(!block_is_thinking(json_get(block.value, "type")));
        REQUIRE(!json_get(block.value, "cache_control").p);
    }
}

/* Each turn must stand alone, since any may be left out of a request. */
static void try_history(struct str value)
{
    AUTO_BUF turns = { 0 };
    struct err err;
    if (!content_history(&turns, value, &err)) {
        REQUIRE(turns.n == 0 && str_starts(str_of(err.message), "history"));
        return;
    }
    REQUIRE(is_json(&turns));
    JSON_EACH(turn, buf_str(&turns)) {
        REQUIRE(json_is(json_get(json_at(turn.value, 0), "role"), "user"));
        struct str previous = NO_STR;
        JSON_EACH(message, turn.value) {
            check_message(previous, message.value);
            previous = message.value;
        }
        check_message(previous, NO_STR);
    }
}

static void try_result(struct str content, size_t room)
{
    enum { NOTE_BYTES = 200 };
    AUTO_BUF fitted = { 0 };
    AUTO_BUF result = { 0 };
    content_fit(&fitted, content, (struct content_size){ room, room });
    REQUIRE(is_json(&fitted));
    struct content_size size = content_measure(buf_str(&fitted));
    REQUIRE(size.text <= room + NOTE_BYTES && size.media <= room);
    content_tool_result(&result, str_of("\"id\""), buf_str(&fitted), room % 2);
    REQUIRE(is_json(&result));
}

static void try_message(struct str value)
{
    AUTO_BUF message = { 0 };
    struct err err;
    if (!content_user_message(&message, value, &err)) {
        REQUIRE(message.n == 0 && str_starts(str_of(err.message), "message"));
        return;
    }
    REQUIRE(is_json(&message));
    check_message(NO_STR, buf_str(&message));
    try_result(json_get(buf_str(&message), "content"), value.n % 61);
}

/* The input is the file itself, so that the fuzzer can find its way into each format. */
static void try_media(struct str bytes)
{
    size_t size = sodium_base64_encoded_len(bytes.n, sodium_base64_VARIANT_ORIGINAL);
    AUTO_FREE char *base64 = xcalloc(size, 1);
    sodium_bin2base64(base64, size, (const unsigned char *)bytes.p, bytes.n,
                      sodium_base64_VARIANT_ORIGINAL);
    AUTO_BUF string = { 0 };
    AUTO_BUF block = { 0 };
    struct err err;
    json_put_escaped(&string, NULL, str_of(base64));
    if (content_media(&block, buf_str(&string), &err))
        REQUIRE(is_json(&block) &&
                json_is(json_get(json_get(buf_str(&block), "source"), "data"), base64));
    else
        REQUIRE(block.n == 0);
}

static void fuzz(struct str input)
{
    AUTO_BUF spare = { 0 };
    struct str value = json_accept(input, &spare, NULL);
    try_history(value);
    try_message(value);
    if (!value.p)
        try_media(input);
}
