/* Turns that wait for a person: approvals, and a server's questions. */
#include "tests/e2e/app_endpoint.h"
#include "tests/e2e/faults.h"

#define GUARDED(rules) "{'agents':{'default':{'require_approval':[" rules "]}}}"
#define APPROVE "'action':'approve'"

static const char *park(const char *items)
{
    const char *id = enqueue(.chat = "c", .script = calls("%s", items));
    await_state(id, "needs_action");
    return id;
}

static struct str pending(const char *id, const char *field)
{
    return pluck(at(get_turn(id), "pending"), field);
}

TEST(a_call_waits_while_the_others_run_and_the_results_keep_their_order)
{
    stage(.config = GUARDED("'wri*'"));
    const char *id = park("{'call':'write','input':{'text':'first'}},"
                          "{'call':'read','input':{'text':'second'}}");
    struct str item = at(get_turn(id), "pending.0");
    assert_json(pending(id, "kind"), "['approval']");
    assert_json(at(item, "tool"), "'write'");
    assert_json(at(item, "input"), "{'text':'first'}");
    ck_assert_int_ge(int_at(item, "expires_at"), int_at(get_turn(id), "created_at") + 86400000);
    assert_same(at(await_event(id, "needs_action"), "pending.0"), item);
    const redisReply *results = redis("XRANGE " KEY ":results - +");
    assert_text(stream_field(results->element[0], "state"), "needs_action");
    ck_assert_int_eq(tally("calls/read/runs"), 1);
    ck_assert_int_eq(tally("calls/write/runs"), 0);

    answer_item(id, 0, APPROVE ",'by':'carol'");
    struct str turn = await_state(id, "completed");
    assert_text(result_text(turn, 0), "first");
    assert_text(result_text(turn, 1), "second");
    assert_json(pluck(at(turn, "answers"), "by"), "['carol']");
    assert_json(at(turn, "pending"), "[]");
    ck_assert_int_eq(tally("calls/read/runs"), 1);
    ck_assert_int_eq(tally("calls/write/runs"), 1);
    ck_assert_int_eq(tally("model_calls"), 2);
}

static const struct {
    const char *config, *held;
} by_annotation[] = {
    { GUARDED("{'annotation':'destructiveHint'}"), "['write','put']" },
    { GUARDED("{'annotation':'!readOnlyHint'}"), "['write','put']" },
    { GUARDED("{'annotation':'!idempotentHint'}"), "['write']" },
    { GUARDED("{'annotation':'!readOnlyHint','tool':'p*'}"), "['put']" },
    { "{'mcpServers':{'main':{'trust_annotations':false}},"
      "'agents':{'default':{'require_approval':[{'annotation':'destructiveHint'}]}}}",
      "['read','write','put']" },
};

TEST_EACH(a_rule_may_go_by_annotation, COUNT(by_annotation))
{
    stage(.config = by_annotation[_i].config);
    assert_json(pending(park("{'call':'read'},{'call':'write'},{'call':'put'}"), "tool"),
                by_annotation[_i].held);
}

TEST(a_rule_on_the_arguments_sees_through_a_meta_tool)
{
    stage(.config = GUARDED("{'tool':'write','arguments':'*delete_*'}"));
    const char *id = park("{'call':'write','input':{'key':'a','calls':[{'tool':'crm_DELETE_x'}]}},"
                          "{'call':'write','input':{'key':'b','calls':[{'tool':'crm_list'}]}},"
                          "{'call':'write','input':{'key':'c','tool':'\\u0064elete_all'}},"
                          "{'call':'read','input':{'key':'d','tool':'delete_all'}}");
    assert_json(pending(id, "input.key"), "['a','c']");
}

TEST(a_rule_matches_a_name_with_or_without_its_prefix)
{
    stage(.config = "{'mcpServers':{'main':{'prefix':'crm_'}},"
                    "'agents':{'default':{'require_approval':['write','crm_put']}}}");
    assert_json(
        pending(park("{'call':'crm_read'},{'call':'crm_write'},{'call':'crm_put'}"), "tool"),
        "['crm_write','crm_put']");
}

