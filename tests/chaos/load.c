#include "tests/chaos/chaos.h"

/* So many chats are in use at a time, and after so many turns they give way to new ones. */
enum { CHATS = 30, TURNS_PER_GENERATION = 240, USERS = 8 };

struct planned *plan;
size_t accepted;

/* As a careful backend does: the same call again until Redis takes it. */
static struct str insist(const char *name, const char *argument)
{
    for (int64_t since = 0;; fleet_find_primary()) {
        struct str reply = fcall(name, argument, NULL);
        if (str_starts(reply, "{"))
            return reply;
        fleet_tick();
        ck_assert_msg(be_patient(&since), "turnq_%s is refused: %.*s", name, STR_ARG(reply));
    }
}

static const char *round_of(size_t number, size_t nth)
{
    const char *write = fmt("{'call':'write','input':{'key':'w%zu.%zu','delay_ms':%zu}}", number,
                            nth, 20 + roll(100));
    const char *read =
        fmt("{'call':'%s','input':{'delay_ms':%zu}}", roll(3) ? "read" : "put", roll(60));
    return fmt("{'content':['On it.',%s,%s]},", write, read);
}

static const char *plan_job(size_t number)
{
    struct planned *turn = ARRAY_PUSH(plan, accepted);
    turn->chat = number / TURNS_PER_GENERATION * CHATS + roll(CHATS);
    turn->effects = roll(MOST_EFFECTS + 1);
    const char *rounds = "";
    for (size_t i = 0; i < turn->effects; i++)
        rounds = fmt("%s%s", rounds, round_of(number, i));
    const char *script =
        fmt("[%s{'content':['Nearly.',{'delay_ms':%zu},'Done.']}]", rounds, roll(60));
    AUTO_BUF job = { 0 };
    json_open(&job, NULL, '{');
    json_put_string(&job, "id", fmt("t-%zu", number));
    json_put_string(&job, "user", fmt("user-%zu", turn->chat % USERS));
    json_put_string(&job, "chat", fmt("c%zu", turn->chat));
    json_put_string(&job, "message", fmt("c%zu/%zu %s", turn->chat, number, requote(script)));
    json_close(&job, '}');
    return keep(buf_str(&job)).p;
}

void load_add(size_t count)
{
    AUTO_FREE const char **jobs = xcalloc(count, sizeof *jobs);
    for (size_t i = 0; i < count; i++)
        jobs[i] = plan_job(accepted);
    for (int64_t since = 0;;) {
        for (size_t i = 0; i < count; i++)
            insist("enqueue", jobs[i]);
        if (fleet_has_kept_writes())
            return;
        ck_assert_msg(be_patient(&since), "no replica confirms the jobs");
    }
}

void load_cancel_some(void)
{
    for (size_t count = roll(5); count > 0; count--) {
        size_t number = accepted - 1 - roll(accepted < 60 ? accepted : 60);
        plan[number].cancelled = true;
        insist("cancel", fmt("t-%zu", number));
    }
}

int64_t load_count(const char *state)
{
    return int_at(insist("stats", NULL), state);
}
