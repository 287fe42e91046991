#include "tests/chaos/chaos.h"

#include <stdio.h>
#include <unistd.h>

#include "common/loop.h"

enum { LEASE_MS = 1000, HOSTS = 3 };

/* Each reaches Redis, and any Sentinels, only through a proxy of its own. */
static struct host {
    struct proxy *proxy;
    const char *config;
    pid_t dispatcher;
    pid_t paused[64];
    size_t paused_count;
    int64_t paused_until;
} hosts[HOSTS];

static bool watched;
static struct watched group;
static struct server *primary;

static void start_host(struct host *host)
{
    reconfigure(host->config);
    host->dispatcher = start_serve();
}

static void resume(struct host *host)
{
    while (host->paused_count)
        kill(host->paused[--host->paused_count], SIGCONT);
}

void fleet_tick(void)
{
    for (size_t i = 0; i < HOSTS; i++)
        if (now_ms() >= hosts[i].paused_until)
            resume(&hosts[i]);
}

static void let_pass(size_t ms)
{
    for (int64_t until = now_ms() + (int64_t)ms; now_ms() < until; usleep(10000))
        fleet_tick();
}

static void signal_process(pid_t process, int number)
{
    if (process > 0)
        kill(process, number);
}

/* The run goes on meanwhile, so faults overlap. */
static void pause_process(struct host *host, pid_t process)
{
    if (process > 0 && host->paused_count < COUNT(host->paused) && kill(process, SIGSTOP) == 0)
        host->paused[host->paused_count++] = process;
}

/* Each fault is given a host, and a number with which to make any further choice. */

static pid_t some_worker(const struct host *host, size_t choice)
{
    size_t count = count_workers(host->dispatcher);
    return count ? worker_of(host->dispatcher, choice % count) : 0;
}

static void kill_workers(UNUSED struct host *host, size_t choice)
{
    for (size_t i = 0; i < HOSTS; i++)
        signal_process(some_worker(&hosts[i], choice), SIGKILL);
}

static void pause_worker(struct host *host, size_t choice)
{
    pause_process(host, some_worker(host, choice));
}

static void kill_template(struct host *host, UNUSED size_t choice)
{
    signal_process(template_of(host->dispatcher), SIGKILL);
}

static void pause_template(struct host *host, UNUSED size_t choice)
{
    pause_process(host, template_of(host->dispatcher));
}

static void kill_dispatcher(struct host *host, UNUSED size_t choice)
{
    stop(host->dispatcher, SIGKILL);
    start_host(host);
}

static void pause_dispatcher(struct host *host, UNUSED size_t choice)
{
    pause_process(host, host->dispatcher);
}

static void pause_host(struct host *host, UNUSED size_t choice)
{
    pid_t template = template_of(host->dispatcher), worker;
    pause_process(host, host->dispatcher);
    pause_process(host, template);
    for (size_t i = 0; (worker = child_of(template, i)); i++)
        pause_process(host, worker);
}

/* It lasts until the others have taken over, and then what it held back arrives. */
static void partition_host(struct host *host, size_t choice)
{
    kill(host->proxy->pid, SIGSTOP);
    let_pass(2 * (size_t)LEASE_MS + choice % 500);
    kill(host->proxy->pid, SIGCONT);
}

static void drop_replies(UNUSED struct host *host, size_t choice)
{
    for (size_t i = 0; i < HOSTS; i++)
        hosts[i].proxy->drops += 5 + (int)(choice % 20);
}

static void kill_redis(UNUSED struct host *host, size_t choice)
{
    stop(primary->pid, SIGKILL);
    let_pass(choice % 700);
    restart_server(primary);
}

static void pause_redis(UNUSED struct host *host, size_t choice)
{
    kill(primary->pid, SIGSTOP);
    let_pass(200 + choice % 1500);
    kill(primary->pid, SIGCONT);
}

static void lose_functions(UNUSED struct host *host, UNUSED size_t choice)
{
    redis("FUNCTION FLUSH");
}

/* The old primary comes back believing that it still is one. */
static void fail_over(bool by_killing)
{
    struct server *old = primary;
    if (by_killing)
        stop(old->pid, SIGKILL);
    else
        kill(old->pid, SIGSTOP);
    await((fleet_tick(), primary = primary_of(&group)) && primary != old &&
          info_has(primary, "state=online"));
    if (by_killing)
        restart_server(old);
    else
        kill(old->pid, SIGCONT);
    await_settled(&group);
}

