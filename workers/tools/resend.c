#include "workers/tools/resend.h"

/* What a failure means, whatever the sender is willing to do about it. */
struct diagnosis {
    enum resend_step remedy;
    bool may_have_run;
};

static struct diagnosis not_run(enum resend_step remedy)
{
    return (struct diagnosis){ remedy, false };
}

static struct diagnosis perhaps_run(enum resend_step remedy)
{
    return (struct diagnosis){ remedy, true };
}

static struct diagnosis diagnose_answer(int64_t rpc_code)
{
    switch (rpc_code) {
    case RPC_PARSE_ERROR:
    case RPC_INVALID_REQUEST:
    case RPC_NO_SUCH_METHOD:
    case RPC_INVALID_PARAMS:
        return not_run(RESEND_NEVER);
    case RPC_INTERNAL_ERROR:
        return perhaps_run(RESEND_LATER);
    default: /* The handler's own. */
        return perhaps_run(RESEND_NEVER);
    }
}

static struct diagnosis diagnose_rejection(const struct failed_attempt *attempt)
{
    long status = attempt->status;
    int64_t code = attempt->rpc_code;
    if (status == 401 || status == 403)
        return not_run(RESEND_RENEWED);
    if (status == 429)
        return not_run(RESEND_LATER);
    /* Gateways give 408 and 499 when they tire of waiting for the server behind them. */
    if (status >= 500 || status == 408 || status == 499 || code == RPC_INTERNAL_ERROR)
        return perhaps_run(RESEND_LATER);
    /* 303 says that the request was handled, and web frameworks say the same with 302. */
    if (status == 302 || status == 303 || code == RPC_MISSING_CAPABILITY ||
        code == RPC_URL_VISIT_REQUIRED)
        return perhaps_run(RESEND_NEVER);
    if (status == 400 && code == RPC_HEADER_MISMATCH)
        return not_run(RESEND_RELISTED);
    if (status == 400 && (code == RPC_UNSUPPORTED_VERSION || !attempt->matched))
        return not_run(RESEND_REOPENED);
    if (status == 404 && (attempt->in_session || !attempt->matched))
        return not_run(RESEND_REOPENED);
    return not_run(RESEND_NEVER);
}

static struct diagnosis diagnose(const struct failed_attempt *attempt)
{
    enum resend_step patience = attempt->transient ? RESEND_LATER : RESEND_NEVER;
    switch (attempt->fate) {
    case FATE_NOT_SENT:
        return not_run(attempt->session_gone ? RESEND_REOPENED : patience);
    case FATE_REJECTED:
        return diagnose_rejection(attempt);
    case FATE_ANSWERED:
        return diagnose_answer(attempt->rpc_code);
    default:
        return perhaps_run(patience);
    }
}

struct resend_verdict resend_decide(const struct failed_attempt *attempt,
                                    const struct resend_budget *budget)
{
    struct diagnosis found = diagnose(attempt);
    int64_t wait_ms =
        attempt->retry_after_ms > budget->backoff_ms ? attempt->retry_after_ms : budget->backoff_ms;
    const bool affordable[] = {
        [RESEND_LATER] = budget->retry && wait_ms <= budget->most_wait_ms,
        [RESEND_RENEWED] = budget->renew,
        [RESEND_REOPENED] = budget->reopen,
        [RESEND_RELISTED] = budget->relist,
    };
    bool safe = !found.may_have_run || budget->repeatable;
    enum resend_step step = safe && affordable[found.remedy] ? found.remedy : RESEND_NEVER;
    return (struct resend_verdict){ step, found.may_have_run, step == RESEND_LATER ? wait_ms : 0 };
}
