#include "workers/worker/run.h"

#include "common/heap.h"
#include "common/json.h"
#include "common/lease.h"
#include "common/log.h"
#include "common/map.h"
#include "workers/turn/turn.h"
#include "workers/worker/asking.h"
#include "workers/worker/errand.h"
#include "workers/worker/resident.h"

enum { LEASE_POLL_MS = 50 };

struct run {
    char *fence, *id, *tenant, *user, *chat, *gate;
    struct claim claim;
    int64_t replicas, writes, waited_ms;
    bool wants_report;
    struct span span;
    struct timeline timeline;
    struct batch extra; /* What goes with the next write besides the turn's own steps. */
    struct resident_chat *resident;
    struct turn *turn; /* NULL until it is loaded. */
    struct timer next;
    struct redis_call *storing;
    struct asking asking;
    struct errands errands;
    TAILQ_ENTRY(run) in_chat;
    LIST_ENTRY(run) link;
};

static const struct config *config;
static struct store *store;
static run_ended *report_end;
static struct map runs_by_fence;
static LIST_HEAD(, run) runs;
static bool handing_over;

void runs_setup(const struct config *settings, struct store *queue, run_ended *ended)
{
    config = settings;
    store = queue;
    report_end = ended;
}

/* Not at once, so that all that arrived together is saved together. */
static void step_soon(struct run *run)
{
    timer_set(&run->next, 0);
}

static void abandon_work(struct run *run)
{
    asking_cancel(&run->asking);
    errands_abandon(&run->errands);
}

static void load(struct run *run);

static void leave_chat(struct run *run, bool completed)
{
    struct resident_chat *resident = run->resident;
    bool was_active = run == TAILQ_FIRST(&resident->runs), keep = completed && run->chat;
    TAILQ_REMOVE(&resident->runs, run, in_chat);
    if (!was_active)
        return;
    if (keep) {
        free(resident->revision);
        resident->revision = xstrdup(run->fence);
    } else {
        resident_drop_chat(resident);
        resident_close_sources(resident);
    }
    if (TAILQ_EMPTY(&resident->runs))
        resident_leave(resident, keep);
    else
        load(TAILQ_FIRST(&resident->runs));
}

static void put_report(struct buf *report, const struct run *run, const char *outcome)
{
    const struct agent_config *agent = run->turn ? turn_agent(run->turn) : NULL;
    json_open(report, NULL, '{');
    json_put_string(report, "id", run->id);
    json_put_string(report, "agent", agent ? agent->name : NULL);
    json_put_string(report, "model", agent ? agent->model : NULL);
    json_put_string(report, "outcome", outcome);
    json_put_int(report, "at", run->span.at);
    json_put_int(report, "ms", now_ms() - run->span.started);
    json_put_int(report, "waited_ms", run->waited_ms);
    if (run->turn && turn_unknown_at(run->turn).n)
        buf_addf(report, ",\"unknown_at\":[%.*s]", STR_ARG(turn_unknown_at(run->turn)));
    timeline_put_report(report, &run->timeline);
    json_close(report, '}');
}

enum ending { END_COMPLETED, END_OTHERWISE, END_BROKEN };

static void end_run(struct run *run, enum ending ending, const char *outcome)
{
    LOG(LOG_INFO, "turn ended", LOG_TEXT("turn", run->id), LOG_TEXT("outcome", outcome),
        LOG_NUMBER("ms", now_ms() - run->span.started));
    abandon_work(run);
    AUTO_BUF report = { 0 };
    if (run->wants_report)
        put_report(&report, run, outcome);
    redis_cancel(run->storing);
    turn_free(run->turn);
    leave_chat(run, ending == END_COMPLETED);
    map_remove(&runs_by_fence, run);
    LIST_REMOVE(run, link);
    timer_free(&run->next);
    report_end(run->fence, ending == END_BROKEN, buf_str(&report));
    buf_free(&run->timeline.spans);
    batch_free(&run->extra);
    free(run->gate);
    free(run->fence);
    free(run->id);
    free(run->tenant);
    free(run->user);
    free(run->chat);
    free(run);
    heap_trim_soon();
}

static void on_store_error(struct run *run, const struct err *err)
{
    if (err_is(err, "fenced")) {
        end_run(run, END_OTHERWISE, "stopped");
        return;
    }
    LOG(LOG_ERROR, "Redis refused a turn's step", LOG_TEXT("turn", run->id),
        LOG_TEXT("code", err->code), LOG_TEXT("cause", err->message));
    end_run(run, END_BROKEN, "broken");
}

static void on_saved(void *arg, struct str json, const struct err *err)
{
    struct run *run = arg;
    run->storing = NULL;
    if (err) {
        on_store_error(run, err);
        return;
    }
    bool replicated = json_int(json_get(json, "replicas"), run->replicas) >= run->replicas;
    run->asking.gated = json_int(json_get(json, "gated"), run->asking.gated);
    turn_saved(run->turn, replicated, json_get(json, "spent"));
    step_soon(run);
}

static void on_usage(void *arg, const struct usage *so_far)
{
    struct run *run = arg;
    turn_counted(run->turn, so_far, now_ms());
    step_soon(run);
}

static void on_delta(void *arg, bool thinking, struct str escaped)
{
    struct run *run = arg;
    if (turn_streamed(run->turn, thinking, escaped))
        step_soon(run);
}

static struct source *source_named(struct run *run, const char *name)
{
    return resident_source(run->resident, name, turn_agent(run->turn));
}

/* The session opens while the model is still writing the call. */
static void on_tool_coming(void *arg, const char *name)
{
    struct run *run = arg;
    const struct catalog_tool *tool = catalog_find(run->resident->chat->catalog, name);
    struct source *source = tool ? source_named(run, tool->source) : NULL;
    if (source)
        source->methods->prepare(source);
}

