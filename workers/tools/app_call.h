/* workers/tools/app_call.h: one call of an app tool: a signed POST, repeated where that is safe. */
#pragma once

#include "workers/tools/credentials.h"
#include "workers/tools/source.h"

struct app_caller {
    const struct config *config;
    struct credentials *credentials;
    char *chat; /* Or NULL. */
};

struct app_call;

typedef void app_called(void *arg, const struct source_result *result);

/* `wanted` names an app tool that has a url, and is copied. `caller` must outlast the call. */
struct app_call *app_call_start(const struct app_caller *caller, const struct source_call *wanted,
                                app_called *done, void *arg);
void app_call_cancel(struct app_call *call); /* Accepts NULL. */
