/* workers/api/watcher.h: being told when a turn may have news. Watchers share one connection. */
#pragma once

#include <sys/queue.h>

#include "common/loop.h"

/* Lives inside its owner. */
struct watcher {
    struct topic *topic;
    LIST_ENTRY(watcher) link;
    struct timer timer;
    void (*look)(void *arg);
    void *arg;
};

/* Calls `look` from the loop: at once; when the turn signals, as store_watch() has it do; after
 * 15 s without a signal, since a failover can lose one; and when the process is stopping. With ""
 * for `id`, it watches the outbox. `look` may stop the watcher. */
void watcher_start(struct watcher *watcher, const char *id, void (*look)(void *arg), void *arg);
void watcher_stop(struct watcher *watcher); /* Accepts a zeroed one. */
