/* workers/dispatcher/pool.c: which worker runs which turn.
 *
 * A worker's name is what it serves: a user, or with shared isolation one of a few slots. A turn
 * that was running when a worker died gets a nameless worker to itself. */
#include <stdio.h>
#include <sys/queue.h>

#include "common/home.h"
#include "common/map.h"
#include "workers/dispatcher/capacity.h"
#include "workers/dispatcher/host.h"
#include "workers/worker/channel.h"

enum { PING_TICKS = 3, HUNG_TICKS = 8, FORK_RETRY_MS = 5, LONGEST_PAUSE_MS = 5000 };

struct held_turn {
    char *fence, *id, *tenant, *user;
    char folder[HOME_NAME_SIZE];
    struct buf claim; /* Until it is placed. */
    struct worker *worker;
    bool low, alone, confirmed;
    TAILQ_ENTRY(held_turn) link;
};

TAILQ_HEAD(turn_list, held_turn);

struct worker {
    char *name;
    uint64_t number;
    struct spawner *spawner;
    struct channel *channel;
    struct turn_list turns;
    bool started, connected, idle, retiring;
    int silent_ticks;
    int64_t idle_since;
    TAILQ_ENTRY(worker) link, by_idleness;
};

static struct map turns_by_fence, workers_by_name;
static struct turn_list unplaced = TAILQ_HEAD_INITIALIZER(unplaced);
static TAILQ_HEAD(, worker) workers = TAILQ_HEAD_INITIALIZER(workers);
static TAILQ_HEAD(, worker) idle_workers = TAILQ_HEAD_INITIALIZER(idle_workers);
static struct pool_load load;
static int64_t machine_workers, cores, idle_count, retiring_count, unplaced_count;
static struct buf eras; /* As workers last told them. */
static struct timer placing;
static void (*on_emptied)(void);

/* Workers that die one after another, each forked since the last death, pause the forking. */
static uint64_t last_number, number_at_last_death;
static int deaths_in_a_row;
static int64_t fork_after;

static void forget_turn(struct held_turn *turn)
{
    TAILQ_REMOVE(turn->worker ? &turn->worker->turns : &unplaced, turn, link);
    map_remove(&turns_by_fence, turn);
    unplaced_count -= !turn->worker;
    load.turns--;
    load.low_turns -= turn->low;
    buf_free(&turn->claim);
    free(turn->fence);
    free(turn->id);
    free(turn->tenant);
    free(turn->user);
    free(turn);
}

static void give_back(struct turn_list *turns, bool crashed)
{
    for (struct held_turn *turn = TAILQ_FIRST(turns), *next; turn; turn = next) {
        next = TAILQ_NEXT(turn, link);
        store_release(host.store, turn->id, turn->fence, crashed);
        forget_turn(turn);
    }
}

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

static void room_made(void)
{
    if (unplaced_count)
        timer_set(&placing, 0);
    intake_room_made();
    if (load.turns == 0)
        on_emptied();
}

static void learn_eras(struct str digits)
{
    if (digits.n != host.config->server_count)
        return;
    if (eras.n != digits.n)
        buf_set(&eras, digits);
    for (size_t i = 0; i < digits.n; i++)
        if (digits.p[i] != '0')
            eras.p[i] = digits.p[i];
}

static void on_message(void *arg, struct str kind, struct str body)
{
    struct worker *worker = arg;
    AUTO_FREE char *fence = str_is(kind, "done") ? json_strdup(json_get(body, "fence")) : NULL;
    struct held_turn *turn = fence ? map_find(&turns_by_fence, fence) : NULL;
    /* Its first word comes before it has reached for Redis, and any other after. */
    load.connected += worker->started && !worker->connected;
    worker->connected = worker->started;
    worker->started = true;
    if (!worker->retiring)
        worker->silent_ticks = 0;
    if (!turn || turn->worker != worker)
        return;
    if (json_true(json_get(body, "broken")))
        store_release(host.store, turn->id, turn->fence, true);
    if (json_get(body, "report").p)
        api_child_report(json_get(body, "report"));
    deaths_in_a_row = 0;
    learn_eras(json_inside(json_get(body, "eras")));
    forget_turn(turn);
    if (TAILQ_EMPTY(&worker->turns) && worker->name)
        set_idle(worker, true);
    else if (TAILQ_EMPTY(&worker->turns))
        retire(worker);
    room_made();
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
    give_back(&worker->turns, worker->started); /* If it never started, no turn is to blame. */
    set_idle(worker, false);
    unname(worker);
    retiring_count -= worker->retiring;
    load.connected -= worker->connected;
    load.workers--;
    TAILQ_REMOVE(&workers, worker, link);
    channel_close(worker->channel);
    spawner_release(worker->spawner);
    free(worker);
    room_made();
}

