/* tests/unit/simulation_test.c: random chats played against the turn machine, as a worker would,
 * with a fault at each of their writes in turn. sim.h has the world, and most of the checks. */

#include "tests/unit/sim.h"

enum fault {
    CRASH_BEFORE_WRITE,
    CRASH_BEFORE_ACK,
    CRASH_AFTER_ACK, /* Once it has sent whatever the write cleared. */
    CANCEL,
    HAND_OVER,
    TIME_OUT,
    UNREPLICATED,
    FAULTS,
    NO_FAULT
};

static struct plan {
    uint64_t seed;
    enum fault fault;
    size_t at_write; /* From 1. With 0, faults of every kind come at random. */
} plan;

static struct config *config;
static uint64_t random_state;
static size_t writes;
static int64_t now;
static bool calm; /* The model only answers, and nothing goes wrong but crashes. */
static struct chat *kept_chat;

void sim_broken(const char *promise)
{
    ck_abort_msg("not so: %s (seed %d, fault %d at write %zu; in %s after %zu writes)", promise,
                 (int)plan.seed, plan.fault, plan.at_write, sim_store.turn.id, writes);
    abort();
}

size_t sim_below(size_t bound)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(random_state >> 33) % bound;
}

bool sim_one_in(size_t odds)
{
    return sim_below(odds) == 0;
}

/* What a worker has under way for its turn. */
struct worker {
    struct turn *turn;
    struct turn_action last; /* To wait or to leave. */
    const struct batch *batch;
    bool applied, asking, dying, gone;
    enum fault fault; /* Of that batch. */
    struct turn_action errands[8];
    size_t errand_count;
    int64_t tokens;
};

static enum fault fault_of_next_write(void)
{
    writes++;
    if (plan.at_write && !calm)
        return writes == plan.at_write ? plan.fault : NO_FAULT;
    return sim_one_in(5) ? (enum fault)sim_below(calm ? CANCEL : FAULTS) : NO_FAULT;
}

static void act(struct worker *worker)
{
    for (;;) {
        struct turn_action action = turn_next(worker->turn, now);
        switch (action.act) {
        case ACT_WAIT:
        case ACT_LEAVE:
            worker->last = action;
            worker->gone = action.act == ACT_LEAVE || worker->dying;
            return;
        case ACT_SAVE:
            REQUIRE(!worker->batch, "one write is under way at a time");
            worker->batch = action.batch;
            worker->applied = false;
            worker->fault = fault_of_next_write();
            break;
        case ACT_ASK_MODEL:
            REQUIRE(!worker->asking && !worker->errand_count, "the model is asked between rounds");
            sim_ask_model(&action.request, calm);
            worker->asking = true;
            break;
        case ACT_CALL:
        case ACT_LIST:
            REQUIRE(worker->errand_count < 3, "no more calls run than max_parallel_tools");
            if (action.act == ACT_CALL)
                sim_send_call(&action);
            worker->errands[worker->errand_count++] = action;
            break;
        case ACT_ABANDON:
            worker->asking = false;
            worker->errand_count = 0;
            break;
        }
    }
}

static void advance_write(struct worker *worker)
{
    enum fault fault = worker->fault;
    if (!worker->applied) {
        worker->applied = fault != CRASH_BEFORE_WRITE && fault != CANCEL;
        if (worker->applied)
            sim_apply(worker->batch);
        if (fault == CANCEL)
            sim_cancel();
        worker->gone = !worker->applied || fault == CRASH_BEFORE_ACK;
        return;
    }
    worker->batch = NULL;
    worker->dying = fault == CRASH_AFTER_ACK;
    turn_saved(worker->turn, fault != UNREPLICATED, NO_STR);
    if (fault == HAND_OVER)
        turn_hand_over(worker->turn);
    if (fault == TIME_OUT)
        now += config->timeouts.turn_ms;
}

static void advance_errand(struct worker *worker, size_t which)
{
    struct turn_action errand = worker->errands[which];
    if (errand.act == ACT_CALL && sim_one_in(4)) {
        turn_progressed(worker->turn, errand.index, str_of("{\"progress\":1}"), now);
        return;
    }
    worker->errands[which] = worker->errands[--worker->errand_count];
    if (errand.act == ACT_CALL)
        sim_end_call(worker->turn, errand.index, now);
    else
        sim_list_tools(worker->turn, errand.index, errand.index ? APP_TOOLS : "main", calm);
}

/* Lets one of the things under way move. False if there is none. */
static bool advance(struct worker *worker)
{
    size_t others = worker->errand_count + worker->asking;
    now += (int64_t)sim_below(30);
    if (worker->batch && (others == 0 || sim_one_in(2)))
        advance_write(worker);
    else if (worker->asking)
        worker->asking = sim_model_step(worker->turn, now, &worker->tokens);
    else if (others)
        advance_errand(worker, sim_below(others));
    else
        return false;
    return true;
}

static int64_t stored_tokens(void)
{
    struct str usage = buf_str(&sim_store.turn.usage);
    return json_int(json_get(usage, "input_tokens"), 0) +
           json_int(json_get(usage, "output_tokens"), 0);
}

