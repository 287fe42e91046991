#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "tests/scale/scale.h"

enum { PIPELINE = 100 };

static redisContext *pipeline;
static int unanswered;

static void read_replies(void)
{
    for (redisReply *reply; unanswered > 0; unanswered--) {
        if (redisGetReply(pipeline, (void **)&reply) != REDIS_OK)
            ck_abort_msg("Redis: %s", pipeline->errstr);
        if (reply->type == REDIS_REPLY_ERROR)
            ck_abort_msg("Redis: %s", reply->str);
        freeReplyObject(reply);
    }
}

static void send_call(const char *name, const char *argument)
{
    if (!pipeline)
        pipeline = must(redisConnectUnix(fmt("%s/redis", test_dir())));
    redisAppendCommand(pipeline, "FCALL turnq_%s 1 " KEY " %s", name, argument);
    if (++unanswered == PIPELINE)
        read_replies();
}

void bulk_call(int64_t count, const char *name, const char *argument)
{
    while (count--)
        send_call(name, argument);
    read_replies();
}

void bulk_enqueue(struct bulk bulk)
{
    static int64_t serial;
    const char *more = requote(bulk.more ? bulk.more : "");
    for (int64_t end = serial + bulk.count; serial < end; serial++) {
        AUTO_FREE char *chat =
            bulk.chats ? xprintf("\"c%" PRId64 "\"", serial % bulk.chats) : xstrdup("null");
        AUTO_FREE char *job = xprintf("{\"id\":\"t-%" PRId64 "\",\"user\":\"user-%" PRId64
                                      "@example.com\",\"chat\":%s,\"message\":\"What is on my "
                                      "calendar today, and is the big room free after lunch?\"%s}",
                                      serial, serial % bulk.users, chat, more);
        send_call("enqueue", job);
    }
    read_replies();
}

static int64_t unfinished(void)
{
    struct str counts = stats();
    return int_at(counts, "queued") + int_at(counts, "running");
}

void await_empty_queue(void)
{
    for (int64_t left; (left = unfinished()) > 0;)
        await(unfinished() <= MAX(0, left - 100));
}

struct extent extent_of(const char *field, int64_t from, int64_t to)
{
    struct extent extent = { INT64_MAX, 0 };
    for (int64_t n = from; n < to; n++) {
        int64_t time = turn_number(fmt("t-%" PRId64, n), field);
        extent = (struct extent){ MIN(extent.first, time), MAX(extent.last, time) };
    }
    return extent;
}

void report(const char *format, ...)
{
    const char *line;
    FORMAT_INTO(line, format);
    puts(line);
    fflush(stdout);
}
