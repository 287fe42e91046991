#include "cmd/follow.h"

#include "cmd/pending.h"
#include "cmd/words.h"
#include "common/store/operator.h"

enum { BLOCK_MS = 2000, STILL_GOING = -1 };

struct follower {
    bool line_open;   /* Text has been printed with no newline after it. */
    bool has_history; /* Else the events have been shrunk to the last. */
};

static void end_line(struct follower *follower)
{
    if (follower->line_open)
        putchar('\n');
    follower->line_open = false;
}

static void print_text(struct follower *follower, struct str string)
{
    AUTO_BUF text = { 0 };
    json_decode(&text, string);
    for (struct str rest = buf_str(&text); rest.n; rest = str_skip(rest, strlen(rest.p) + 1))
        say(stdout, "%s", rest.p);
    if (text.n)
        follower->line_open = text.p[text.n - 1] != '\n';
}

static void print_ending(struct follower *follower, struct str turn)
{
    struct str error = json_get(turn, "error");
    if (!follower->has_history)
        print_text(follower, json_get(turn, "text"));
    end_line(follower);
    if (json_present(error))
        say(stderr, "turnq: the turn failed (%s): %s\n", shown(json_get(error, "code"), 40),
            shown(json_get(error, "message"), 600));
    else if (json_is(json_get(turn, "state"), "cancelled"))
        say(stderr, "turnq: the turn was cancelled\n");
}

PRINTF(2, 3) static void remark(struct follower *follower, const char *format, ...)
{
    char line[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    end_line(follower);
    say(stderr, "%s\n", line);
}

static void print_event(struct follower *follower, struct str type, struct str data)
{
    const char *name = shown(json_get(data, "name"), 128);
    if (json_is(type, "text"))
        print_text(follower, json_get(data, "text"));
    else if (json_is(type, "tool_use"))
        remark(follower, "→ %s %s", name, shown(json_get(data, "input"), 160));
    else if (json_is(type, "tool_progress"))
        remark(follower, "  … %s",
               shown(json_get(data, json_get(data, "message").p ? "message" : "progress"), 160));
    else if (json_is(type, "tool_finished"))
        remark(follower, "%s %s (%s ms)", json_true(json_get(data, "is_error")) ? "✗" : "✓", name,
               shown(json_get(data, "ms"), 20));
    else if (json_is(type, "warning"))
        remark(follower, "warning: %s", shown(json_get(data, "message"), 600));
    else if (json_is(type, "reset"))
        remark(follower, "(the text of that reply is withdrawn)");
    else if (store_event_is_final(type))
        print_ending(follower, data);
    follower->has_history = true;
}

/* So that nobody stares at a blank screen. */
static void explain_silence(struct cli *cli, const char *id)
{
    AUTO_BUF row = { 0 };
    store_summary(cli_store(cli), id, AWAIT(cli));
    if (!store_await(&cli->reply) || !json_is(json_get(cli_reply(cli), "state"), "queued"))
        return;
    buf_set(&row, cli_reply(cli));
    store_stats(cli_store(cli), 0, AWAIT(cli));
    if (store_await(&cli->reply))
        say(stderr, "turnq: still queued: %s\n", explain_wait(buf_str(&row), cli_reply(cli)));
}

static void attend(struct cli *cli, const char *id, bool may_ask)
{
    if (may_ask && cli_get_turn(cli, id) && pending_ask_user(cli, cli_reply(cli)))
        return;
    if (cli_get_turn(cli, id))
        pending_list(stderr, cli_reply(cli));
}

int follow_turn(struct cli *cli, const char *id, bool may_ask)
{
    struct store *reader = cli_second_store(cli);
    struct follower follower = { 0 };
    AUTO_BUF after = { 0 };
    buf_adds(&after, "0");
    int status = STILL_GOING;
    for (int silences = 0; status == STILL_GOING;) {
        store_events(reader, id, after.p, BLOCK_MS, AWAIT(cli));
        if (!cli_await(cli))
            status = EXIT_FAILED;
        bool parked = false;
        JSON_EACH(event, cli_reply(cli)) {
            struct str type = json_get(event.value, "type");
            buf_set(&after, json_inside(json_get(event.value, "id")));
            parked = json_is(type, "needs_action");
            if (cli_flag(cli, "json"))
                say_json(event.value);
            else
                print_event(&follower, type, json_get(event.value, "data"));
            if (store_event_is_final(type))
                status = json_is(type, "completed") ? EXIT_DONE : EXIT_FAILED;
        }
        bool silent = str_is(cli_reply(cli), "[]");
        if (fflush(stdout) != 0 ||
            (silent && !cli_get_turn(cli, id))) /* It may have been erased. */
            status = EXIT_FAILED;
        else if (silent && silences++ == 0)
            explain_silence(cli, id);
        if (status == STILL_GOING && parked && !cli_flag(cli, "json")) {
            end_line(&follower);
            attend(cli, id, may_ask);
        }
    }
    store_close(reader);
    return status;
}
