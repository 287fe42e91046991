/* tests/e2e/scrape.h: reading /metrics. */
#pragma once

#include "tests/e2e/api.h"

/* The whole part of one series' value, or -1 if there is none: metric("turns{state='queued'}"). */
static inline int64_t metric(const char *series)
{
    struct api_reply reply = call_api("GET", "/metrics");
    assert_status(reply, 200);
    const char *start = fmt("\nturnq_%s ", requote(series)), *line = strstr(reply.body.p, start);
    return line ? strtoll(line + strlen(start), NULL, 10) : -1;
}

#define assert_metric(series, expected) ck_assert_int_eq(metric(series), expected)