TEST(a_denial_reaches_the_model_with_its_reason_and_the_first_answer_wins)
{
    stage(.config = GUARDED("'write'"));
    const char *id = park("{'call':'write','input':{'key':'a'}},"
                          "{'call':'write','input':{'key':'b','text':'ran'}}");
    const char *first = text_at(get_turn(id), "pending.0.id").p;
    answer_item(id, 0, "'action':'deny','value':'Over the limit.','by':'carol'");
    assert_starts(fcall("answer", id, requote(fmt("{'id':'%s'," APPROVE "}", first))), "conflict");
    assert_starts(fcall("answer", id, requote("{'id':'other'," APPROVE "}")), "not_found");
    assert_json(pending(id, "input.key"), "['b']");
    answer_item(id, 0, APPROVE);

    struct str turn = await_state(id, "completed");
    assert_json(result_text(turn, 0), "{'ok':false,'error':'denied','message':'Over the limit.'}");
    assert_text(result_text(turn, 1), "ran");
    assert_same(at(model_request(1), "messages.2.content.0"), result_of(turn, 0));
    assert_json(pluck(at(turn, "answers"), "action"), "['deny','approve']");
    ck_assert_int_eq(tally("calls/a/runs"), 0);
}

TEST(an_approval_holds_for_its_own_call_only)
{
    stage(.config = GUARDED("'write'"));
    const char *id = enqueue(.script = "[{'content':[{'call':'write'}]},"
                                       "{'content':[{'call':'write'}]},'Done.']");
    for (int round = 0; round < 2; round++) {
        await_state(id, "needs_action");
        ck_assert_int_eq(tally("calls/write/runs"), round);
        answer_item(id, 0, APPROVE);
    }
    await_state(id, "completed");
    ck_assert_int_eq(tally("calls/write/runs"), 2);
}

TEST(a_parked_turn_holds_no_worker_and_outlives_its_host_and_its_redis)
{
    stage(.config = GUARDED("'write'"), .aof = true, .idle = true);
    reconfigure("{'concurrency':1,'timeouts':{'worker_idle_ms':1}}");
    start_serve();
    const char *id = park("{'call':'read'},{'call':'write'}");
    run_turn(.user = BOB);
    await(count_workers(dispatcher()) == 0);

    stop(dispatcher(), SIGKILL);
    stop(redis_process(), SIGKILL);
    start_redis();
    answer_item(id, 0, APPROVE);
    start_serve();
    await_state(id, "completed");
    ck_assert_int_eq(tally("calls/read/runs"), 1);
    ck_assert_int_eq(tally("calls/write/runs"), 1);
}

TEST(a_crash_after_an_approval_neither_asks_nor_runs_the_call_again)
{
    stage(.config = GUARDED("'write'"));
    const char *id = park("{'call':'write','input':{'gate':'slow'}}");
    answer_item(id, 0, APPROVE);
    await_gate("slow", 1);
    kill_worker();
    assert_json(at(result_text(await_state(id, "completed"), 0), "error"), "'outcome_unknown'");
    ck_assert_int_eq(tally("calls/write/runs"), 1);
    ck_assert_uint_eq(json_count(events_of(id, "needs_action")), 1);
}

TEST(an_app_tool_is_checked_then_approved_then_called)
{
    start_app();
    stage(.config = "{'app_tools':{'refund':{'url':'${APP}/refund','input_schema':"
                    "{'type':'object','required':['order']}},'ask':{}},"
                    "'agents':{'default':{'require_approval':['refund','ask']}}}");
    const char *id = park("{'call':'refund'},{'call':'refund','input':{'order':1}},{'call':'ask'},"
                          "{'call':'refund','input':{'order':1}}");
    assert_json(pending(id, "input"), "[{'order':1},{}]");
    assert_json(app_requests(), "[]");
    answer_item(id, 0, APPROVE);
    answer_item(id, 0, APPROVE);
    assert_json(pluck(at(await_state(id, "needs_action"), "pending"), "kind"), "['app_tool']");
    answer_item(id, 0, "'action':'result','value':'Here.'");
    struct str turn = await_state(id, "completed");
    assert_text(result_text(turn, 1), "done");
    assert_text(result_text(turn, 2), "Here.");
    assert_starts(result_text(turn, 3), "This call was not run again");
    ck_assert_uint_eq(json_count(app_requests()), 1);
}