static void kill_primary(UNUSED struct host *host, UNUSED size_t choice)
{
    fail_over(true);
}

static void pause_primary(UNUSED struct host *host, UNUSED size_t choice)
{
    fail_over(false);
}

#define FAULT(inflict, when)                                                                       \
    {                                                                                              \
#inflict, inflict, when, 0                                                                 \
    }

static struct fault {
    const char *name;
    void (*inflict)(struct host *host, size_t choice);
    enum { ALWAYS, ALONE, WATCHED } when;
    size_t count;
} faults[] = {
    FAULT(kill_workers, ALWAYS),  FAULT(pause_worker, ALONE),     FAULT(kill_template, ALONE),
    FAULT(pause_template, ALONE), FAULT(kill_dispatcher, ALWAYS), FAULT(pause_dispatcher, ALONE),
    FAULT(pause_host, ALWAYS),    FAULT(partition_host, ALWAYS),  FAULT(drop_replies, ALWAYS),
    FAULT(kill_redis, ALONE),     FAULT(pause_redis, ALONE),      FAULT(lose_functions, ALONE),
    FAULT(kill_primary, WATCHED), FAULT(pause_primary, WATCHED),
};

static struct fault *deck[COUNT(faults)];
static size_t deck_size, dealt;

size_t fleet_fault_kinds(void)
{
    return deck_size;
}

void fleet_break_something(void)
{
    size_t top = dealt++ % deck_size, drawn = top + roll(deck_size - top);
    struct fault *fault = deck[drawn];
    deck[drawn] = deck[top];
    deck[top] = fault;
    struct host *host = &hosts[roll(HOSTS)];
    resume(host);
    host->paused_until = now_ms() + 200 + (int64_t)roll(2 * (size_t)LEASE_MS);
    fleet_find_primary();
    fault->count++;
    fault->inflict(host, roll(1 << 20));
}

void fleet_heal(void)
{
    for (size_t i = 0; i < HOSTS; i++)
        resume(&hosts[i]);
    await(json_count(at(fcall("stats", NULL, NULL), "hosts")) == HOSTS);
    for (size_t i = 0; i < HOSTS; i++)
        ck_assert_msg(is_alive(hosts[i].dispatcher), "a dispatcher died of its own accord");
}

void fleet_report(void)
{
    printf("  %zu faults:", dealt);
    for (size_t i = 0; i < COUNT(faults); i++)
        if (faults[i].count)
            printf(" %s %zu", faults[i].name, faults[i].count);
    printf("\n");
}

void fleet_find_primary(void)
{
    if (!watched)
        return;
    await((primary = primary_of(&group)));
    use_server(primary);
}

bool fleet_has_kept_writes(void)
{
    return !watched || redis("WAIT 2 1000")->integer == 2;
}

static const char *connect_host(struct host *host)
{
    if (!watched) {
        host->proxy = start_proxy(&primary->port, 1);
        return fmt("redis://127.0.0.1:%d", host->proxy->ports[0]);
    }
    int targets[6];
    for (size_t i = 0; i < 3; i++) {
        targets[i] = group.sentinels[i]->port;
        targets[3 + i] = group.nodes[i]->port;
    }
    host->proxy = start_proxy(targets, COUNT(targets));
    const int *ports = host->proxy->ports;
    return fmt("redis+sentinel://127.0.0.1:%d,127.0.0.1:%d,127.0.0.1:%d/main", ports[0], ports[1],
               ports[2]);
}

void fleet_start(bool under_sentinel)
{
    watched = under_sentinel;
    stage(.idle = true, .standin = "{'record':false}",
          .config =
              fmt("{'log_level':'warn','concurrency':10,'timeouts':{'lease_ms':%d}}", LEASE_MS));
    stop(redis_process(), SIGKILL);
    if (watched)
        group = start_watched("appendonly yes\nmin-replicas-to-write 1", NULL);
    primary = watched ? group.nodes[0] : start_server("appendonly yes\nappendfsync always");
    use_server(primary);
    for (size_t i = 0; i < HOSTS; i++) {
        hosts[i].config = fmt("{'redis':'%s','isolation':'%s'}", connect_host(&hosts[i]),
                              i == 0 ? "shared" : "user");
        start_host(&hosts[i]);
    }
    for (size_t i = 0; i < COUNT(faults); i++)
        if (faults[i].when != (watched ? ALONE : WATCHED))
            deck[deck_size++] = &faults[i];
}
