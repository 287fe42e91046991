/* common/loop.h: the process's one event loop, its timers and its clocks.
 *
 * Everything asynchronous follows one convention. x_start(..., done, arg) returns a handle with one
 * owner. `done` fires exactly once, from the loop, never inside x_start or a library's callback,
 * and the handle is gone when it returns. After x_cancel(handle), `done` never fires. What `done`
 * is given is borrowed for that call. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <stdint.h>

struct event_base *loop_base(void); /* Made on first use, so a process may fork until then. */
void loop_run(void);                /* Until loop_stop(). */
void loop_stop(void);

/* Calls `handle` from the loop whenever the signal arrives, for the rest of the process's life. */
void loop_on_signal(int number, void (*handle)(void *arg), void *arg);

int64_t now_ms(void);  /* Monotonic, counts time suspended, and is the same in every process. */
int64_t wall_ms(void); /* Unix time. */

/* The wait before try number `failures` + 1: 0.5 s doubling to 8 s, less up to a quarter. */
int64_t backoff_ms(int failures);

/* Lives inside its owner, who frees it before it goes. `fire` may free it. */
struct timer {
    struct event *event;
    void (*fire)(void *arg);
    void *arg;
};

void timer_init(struct timer *timer, void (*fire)(void *arg), void *arg);

/* Replaces any earlier setting. With no delay, it fires once the events now ready are handled. */
void timer_set(struct timer *timer, int64_t delay_ms);
void timer_clear(struct timer *timer);
void timer_free(struct timer *timer); /* Accepts a zeroed timer. */