static struct chat *load_chat(void)
{
    return chat_load(buf_str(&sim_store.catalog), buf_str(&sim_store.notes),
                     sim_store.history.items, sim_store.history.count);
}

static void check_copy(const struct chat *chat)
{
    struct chat *stored = load_chat();
    REQUIRE(str_eq(chat_request(chat), chat_request(stored)) &&
                chat->doubt_count == stored->doubt_count,
            "the copy of a chat that a worker keeps is the same as the store's");
    chat_free(stored);
}

static void run_claim(void)
{
    struct claim claim = { sim_store.turn.id, "fence", { "", "ada" }, "chat", "gate" };
    struct stored_turn stored = sim_claim();
    struct chat *chat = kept_chat ? kept_chat : load_chat();
    struct worker worker = { .turn = turn_new(config, &claim, &stored, chat, now),
                             .tokens = stored_tokens() };
    for (act(&worker); !worker.gone;) {
        if (!advance(&worker)) {
            REQUIRE(worker.last.wake_at - now < 10000, "a turn never waits for nothing");
            now = worker.last.wake_at;
        }
        while (!worker.gone && sim_one_in(3)) /* Several things may arrive together. */
            advance(&worker);
        if (!worker.gone)
            act(&worker);
    }
    bool left = worker.last.act == ACT_LEAVE;
    REQUIRE(!left || sim_store.turn.state != SIM_RUNNING, "a turn that is left has been saved");
    REQUIRE(left ? stored_tokens() == worker.tokens : stored_tokens() <= worker.tokens,
            "usage adds up");
    if (sim_store.turn.state == SIM_RUNNING)
        sim_requeue();
    turn_free(worker.turn);
    kept_chat = left && worker.last.completed ? chat : NULL;
    if (kept_chat)
        check_copy(chat);
    else
        chat_free(chat);
}

static enum sim_state run_to_end(void)
{
    const enum sim_state *state = &sim_store.turn.state;
    for (int steps = 0; *state < SIM_COMPLETED; steps++) {
        REQUIRE(steps < 1000, "a turn ends");
        if (!calm && sim_one_in(25))
            sim_cancel();
        else if (*state == SIM_PARKED)
            sim_answer();
        else
            run_claim();
    }
    if (*state != SIM_COMPLETED) {
        chat_free(kept_chat);
        kept_chat = NULL;
    }
    return *state;
}

static void enqueue_random_job(void)
{
    AUTO_BUF job = { 0 };
    bool refresh = !calm && sim_one_in(6);
    size_t entries = sim_store.history.count;
    buf_addf(&job, "{\"message\":[{\"type\":\"text\",\"text\":\"Question %d%s\"}]", sim_store.turns,
             !calm && sim_one_in(20) ? " poison" : "");
    json_put_bool(&job, "refresh_tools", refresh);
    if (!calm && entries && sim_one_in(10))
        json_put(&job, "replaces", json_get(sim_store.history.items[sim_below(entries)], "turn"));
    else if (!calm && sim_one_in(15))
        buf_adds(&job, ",\"history\":[{\"role\":\"user\",\"content\":\"Hi\"},"
                       "{\"role\":\"assistant\",\"content\":\"Hello\"}]");
    json_close(&job, '}');
    if (refresh)
        sim_allow_new_prefix();
    sim_enqueue(job.p);
}

/* Gives how many writes it had before the calm. */
static size_t simulate(struct plan wanted)
{
    plan = wanted;
    random_state = plan.seed * 0x9e3779b97f4a7c15;
    writes = 0;
    calm = false;
    for (int i = 0; i < 4; i++) {
        enqueue_random_job();
        while (run_to_end() != SIM_COMPLETED && sim_one_in(2))
            sim_retry();
    }
    size_t stormy_writes = writes;

    /* A rejection that names nothing is first put down to the newest message. */
    calm = true;
    enqueue_random_job();
    if (run_to_end() != SIM_COMPLETED) {
        REQUIRE(str_contains(buf_str(&sim_store.turn.error), "refused"), "the chat goes on");
        enqueue_random_job();
        REQUIRE(run_to_end() == SIM_COMPLETED, "the chat goes on after a rejection");
    }
    chat_free(kept_chat);
    kept_chat = NULL;
    sim_store_reset();
    sim_tools_reset();
    sim_model_reset();
    return stormy_writes;
}

static void configure(void)
{
    char json[] = SIM_CONFIG;
    struct err err;
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    config = config_parse(str_of(json), &err);
    ck_assert_msg(config, "%s", err.message);
}

TEST_EACH(the_promises_hold_with_each_kind_of_fault_at_every_write, FAULTS)
{
    configure();
    for (uint64_t seed = 1; seed <= 3; seed++) {
        size_t all = simulate((struct plan){ seed, NO_FAULT, SIZE_MAX });
        for (size_t at = 1; at <= all; at++)
            simulate((struct plan){ seed, (enum fault)_i, at });
    }
}

TEST(the_promises_hold_when_faults_pile_up)
{
    configure();
    for (uint64_t seed = 1; seed <= 1500; seed++)
        simulate((struct plan){ .seed = seed });
}
