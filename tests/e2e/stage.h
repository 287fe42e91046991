/* tests/e2e/stage.h: a Redis, the stand-in and `turnq serve` of a test's own.
 *
 * JSON is written here with ' for ", and `...` marks a printf format. Whatever these functions
 * return lasts until the test ends. Whatever goes wrong fails the test, as does a wait that is
 * never met. So does, at the end, a sanitizer's report or a request that the stand-in rejected.
 * tests/standin/README.md describes scripts, settings and the ledger. */
#pragma once

#include <hiredis/hiredis.h>
#include <signal.h>

#include "common/json.h"
#include "tests/test.h"

#define KEY "turnq:{default}"
#define ANTHROPIC_KEY "dummy-anthropic-key"
#define ADA "ada@example.com"
#define BOB "bob@example.com"
#define PIXEL_PNG                                                                                  \
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+"                                \
    "M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="

/* Values (values.c) */

PRINTF(1, 2) const char *fmt(const char *format, ...);
const char *vfmt(const char *format, va_list arguments);
const char *requote(const char *json); /* With " for '. */
struct str keep(struct str bytes);     /* A NUL-terminated copy. */

/* In a function whose `...` follows `format`. */
#define FORMAT_INTO(text, format)                                                                  \
    do {                                                                                           \
        va_list arguments_;                                                                        \
        va_start(arguments_, format);                                                              \
        (text) = vfmt(format, arguments_);                                                         \
        va_end(arguments_);                                                                        \
    } while (0)

/* Follows a path such as "messages.1.content.-1.text"; -1 is the last. NO_STR if it is missing. */
PRINTF(2, 3) struct str at(struct str json, const char *path, ...);
struct str text_at(struct str json, const char *path); /* The string there, decoded. */
int64_t int_at(struct str json, const char *path);     /* -1 if there is no number. */
struct str pluck(struct str array, const char *path);  /* What each element has there. */
struct str where(struct str array, const char *path, const char *text); /* Those that have it. */
struct str canonical(struct str json);

#define assert_json(actual, expected)                                                              \
    assert_text(canonical(actual), canonical(str_of(requote(expected))).p)

#define assert_same(actual, expected) assert_text(actual, keep(expected).p)

#define assert_starts(actual, start) assert_text(str_head(actual, strlen(start)), start)