static struct worker *new_worker(const char *name)
{
    static const struct channel_handler handler = { on_message, on_gone };
    if (load.workers - retiring_count >= load.max_workers && idle_count)
        retire(TAILQ_FIRST(&idle_workers));
    /* Those that retire still hold their connections. They go in a moment, and then there is room.
     */
    if (load.workers >= load.max_workers)
        return NULL;
    int64_t pause = fork_after - now_ms();
    int fd;
    struct spawner *spawner = pause > 0 ? NULL : spawner_fork(last_number + 1, &fd);
    if (!spawner) {
        timer_set(&placing, pause > 0 ? pause : FORK_RETRY_MS);
        return NULL;
    }
    struct worker *worker = xcalloc(1, sizeof *worker);
    worker->name = xstrdup(name);
    worker->number = ++last_number;
    worker->spawner = spawner;
    worker->channel = channel_open(fd, &handler, worker);
    TAILQ_INIT(&worker->turns);
    TAILQ_INSERT_TAIL(&workers, worker, link);
    if (name)
        map_add(&workers_by_name, worker);
    load.workers++;
    return worker;
}

static void send_turn(struct worker *worker, struct held_turn *turn)
{
    AUTO(buf_wipe) struct buf body = { 0 };
    json_open(&body, NULL, '{');
    json_put(&body, "claim", buf_str(&turn->claim));
    json_put_int(&body, "replicas", host.replicas);
    json_put_text(&body, "eras", buf_str(&eras));
    json_put_bool(&body, "report", api_child_runs());
    if (host.config->uses_vault)
        keys_put_for(&body, (struct owner){ turn->tenant, turn->user });
    json_close(&body, '}');
    channel_send(worker->channel, "run", buf_str(&body));
    buf_free(&turn->claim);
    if (worker->idle)
        set_idle(worker, false);
    TAILQ_REMOVE(&unplaced, turn, link);
    unplaced_count--;
    TAILQ_INSERT_TAIL(&worker->turns, turn, link);
    turn->worker = worker;
}

static bool place(struct held_turn *turn)
{
    char slot[24];
    uint64_t slots = (uint64_t)(cores < load.max_workers ? cores : load.max_workers);
    snprintf(slot, sizeof slot, "#%d", (int)(strtoull(turn->folder + 24, NULL, 16) % slots));
    const char *name = turn->alone                                ? NULL
                       : host.config->isolation == ISOLATION_USER ? turn->folder
                                                                  : slot;
    struct worker *worker = name ? map_find(&workers_by_name, name) : NULL;
    if (worker || (worker = new_worker(name)))
        send_turn(worker, turn);
    return worker;
}

/* Makes room for all that wait at once, rather than for one after another. */
static void place_waiting(UNUSED void *arg)
{
    for (struct held_turn *turn = TAILQ_FIRST(&unplaced), *next; turn; turn = next) {
        next = TAILQ_NEXT(turn, link);
        place(turn);
    }
    while (idle_count && load.workers - retiring_count + unplaced_count > load.max_workers)
        retire(TAILQ_FIRST(&idle_workers));
    if (unplaced_count == 0)
        intake_room_made();
}

void pool_take(struct str claim)
{
    struct held_turn *turn = xcalloc(1, sizeof *turn);
    turn->fence = json_strdup(json_get(claim, "fence"));
    turn->id = json_strdup(json_get(claim, "id"));
    turn->tenant = json_strdup(json_get(claim, "tenant"));
    turn->user = json_strdup(json_get(claim, "user"));
    home_name(turn->folder, (struct owner){ turn->tenant, turn->user });
    erasure_spare(turn->folder);
    turn->alone = json_true(json_get(claim, "crashed"));
    turn->low = json_true(json_get(claim, "low"));
    buf_set(&turn->claim, claim);
    map_add(&turns_by_fence, turn);
    TAILQ_INSERT_TAIL(&unplaced, turn, link);
    unplaced_count++;
    load.turns++;
    load.low_turns += turn->low;
    if (host.draining)
        give_back(&unplaced, false);
    else if (!place(turn))
        timer_set(&placing, 0);
}

static void stop_turn(struct held_turn *turn)
{
    if (!turn->worker) {
        forget_turn(turn);
        room_made();
        return;
    }
    AUTO_BUF fence = { 0 };
    json_put_string(&fence, NULL, turn->fence);
    channel_send(turn->worker->channel, "stop", buf_str(&fence));
}

