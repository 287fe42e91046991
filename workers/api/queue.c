/* workers/api/queue.c: looking into the queue. */
#include "common/store/operator.h"
#include "workers/api/route.h"

enum { MOST_SAMPLES = 360, MOST_DAYS = 400, USUAL_DAYS = 30 };

/* The store judges the filter, so a number that is none goes there as a string. */
static void get_turns(struct request *request)
{
    AUTO_BUF filter = { 0 };
    json_open(&filter, NULL, '{');
    for (size_t i = 0; i < request->query.count; i++) {
        const char *name = request->query.items[i].name, *value = request->query.items[i].value;
        bool counts = strcmp(name, "limit") == 0 || strstr(name, "_ms");
        if (counts && *value && strspn(value, "0123456789") == strlen(value))
            json_put_int(&filter, name, strtoll(value, NULL, 10));
        else if (*value || strcmp(name, "cursor") != 0)
            json_put_string(&filter, name, value);
    }
    json_close(&filter, '}');
    store_list(api.store, buf_str(&filter), reply_stored, request);
}

ROUTE("GET", "/v1/turns", get_turns,
      .query = "state tenant user chat agent error older_than_ms newer_than_ms limit cursor");

static void get_timeline(struct request *request)
{
    store_timeline(api.store, request->params[0], reply_stored, request);
}

ROUTE("GET", "/v1/turns/{id}/timeline", get_timeline, .query = "");

static void get_stats(struct request *request)
{
    int64_t samples = 0;
    if (request_number(request, "samples", MOST_SAMPLES, &samples))
        store_stats(api.store, samples, reply_stored, request);
}

ROUTE("GET", "/v1/stats", get_stats, .query = "samples");

static void get_usage(struct request *request)
{
    int64_t days = USUAL_DAYS;
    if (request_number(request, "days", MOST_DAYS, &days))
        store_usage(api.store, days, reply_stored, request);
}

ROUTE("GET", "/v1/usage", get_usage, .query = "days");