TEST(waiting_expires_and_the_chat_goes_on)
{
    stage(.config = "{'timeouts':{'answer_ms':50,'lease_ms':2000},"
                    "'agents':{'default':{'require_approval':['write']}}}");
    const char *id = enqueue(.chat = "c", .script = calls("{'call':'write'}"));
    assert_json(at(await_state(id, "failed"), "error.code"), "'expired'");
    const char *item = text_at(await_event(id, "needs_action"), "pending.0.id").p;
    assert_starts(fcall("answer", id, requote(fmt("{'id':'%s'," APPROVE "}", item))), "conflict");
    assert_contains(chat_goes_on(), "not_run");
    ck_assert_int_eq(tally("calls/write/runs"), 0);
}

TEST(a_new_message_ends_the_waiting_turn_and_an_approval_given_to_it_runs_nothing)
{
    stage(.config = GUARDED("'write'"));
    const char *id = park("{'call':'read','input':{'text':'seen'}},{'call':'write'},"
                          "{'call':'write','input':{'n':2}}");
    answer_item(id, 0, APPROVE);
    struct str results = at(chat_goes_on(), "2.content");
    assert_json(at(get_turn(id), "state"), "'cancelled'");
    assert_json(at(results, "0.content"), "'seen'");
    assert_contains(at(results, "1"), "not_run");
    assert_contains(at(results, "2"), "not_run");
    ck_assert_int_eq(tally("calls/write/runs"), 0);
}

#define QUESTION(text)                                                                             \
    "{'method':'elicitation/create','params':{'mode':'form','message':'" text "',"                 \
    "'requestedSchema':{'type':'object'}}}"

#define ASKING_CALL                                                                                \
    "{'call':'write','input':{'attempts':[{'result':{'resultType':'input_required',"               \
    "'requestState':'s-1','inputRequests':{'day':" QUESTION("Which day?") ",'pet':" QUESTION(      \
        "Any pet?") "}}},{'text':'Booked.'}]}}"

TEST(a_modern_servers_questions_are_pending_items_and_any_host_brings_it_the_answers)
{
    stage(.standin = "{'servers':{'main':{'era':'modern'}}}");
    const char *id = park(ASKING_CALL);
    assert_json(pending(id, "kind"), "['elicitation','elicitation']");
    assert_json(pending(id, "input.message"), "['Which day?','Any pet?']");
    stop(dispatcher(), SIGTERM);
    start_serve();
    answer_item(id, 0, "'action':'result','value':{'day':'Monday'}");
    answer_item(id, 0, "'action':'deny'");
    assert_text(result_text(await_state(id, "completed"), 0), "Booked.");

    struct str params = at(mcp_requests("tools/call"), "1.body.params");
    assert_json(at(params, "requestState"), "'s-1'");
    assert_json(
        at(params, "inputResponses"),
        "{'day':{'action':'accept','content':{'day':'Monday'}},'pet':{'action':'decline'}}");
}

TEST(an_approved_call_that_asks_questions_is_not_held_for_approval_again)
{
    stage(.standin = "{'servers':{'main':{'era':'modern'}}}", .config = GUARDED("'write'"));
    const char *id = park(ASKING_CALL);
    answer_item(id, 0, APPROVE);
    await_state(id, "needs_action");
    answer_item(id, 0, APPROVE);
    answer_item(id, 0, APPROVE);
    assert_text(result_text(await_state(id, "completed"), 0), "Booked.");
}

TEST(every_pattern_fits_a_prefixed_name_even_where_claude_knows_an_alias)
{
    stage(.standin = "{'servers':{'main':{'tools':[{'name':'files.delete'},{'name':'send'}]}}}",
          .config = "{'mcpServers':{'main':{'prefix':'crm_','deduplicate':['crm_send']}},"
                    "'agents':{'default':{'require_approval':['crm_files.delete']}}}");
    run_turn(.script = calls("{'call':'crm_send'},{'call':'crm_send'}"));
    ck_assert_int_eq(tally("calls/send/runs"), 1);
    const char *alias = text_at(model_request(0), "tools.0.name").p;
    assert_json(pending(park(fmt("{'call':'%s'}", alias)), "tool"), fmt("['%s']", alias));
}

TEST(the_action_that_is_recorded_is_the_one_that_is_taken)
{
    stage(.config = GUARDED("'write'"));
    const char *id = park("{'call':'write'}");
    answer_item(id, 0, APPROVE ",'action':'deny'");
    assert_json(pluck(at(await_state(id, "completed"), "answers"), "action"), "['deny']");
    ck_assert_int_eq(tally("calls/write/runs"), 0);
}
