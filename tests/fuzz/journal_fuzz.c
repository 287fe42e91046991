/* The input is {"notes","history":[entries],"journal":[records]}, as a store might hold them.
 * Whatever their shape, loading them and resuming the turn must be safe. */
#include <sodium.h>

#include "tests/fuzz/fuzz.h"
#include "workers/turn/turn.h"

static const char settings[] =
    "{\"app_tools\":{\"ship\":{},\"pay\":{\"url\":\"http://127.0.0.1/\"}}}";
static const char tools[] = "[{\"name\":\"ship\",\"inputSchema\":{\"type\":\"object\"}},"
                            "{\"name\":\"pay\",\"inputSchema\":{\"type\":\"object\"}}]";

static size_t split(struct str array, struct str **items)
{
    size_t count = 0;
    JSON_EACH(item, array)
        *ARRAY_PUSH(*items, count) = item.value;
    return count;
}

static void check_request(struct str messages)
{
    AUTO_BUF array = { 0 };
    buf_addf(&array, "[%.*s]", STR_ARG(messages));
    REQUIRE(is_json(&array));
}

/* Up to its first model call, which is rejected for as long as it finds a remedy. */
static void play(struct turn *turn)
{
    struct claude_reply rejection = { .stop = STOP_FAILED, .err.code = "rejected" };
    for (int steps = 0;; steps++) {
        struct turn_action action = turn_next(turn, 1);
        REQUIRE(steps < 100000 && action.act != ACT_WAIT);
        if (action.act == ACT_LEAVE)
            return;
        if (action.act == ACT_SAVE) {
            turn_saved(turn, true, NO_STR);
        } else if (action.act == ACT_CALL) {
            turn_called(turn, action.index, &(struct source_result){ .content = str_of("[]") }, 1);
        } else if (action.act == ACT_ASK_MODEL) {
            check_request(action.request.messages);
            rejection.fault = (enum claude_fault)(FAULT_TOO_LONG + steps % FAULT_UNNAMED);
            turn_replied(turn, &rejection, 1);
        }
    }
}

static void fuzz(struct str input)
{
    static struct config *config;
    struct err err;
    if (!config && sodium_init() >= 0)
        config = config_parse(str_of(settings), &err);
    REQUIRE(config);
    AUTO_BUF spare = { 0 };
    AUTO_BUF warnings = { 0 };
    AUTO_FREE struct str *history = NULL;
    AUTO_FREE struct str *journal = NULL;
    input = json_accept(input, &spare, NULL);
    if (!json_is_shallow(input))
        return;
    size_t entries = split(json_get(input, "history"), &history);
    struct chat *chat = chat_load(NO_STR, json_get(input, "notes"), history, entries);
    check_request(chat_request(chat));
    chat->catalog = catalog_new("", &config->agents[0].sources);
    REQUIRE(catalog_fill(chat->catalog, 0, "", &(struct source_listing){ .tools = str_of(tools) },
                         &warnings, &err));

    struct stored_turn stored = { .job = str_of("{\"message\":\"Hi\"}"),
                                  .origin = "t-1",
                                  .agent = "default" };
    stored.records = split(json_get(input, "journal"), &journal);
    stored.journal = journal;
    struct claim claim = { "t-2", "fence", { "", "ada" }, "chat", "gate" };
    struct turn *turn = turn_new(config, &claim, &stored, chat, 1);
    play(turn);
    turn_free(turn);
    chat_free(chat);
}
