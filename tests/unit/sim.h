/* tests/unit/sim.h: the world around a simulated turn machine. It holds one chat, does no I/O, and
 * takes every choice from one seed. Each part checks the promises that it can see. */
#pragma once

#include "common/json.h"
#include "tests/test.h"
#include "workers/turn/turn.h"

/* Check's own assertions write to a file each time they hold, which is too slow here. */
#define REQUIRE(condition, promise) ((condition) ? (void)0 : sim_broken(promise))

__attribute__((noreturn)) void sim_broken(const char *promise);
size_t sim_below(size_t bound);
bool sim_one_in(size_t odds);

/* The store (sim_store.c), which does what the Lua functions do. */

struct sim_list {
    struct str *items; /* Owned. */
    size_t count;
};

enum sim_state { SIM_QUEUED, SIM_RUNNING, SIM_PARKED, SIM_COMPLETED, SIM_FAILED, SIM_CANCELLED };

struct sim_turn {
    char id[16], origin[16];
    enum sim_state state;
    struct buf job, usage, error, streamed;
    bool started, streaming;
    struct sim_list journal, asks;
};

struct sim_store {
    struct sim_turn turn; /* The chat's latest. */
    struct sim_list history;
    struct buf catalog, notes;
    char last_origin[16];
    int turns;
};

extern struct sim_store sim_store;

void sim_store_reset(void);
void sim_enqueue(const char *job);
void sim_retry(void);
struct stored_turn sim_claim(void);
void sim_apply(const struct batch *batch);
void sim_requeue(void);
void sim_cancel(void);
void sim_answer(void); /* One of the pending items. */

/* The tool_use block at `index` of the open round, and the last record about it. */
struct str sim_stored_call(size_t index, struct str *last_record);

/* The tools (sim_tools.c), and a ledger of every call that the model has made. */

#define SIM_CONFIG                                                                                 \
    "{'mcpServers':{'main':{'url':'http://127.0.0.1/','deduplicate':['once']}},"                   \
    "'app_tools':{'ship':{}},'timeouts':{'turn_ms':600000},'agents':{'default':{"                  \
    "'system':'Help.','max_iterations':6,'max_parallel_tools':3,'max_retries':2,"                  \
    "'require_approval':['refund']}}}"

void sim_tools_reset(void);
void sim_put_call(struct buf *content);
void sim_list_tools(struct turn *turn, size_t index, const char *source, bool calm);
void sim_send_call(const struct turn_action *action);
void sim_end_call(struct turn *turn, size_t index, int64_t now);
void sim_see_record(struct str record);
void sim_see_ask(size_t index, const char *kind);
void sim_see_approval(size_t index);
void sim_check_result(struct str block);

/* The model (sim_model.c) */

void sim_model_reset(void);
void sim_allow_new_prefix(void); /* Until a reply is saved with no source missing. */
void sim_see_reply(void);
void sim_ask_model(const struct claude_request *request, bool calm);

/* Plays the next piece of the reply, adding to `tokens`. False once the reply has ended. */
bool sim_model_step(struct turn *turn, int64_t now, int64_t *tokens);