#define assert_lacks(actual, part)                                                                 \
    do {                                                                                           \
        struct str actual_ = (actual);                                                             \
        ck_assert_msg(actual_.p && !str_contains(actual_, part), "%s is\n  %.*s\nwith\n  %s",      \
                      #actual, STR_ARG(str_head(actual_, 1500)), part);                            \
    } while (0)

/* Polls until the condition holds. */
#define await(condition)                                                                           \
    for (int64_t since_ = 0; !(condition);)                                                        \
    ck_assert_msg(be_patient(&since_), "never came true: %s", #condition)

bool be_patient(int64_t *since); /* Pauses a moment; false once the wait has been too long. */

/* The stage (stage.c) */

struct setup {
    const char *config;  /* Merged into the default, in which null deletes. */
    const char *standin; /* Its settings. */
    const char *env;     /* NAME=value pairs, between spaces, for every turnq process. */
    bool aof;            /* Redis keeps every write across a restart. */
    bool tcp;            /* Redis is on a port, not a Unix socket. */
    bool private_redis;  /* None is configured; use the CLI alone. */
    bool idle;           /* No dispatcher until start_serve(). */
};

/* The default config has one MCP server, `main`. ${STANDIN} in it is the stand-in's URL. */
#define stage(...) stage_start((struct setup){ __VA_ARGS__ })
void stage_start(struct setup wanted);

void reconfigure(const char *changes); /* For the processes that start after it. */
pid_t start_serve(void);               /* One more dispatcher, once it is among the live hosts. */
pid_t dispatcher(void);                /* The one started last. */
pid_t template_of(pid_t dispatcher);
pid_t worker_of(pid_t dispatcher, size_t nth); /* 0 if there are not so many. */
size_t count_workers(pid_t dispatcher);
struct str serve_log(void); /* Of all dispatchers. */

void start_redis(void); /* Again, after stop(redis_process(), ...). */
pid_t redis_process(void);
const char *redis_url(void);
const redisReply *redis(const char *format, ...); /* As redisCommand(); it reconnects. */

/* Processes (process.c). To pause and resume one, kill() it with SIGSTOP and SIGCONT. */

struct outcome {
    int status; /* The exit code, or 128 and the signal. */
    struct str out, err;
};

void add_env(const char *pair);
pid_t spawn(const char *const *argv, const char *input, const char *out, const char *err);
int await_exit(pid_t child);                       /* Gives its status. */
int stop(pid_t child, int signal);                 /* Signals it and awaits its exit. */
pid_t child_named(pid_t parent, const char *name); /* Or 0. */
void assert_no_sanitizer_report(struct str log);
struct str read_file(const char *name); /* Names are relative to test_dir(). */
const char *write_file(const char *name, const char *content); /* Gives its path. */

/* The command line, with the stage's config: turnq("show", id). */
#define turnq(...) turnq_with_input("", __VA_ARGS__)
#define turnq_with_input(input, ...)                                                               \
    cli_finish(cli_start(input, (const char *[]){ __VA_ARGS__, 0 }))
#define turnq_start(...) cli_start("", (const char *[]){ __VA_ARGS__, 0 })

struct cli {
    pid_t pid;
    const char *out, *err; /* For read_file(). */
};

struct cli cli_start(const char *input, const char *const *arguments);
struct outcome cli_finish(struct cli cli);

/* Turns, through the public Redis interface (turns.c) */

struct job {
    const char *id;      /* Default: t-1, t-2 and so on. */
    const char *user;    /* Default: ADA. */
    const char *chat;    /* Default: none. */
    const char *message; /* Plain text. Default: Hello, or with a script, the label CHAT/ID. */
    const char *script;  /* Follows the message. */
    const char *more;    /* An object of further fields, which win over those above. */
};

#define enqueue(...) enqueue_job((struct job){ __VA_ARGS__ })
#define run_turn(...) await_state(enqueue(__VA_ARGS__), "completed")
#define fail_turn(...) await_state(enqueue(__VA_ARGS__), "failed")

const char *enqueue_job(struct job job); /* Gives its id. */

/* Calls turnq_NAME with up to two arguments. Gives its reply or refusal; NO_STR for nil. */
struct str fcall(const char *name, const char *first, const char *second);
struct str get_turn(const char *id);
struct str await_state(const char *id, const char *state); /* Gives the turn. */

struct str stream_field(const redisReply *entry, const char *name);
struct str events(const char *id);                        /* [{"type","data"}, ...] */
struct str events_of(const char *id, const char *type);   /* The data of those of one type. */
struct str await_event(const char *id, const char *type); /* The data of the first. */
struct str streamed_text(const char *id);                 /* With resets obeyed. */

/* A script in which the model makes these calls, and then says "Done." */
PRINTF(1, 2) const char *calls(const char *items, ...);
struct str result_of(struct str turn, int nth); /* Of the tool_result blocks in its first round. */
struct str result_text(struct str turn, int nth);

/* The stand-in (standin.c) */

struct response {
    long status;
    struct str body;
};

/* A POST if there is a body, which is sent as it is. `headers` end with NULL, or are NULL. */
struct response http(const char *address, const char *const *headers, const char *body);

void start_standin(const char *settings);
const char *standin_url(void);
void standin_set(const char *settings);
void open_gate(const char *name);
void expire_sessions(void);

PRINTF(1, 2) struct str ledger(const char *pointer, ...); /* "calls/a/runs"; NO_STR if missing. */
PRINTF(1, 2) int64_t tally(const char *pointer, ...);     /* That number, or 0. */
void await_gate(const char *name, int waiting);
struct str model_request(int nth);           /* Its body. From 0; -1 is the last. */
struct str mcp_requests(const char *method); /* Their ledger entries. */

void expect_rejection(const char *part); /* Rejections that hold this do not fail the test. */
void check_rejections(void);
