#include "tests/unit/spelling.h"
#include "workers/claude/rejection.h"

static struct claude_reply explain(long status, const char *should_retry, const char *error)
{
    struct claude_reply reply = { 0 };
    struct str body = error ? SPELL("{'type':'error','error':{%s}}", error) : NO_STR;
    rejection_explain(&(struct rejection){ status, should_retry, body }, &reply);
    ck_assert_int_eq(reply.stop, STOP_FAILED);
    return reply;
}

static const struct {
    long status;
    const char *should_retry, *error, *code;
    enum err_class cls;
} ERRORS[] = {
    { 401, NULL, "'type':'authentication_error'", "authentication", ERR_FATAL },
    { 402, NULL, NULL, "billing", ERR_FATAL },
    { 400, NULL, "'message':'Your credit balance is too low'", "billing", ERR_FATAL },
    { 403, "false", NULL, "permission", ERR_FATAL },
    { 404, NULL, "'message':'model: claude-x'", "model_not_found", ERR_FATAL },
    { 307, NULL, NULL, "api_error", ERR_FATAL },
    { 408, NULL, NULL, "timeout", ERR_TRANSIENT },
    { 409, NULL, NULL, "api_error", ERR_TRANSIENT },
    { 422, NULL, NULL, "invalid_request", ERR_PERMANENT },
    { 429, NULL, "'details':{'error_code':'ramp_limit_exceeded'}", "rate_limited", ERR_TRANSIENT },
    { 429, NULL, "'details':{'error_code':'enforced_spend_limit_reached'}", "spend_limit",
      ERR_FATAL },
    { 429, "true", "'details':{'error_code':'contract_spend_limit_reached'}", "spend_limit",
      ERR_FATAL },
    { 400, NULL, "'message':'You have reached your specified API usage limits.'", "spend_limit",
      ERR_FATAL },
    { 400, NULL, "'message':'messages.0.content: bad tag usage limit'", "invalid_request",
      ERR_PERMANENT },
    { 500, NULL, "'type':'timeout_error'", "timeout", ERR_TRANSIENT },
    { 502, NULL, NULL, "api_error", ERR_TRANSIENT },
    { 529, NULL, NULL, "overloaded", ERR_TRANSIENT },
    { 500, "false", NULL, "api_error", ERR_PERMANENT },
    { 400, "true", NULL, "invalid_request", ERR_TRANSIENT },
    { 0, NULL, "'type':'overloaded_error'", "overloaded", ERR_TRANSIENT },
    { 0, NULL, "'type':'invalid_request_error'", "invalid_request", ERR_PERMANENT },
    { 0, NULL, "'type':'new_error'", "api_error", ERR_TRANSIENT },
};

TEST_EACH(an_error_has_a_stable_code_and_a_class, COUNT(ERRORS))
{
    struct claude_reply reply =
        explain(ERRORS[_i].status, ERRORS[_i].should_retry, ERRORS[_i].error);
    ck_assert_str_eq(reply.err.code, ERRORS[_i].code);
    ck_assert_int_eq(reply.err.cls, ERRORS[_i].cls);
    ck_assert(reply.err.cls == ERR_PERMANENT || reply.fault == FAULT_NONE);
}

static const struct {
    const char *error;
    enum claude_fault fault;
    size_t index;
} FAULTS[] = {
    { "'message':'tools.12.custom.input_schema: bad'", FAULT_TOOL, 12 },
    { "'message':'messages.3.content.0.image: bad'", FAULT_MESSAGE, 3 },
    { "'message':'Bad image','details':{'paths':['messages.4.content.1']}", FAULT_MESSAGE, 4 },
    { "'message':'messages.5.content.0: it is bound to a different conversation'", FAULT_THINKING,
      5 },
    { "'message':'messages.1.content.0: Invalid `signature` in `thinking` block'", FAULT_THINKING,
      1 },
    { "'details':{'error_code':'request_json_values_limit_exceeded'}", FAULT_TOO_LONG, 0 },
    { "'message':'thinking.type: not supported by this model'", FAULT_NONE, 0 },
    { "'message':'messages: text content blocks must be non-empty'", FAULT_UNNAMED, 0 },
    { "'message':'Could not process image'", FAULT_UNNAMED, 0 },
};

TEST_EACH(a_400_says_what_was_at_fault, COUNT(FAULTS))
{
    struct claude_reply reply = explain(400, "false", FAULTS[_i].error);
    ck_assert_int_eq(reply.fault, FAULTS[_i].fault);
    ck_assert_uint_eq(reply.fault_index, FAULTS[_i].index);
}

TEST(a_prompt_that_is_too_long_says_how_much_would_fit_if_that_is_known)
{
    struct claude_reply reply =
        explain(400, NULL, "'message':'prompt is too long: 400000 tokens > 200000 maximum'");
    ck_assert_str_eq(reply.err.code, "prompt_too_long");
    ck_assert_int_eq(reply.fault, FAULT_TOO_LONG);
    ck_assert_double_eq(reply.fits, 0.5);
    reply = explain(413, NULL, NULL);
    ck_assert_int_eq(reply.fault, FAULT_TOO_LONG);
    ck_assert_double_eq(reply.fits, 0);
}
