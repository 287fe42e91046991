#include "tests/chaos/chaos.h"

#include <stdio.h>
#include <unistd.h>

enum { TURNS_PER_FAULT = 50 };

static unsigned short dice[3];

size_t roll(size_t sides)
{
    return (size_t)nrand48(dice) % sides;
}

static size_t setting(const char *name)
{
    const char *value = getenv(name);
    ck_assert_msg(value, "%s is not set; run this through make", name);
    return strtoul(value, NULL, 10);
}

/* False if none ends for a long while. */
static bool await_unfinished(int64_t most)
{
    for (int64_t since = 0, fewest = INT64_MAX;;) {
        fleet_tick();
        int64_t left = load_count("queued") + load_count("running");
        if (left <= most)
            return true;
        if (left < fewest) {
            fewest = left;
            since = 0;
        }
        if (!be_patient(&since))
            return false;
    }
}

static void run(bool under_sentinel)
{
    size_t seed = setting("SEED"), turns = setting("TURNS");
    printf("chaos %s: SEED=%zu TURNS=%zu\n", under_sentinel ? "under Sentinel" : "on one Redis",
           seed, turns);
    fflush(stdout);
    memcpy(dice, (unsigned short[]){ 0x330e, seed & 0xffff, seed >> 16 & 0xffff }, sizeof dice);
    fleet_start(under_sentinel);
    size_t fair_share = (turns + fleet_fault_kinds() - 1) / fleet_fault_kinds();
    size_t step = fair_share < TURNS_PER_FAULT ? fair_share : TURNS_PER_FAULT;
    do {
        load_add(turns - accepted < step ? turns - accepted : step);
        /* So that it strikes at any point of a turn. */
        usleep(1000 * (useconds_t)(30 + roll(120)));
        load_cancel_some();
        fleet_break_something();
    } while (await_unfinished(TURNS_PER_FAULT) && accepted < turns);
    fleet_heal();
    await_unfinished(0); /* The audit names those that are stuck. */
    fleet_report();
    audit();
    ck_assert_uint_eq(accepted, turns);
}

TEST(the_promises_hold_on_one_redis)
{
    run(false);
}

TEST(the_promises_hold_under_sentinel)
{
    run(true);
}
