#include "common/loop.h"

#include <sodium.h>
#include <time.h>

#include "common/alloc.h"

static struct event_base *base;

struct event_base *loop_base(void)
{
    if (!base)
        base = must(event_base_new());
    return base;
}

void loop_run(void)
{
    event_base_loop(loop_base(), EVLOOP_NO_EXIT_ON_EMPTY);
}

void loop_stop(void)
{
    event_base_loopbreak(loop_base());
}

static int64_t clock_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64_t now_ms(void)
{
    return clock_ms(CLOCK_BOOTTIME);
}

int64_t wall_ms(void)
{
    return clock_ms(CLOCK_REALTIME);
}

int64_t backoff_ms(int failures)
{
    uint32_t full = failures > 4 ? 8000 : 250U << failures;
    return full - randombytes_uniform(full / 4);
}

static void on_event(UNUSED evutil_socket_t fd, UNUSED short what, void *arg)
{
    struct timer *timer = arg;
    timer->fire(timer->arg);
}

void loop_on_signal(int number, void (*handle)(void *arg), void *arg)
{
    struct timer *handler = xcalloc(1, sizeof *handler);
    *handler = (struct timer){ .fire = handle, .arg = arg };
    handler->event = must(evsignal_new(loop_base(), number, on_event, handler));
    evsignal_add(handler->event, NULL);
}

void timer_init(struct timer *timer, void (*fire)(void *arg), void *arg)
{
    *timer = (struct timer){ must(evtimer_new(loop_base(), on_event, timer)), fire, arg };
}

void timer_set(struct timer *timer, int64_t delay_ms)
{
    evtimer_del(timer->event);
    if (delay_ms <= 0)
        event_active(timer->event, EV_TIMEOUT, 1);
    else
        evtimer_add(timer->event, (&(struct timeval){ delay_ms / 1000, delay_ms % 1000 * 1000 }));
}

void timer_clear(struct timer *timer)
{
    evtimer_del(timer->event);
}

void timer_free(struct timer *timer)
{
    if (timer->event)
        event_free(timer->event);
    timer->event = NULL;
}
