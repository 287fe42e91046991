/* tests/chaos/soak.c: many turns leave nothing behind, in any process or in Redis. */
#include "tests/e2e/stage.h"

#include <glob.h>
#include <stdio.h>

enum {
    USERS = 4,
    PROCESSES = 2 + USERS,
    BATCH = 200,
    /* The heap's high-water mark creeps. At full length, this is less than the smallest
     * allocation in each of a worker's turns. */
    PROCESS_SLACK_KB = 512,
    POOLED_CONNECTIONS = 16, /* A worker keeps as many as its last burst needed. */
    REDIS_SLACK_KB = 256,
};

struct footprint {
    pid_t pid;
    long heap_kb, descriptors;
};

static size_t enqueued, effects;

static long number_after(struct str text, const char *label)
{
    const char *found = strstr(text.p, label);
    ck_assert_ptr_nonnull(found);
    return strtol(found + strlen(label), NULL, 10);
}

static void await_unfinished(int64_t most)
{
    struct str stats;
    await((stats = fcall("stats", NULL, NULL),
           int_at(stats, "queued") + int_at(stats, "running") <= most + USERS));
}

/* Answers, tool rounds, failures and cancels; a third are one-off, the rest in short chats. */
static void add_turn(size_t n)
{
    const char *script = n % 50 == 1   ? "[{'content':'Cut','stop':'max_tokens'}]"
                         : n % 50 == 2 ? "[{'content':['Wait.',{'delay_ms':200},'Done.']}]"
                         : n % 5 == 0
                             ? calls("{'call':'write'},{'call':'read','input':{'size':2000}}")
                             : "['Hello to you too.']";
    effects += n % 5 == 0;
    enqueue(.id = fmt("t-%zu", n), .user = fmt("user-%zu", n % USERS),
            .chat = n % 3 ? fmt("c%zu", n / 32) : NULL, .message = "Hello", .script = script);
}

static void run_until(size_t turns)
{
    while (enqueued < turns) {
        size_t first = enqueued;
        while (enqueued < turns && enqueued < first + BATCH)
            add_turn(enqueued++);
        await_unfinished(BATCH / 2);
        for (size_t n = first + 2; n < enqueued; n += 50)
            if (n % 50 == 2)
                fcall("cancel", fmt("t-%zu", n), NULL);
    }
    await_unfinished(0);
    await(tally("sessions") <= USERS);
}

static long count_descriptors(pid_t pid)
{
    glob_t found = { 0 };
    glob(fmt("/proc/%d/fd/*", pid), GLOB_NOSORT, NULL, &found);
    long count = (long)found.gl_pathc;
    globfree(&found);
    return count;
}

static void measure(struct footprint *all)
{
    ck_assert_uint_eq(count_workers(dispatcher()), USERS);
    for (size_t i = 0; i < PROCESSES; i++) {
        pid_t pid = i == 0   ? dispatcher()
                    : i == 1 ? template_of(dispatcher())
                             : worker_of(dispatcher(), i - 2);
        all[i] =
            (struct footprint){ pid,
                                number_after(read_file(fmt("/proc/%d/status", pid)), "RssAnon:"),
                                count_descriptors(pid) };
    }
}

static void compare(const struct footprint *warm, const struct footprint *end)
{
    for (size_t i = 0; i < PROCESSES; i++)
        printf("  %-10s %5ld -> %5ld kB, %3ld -> %3ld descriptors\n",
               i == 0   ? "dispatcher"
               : i == 1 ? "template"
                        : "worker",
               warm[i].heap_kb, end[i].heap_kb, warm[i].descriptors, end[i].descriptors);
    fflush(stdout);
    for (size_t i = 0; i < PROCESSES; i++) {
        ck_assert_msg(end[i].pid == warm[i].pid, "a process was replaced");
        ck_assert_int_le(end[i].heap_kb, warm[i].heap_kb + PROCESS_SLACK_KB);
        ck_assert_int_le(end[i].descriptors,
                         warm[i].descriptors + (i < 2 ? 0 : POOLED_CONNECTIONS));
    }
}

/* Gives the keys that are left once the chats are deleted, and what they take. */
static size_t weigh_redis(long *kb)
{
    const redisReply *keys = redis("KEYS *");
    size_t left = 0;
    *kb = 0;
    for (size_t i = 0; i < keys->elements; i++) {
        struct str name = str_of(keys->element[i]->str);
        if (str_starts(name, KEY ":chat:") || str_starts(name, KEY ":history:") ||
            str_starts(name, KEY ":chats:"))
            continue;
        left++;
        *kb += redis("MEMORY USAGE %s SAMPLES 0", name.p)->integer;
    }
    *kb /= 1024;
    return left;
}

/* A turn that stays open keeps each worker from retiring, while its idle chats come and go. */
static void pin_workers(void)
{
    for (int i = 0; i < USERS; i++)
        enqueue(.id = fmt("pin-%d", i), .user = fmt("user-%d", i), .script = "[{'gate':'end'}]");
    await_gate("end", USERS);
}

static size_t await_retention(long *kb)
{
    open_gate("end");
    await_unfinished(-USERS);
    await(redis("EXISTS " KEY ":due")->integer == 0);
    return weigh_redis(kb);
}

TEST(memory_descriptors_and_redis_stay_flat)
{
    const char *wanted = getenv("TURNS");
    ck_assert_msg(wanted, "TURNS is not set; run this through make");
    size_t turns = strtoul(wanted, NULL, 10);
    struct footprint warm[PROCESSES], end[PROCESSES];
    long first_kb, last_kb;
    stage(.standin = "{'record':false}",
          .config = "{'log_level':'warn','limits':{'user_turns':8},"
                    "'turn_ttl_ms':2000,'events_ttl_ms':1000,'usage_ttl_ms':2000,"
                    "'timeouts':{'session_idle_ms':20,'worker_idle_ms':30,"
                    "'silence_ms':9000000,'progress_ms':9000000,'turn_ms':9000000}}");
    size_t first_keys = weigh_redis(&first_kb);

    pin_workers();
    run_until(turns / 5);
    measure(warm);
    run_until(turns);
    measure(end);
    size_t last_keys = await_retention(&last_kb);

    printf("soak: %zu turns; from the first fifth to the end:\n", turns);
    compare(warm, end);
    printf("  Redis, chats aside, from the start: %zu -> %zu keys, %ld -> %ld kB\n", first_keys,
           last_keys, first_kb, last_kb);
    fflush(stdout);
    ck_assert_int_eq(tally("calls/write/runs"), (int64_t)effects);
    ck_assert_uint_le(last_keys, first_keys + 3); /* The streams: results, wake, notices. */
    ck_assert_int_le(last_kb, first_kb + REDIS_SLACK_KB);
}
