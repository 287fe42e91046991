/* workers/api/metrics/scrape.c: GET /metrics, which answers also when Redis does not. */
#include "common/loop.h"
#include "common/store/operator.h"
#include "workers/api/metrics/metrics.h"
#include "workers/api/route.h"

enum { REDIS_PATIENCE_MS = 2000 }; /* Well within a scraper's own. */

struct scrape {
    struct request *request;
    struct redis_call *stats;
    struct timer patience;
};

static struct buf health;
static int64_t health_until;

static void on_start(void)
{
    metrics_start(api.config);
}

static void on_health(struct str host)
{
    buf_set(&health, host);
    health_until = now_ms() + api.config->timeouts.lease_ms / 2;
}

API_HOOKS(metrics) = { .start = on_start, .health = on_health, .report = metrics_take_report };

static void on_stats(void *arg, struct str stats, UNUSED const struct err *err)
{
    struct scrape *scrape = arg;
    AUTO_BUF text = { 0 };
    metrics_write(&text, now_ms() < health_until ? buf_str(&health) : NO_STR, stats);
    reply(scrape->request, 200, "text/plain; version=0.0.4; charset=utf-8", buf_str(&text));
    timer_free(&scrape->patience);
    free(scrape);
}

static void give_up(void *arg)
{
    struct scrape *scrape = arg;
    redis_cancel(scrape->stats);
    on_stats(scrape, NO_STR, NULL);
}

static void get_metrics(struct request *request)
{
    struct scrape *scrape = xcalloc(1, sizeof *scrape);
    scrape->request = request;
    scrape->stats = store_stats(api.store, 0, on_stats, scrape);
    timer_init(&scrape->patience, give_up, scrape);
    timer_set(&scrape->patience, REDIS_PATIENCE_MS);
}

ROUTE("GET", "/metrics", get_metrics);
