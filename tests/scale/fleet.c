#include <inttypes.h>
#include <unistd.h>

#include "common/loop.h"
#include "tests/scale/scale.h"

enum { BACKLOG = 50000 };

static const char *replies_take(int ms)
{
    return fmt("{'record':false,'script':[{'delay_ms':%d,'content':'Done.'}]}", ms);
}

static int by_size(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static void report_spread(const char *what, int *ms, size_t count)
{
    qsort(ms, count, sizeof *ms, by_size);
    report("  %s: median %d ms, worst %d ms", what, ms[count / 2], ms[count - 1]);
}

TEST(fairness)
{
    enum { PROBES = 50 };
    int started[PROBES], finished[PROBES];
    stage(.config = "{" QUIET ",'timeouts':{'drain_ms':1}}", .standin = replies_take(4000));
    fcall("pause", "1", "{}");
    enqueue_bulk(BACKLOG + 10000, .users = 50, .more = ",'tenant':'batch','priority':'low'");
    fcall("pause", "0", "{}");
    await(turns_that_are("completed") > 0);
    for (int i = 0; i < PROBES; i++) {
        struct str turn = run_turn(.id = fmt("probe-%d", i), .user = fmt("new-%d", i),
                                   .script = "['Done.']", .more = "{'tenant':'other'}");
        started[i] = (int)(int_at(turn, "started_at") - int_at(turn, "created_at"));
        finished[i] = (int)(int_at(turn, "finished_at") - int_at(turn, "created_at"));
        usleep(100000); /* So that they meet the batch at every point of its cycle. */
    }
    report("%d turns of another tenant, behind %" PRId64 " low ones with %" PRId64 " running",
           PROBES, turns_that_are("queued"), turns_that_are("running"));
    report_spread("until started", started, PROBES);
    report_spread("until completed, in a new worker", finished, PROBES);
    ck_assert_int_ge(turns_that_are("queued"), BACKLOG);
}

TEST(outage)
{
    enum { RUNNING = 200, OUTAGE_SECONDS = 60 };
    stage(.config = "{" QUIET "}", .standin = "{'record':false,'script':[{'status':529,"
                                              "'gate':'all','barrier':200}]}");
    start_serve();
    enqueue_bulk(RUNNING, .users = 20);
    await(at(stats(), "holds.0").p);
    int64_t began = now_ms();
    enqueue_bulk(BACKLOG, .users = 20);
    while (now_ms() - began < OUTAGE_SECONDS * INT64_C(1000))
        sleep(1);
    report("An outage of %" PRId64 " s on 2 hosts, with %d turns running and %d queued",
           (now_ms() - began) / 1000, RUNNING, BACKLOG);
    report("  %" PRId64 " requests after the %d that met it; %" PRId64 " turns still queued",
           tally("model_calls") - RUNNING, RUNNING, turns_that_are("queued"));

    int64_t calls_before = tally("model_calls"), ended = now_ms();
    standin_set("{'script':['Done.']}");
    await(tally("model_calls") > calls_before);
    AUTO_BUF counts = { 0 };
    int64_t found_after = now_ms() - ended;
    for (int second = 0; second < 5; second++) {
        sleep(1);
        int64_t calls_now = tally("model_calls");
        buf_adds(&counts, fmt(" %" PRId64, calls_now - calls_before));
        calls_before = calls_now;
    }
    report("  the recovery was found in %" PRId64 " ms; requests in each second after:%s",
           found_after, counts.p);
    await_empty_queue();
    report("  %" PRId64 " completed and %" PRId64 " failed, %" PRId64 " s after the recovery",
           turns_that_are("completed"), turns_that_are("failed"), (now_ms() - ended) / 1000);
    ck_assert_int_eq(turns_that_are("completed"), RUNNING + BACKLOG);
}

enum { CONCURRENCY = 20, REPLY_MS = 1000, WAVES = 10 };

static double turns_per_second(int64_t hosts, int64_t first_turn)
{
    int64_t count = hosts * CONCURRENCY * WAVES, end = first_turn + count;
    fcall("pause", "1", "{}");
    enqueue_bulk(count, .users = 10);
    fcall("pause", "0", "{}");
    await_empty_queue();
    ck_assert_int_eq(turns_that_are("completed"), end);
    int64_t ms = extent_of("finished_at", first_turn, end).last -
                 extent_of("started_at", first_turn, end).first;
    return 1000.0 * (double)count / (double)ms;
}

TEST(hosts)
{
    stage(.config = fmt("{" QUIET ",'concurrency':%d}", CONCURRENCY),
          .standin = replies_take(REPLY_MS));
    double one = turns_per_second(1, 0);
    for (int i = 1; i < 4; i++)
        start_serve();
    double four = turns_per_second(4, turns_that_are("completed"));
    report("Hosts with a concurrency of %d, and replies that take %d ms", CONCURRENCY, REPLY_MS);
    report("  1 host: %.1f turns/s; 4 hosts: %.1f turns/s, %.2f times as many", one, four,
           four / one);
}
