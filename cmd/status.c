#include <unistd.h>

#include "cmd/cli.h"
#include "cmd/words.h"
#include "common/loop.h"
#include "common/store/operator.h"

/* Rates are over the last minute's samples. A wait shorter than WORTH_EXPLAINING_MS is no news. */
enum { SAMPLES = 12, OLDEST_SAMPLE_MS = 65000, WORTH_EXPLAINING_MS = 2000, WATCH_SECONDS = 1 };

static const char *const states[] = { "queued",    "running", "needs_action",
                                      "completed", "failed",  "cancelled" };

static int64_t number(struct str object, const char *key)
{
    return json_int(json_get(object, key), 0);
}

static int64_t growth(struct str stats, struct str sample, const char *total)
{
    return number(json_get(stats, "totals"), total) - number(json_get(sample, "totals"), total);
}

static void put_rates(struct buf *out, struct str stats)
{
    JSON_EACH(sample, json_get(stats, "samples")) {
        int64_t span_ms = number(stats, "at") - number(sample.value, "at");
        int64_t completed = growth(stats, sample.value, "completed");
        if (span_ms <= 0 || span_ms > OLDEST_SAMPLE_MS)
            continue;
        json_open(out, "recent", '{');
        json_put_int(out, "span_ms", span_ms);
        JSON_EACH(total, json_get(stats, "totals")) {
            const char *name = shown(total.key, 20);
            int64_t grown = growth(stats, sample.value, name);
            if (!strstr(name, "_ms"))
                json_put_int(out, name, grown);
            else if (completed > 0)
                json_put_int(out, phrase("mean_%s", name), grown / completed);
        }
        json_close(out, '}');
        return;
    }
}

/* The stats, with `recent` in place of the samples and `oldest_queued_why` if there is one. */
static bool read_status(struct cli *cli, struct buf *status)
{
    AUTO_BUF stats = { 0 };
    store_stats(cli_store(cli), SAMPLES, AWAIT(cli));
    if (!cli_await(cli))
        return false;
    buf_set(&stats, cli_reply(cli));
    json_open(status, NULL, '{');
    JSON_EACH(member, buf_str(&stats)) {
        if (!json_is(member.key, "samples"))
            json_put_member(status, &member);
    }
    put_rates(status, buf_str(&stats));
    AUTO_FREE char *oldest = json_strdup(json_get(buf_str(&stats), "oldest_queued"));
    if (oldest) {
        store_summary(cli_store(cli), oldest, AWAIT(cli));
        if (!cli_await(cli))
            return false;
        struct str row = cli_reply(cli);
        bool is_news = json_get(row, "hold").p || !json_count(json_get(buf_str(&stats), "hosts")) ||
                       number(buf_str(&stats), "oldest_queued_ms") >= WORTH_EXPLAINING_MS;
        if (is_news && json_is(json_get(row, "state"), "queued"))
            json_put_string(status, "oldest_queued_why", explain_wait(row, buf_str(&stats)));
    }
    json_close(status, '}');
    return true;
}

static const char *note_on(struct str status, const char *state)
{
    struct str recent = json_get(status, "recent");
    if (strcmp(state, "queued") == 0 && json_get(status, "oldest_queued").p)
        return phrase("the oldest has waited %s%s", duration(number(status, "oldest_queued_ms")),
                      number(status, "delayed")
                          ? phrase("; %s not due yet", amount(number(status, "delayed")))
                          : "");
    if (strcmp(state, "queued") == 0 && number(status, "delayed"))
        return "not due yet";
    if (strcmp(state, "completed") == 0 && number(recent, "completed"))
        return phrase("on average %s queued and %s running",
                      duration(number(recent, "mean_wait_ms")),
                      duration(number(recent, "mean_run_ms")));
    return "";
}

