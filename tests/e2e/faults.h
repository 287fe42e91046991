/* tests/e2e/faults.h: what the tests of faults share. Their chat is called "c". */
#pragma once

#include "tests/e2e/stage.h"

/* A worker silent for most of a lease is killed, so a shorter one fails on a busy machine. */
#define SHORT_LEASE "{'timeouts':{'lease_ms':2000}}"

/* Runs the chat's next turn, and gives the messages that it sent. */
static inline struct str chat_goes_on(void)
{
    assert_json(at(run_turn(.chat = "c", .message = "Next"), "text"), "'You said: Next'");
    check_rejections();
    return at(model_request(-1), "messages");
}

static inline struct str warnings_of(const char *id)
{
    return pluck(events_of(id, "warning"), "code");
}

static inline size_t endings_of(const char *id)
{
    return json_count(events_of(id, "completed")) + json_count(events_of(id, "failed")) +
           json_count(events_of(id, "cancelled"));
}

static inline const char *retry_turn(const char *id)
{
    struct str reply = fcall("retry", id, NULL);
    assert_starts(reply, "{");
    return text_at(reply, "id").p;
}

/* Sends SIGKILL to the only worker, and waits until its connections have closed. */
static inline void kill_worker(void)
{
    await(count_workers(dispatcher()) == 1);
    pid_t worker = worker_of(dispatcher(), 0);
    ck_assert_int_gt(worker, 0);
    kill(worker, SIGKILL);
    await(!is_alive(worker));
}
