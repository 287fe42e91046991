#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "cmd/cli.h"
#include "common/loop.h"

enum { MAX_INPUT_BYTES = 1024 * 1024 * 1024, WINDOW = 512 };

struct job {
    struct str text;
    size_t line;
};

struct upload {
    struct cli *cli;
    struct job *jobs;
    size_t count, sent, answered, refused;
    bool given_up;
};

static size_t count_lines(struct str text)
{
    size_t lines = 0;
    for (const char *end; text.n && (end = memchr(text.p, '\n', text.n)); lines++)
        text = str_skip(text, (size_t)(end - text.p) + 1);
    return lines;
}

static struct str take_line(struct str *rest)
{
    const char *end = memchr(rest->p, '\n', rest->n);
    struct str line = { rest->p, end ? (size_t)(end - rest->p) : rest->n };
    *rest = str_skip(*rest, line.n + 1);
    return str_trim(line);
}

/* The queue mends half a surrogate pair, so that passes here. */
static bool is_json(struct str text, struct err *err)
{
    AUTO_BUF mended = { 0 };
    return json_accept(text, &mended, err).p;
}

/* Bytes that are not UTF-8 mean another encoding, which would be a guess. */
static bool check_encoding(struct str text, struct err *err)
{
    for (size_t at = 0, length; at < text.n; at += length)
        if (!(length = utf8_length(str_skip(text, at))) || text.p[at] == '\0')
            return err_set(err, ERR_FATAL, "invalid_job",
                           "line %zu: not UTF-8; save the file as UTF-8",
                           count_lines((struct str){ text.p, at }) + 1);
    return true;
}

static void add_document(struct upload *upload, struct str text)
{
    struct str value = str_trim(text);
    const char *counted = text.p;
    size_t line = 1;
    if (json_kind(value) != JSON_ARRAY) {
        line += count_lines((struct str){ counted, (size_t)(value.p - counted) });
        *ARRAY_PUSH(upload->jobs, upload->count) = (struct job){ value, line };
        return;
    }
    JSON_EACH(job, value) {
        line += count_lines((struct str){ counted, (size_t)(job.value.p - counted) });
        counted = job.value.p;
        *ARRAY_PUSH(upload->jobs, upload->count) = (struct job){ job.value, line };
    }
}

/* One object, an array of them, or one to a line. Nothing is sent unless all of it parses. */
static bool split_jobs(struct upload *upload, struct str text, struct err *err)
{
    struct str rest = str_trim(text);
    if (rest.n == 0)
        return err_set(err, ERR_FATAL, "invalid_job", "the input holds no job");
    struct str first = take_line(&rest);
    if (rest.n == 0 || first.p[first.n - 1] != '}' || first.p[0] != '{') {
        if (!is_json(text, err))
            return err_set(err, ERR_FATAL, "invalid_job", "the input is %s", err->message);
        add_document(upload, text);
        return true;
    }
    for (size_t number = 1; text.n; number++) {
        struct str line = take_line(&text);
        if (line.n && !is_json(line, err))
            return err_set(err, ERR_FATAL, "invalid_job", "line %zu: %s; nothing was enqueued",
                           number, err->message);
        if (line.n)
            *ARRAY_PUSH(upload->jobs, upload->count) = (struct job){ line, number };
    }
    return true;
}

static void send_more(struct upload *upload);

static void on_enqueued(void *arg, struct str json, const struct err *err)
{
    struct upload *upload = arg;
    size_t line = upload->jobs[upload->answered++].line;
    upload->refused += err != NULL;
    if (err && !upload->given_up) {
        upload->given_up = err_is(err, "redis_unavailable");
        say(stderr, "turnq: line %zu%s: %s: %s\n", line, upload->given_up ? " and on" : "",
            err->code, err->message);
    } else if (!err && cli_flag(upload->cli, "json")) {
        say_json(json);
    } else if (!err) {
        puts(shown(json_get(json, "id"), NAME_MAX_BYTES));
    }
    send_more(upload);
}

static void send_more(struct upload *upload)
{
    while (!upload->given_up && upload->sent < upload->count &&
           upload->sent - upload->answered < WINDOW)
        store_enqueue(cli_store(upload->cli), upload->jobs[upload->sent++].text, on_enqueued,
                      upload);
    if (upload->answered == upload->sent)
        loop_stop();
}

static int run(struct cli *cli)
{
    const char *path =
        cli->operand_count && strcmp(cli->operands[0], "-") != 0 ? cli->operands[0] : NULL;
    AUTO_BUF input = { 0 };
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
    if (fd < 0 || !buf_read(&input, fd, MAX_INPUT_BYTES))
        return cli_usage(cli, "%s: %s", path ? path : "standard input",
                         errno == EFBIG ? "over the limit of 1 GiB" : strerror(errno));
    struct str text = str_without_bom(buf_str(&input));
    struct upload upload = { .cli = cli };
    struct err err;
    bool parsed = check_encoding(text, &err) && split_jobs(&upload, text, &err);
    if (parsed && upload.count) {
        send_more(&upload);
        loop_run();
    }
    free(upload.jobs);
    return !parsed ? cli_fail(cli, &err) : upload.refused ? EXIT_FAILED : EXIT_DONE;
}

COMMAND(enqueue) = {
    .name = "enqueue",
    .group = GROUP_USE,
    .operands = "[FILE]",
    .summary = "add jobs from JSON or JSON Lines, and print their ids",
    .details = "It takes one job, an array of them, or one to a line. Nothing is sent unless all of "
               "the input parses; a job that the queue refuses is reported with its line.",
    .examples = "enqueue jobs.jsonl\nenqueue <job.json",
    .most_operands = 1,
    .options = { OPTION_JSON, },
    .run = run,
};
