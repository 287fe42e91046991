#include "cmd/cli.h"
#include "common/store/operator.h"

enum { DEFAULT_DAYS = 7, MOST_DAYS = 400 };

static const char *const counters[] = { "turns", "input_tokens", "cache_read_input_tokens",
                                        "cache_creation_input_tokens", "output_tokens" };

static void print_rows(struct str rows)
{
    struct table table =
        table_new("DAY|TENANT|MODEL|>TURNS|>INPUT|>CACHE READ|>CACHE WRITE|>OUTPUT");
    int64_t totals[COUNT(counters)] = { 0 };
    JSON_EACH(row, rows) {
        struct str tenant = json_get(row.value, "tenant");
        table_add(&table, PLAIN, shown(json_get(row.value, "day"), 10));
        table_add(&table, PLAIN, json_present(tenant) ? shown(tenant, 40) : "");
        table_add(&table, PLAIN, shown(json_get(row.value, "model"), 60));
        for (size_t i = 0; i < COUNT(counters); i++) {
            int64_t count = json_int(json_get(row.value, counters[i]), 0);
            totals[i] += count;
            table_add(&table, PLAIN, amount(count));
        }
    }
    table_add(&table, STRONG, "total");
    table_add(&table, PLAIN, "");
    table_add(&table, PLAIN, "");
    for (size_t i = 0; i < COUNT(counters); i++)
        table_add(&table, STRONG, amount(totals[i]));
    table_print(&table);
}

static int run(struct cli *cli)
{
    const char *tenant = cli_value(cli, "tenant");
    int64_t days = DEFAULT_DAYS;
    AUTO_BUF rows = { 0 };
    if (!cli_number(cli, "days", MOST_DAYS, &days))
        return EXIT_USAGE;
    store_usage(cli_store(cli), days, AWAIT(cli));
    if (!cli_await(cli))
        return EXIT_FAILED;
    json_open(&rows, NULL, '[');
    JSON_EACH(day, json_get(cli_reply(cli), "days")) {
        JSON_EACH(row, json_get(day.value, "rows")) {
            if (tenant && !json_is(json_get(row.value, "tenant"), tenant))
                continue;
            json_open(&rows, NULL, '{');
            json_put_string(&rows, "day", moment("%F", json_int(json_get(day.value, "day"), 0)));
            JSON_EACH(member, row.value)
                json_put_member(&rows, &member);
            json_close(&rows, '}');
        }
    }
    json_close(&rows, ']');
    (cli_flag(cli, "json") ? say_json : print_rows)(buf_str(&rows));
    return EXIT_DONE;
}

COMMAND(usage) = {
    .name = "usage",
    .group = GROUP_OPERATE,
    .operands = "",
    .summary = "count turns and tokens by day, tenant and model",
    .details = "A turn counts on the UTC day on which it ended, failed attempts included.",
    .examples = "usage\nusage --tenant acme --days 31 --json",
    .options = {
        { "days", "N", "how many days, up to today (7)" },
        { "tenant", "TENANT", "only this tenant" },
        OPTION_JSON,
    },
    .run = run,
};
