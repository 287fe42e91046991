/* common/store/watch.h: following many turns on one connection. A turn that is watched signals its
 * news on a stream that all of them share; a signal only says whose news it is. */
#pragma once

#include "common/store/store.h"

enum { TOPIC_SIZE = 41, EVENT_ID_SIZE = 40 };

/* The name under which a turn signals; for "", the outbox. */
void store_topic(char topic[TOPIC_SIZE], const char *id);

struct signals {
    struct str position; /* For the next call; NO_STR to keep the last. */
    struct str *topics;
    size_t count;
    bool gap; /* Others may have been missed. */
};

typedef void store_signalled(void *arg, const struct signals *signals, const struct err *err);

/* Waits a while for signals after `position`, holding up the store's other calls. With NULL, only
 * finds the position of now. */
struct redis_call *store_signals(struct store *store, const char *position, store_signalled *done,
                                 void *arg);

struct stored_event {
    struct str id, type, data;
};

struct sighting {
    struct str
        birth; /* Digits that tell it from other turns that had its id; NO_STR if it is gone. */
    bool ended, needs_action;
    struct stored_event *events;
    size_t count;
};

typedef void store_sighted(void *arg, const struct sighting *turn, const struct err *err);

/* Gives up to `most` of the turn's events after the one `after` ("0" for all), and has each further
 * one signalled. With NULL it gives none, and the turn signals only when it ends or
 * needs action. */
struct redis_call *store_watch(struct store *store, const char *id, const char *after, size_t most,
                               store_sighted *done, void *arg);

/* Gives the turn's birth alone, as a number. */
struct redis_call *store_birth(struct store *store, const char *id, store_done *done, void *arg);
