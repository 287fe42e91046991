/* tests/http_bench/bench.c: the CPU time of the api process and of Redis, for each thing done.
 * Turns are delayed and their events written from here, as a worker would, so no model runs. */
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>

#include "tests/e2e/api.h"

enum { MOST = 5000, DELTAS = 20 };

static const int sizes[] = { MOST / 10, MOST };
static struct api_stream *streams[MOST];
static pid_t api;
static double api_before, redis_before;

static double cpu_us(pid_t process)
{
    clockid_t clock;
    struct timespec used;
    ck_assert_int_eq(clock_getcpuclockid(process, &clock), 0);
    clock_gettime(clock, &used);
    return (double)used.tv_sec * 1e6 + (double)used.tv_nsec / 1e3;
}

static void start_clocks(void)
{
    api_before = cpu_us(api);
    redis_before = cpu_us(redis_process());
}

static void report(const char *what, int size, int times)
{
    call_api("GET", "/v1/usage?days=0"); /* Answered after what is under way. */
    const char *memory = strstr(read_file(fmt("/proc/%d/status", api)).p, "RssAnon:");
    printf("%-36s %8d  api %8.1f us  Redis %8.1f us  heap %5ld KiB\n", what, size,
           (cpu_us(api) - api_before) / times, (cpu_us(redis_process()) - redis_before) / times,
           strtol(memory + strlen("RssAnon:"), NULL, 10));
    ck_assert_int_eq(fflush(stdout), 0);
    start_clocks();
}

static void prepare(int turns)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
    stage_http();
    api = child_named(dispatcher(), "turnq-api");
    for (int i = 0; i < turns; i++) {
        enqueue(.id = fmt("%d", i), .more = "{'delay_ms':600000}");
        redis("HSET %s fence f", fmt(KEY ":turn:%d", i));
    }
    start_clocks();
}

static void write_deltas(int turns, int number)
{
    for (int i = 0; i < turns; i++)
        ck_assert_int_eq(redis("FCALL turnq_write 1 %s %d f %d g event text %s", KEY, i, number,
                               fmt("{\"call\":1,\"text\":\"word %d.\"}", number))
                             ->type,
                         REDIS_REPLY_STRING);
}

static void end_turns(int turns, int readers)
{
    for (int i = 0; i < turns; i++)
        fcall("cancel", fmt("%d", i), NULL);
    for (int i = 0; i < readers; i++)
        assert_contains(read_until(streams[i], NULL), "\"state\":\"cancelled\"");
}

static void post_jobs(int count, int bytes)
{
    const char *job = fmt("{\"user\":\"ada\",\"delay_ms\":600000,\"message\":\"%0*d\"}", bytes, 0);
    prepare(0);
    for (int i = 0; i < count; i++)
        assert_status(call_api("POST", "/v1/turns", .body = job), 202);
}

TEST_EACH(enqueue_small_jobs, COUNT(sizes))
{
    post_jobs(sizes[_i], 100);
    report("enqueue, by jobs", sizes[_i], sizes[_i]);
}

TEST_EACH(enqueue_large_jobs, COUNT(sizes))
{
    post_jobs(10, sizes[_i] * 2000);
    report("enqueue, by bytes", sizes[_i] * 2000, 10);
}

TEST(enqueue_without_http)
{
    prepare(0);
    for (int i = 0; i < sizes[0]; i++)
        enqueue(.more = "{'delay_ms':600000}");
    report("enqueue through Redis", sizes[0], sizes[0]);
}

TEST(write_with_nobody_watching)
{
    prepare(sizes[0]);
    for (int number = 1; number <= DELTAS; number++)
        write_deltas(sizes[0], number);
    report("an event that nobody follows", sizes[0], sizes[0] * DELTAS);
}

TEST_EACH(wait_for_turns, COUNT(sizes))
{
    int turns = sizes[_i];
    prepare(turns);
    for (int i = 0; i < turns; i++)
        streams[i] = open_request("GET", fmt("/v1/turns/%d?wait=600", i), BEARER, "");
    await(redis("HEXISTS %s awaited", fmt(KEY ":turn:%d", turns - 1))->integer);
    report("?wait: begin", turns, turns);
    for (int number = 1; number <= DELTAS; number++)
        write_deltas(turns, number);
    report("?wait: an event meanwhile", turns, turns * DELTAS);
    end_turns(turns, turns);
    report("?wait: end", turns, turns);
}

TEST_EACH(replay_large_events, COUNT(sizes))
{
    int count = sizes[_i] / 20;
    prepare(1);
    for (int i = 0; i < count; i++)
        redis("XADD %s * type warning data %s", KEY ":events:0", fmt("\"%040000d\"", 0));
    fcall("cancel", "0", NULL);
    start_clocks();
    assert_contains(call_api("GET", "/v1/turns/0/events").body, "event: cancelled");
    report("replay, an event of 40 kB", count, count);
}

TEST_EACH(stream_events, 2 * COUNT(sizes))
{
    int readers = sizes[_i % 2], turns = _i < 2 ? readers : 1;
    const char *kind = turns > 1 ? "a turn each" : "one turn";
    prepare(turns);
    for (int i = 0; i < readers; i++)
        streams[i] = open_events(fmt("%d", i % turns), "");
    for (int i = 0; i < readers; i++)
        read_until(streams[i], "event: queued");
    report(fmt("streams, %s: open", kind), readers, readers);
    for (int number = 1; number <= DELTAS; number++) {
        write_deltas(turns, number);
        for (int i = 0; i < readers; i++)
            read_until(streams[i], fmt("word %d.", number));
    }
    report(fmt("streams, %s: an event", kind), readers, readers * DELTAS);
    end_turns(turns, readers);
}
