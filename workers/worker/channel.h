/* workers/worker/channel.h: the socket between a dispatcher and one of its children. A message is
 * a line that holds {KIND: BODY}.
 *
 * To a worker:
 *   run        {"claim","replicas","eras","report","keys"}: run this turn
 *   keys       {"fence","keys"}: that turn's user has new keys
 *   stop       a fence: that claim has ended; drop its turn
 *   erase      a user's folder: let go of that user
 *   gated      a gate has closed: ask leave before the next model call
 *   hand_over  give every turn back at its next safe point
 *   ping       answer with `alive`
 *   retire     say goodbye to the servers and exit
 * From a worker:
 *   alive      also sent once at the start
 *   done       {"fence","broken","eras","report"}: the turn is gone; if broken, still claimed */
#pragma once

#include "common/text.h"

struct channel;

struct channel_handler {
    void (*message)(void *arg, struct str kind, struct str body); /* Must not close the channel. */
    void (*closed)(void *arg); /* The other end has gone, or sent nonsense. Must close it. */
};

/* Takes `fd`. */
struct channel *channel_open(int fd, const struct channel_handler *handler, void *arg);

/* `body` is NO_STR for none. */
void channel_send(struct channel *channel, const char *kind, struct str body);

size_t channel_backlog(const struct channel *channel); /* Bytes that the other end has not taken. */

/* For sending many messages at once. */
void channel_add_line(struct buf *lines, const char *kind, struct str body);
void channel_send_lines(struct channel *channel, struct str lines);

void channel_close(struct channel *channel);