static void on_reply(void *arg, const struct claude_reply *reply)
{
    struct run *run = arg;
    turn_replied(run->turn, reply, now_ms());
    step_soon(run);
}

static void save(struct run *run, const struct batch *batch)
{
    timeline_save(&run->timeline, &run->extra);
    run->storing = store_write(store, &run->claim, ++run->writes, &run->extra, batch, run->replicas,
                               on_saved, run);
    batch_free(&run->extra);
}

static void step(void *arg)
{
    struct run *run = arg;
    /* Another host may have the turn by now; the dispatcher will say. One that has its outcome has
     * only a fenced write left to make. */
    if (!lease_holds() && !*turn_outcome(run->turn)) {
        timer_set(&run->next, LEASE_POLL_MS);
        return;
    }
    for (int64_t now = now_ms();;) {
        struct turn_action action = turn_next(run->turn, now);
        switch (action.act) {
        case ACT_WAIT:
            if (action.wake_at != INT64_MAX)
                timer_set(&run->next, action.wake_at - now);
            return;
        case ACT_SAVE:
            save(run, action.batch);
            break;
        case ACT_ASK_MODEL:
            asking_start(&run->asking, &action.request);
            heap_trim_soon();
            break;
        case ACT_LIST:
        case ACT_CALL:
            errand_start(&run->errands, source_named(run, action.source), &action);
            break;
        case ACT_ABANDON:
            abandon_work(run);
            break;
        case ACT_LEAVE:
            end_run(run, action.completed ? END_COMPLETED : END_OTHERWISE, turn_outcome(run->turn));
            return;
        }
    }
}

static void begin(struct run *run, const struct stored_turn *stored)
{
    static const struct claude_handler handler = { on_usage, on_delta, on_tool_coming, on_reply };
    run->asking = (struct asking){ config,
                                   store,
                                   &run->claim,
                                   resident_credentials(run->resident),
                                   &run->timeline,
                                   &run->extra,
                                   &handler,
                                   run,
                                   .gated = stored->gated };
    if (config->api.otlp_url)
        timeline_trace(&run->timeline, str_trim(stored->job));
    resident_name_session(run->resident, &run->claim, stored->origin);
    run->turn = turn_new(config, &run->claim, stored, run->resident->chat, now_ms());
    run->errands =
        (struct errands){ .turn = run->turn, .step = &run->next, .timeline = &run->timeline };
    if (handing_over)
        turn_hand_over(run->turn);
    step_soon(run);
}

static void on_loaded(void *arg, const struct stored_turn *stored, const struct err *err)
{
    struct run *run = arg;
    struct resident_chat *resident = run->resident;
    run->storing = NULL;
    if (err) {
        on_store_error(run, err);
        return;
    }
    if (!stored->chat_kept) {
        resident_drop_chat(resident);
        if (!stored->chat_follows) {
            load(run);
            return;
        }
        resident->chat =
            chat_load(stored->catalog, stored->notes, stored->history, stored->entries);
    }
    begin(run, stored);
}

static void load(struct run *run)
{
    run->storing = store_load(store, &run->claim, run->resident->revision, on_loaded, run);
}

/* As gate_of() in lua/gate.lua. */
static char *gate_name(struct owner owner)
{
    enum key_scope scope = config->anthropic.key_scope;
    AUTO_FREE char *holder =
        owner_name((struct owner){ owner.tenant, scope == KEY_OF_USER ? owner.user : NULL });
    return xprintf("%s%s", config->anthropic.key_name, scope == KEY_OF_ALL ? "" : holder);
}

void run_take_keys(const char *fence, struct str keys)
{
    const struct run *run = map_find(&runs_by_fence, fence);
    if (run && keys.p)
        credentials_take_keys(resident_credentials(run->resident), keys);
}

void run_start(struct str order)
{
    struct str claim = json_get(order, "claim");
    struct run *run = xcalloc(1, sizeof *run);
    run->fence = json_strdup(json_get(claim, "fence"));
    run->id = json_strdup(json_get(claim, "id"));
    run->tenant = json_strdup(json_get(claim, "tenant"));
    run->user = json_strdup(json_get(claim, "user"));
    run->chat = json_strdup(json_get(claim, "chat"));
    struct owner owner = { run->tenant, run->user };
    run->gate = gate_name(owner);
    run->claim = (struct claim){ run->id, run->fence, owner, run->chat, run->gate };
    run->replicas = json_int(json_get(order, "replicas"), 0);
    run->wants_report = json_true(json_get(order, "report"));
    run->waited_ms = json_int(json_get(claim, "waited_ms"), 0);
    run->span = span_start(&run->timeline);
    timer_init(&run->next, step, run);
    map_add(&runs_by_fence, run);
    LIST_INSERT_HEAD(&runs, run, link);
    run->resident = resident_enter(&run->claim);
    run_take_keys(run->fence, json_get(order, "keys"));
    TAILQ_INSERT_TAIL(&run->resident->runs, run, in_chat);
    if (run == TAILQ_FIRST(&run->resident->runs))
        load(run);
}

void run_stop(const char *fence)
{
    struct run *run = map_find(&runs_by_fence, fence);
    /* One that has ended its own claim only waits to hear so. */
    if (run && !(run->turn && *turn_outcome(run->turn)))
        end_run(run, END_OTHERWISE, "stopped");
}

void runs_mind_gate(void)
{
    struct run *run;
    LIST_FOREACH(run, &runs, link)
        run->asking.gated = true;
}

void runs_hand_over(void)
{
    struct run *run;
    handing_over = true;
    LIST_FOREACH(run, &runs, link) {
        if (run->turn) {
            turn_hand_over(run->turn);
            step_soon(run);
        }
    }
}
