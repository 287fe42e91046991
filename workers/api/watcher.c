#include "workers/api/watcher.h"

#include "common/log.h"
#include "common/map.h"
#include "common/store/watch.h"
#include "workers/api/route.h"

enum { RECHECK_MS = 15000, RETRY_MS = 1000, GATHER_MS = 5 };

struct topic {
    char *name;
    LIST_HEAD(, watcher) watchers;
    LIST_ENTRY(topic) link;
};

static struct map by_name;
static LIST_HEAD(, topic) topics;
static struct store *listener; /* Opened for the first watcher. */
static struct buf position;
static struct timer listening;

static void nudge(const struct topic *topic)
{
    struct watcher *watcher;
    LIST_FOREACH(watcher, &topic->watchers, link)
        timer_set(&watcher->timer, 0);
}

static void nudge_all(void)
{
    const struct topic *topic;
    LIST_FOREACH(topic, &topics, link)
        nudge(topic);
}

API_HOOKS(watcher) = { .stop = nudge_all };

static void on_signals(UNUSED void *arg, const struct signals *signals, const struct err *err)
{
    /* When signals come in crowds, a pause lets more of them share each round trip. */
    timer_set(&listening, err ? RETRY_MS : signals->count > 1 ? GATHER_MS : 0);
    if (err) {
        LOG(LOG_WARN, "cannot listen for the news of turns", LOG_TEXT("cause", err->message));
        return;
    }
    if (signals->position.p)
        buf_set(&position, signals->position);
    if (signals->gap)
        nudge_all();
    for (size_t i = 0; i < signals->count; i++) {
        const struct topic *topic = map_find(&by_name, signals->topics[i].p);
        if (topic)
            nudge(topic);
    }
}

static void listen_again(UNUSED void *arg)
{
    store_signals(listener, position.p, on_signals, NULL);
}

static void on_due(void *arg)
{
    struct watcher *watcher = arg;
    timer_set(&watcher->timer, RECHECK_MS);
    watcher->look(watcher->arg);
}

void watcher_start(struct watcher *watcher, const char *id, void (*look)(void *arg), void *arg)
{
    char name[TOPIC_SIZE];
    store_topic(name, id);
    struct topic *topic = map_find(&by_name, name);
    if (!topic) {
        topic = xcalloc(1, sizeof *topic);
        topic->name = xstrdup(name);
        map_add(&by_name, topic);
        LIST_INSERT_HEAD(&topics, topic, link);
    }
    *watcher = (struct watcher){ topic, .look = look, .arg = arg };
    LIST_INSERT_HEAD(&topic->watchers, watcher, link);
    timer_init(&watcher->timer, on_due, watcher);
    timer_set(&watcher->timer, 0);
    if (!listener) {
        listener = store_open(api.place, 0);
        timer_init(&listening, listen_again, NULL);
        listen_again(NULL);
    }
}

void watcher_stop(struct watcher *watcher)
{
    struct topic *topic = watcher->topic;
    if (!topic)
        return;
    timer_free(&watcher->timer);
    LIST_REMOVE(watcher, link);
    watcher->topic = NULL;
    if (LIST_EMPTY(&topic->watchers)) {
        map_remove(&by_name, topic);
        LIST_REMOVE(topic, link);
        free(topic->name);
        free(topic);
    }
}
