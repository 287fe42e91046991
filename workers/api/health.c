/* workers/api/health.c: is this process alive, and is its dispatcher claiming turns? */
#include "common/loop.h"
#include "workers/api/route.h"

static int64_t ready_until;

static void on_health(struct str host)
{
    bool ready = json_true(json_get(host, "ready"));
    ready_until = ready ? now_ms() + api.config->timeouts.lease_ms / 2 : 0;
}

API_HOOKS(health) = { .health = on_health };

static void get_liveness(struct request *request)
{
    reply_json(request, 200, str_of("{\"ok\":true}"));
}

ROUTE("GET", "/healthz", get_liveness, .auth = FOR_ANYONE);

static void get_readiness(struct request *request)
{
    if (now_ms() < ready_until && !api.stopping)
        reply_json(request, 200, str_of("{\"ok\":true}"));
    else
        reply_error(request, 503, "not_ready", "this host is not claiming turns");
}

ROUTE("GET", "/readyz", get_readiness, .auth = FOR_ANYONE);
