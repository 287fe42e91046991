/* tests/scale/redis.c: by Redis's own accounts, which other work on the machine hardly disturbs. */
#include <inttypes.h>

#include "tests/scale/scale.h"

static double info(const char *section, const char *field)
{
    const char *label = fmt("\n%s:", field), *line = strstr(redis("INFO %s", section)->str, label);
    ck_assert_ptr_nonnull(line);
    return strtod(line + strlen(label), NULL);
}

static double cpu_us(void)
{
    return 1e6 * (info("cpu", "used_cpu_user") + info("cpu", "used_cpu_sys"));
}

static double memory_bytes(void)
{
    return info("memory", "used_memory") - info("memory", "mem_clients_normal");
}

/* The slow log goes by the clock, so this counts any time that Redis was kept off its core. */
static void report_longest_call(void)
{
    const redisReply *log = redis("SLOWLOG GET -1"), *longest = NULL;
    for (size_t i = 0; i < log->elements; i++) {
        const redisReply *entry = log->element[i];
        bool is_function = str_starts(str_of(entry->element[3]->element[0]->str), "FCALL");
        if (is_function && (!longest || entry->element[2]->integer > longest->element[2]->integer))
            longest = entry;
    }
    if (longest)
        report("    longest call: %s, %.1f ms", longest->element[3]->element[1]->str,
               (double)longest->element[2]->integer / 1000);
    else
        report("    longest call: under 1 ms");
}

static void start_slow_log(void)
{
    redis("CONFIG SET slowlog-log-slower-than 1000 slowlog-max-len 100000");
    redis("SLOWLOG RESET");
}

#define MANY_USERS .users = 1000, .more = ",'tenant':'acme'"

/* Each round adds as many turns as it claims, so the backlog stays. */
static void measure_queue(void)
{
    enum { ROUNDS = 10, TURNS = 500 };
    const char *claim = "{'host':'scale','room':%d,'low_room':0,'greedy':true,'version':1,"
                        "'agents':{},'key':'k','scope':'all'}";
    double enqueues = 0, claims = 0, full_claims = 0;
    int64_t backlog = turns_that_are("queued"), full_count = 0;
    ck_assert_int_gt(backlog, 0);
    start_slow_log();
    for (int round = 0; round < ROUNDS; round++) {
        double before = cpu_us();
        enqueue_bulk(2 * (int64_t)TURNS, MANY_USERS);
        double enqueued = cpu_us();
        bulk_call(TURNS, "claim", requote(fmt(claim, 1)));
        double claimed = cpu_us();
        for (; turns_that_are("queued") > backlog; full_count++)
            bulk_call(1, "claim", requote(fmt(claim, 1000)));
        enqueues += enqueued - before;
        claims += claimed - enqueued;
        full_claims += cpu_us() - claimed;
    }
    ck_assert_int_eq(turns_that_are("queued"), backlog);
    report("  at %" PRId64 ": enqueue %.0f us, claim of one %.0f us, fullest claim %.0f us",
           backlog, enqueues / (ROUNDS * 2 * TURNS), claims / (ROUNDS * TURNS),
           full_claims / (double)full_count);
    report_longest_call();
}

TEST(backlog)
{
    const char *wanted = getenv("BACKLOG");
    ck_assert_msg(wanted, "BACKLOG is not set; run this through make");
    int64_t more = strtoll(wanted, NULL, 10) - 1000;
    stage(.config = "{" QUIET "}");
    stop(dispatcher(), SIGTERM);
    redis("DEL " KEY ":agents");
    redis("ZADD " KEY ":hosts +inf scale");
    redis("SET " KEY ":host:scale {}");
    report("Redis's CPU for a call, by backlog");
    enqueue_bulk(1000, MANY_USERS);
    measure_queue();
    double before = memory_bytes();
    enqueue_bulk(more, MANY_USERS);
    double each = (memory_bytes() - before) / (double)more;
    measure_queue();
    report("  a queued turn takes %.1f kB", each / 1000);
}

/* 100 words, in so many bursts that are each written by themselves. */
static const char *answer_in(int bursts)
{
    const char *deltas = "";
    for (int word = 1; word <= 100; word++)
        deltas = fmt("%s,'words '%s", deltas,
                     word < 100 && word % (100 / bursts) == 0 ? ",{'delay_ms':100}" : "");
    return fmt("{'type':'text','text':'','deltas':[%s]}", deltas + 1);
}

TEST_EACH(turn, 3)
{
    enum { TURNS = 2000, USERS = 20, CHATS = 200 };
    static const char *const kinds[] = {
        "a 100-word answer that comes at once", "that answer, streamed in 20 writes",
        "two tool calls with 1 kB results, and that streamed answer"
    };
    const char *round = "{'content':[{'call':'read','input':{'size':1000}},"
                        "{'call':'write','input':{'size':1000}}]},";
    stage(.config = "{" QUIET "}", .standin = fmt("{'record':false,'script':[%s{'content':[%s]}]}",
                                                  _i == 2 ? round : "", answer_in(_i ? 20 : 1)));
    start_slow_log();
    double memory = memory_bytes(), cpu = cpu_us();
    enqueue_bulk(TURNS, .users = USERS, .chats = CHATS);
    await_empty_queue();
    cpu = (cpu_us() - cpu) / TURNS;
    ck_assert_int_eq(turns_that_are("completed"), TURNS);
    report("A turn in a chat: %s", kinds[_i]);
    report("  %.0f us of Redis's CPU, so one core carries %.0f a second", cpu, 1e6 / cpu);
    report_longest_call();

    double kept[3] = { memory_bytes() - memory };
    for (int age = 1; age < 3; age++) { /* Whatever is due some day is due now. */
        start_slow_log();
        redis("ZUNIONSTORE " KEY ":due 1 " KEY ":due WEIGHTS 0");
        await(redis("ZCOUNT " KEY ":due 0 0")->integer == 0);
        await(info("memory", "lazyfree_pending_objects") == 0);
        kept[age] = memory_bytes() - memory;
    }
    report("  %.1f kB when it ends, %.1f kB after events_ttl_ms, %.1f kB after turn_ttl_ms",
           kept[0] / TURNS / 1000, kept[1] / TURNS / 1000, kept[2] / TURNS / 1000);
    report_longest_call();
}