void pool_stop_turn(const char *fence)
{
    struct held_turn *turn = map_find(&turns_by_fence, fence);
    if (turn)
        stop_turn(turn);
}

static bool stop_unconfirmed(struct turn_list *turns)
{
    bool any = false;
    for (struct held_turn *turn = TAILQ_FIRST(turns), *next; turn; turn = next) {
        next = TAILQ_NEXT(turn, link);
        bool confirmed = turn->confirmed;
        turn->confirmed = false;
        any |= !confirmed;
        if (!confirmed)
            stop_turn(turn);
    }
    return any;
}

bool pool_reconcile(struct str held)
{
    JSON_EACH(item, held) {
        AUTO_FREE char *fence = json_strdup(item.value);
        struct held_turn *turn = map_find(&turns_by_fence, fence);
        AUTO_FREE char *id = turn ? NULL : json_strdup(item.key);
        if (turn)
            turn->confirmed = true;
        else /* The reply to its claim was lost. */
            store_release(host.store, id, fence, false);
    }
    bool any = stop_unconfirmed(&unplaced);
    struct worker *worker;
    TAILQ_FOREACH(worker, &workers, link)
        any |= stop_unconfirmed(&worker->turns);
    return any;
}

/* Counting ticks rather than time, so that a dispatcher that was itself paused blames nobody. */
void pool_tick(void)
{
    struct worker *worker;
    TAILQ_FOREACH(worker, &workers, link) {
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
    while ((worker = TAILQ_FIRST(&idle_workers)) &&
           (worker->idle_since < stale || load.workers - retiring_count > load.max_workers))
        retire(worker);
}

void pool_send_keys(void)
{
    struct worker *worker;
    struct held_turn *turn;
    TAILQ_FOREACH(worker, &workers, link) {
        TAILQ_FOREACH(turn, &worker->turns, link) {
            AUTO(buf_wipe) struct buf body = { 0 };
            json_open(&body, NULL, '{');
            json_put_string(&body, "fence", turn->fence);
            keys_put_for(&body, (struct owner){ turn->tenant, turn->user });
            json_close(&body, '}');
            channel_send(worker->channel, "keys", buf_str(&body));
        }
    }
}

/* Without a name it gets no more turns, and retires after its last. */
static void phase_out(struct worker *worker)
{
    if (worker->idle)
        retire(worker);
    unname(worker);
}

void pool_erase(const char *folder)
{
    AUTO_BUF body = { 0 };
    struct worker *worker;
    json_put_string(&body, NULL, folder);
    TAILQ_FOREACH(worker, &workers, link) {
        if (str_is(str_of(worker->name), folder))
            phase_out(worker);
        else if (host.config->isolation == ISOLATION_SHARED)
            channel_send(worker->channel, "erase", buf_str(&body));
    }
}

void pool_renew(void)
{
    struct worker *worker;
    TAILQ_FOREACH(worker, &workers, link)
        phase_out(worker);
    buf_free(&eras);
}

void pool_tell_busy(const char *kind)
{
    struct worker *worker;
    TAILQ_FOREACH(worker, &workers, link)
        if (!TAILQ_EMPTY(&worker->turns))
            channel_send(worker->channel, kind, NO_STR);
}

void pool_hand_over(void)
{
    give_back(&unplaced, false);
    pool_tell_busy("hand_over");
    room_made();
}

void pool_retire_all(void)
{
    while (idle_count)
        retire(TAILQ_FIRST(&idle_workers));
}

struct pool_load pool_load(void)
{
    return load;
}

int64_t pool_room(void)
{
    int64_t room = host.config->concurrency - load.turns;
    int64_t free_workers =
        load.max_workers - (load.workers - idle_count - retiring_count) - unplaced_count;
    if (host.config->isolation == ISOLATION_SHARED)
        return unplaced_count ? 0 : room;
    return room < free_workers ? room : free_workers;
}

void pool_limit(int64_t connections)
{
    int64_t most = host.config->max_workers ? host.config->max_workers : machine_workers;
    load.max_workers = connections < most ? connections : most;
    if (load.max_workers < 1)
        load.max_workers = 1;
}

void pool_start(void (*emptied)(void))
{
    on_emptied = emptied;
    cores = capacity_cores();
    machine_workers = capacity_workers();
    timer_init(&placing, place_waiting, NULL);
    pool_limit(INT64_MAX);
}
