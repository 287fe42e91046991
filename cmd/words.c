#include "cmd/words.h"

#include "common/loop.h"
#include "common/owner.h"

enum tone tone_of_state(struct str state)
{
    return json_is(state, "completed")      ? GOOD
           : json_is(state, "failed")       ? BAD
           : json_is(state, "running")      ? BUSY
           : json_is(state, "needs_action") ? WARY
           : json_is(state, "cancelled")    ? FAINT
                                            : PLAIN;
}

const char *name_holder(struct str whom)
{
    struct str tenant = json_get(whom, "tenant"), user = json_get(whom, "user");
    if (json_present(user))
        return phrase("user %s%s", shown(user, 80),
                      json_present(tenant) ? phrase(" of %s", shown(tenant, 80)) : "");
    if (json_present(tenant))
        return phrase("tenant %s", shown(tenant, 80));
    struct str agent = json_get(whom, "agent");
    return json_present(agent) ? phrase("agent %s", shown(agent, 80)) : "the queue";
}

static const char *option_for(struct str object, const char *field)
{
    struct str value = json_get(object, field);
    return json_present(value) ? phrase(" --%s %s", field, quoted(value)) : "";
}

const char *explain_queue_hold(struct str hold)
{
    struct str reason = json_get(hold, "reason");
    if (json_is(reason, "paused"))
        return phrase("%s is paused; to lift it: turnq resume%s%s%s", name_holder(hold),
                      option_for(hold, "tenant"), option_for(hold, "user"),
                      option_for(hold, "agent"));
    return phrase("%s has waited %s for Claude's API (%s); turnq probes it and goes on by itself",
                  name_holder(hold), duration(wall_ms() - json_int(json_get(hold, "since"), 0)),
                  shown(reason, 40));
}

const char *name_turn_hold(struct str row)
{
    struct str hold = json_get(row, "hold"), reason = json_get(hold, "reason");
    if (json_is(reason, "delayed"))
        return phrase("due in %s", duration(json_int(json_get(hold, "until"), 0) - wall_ms()));
    if (json_is(reason, "behind"))
        return phrase("behind %s", shown(json_get(hold, "turn"), NAME_MAX_BYTES));
    if (!hold.p)
        return "";
    return phrase("%s %s", shown(json_get(hold, "scope"), 10),
                  json_is(reason, "paused") ? "paused" : "at its limit");
}

static const char *explain_turn_hold(struct str row, struct str hold)
{
    struct str reason = json_get(hold, "reason"), scope = json_get(hold, "scope");
    if (json_is(reason, "behind"))
        return phrase("an earlier turn of its chat has not ended; see: turnq show %s",
                      quoted(json_get(hold, "turn")));
    if (json_is(reason, "capped"))
        return phrase("its %s has as many turns running as limits.%s_turns allows",
                      shown(scope, 10), shown(scope, 10));
    if (!json_is(reason, "paused"))
        return phrase("it is %s", name_turn_hold(row));
    if (json_is(scope, "turn"))
        return phrase("it is paused; to lift it: turnq resume %s", quoted(json_get(row, "id")));
    return phrase("its %s is paused; to lift it: turnq resume%s%s", shown(scope, 10),
                  json_is(scope, "user") ? option_for(row, "tenant") : "",
                  option_for(row, shown(scope, 10)));
}

static bool gate_applies(struct str hold, struct str row)
{
    struct str tenant = json_get(hold, "tenant"), user = json_get(hold, "user");
    return !json_is(json_get(hold, "reason"), "paused") &&
           (!tenant.p || str_eq(tenant, json_get(row, "tenant"))) &&
           (!user.p || str_eq(user, json_get(row, "user")));
}

static bool has_room(struct str host)
{
    return json_int(json_get(host, "running"), 0) < json_int(json_get(host, "concurrency"), 0);
}

static const char *explain_gate(struct str row, struct str stats) /* Or NULL. */
{
    JSON_EACH(hold, json_get(stats, "holds")) {
        if (gate_applies(hold.value, row))
            return explain_queue_hold(hold.value);
    }
    return NULL;
}

const char *explain_stall(struct str row, struct str stats, bool is_calling)
{
    JSON_EACH(host, json_get(stats, "hosts")) {
        if (str_eq(json_get(host.value, "id"), json_get(row, "host")))
            return is_calling ? NULL : explain_gate(row, stats);
    }
    return json_count(json_get(stats, "hosts"))
               ? "its host is gone; another is about to take it over"
               : "its host is gone, and it goes on once another runs; start one: turnq serve";
}

const char *explain_wait(struct str row, struct str stats)
{
    size_t ready = 0, roomy = 0;
    if (json_get(row, "hold").p)
        return explain_turn_hold(row, json_get(row, "hold"));
    JSON_EACH(host, json_get(stats, "hosts")) {
        bool is_ready = json_true(json_get(host.value, "ready"));
        ready += is_ready;
        roomy += is_ready && has_room(host.value);
    }
    if (json_count(json_get(stats, "hosts")) == 0)
        return "no host is running; start one: turnq serve";
    if (ready == 0)
        return "every host is draining or not ready; a host's log says why";
    const char *gate = explain_gate(row, stats);
    if (gate)
        return gate;
    if (roomy == 0)
        return "every host is full; raise concurrency or add a host";
    return "it waits for a free worker, for its share of a rate limit, or for a host that knows "
           "its agent";
}

/* Whole, with its further lines under the first. */
static void say_text(const char *label, struct str string)
{
    AUTO_BUF text = { 0 };
    json_decode(&text, string);
    for (size_t i = 0; i < text.n; i++)
        if (text.p[i] == '\0')
            text.p[i] = ' ';
    for (char *rest = text.p, *line; (line = strsep(&rest, "\n")); label = "") {
        say_in(stdout, STRONG, "%-10s", label);
        say(stdout, " %s\n", line);
    }
}

static void say_block(struct str role, struct str block, size_t most)
{
    struct str type = json_get(block, "type"), content = json_get(block, "content");
    struct str only_text =
        json_count(content) == 1 ? json_get(json_at(content, 0), "text") : NO_STR;
    bool is_error = json_true(json_get(block, "is_error"));
    if (json_is(type, "text"))
        say_text(shown(role, 10), json_get(block, "text"));
    else if (json_is(type, "tool_use"))
        say_in(stdout, BUSY, "%-10s %s %s\n", "call", shown(json_get(block, "name"), 128),
               shown(json_get(block, "input"), most));
    else if (json_is(type, "tool_result"))
        say_in(stdout, is_error ? BAD : FAINT, "%-10s %s\n", is_error ? "error" : "result",
               shown(only_text.p ? only_text : content, most));
    else
        say_in(stdout, FAINT, "%-10s (%s)\n", shown(role, 10), shown(type, 60));
}

void say_messages(struct str messages, size_t most)
{
    JSON_EACH(message, messages) {
        struct str role = json_get(message.value, "role"),
                   content = json_get(message.value, "content");
        if (json_kind(content) == JSON_STRING)
            say_text(shown(role, 10), content);
        JSON_EACH(block, content)
            say_block(role, block.value, most);
    }
}
