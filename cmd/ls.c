#include "cmd/filter.h"
#include "cmd/words.h"
#include "common/loop.h"

/* A page looks at up to 1,000 turns. When few of them match, stopping here keeps the answer quick
 * and Redis free; the cursor goes on from there. */
enum { MOST_SHORT_PAGES = 4, DEFAULT_LIMIT = 50, MOST_LIMIT = 1000000 };

static const char *cell_for(struct str row, const char *field, const char *usual)
{
    struct str value = json_get(row, field);
    return !json_present(value) || json_is(value, usual) ? "" : shown(value, 40);
}

static void print_rows(struct str rows)
{
    struct table table = table_new("ID|STATE|TENANT|USER|CHAT|AGENT|>AGE|>TOOK|NOTE");
    int64_t now = wall_ms();
    JSON_EACH(each, rows) {
        struct str row = each.value, state = json_get(row, "state");
        struct str error = json_get(json_get(row, "error"), "code");
        int64_t started = json_int(json_get(row, "started_at"), 0);
        table_add(&table, PLAIN, shown(json_get(row, "id"), NAME_MAX_BYTES));
        table_add(&table, tone_of_state(state), shown(state, 20));
        table_add(&table, PLAIN, cell_for(row, "tenant", ""));
        table_add(&table, PLAIN, cell_for(row, "user", ""));
        table_add(&table, PLAIN, cell_for(row, "chat", ""));
        table_add(&table, PLAIN, cell_for(row, "agent", "default"));
        table_add(&table, PLAIN, duration(now - json_int(json_get(row, "created_at"), now)));
        table_add(&table, PLAIN,
                  started ? duration(json_int(json_get(row, "finished_at"), now) - started) : "");
        table_add(&table, error.p ? BAD : PLAIN,
                  error.p                   ? shown(error, 40)
                  : json_get(row, "host").p ? phrase("on %s", shown(json_get(row, "host"), 80))
                                            : name_turn_hold(row));
    }
    table_print(&table);
}

static int run(struct cli *cli)
{
    bool all = cli_flag(cli, "all");
    int64_t limit = all ? MOST_LIMIT : DEFAULT_LIMIT, found = 0;
    if (!filter_check(cli) || !cli_number(cli, "limit", MOST_LIMIT, &limit))
        return EXIT_USAGE;
    AUTO_FREE char *cursor = xstrdup(cli_value(cli, "cursor"));
    AUTO_BUF page = { 0 };
    json_open(&page, NULL, '{');
    json_open(&page, "turns", '[');
    int short_pages = 0;
    do {
        int64_t before = found;
        if (!filter_read_page(cli, cli_value(cli, "state"), limit - found, &cursor))
            return EXIT_FAILED;
        JSON_EACH(row, json_get(cli_reply(cli), "turns")) {
            json_put(&page, NULL, row.value);
            found++;
        }
        short_pages += found - before < PAGE_TURNS;
    } while (cursor && found < limit && (all || short_pages < MOST_SHORT_PAGES));
    json_close(&page, ']');
    json_put(&page, "cursor", json_get(cli_reply(cli), "cursor"));
    json_close(&page, '}');
    if (cli_flag(cli, "json")) {
        say_json(buf_str(&page));
        return EXIT_DONE;
    }
    print_rows(json_get(buf_str(&page), "turns"));
    if (cursor)
        say_in(stderr, FAINT, "%s: add --cursor %s, or --all.\n",
               found < limit ? "Older turns may match too" : "There are more", cursor);
    else if (!found)
        say(stderr, "No turn matches.\n");
    if (!found)
        filter_mention_tenant(cli);
    return EXIT_DONE;
}

COMMAND(ls) = {
    .name = "ls",
    .group = GROUP_OPERATE,
    .operands = "",
    .summary = "list turns, newest first",
    .details = "The last column gives a failed turn's error code, a running turn's host, or what "
               "holds a queued one.",
    .examples = "ls\nls --state failed --newer-than 1h\nls --state running --older-than 5m\n"
                "ls --tenant acme --user ada@example.com --chat trip",
    .options = {
        OPTIONS_FILTER,
        { "limit", "N", "how many to list (50)" },
        { "cursor", "CURSOR", "go on where an earlier list stopped" },
        { "all", NULL, "search to the end, and list up to 1,000,000" },
        OPTION_JSON,
    },
    .run = run,
};
