#include "cmd/filter.h"

#include "common/store/operator.h"

static const struct cli_option options[] = { OPTIONS_FILTER };
static const char *const names[] = { "tenant", "user", "chat", "agent", "error" };
static const char *const ages[][2] = { { "older-than", "older_than_ms" },
                                       { "newer-than", "newer_than_ms" } };

/* Gives -1 if it is no age, or one of over ten years. */
static int64_t age_ms(const char *text)
{
    static const struct {
        const char *name;
        double ms;
    } units[] = { { "ms", 1 }, { "s", 1e3 }, { "m", 60e3 }, { "h", 3600e3 }, { "d", 86400e3 } };
    char *unit;
    double number = strtod(text, &unit);
    for (size_t i = 0; unit != text && i < COUNT(units); i++)
        if (strcmp(unit, units[i].name) == 0 && number >= 0 &&
            number * units[i].ms <= 3650 * 86400e3)
            return (int64_t)(number * units[i].ms);
    return -1;
}

bool filter_is_given(const struct cli *cli)
{
    for (size_t i = 0; i < COUNT(options); i++)
        if (cli_flag(cli, options[i].name))
            return true;
    return false;
}

static bool is_state(const char *text)
{
    return !strchr(text, '|') && strstr("|" STATE_NAMES "|", phrase("|%s|", text));
}

bool filter_check(const struct cli *cli)
{
    if (cli_flag(cli, "state") && !is_state(cli_value(cli, "state")))
        return !cli_usage(cli, "--state must be one of " STATE_NAMES);
    /* An unset shell variable must not widen a filter. */
    for (size_t i = 0; i < COUNT(names); i++)
        if (str_is(str_of(cli_value(cli, names[i])), ""))
            return !cli_usage(cli, "--%s is empty", names[i]);
    for (size_t i = 0; i < COUNT(ages); i++)
        if (cli_flag(cli, ages[i][0]) && age_ms(cli_value(cli, ages[i][0])) < 0)
            return !cli_usage(cli, "--%s takes an age such as 90s, 10m, 2h or 7d", ages[i][0]);
    if (cli_flag(cli, "chat") && !cli_flag(cli, "user"))
        return !cli_usage(cli, "--chat needs --user, since chats are scoped to one");
    return true;
}

void filter_mention_tenant(const struct cli *cli)
{
    if (cli_flag(cli, "user") && !cli_flag(cli, "tenant"))
        say_in(stderr, FAINT, "If that user has a tenant, add --tenant.\n");
}

bool filter_read_page(struct cli *cli, const char *state, int64_t limit, char **cursor)
{
    AUTO_BUF filter = { 0 };
    json_open(&filter, NULL, '{');
    json_put_string(&filter, "state", state);
    for (size_t i = 0; i < COUNT(names); i++)
        json_put_string(&filter, names[i], cli_value(cli, names[i]));
    for (size_t i = 0; i < COUNT(ages); i++)
        if (cli_flag(cli, ages[i][0]))
            json_put_int(&filter, ages[i][1], age_ms(cli_value(cli, ages[i][0])));
    json_put_int(&filter, "limit", limit < PAGE_TURNS ? limit : PAGE_TURNS);
    json_put_string(&filter, "cursor", *cursor);
    json_close(&filter, '}');
    store_list(cli_store(cli), buf_str(&filter), AWAIT(cli));
    bool read = cli_await(cli);
    free(*cursor);
    *cursor = json_strdup(json_get(cli_reply(cli), "cursor"));
    return read;
}
