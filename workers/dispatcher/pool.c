/* workers/dispatcher/pool.c: which worker runs which turn.
 *
 * A worker's name is what it serves: a user, or with shared isolation one of a few slots. A turn
 * that was running when a worker died gets a nameless worker to itself. */
#include <stdio.h>
#include <sys/param.h>

#include "common/home.h"
#include "common/map.h"
#include "workers/dispatcher/capacity.h"
#include "workers/dispatcher/crew.h"

struct held_turn {
    char *fence, *id, *tenant, *user;
    char folder[HOME_NAME_SIZE];
    struct buf claim; /* Until it is placed. */
    struct worker *worker;
    bool low, alone, confirmed;
    TAILQ_ENTRY(held_turn) link;
};

static struct map turns_by_fence;
static struct turn_list unplaced = TAILQ_HEAD_INITIALIZER(unplaced);
static int64_t turn_count, low_count, unplaced_count, cores;
static struct buf eras; /* As workers last told them. */
static struct timer placing;
static void (*on_emptied)(void);

static void forget_turn(struct held_turn *turn)
{
    TAILQ_REMOVE(turn->worker ? &turn->worker->turns : &unplaced, turn, link);
    map_remove(&turns_by_fence, turn);
    unplaced_count -= !turn->worker;
    turn_count--;
    low_count -= turn->low;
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

static void place_soon(void)
{
    if (unplaced_count)
        timer_set(&placing, 0);
}

static void room_made(void)
{
    place_soon();
    intake_room_made();
    if (turn_count == 0)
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

static void on_done(struct worker *worker, struct str body)
{
    AUTO_FREE char *fence = json_strdup(json_get(body, "fence"));
    struct held_turn *turn = fence ? map_find(&turns_by_fence, fence) : NULL;
    if (!turn || turn->worker != worker)
        return;
    if (json_true(json_get(body, "broken")))
        store_release(host.store, turn->id, turn->fence, true);
    if (json_get(body, "report").p)
        api_child_report(json_get(body, "report"));
    if (worker->name) /* Else it may have an old config, with other servers. */
        learn_eras(json_inside(json_get(body, "eras")));
    forget_turn(turn);
    crew_note_done(worker);
    room_made();
}

static void on_gone(struct worker *worker)
{
    give_back(&worker->turns, worker->started); /* If it never started, no turn is to blame. */
    room_made();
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
    TAILQ_REMOVE(&unplaced, turn, link);
    unplaced_count--;
    TAILQ_INSERT_TAIL(&worker->turns, turn, link);
    turn->worker = worker;
}

static bool place(struct held_turn *turn)
{
    char slot[24];
    uint64_t slots = (uint64_t)MIN(cores, crew_load().max_workers);
    snprintf(slot, sizeof slot, "#%d", (int)(strtoull(turn->folder + 24, NULL, 16) % slots));
    const char *name = turn->alone                                ? NULL
                       : host.config->isolation == ISOLATION_USER ? turn->folder
                                                                  : slot;
    struct worker *worker = crew_hire(name);
    if (worker)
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
    crew_make_room(unplaced_count);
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
    turn_count++;
    low_count += turn->low;
    if (host.draining) {
        give_back(&unplaced, false);
        room_made();
    } else if (!place(turn)) {
        place_soon();
    }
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
    TAILQ_FOREACH(worker, &crew, link)
        any |= stop_unconfirmed(&worker->turns);
    return any;
}

void pool_send_keys(void)
{
    struct worker *worker;
    struct held_turn *turn;
    TAILQ_FOREACH(worker, &crew, link) {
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

void pool_erase(const char *folder)
{
    AUTO_BUF body = { 0 };
    struct worker *worker;
    json_put_string(&body, NULL, folder);
    TAILQ_FOREACH(worker, &crew, link) {
        if (str_is(str_of(worker->name), folder))
            crew_phase_out(worker);
        else if (host.config->isolation == ISOLATION_SHARED)
            channel_send(worker->channel, "erase", buf_str(&body));
    }
}

void pool_renew(void)
{
    struct worker *worker;
    TAILQ_FOREACH(worker, &crew, link)
        crew_phase_out(worker);
    buf_free(&eras);
}

void pool_hand_over(void)
{
    give_back(&unplaced, false);
    crew_tell_busy("hand_over");
    room_made();
}

struct pool_load pool_load(void)
{
    struct pool_load load = crew_load();
    load.turns = turn_count;
    load.low_turns = low_count;
    return load;
}

int64_t pool_room(void)
{
    int64_t room = host.config->concurrency - turn_count;
    if (host.config->isolation == ISOLATION_SHARED)
        return unplaced_count ? 0 : room;
    return MIN(room, crew_free_places() - unplaced_count);
}

void pool_start(void (*emptied)(void))
{
    static const struct crew_handler handler = { on_done, on_gone, place_soon };
    on_emptied = emptied;
    cores = capacity_cores();
    timer_init(&placing, place_waiting, NULL);
    crew_start(&handler);
}
