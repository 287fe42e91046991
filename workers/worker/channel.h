/* workers/worker/channel.h: the socket between a dispatcher and one worker. A message is a line
 * that holds {KIND: BODY}.
 *
 * To the worker:
 *   run        {"claim","replicas","eras"}: run this turn
 *   stop       a fence: that claim has ended; drop its turn
 *   hand_over  give every turn back at its next safe point
 *   ping       answer with `alive`
 *   retire     say goodbye to the servers and exit
 * To the dispatcher:
 *   alive      also sent once at the start
 *   done       {"fence","broken","eras"}: the turn is gone from here; if broken, it is still
 * claimed */
#pragma once

#include "common/text.h"

struct channel;

struct channel_handler {
    void (*message)(void *arg, struct str kind, struct str body); /* Must not close the channel. */
    void (*closed)(void *arg); /* The other end has gone, or sent nonsense. Must close it. */
};

struct channel *channel_open(int fd, const struct channel_handler *handler,
                             void *arg); /* Takes fd. */
void channel_send(struct channel *channel, const char *kind,
                  struct str body); /* NO_STR for none. */
void channel_close(struct channel *channel);
