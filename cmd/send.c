#include <signal.h>
#include <unistd.h>

#include "cmd/follow.h"
#include "cmd/prompt.h"
#include "common/ids.h"
#include "common/loop.h"

static const char *turn_id;

static void on_interrupt(void *cli)
{
    signal(SIGINT, SIG_DFL);
    store_cancel(cli_store(cli), turn_id, NULL, NULL);
}

static bool read_message(const struct cli *cli, struct buf *text)
{
    if (cli->operand_count == 1 && strcmp(cli->operands[0], "-") == 0)
        return buf_read(text, STDIN_FILENO, JOB_MAX_BYTES);
    for (int i = 0; i < cli->operand_count; i++)
        buf_addf(text, "%s%s", i ? " " : "", cli->operands[i]);
    return true;
}

static int run(struct cli *cli)
{
    static const char *const fields[] = { "user", "tenant", "chat", "agent", "system", "priority" };
    static char made_id[UUID_STR_LEN];
    struct owner owner;
    AUTO_BUF text = { 0 };
    AUTO_BUF job = { 0 };
    if (!cli_owner(cli, &owner))
        return EXIT_USAGE;
    if (!read_message(cli, &text))
        return cli_usage(cli, "cannot read a message of up to 32 MiB from standard input");
    uuid_random(made_id);
    turn_id = cli_flag(cli, "id") ? cli_value(cli, "id") : made_id;
    json_open(&job, NULL, '{');
    json_put_string(&job, "id", turn_id);
    json_put_text(&job, "message", buf_str(&text));
    for (size_t i = 0; i < COUNT(fields); i++)
        json_put_string(&job, fields[i], cli_value(cli, fields[i]));
    if (cli_flag(cli, "refresh-tools"))
        json_put_bool(&job, "refresh_tools", true);
    json_close(&job, '}');
    store_enqueue(cli_store(cli), buf_str(&job), AWAIT(cli));
    if (!cli_await(cli))
        return EXIT_FAILED;
    loop_on_signal(SIGINT, on_interrupt, cli);
    return follow_turn(cli, turn_id, can_prompt());
}

COMMAND(send) = {
    .name = "send",
    .group = GROUP_USE,
    .operands = "TEXT",
    .summary = "run one turn and stream its answer; Ctrl-C cancels it",
    .details = "The answer goes to standard output, and news of tool calls to standard error. On a "
               "terminal it asks for approvals, app tools' results and servers' questions; elsewhere "
               "it prints the commands that answer them, and waits. A TEXT of - is read from "
               "standard input.",
    .examples = "send --user ada@example.com \"What is on my calendar today?\"\n"
                "send --user ada@example.com --chat trip - <question.txt",
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .options = {
        OPTION_USER,
        OPTION_TENANT,
        { "chat", "CHAT", "the chat to go on with; without one, nothing is remembered" },
        { "agent", "AGENT", "an agent of the config" },
        { "system", "TEXT", "appended to the agent's system prompt" },
        { "priority", "high|normal|low", "how soon it starts when others wait" },
        { "id", "ID", "the turn's id, instead of a new UUID" },
        { "refresh-tools", NULL, "list the chat's tools again first" },
        { "json", NULL, "print each event as a line of JSON" },
    },
    .run = run,
};
