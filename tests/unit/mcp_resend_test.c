#include "tests/test.h"
#include "workers/tools/resend.h"

#define UNSENT(...)                                                                                \
    {                                                                                              \
        .fate = FATE_NOT_SENT, __VA_ARGS__                                                         \
    }
#define LOST(...)                                                                                  \
    {                                                                                              \
        .fate = FATE_UNKNOWN, __VA_ARGS__                                                          \
    }
#define HTTP(...)                                                                                  \
    {                                                                                              \
        .fate = FATE_REJECTED, .status = __VA_ARGS__                                               \
    }
#define RPC(code)                                                                                  \
    {                                                                                              \
        .fate = FATE_ANSWERED, .matched = true, .rpc_code = (code)                                 \
    }

static const struct {
    struct failed_attempt attempt;
    bool may_have_run;
    enum resend_step with_side_effects, repeatable;
} rows[] = {
    { UNSENT(.transient = true), false, RESEND_LATER, RESEND_LATER },
    { UNSENT(.transient = false), false, RESEND_NEVER, RESEND_NEVER },
    { UNSENT(.session_gone = true), false, RESEND_REOPENED, RESEND_REOPENED },
    { HTTP(401), false, RESEND_RENEWED, RESEND_RENEWED },
    { HTTP(403), false, RESEND_RENEWED, RESEND_RENEWED },
    { HTTP(405), false, RESEND_NEVER, RESEND_NEVER },
    { HTTP(406), false, RESEND_NEVER, RESEND_NEVER },
    { HTTP(413), false, RESEND_NEVER, RESEND_NEVER },
    { HTTP(415), false, RESEND_NEVER, RESEND_NEVER },
    { HTTP(307), false, RESEND_NEVER, RESEND_NEVER },
    { HTTP(429), false, RESEND_LATER, RESEND_LATER },
    { HTTP(400, .matched = true, .rpc_code = -32020), false, RESEND_RELISTED, RESEND_RELISTED },
    { HTTP(400, .matched = true, .rpc_code = -32022), false, RESEND_REOPENED, RESEND_REOPENED },
    { HTTP(400, .in_session = true, .rpc_code = -32000), false, RESEND_REOPENED, RESEND_REOPENED },
    { HTTP(400, .in_session = true, .matched = true), false, RESEND_NEVER, RESEND_NEVER },
    { HTTP(404, .in_session = true, .matched = true), false, RESEND_REOPENED, RESEND_REOPENED },
    { HTTP(404), false, RESEND_REOPENED, RESEND_REOPENED },
    { HTTP(404, .matched = true, .rpc_code = -32601), false, RESEND_NEVER, RESEND_NEVER },
    { RPC(-32700), false, RESEND_NEVER, RESEND_NEVER },
    { RPC(-32600), false, RESEND_NEVER, RESEND_NEVER },
    { RPC(-32601), false, RESEND_NEVER, RESEND_NEVER },
    { RPC(-32602), false, RESEND_NEVER, RESEND_NEVER },
    { RPC(-32603), true, RESEND_NEVER, RESEND_LATER },
    { RPC(-32020), true, RESEND_NEVER, RESEND_NEVER },
    { RPC(-32042), true, RESEND_NEVER, RESEND_NEVER },
    { RPC(7), true, RESEND_NEVER, RESEND_NEVER },
    { HTTP(400, .rpc_code = -32021), true, RESEND_NEVER, RESEND_NEVER },
    { HTTP(400, .rpc_code = -32603), true, RESEND_NEVER, RESEND_LATER },
    { HTTP(302), true, RESEND_NEVER, RESEND_NEVER },
    { HTTP(303), true, RESEND_NEVER, RESEND_NEVER },
    { HTTP(408), true, RESEND_NEVER, RESEND_LATER },
    { HTTP(500), true, RESEND_NEVER, RESEND_LATER },
    { HTTP(503, .rpc_code = -32602), true, RESEND_NEVER, RESEND_LATER },
    { LOST(.transient = true), true, RESEND_NEVER, RESEND_LATER },
    { LOST(.transient = true, .status = 404, .in_session = true), true, RESEND_NEVER,
      RESEND_LATER },
    { LOST(.transient = false), true, RESEND_NEVER, RESEND_NEVER },
};

static const struct resend_budget generous = { .retry = true,
                                               .backoff_ms = 500,
                                               .most_wait_ms = 5000,
                                               .renew = true,
                                               .reopen = true,
                                               .relist = true };

TEST(each_failure_has_its_verdict)
{
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct resend_budget budget = generous;
        struct resend_verdict once = resend_decide(&rows[i].attempt, &budget);
        budget.repeatable = true;
        struct resend_verdict again = resend_decide(&rows[i].attempt, &budget);
        struct resend_verdict spent =
            resend_decide(&rows[i].attempt, &(struct resend_budget){ .repeatable = true });
        ck_assert_msg(once.step == rows[i].with_side_effects && again.step == rows[i].repeatable &&
                          once.may_have_run == rows[i].may_have_run && spent.step == RESEND_NEVER,
                      "row %zu", i);
    }
}

TEST(the_wait_is_the_longer_of_backoff_and_retry_after_if_there_is_time_for_it)
{
    struct failed_attempt limited = HTTP(429, .retry_after_ms = 100);
    ck_assert_int_eq(resend_decide(&limited, &generous).wait_ms, 500);
    limited.retry_after_ms = 5000;
    ck_assert_int_eq(resend_decide(&limited, &generous).wait_ms, 5000);
    limited.retry_after_ms = 5001;
    ck_assert_int_eq(resend_decide(&limited, &generous).step, RESEND_NEVER);
}