static void print_states(struct str status)
{
    struct table table = table_new("STATE|>TURNS|>PER MINUTE|");
    struct str recent = json_get(status, "recent");
    for (size_t i = 0; i < COUNT(states); i++) {
        int64_t count = number(status, states[i]), span_ms = number(recent, "span_ms");
        struct str ended = json_get(recent, states[i]);
        table_add(&table, count ? tone_of_state(str_of(phrase("\"%s\"", states[i]))) : PLAIN,
                  states[i]);
        table_add(&table, PLAIN, amount(count));
        table_add(&table, PLAIN,
                  ended.p && span_ms ? amount((json_int(ended, 0) * 60000 + span_ms / 2) / span_ms)
                                     : "");
        table_add(&table, FAINT, note_on(status, states[i]));
    }
    table_print(&table);
}

static void print_hosts(struct str status)
{
    struct table table =
        table_new("HOST|STATE|>TURNS|>WORKERS|>CRASHES|ISOLATION|>UP|VERSION|HTTP");
    JSON_EACH(each, json_get(status, "hosts")) {
        struct str host = each.value, listen = json_get(host, "listen");
        bool ready = json_true(json_get(host, "ready"));
        bool draining = json_true(json_get(host, "draining"));
        table_add(&table, PLAIN, shown(json_get(host, "id"), 100));
        table_add(&table,
                  ready      ? GOOD
                  : draining ? WARY
                             : BAD,
                  ready      ? "ready"
                  : draining ? "draining"
                             : "not ready");
        table_add(
            &table, PLAIN,
            phrase("%s/%s", amount(number(host, "running")), amount(number(host, "concurrency"))));
        table_add(
            &table, PLAIN,
            phrase("%s/%s", amount(number(host, "workers")), amount(number(host, "max_workers"))));
        table_add(&table, number(host, "worker_deaths") ? WARY : PLAIN,
                  amount(number(host, "worker_deaths")));
        table_add(&table, PLAIN, shown(json_get(host, "isolation"), 10));
        table_add(&table, PLAIN, duration(wall_ms() - number(host, "started_at")));
        table_add(&table, PLAIN, shown(json_get(host, "version"), 20));
        table_add(&table, PLAIN, listen.p ? shown(listen, 60) : "");
    }
    table_print(&table);
    if (json_count(json_get(status, "hosts")) == 0)
        say_in(stdout, BAD, "No host is running.\n");
}

static void print_status(struct str status)
{
    struct str why = json_get(status, "oldest_queued_why");
    print_states(status);
    putchar('\n');
    print_hosts(status);
    if (why.p || json_count(json_get(status, "holds")))
        putchar('\n');
    JSON_EACH(hold, json_get(status, "holds"))
        say_in(stdout, WARY, "Held: %s\n", explain_queue_hold(hold.value));
    if (why.p)
        say_in(stdout, WARY, "Oldest queued, %s: %s\n",
               shown(json_get(status, "oldest_queued"), NAME_MAX_BYTES), shown(why, SIZE_MAX));
}

static int run(struct cli *cli)
{
    bool watch = cli_flag(cli, "watch"), json = cli_flag(cli, "json");
    for (bool first = true;; first = false) {
        AUTO_BUF status = { 0 };
        bool read = read_status(cli, &status);
        if (read && watch && !json) {
            fputs(is_screen(stdout) ? "\033[H\033[J" : first ? "" : "\n", stdout);
            say_in(stdout, FAINT, "%s, %s\n\n", cli->config->namespace,
                   moment("%T UTC", wall_ms()));
        }
        if (read)
            (json ? say_json : print_status)(buf_str(&status));
        /* Whoever is watching wants to see Redis come back. */
        if (!watch || (first && !read) || fflush(stdout) != 0)
            return read ? EXIT_DONE : EXIT_FAILED;
        sleep(WATCH_SECONDS);
    }
}

COMMAND(status) = {
    .name = "status",
    .group = GROUP_OPERATE,
    .operands = "",
    .summary = "show the turns in each state, the hosts, and what holds the queue",
    .details = "Rates and averages cover the last minute. The last lines name every pause and "
               "every wait for Claude's API, and say why the oldest queued turn has not started.",
    .examples = "status\nstatus --watch\nstatus --json",
    .options = { { "watch", NULL, "show it again every second" }, OPTION_JSON, },
    .run = run,
};
