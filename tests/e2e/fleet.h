/* tests/e2e/fleet.h: what the tests of several hosts share. */
#pragma once

#include "tests/e2e/faults.h"

#define HELD "[{'gate':'held','content':'Done.'}]"

static inline struct str stats(void)
{
    return fcall("stats", NULL, NULL);
}

static inline int64_t turns_that_are(const char *state)
{
    return int_at(stats(), state);
}

static inline const char *host_id(pid_t serve)
{
    JSON_EACH(host, at(stats(), "hosts"))
        if (int_at(host.value, "pid") == serve)
            return text_at(host.value, "id").p;
    return NULL;
}

/* The host that started the turn first. */
static inline struct str host_of(const char *id)
{
    return text_at(await_event(id, "started"), "host");
}

static inline int64_t turn_number(const char *id, const char *field)
{
    return int_at(get_turn(id), field);
}

#define assert_state(id, state) assert_text(text_at(get_turn(id), "state"), state)
