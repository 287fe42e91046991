#include "workers/dispatcher/crew.h"

#include <sys/param.h>

#include "common/map.h"
#include "workers/dispatcher/capacity.h"

enum { PING_TICKS = 3, HUNG_TICKS = 8, FORK_RETRY_MS = 5, LONGEST_PAUSE_MS = 5000 };

struct worker_list crew = TAILQ_HEAD_INITIALIZER(crew);

static const struct crew_handler *handler;
static struct map workers_by_name;
static struct worker_list idle_workers = TAILQ_HEAD_INITIALIZER(idle_workers);
static struct pool_load load;
static int64_t machine_workers, idle_count, retiring_count;
static struct timer hiring;

/* Workers that die one after another, each forked since the last death, pause the forking. */
static uint64_t last_number, number_at_last_death;
static int deaths_in_a_row;
static int64_t fork_after;

static void set_idle(struct worker *worker, bool idle)
{
    if (idle && !worker->idle)
        TAILQ_INSERT_TAIL(&idle_workers, worker, by_idleness);
    else if (!idle && worker->idle)
        TAILQ_REMOVE(&idle_workers, worker, by_idleness);
    idle_count += idle - worker->idle;
    worker->idle = idle;
    worker->idle_since = now_ms();
    worker->silent_ticks = 0;
}

static void unname(struct worker *worker)
{
    if (worker->name)
        map_remove(&workers_by_name, worker);
    free(worker->name);
    worker->name = NULL;
}

static void retire(struct worker *worker)
{
    set_idle(worker, false);
    unname(worker);
    worker->retiring = true;
    retiring_count++;
    channel_send(worker->channel, "retire", NO_STR);
}

static void on_message(void *arg, struct str kind, struct str body)
{
    struct worker *worker = arg;
    /* Its first word comes before it has reached for Redis, and any other after. */
    load.connected += worker->started && !worker->connected;
    worker->connected = worker->started;
    worker->started = true;
    if (!worker->retiring)
        worker->silent_ticks = 0;
    if (str_is(kind, "done"))
        handler->done(worker, body);
}

void crew_note_done(struct worker *worker)
{
    deaths_in_a_row = 0;
    if (TAILQ_EMPTY(&worker->turns) && worker->name)
        set_idle(worker, true);
    else if (TAILQ_EMPTY(&worker->turns))
        retire(worker);
}

static void note_death(const struct worker *worker)
{
    load.deaths++;
    if (worker->number <= number_at_last_death)
        return;
    number_at_last_death = last_number;
    int64_t pause = deaths_in_a_row > 7 ? LONGEST_PAUSE_MS : (25 << deaths_in_a_row) - 25;
    fork_after = now_ms() + pause;
    deaths_in_a_row++;
}

static void on_gone(void *arg)
{
    struct worker *worker = arg;
    if (!worker->retiring)
        note_death(worker);
    set_idle(worker, false);
    unname(worker);
    retiring_count -= worker->retiring;
    load.connected -= worker->connected;
    load.workers--;
    TAILQ_REMOVE(&crew, worker, link);
    channel_close(worker->channel);
    spawner_release(worker->spawner);
    handler->gone(worker);
    free(worker);
}

void crew_make_room(int64_t wanted)
{
    while (!TAILQ_EMPTY(&idle_workers) && load.workers - retiring_count + wanted > load.max_workers)
        retire(TAILQ_FIRST(&idle_workers));
}

static struct worker *new_worker(const char *name)
{
    static const struct channel_handler messages = { on_message, on_gone };
    crew_make_room(1);
    /* Those that retire hold their connections for a moment more, and then there is room. */
    if (load.workers >= load.max_workers)
        return NULL;
    int64_t pause = fork_after - now_ms();
    int fd;
    struct spawner *spawner = pause > 0 ? NULL : spawner_fork(last_number + 1, &fd);
    if (!spawner) {
        timer_set(&hiring, pause > 0 ? pause : FORK_RETRY_MS);
        return NULL;
    }
    struct worker *worker = xcalloc(1, sizeof *worker);
    worker->name = xstrdup(name);
    worker->number = ++last_number;
    worker->spawner = spawner;
    worker->channel = channel_open(fd, &messages, worker);
    TAILQ_INIT(&worker->turns);
    TAILQ_INSERT_TAIL(&crew, worker, link);
    if (name)
        map_add(&workers_by_name, worker);
    load.workers++;
    return worker;
}

struct worker *crew_hire(const char *name)
{
    struct worker *worker = name ? map_find(&workers_by_name, name) : NULL;
    if (worker && worker->idle)
        set_idle(worker, false);
    return worker ? worker : new_worker(name);
}

/* Counting ticks rather than time, so that a dispatcher that was itself paused blames nobody. */
void crew_tick(void)
{
    struct worker *worker;
    TAILQ_FOREACH(worker, &crew, link) {
        if (worker->idle)
            continue;
        if (++worker->silent_ticks == PING_TICKS)
            channel_send(worker->channel, "ping", NO_STR);
        if (worker->silent_ticks == HUNG_TICKS)
            LOG(LOG_WARN, "a worker does not answer; replacing it");
        if (worker->silent_ticks >= HUNG_TICKS)
            spawner_kill(worker->spawner, worker->number);
    }
    int64_t stale = now_ms() - host.config->timeouts.worker_idle_ms;
    while ((worker = TAILQ_FIRST(&idle_workers)) && worker->idle_since < stale)
        retire(worker);
    crew_make_room(0);
}

void crew_phase_out(struct worker *worker)
{
    if (worker->idle)
        retire(worker);
    unname(worker);
}

void crew_tell_busy(const char *kind)
{
    struct worker *worker;
    TAILQ_FOREACH(worker, &crew, link)
        if (!TAILQ_EMPTY(&worker->turns))
            channel_send(worker->channel, kind, NO_STR);
}

void crew_retire_all(void)
{
    while (idle_count)
        retire(TAILQ_FIRST(&idle_workers));
}

struct pool_load crew_load(void)
{
    return load;
}

int64_t crew_free_places(void)
{
    return load.max_workers - (load.workers - idle_count - retiring_count);
}

void crew_limit(int64_t connections)
{
    int64_t most = host.config->max_workers ? host.config->max_workers : machine_workers;
    int64_t before = load.max_workers;
    load.max_workers = MAX(1, MIN(connections, most));
    if (load.max_workers > before)
        timer_set(&hiring, 0);
}

static void on_hiring(UNUSED void *arg)
{
    handler->may_hire();
}

void crew_start(const struct crew_handler *given)
{
    handler = given;
    machine_workers = capacity_workers();
    timer_init(&hiring, on_hiring, NULL);
    crew_limit(INT64_MAX);
}
