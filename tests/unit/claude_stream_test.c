#include "tests/unit/spelling.h"
#include "workers/claude/stream.h"
#include "workers/tools/alias.h"

#define TEXT(text) "{'type':'text','text':'" text "'}"
#define CALL(id, input) "{'type':'tool_use','id':'" id "','name':'n','input':" input "}"
#define THOUGHT "{'type':'thinking','thinking':'t','signature':'s'}"
#define SEARCH(id) "{'type':'server_tool_use','id':'" id "','name':'web_search','input':{}}"
#define FOUND(id) "{'type':'web_search_tool_result','tool_use_id':'" id "','content':[]}"

static struct buf script, heard;
static struct stream stream;
static struct claude_reply reply;
static int index_in_hand = -1;

static void on_usage(UNUSED void *arg, const struct usage *so_far)
{
    buf_addf(&heard, "%d in|", (int)so_far->input);
}

static void on_delta(UNUSED void *arg, bool thinking, struct str escaped)
{
    buf_addf(&heard, "%s%.*s|", thinking ? "~" : "", STR_ARG(escaped));
}

static void on_tool(UNUSED void *arg, const char *name)
{
    buf_addf(&heard, "%s()|", name);
}

static void event(const char *name, const char *members)
{
    buf_adds(&script, spell("event: %s\ndata: {'type':'%s'%s}  \n\n", name, name, members));
}

static void begin(void)
{
    event("message_start", ",'message':{'id':'msg_1','content':[],'usage':{'input_tokens':10,"
                           "'cache_read_input_tokens':5,'output_tokens':1}}");
}

static void open_block(const char *block)
{
    event("content_block_start", spell(",'index':%d,'content_block':%s", ++index_in_hand, block));
}

static void delta(const char *type, const char *members)
{
    event("content_block_delta",
          spell(",'index':%d,'delta':{'type':'%s_delta',%s}", index_in_hand, type, members));
}

static void close_block(void)
{
    event("content_block_stop", spell(",'index':%d", index_in_hand));
}

static void whole_block(const char *block)
{
    open_block(block);
    close_block();
}

static void play_in_pieces(size_t size)
{
    static const struct claude_handler handler = { on_usage, on_delta, on_tool, NULL };
    stream_free(&stream);
    stream = (struct stream){ .handler = &handler };
    buf_cut(&heard, 0);
    for (struct str rest = buf_str(&script); rest.n; rest = str_skip(rest, size))
        stream_feed(&stream, (struct str){ rest.p, size < rest.n ? size : rest.n });
    stream_finish(&stream, NULL, &reply);
}

/* Every script must come out the same a byte at a time as whole. */
static void play(void)
{
    play_in_pieces(1);
    const char *bytewise = spell("%d %.*s %s", reply.stop, STR_ARG(reply.message), heard.p);
    play_in_pieces(script.n);
    assert_text(SPELL("%d %.*s %s", reply.stop, STR_ARG(reply.message), heard.p), bytewise);
}

static void stop_for(const char *reason)
{
    event("message_delta",
          spell(",'delta':{'stop_reason':'%s'},'usage':{'output_tokens':7,'input_tokens':null}",
                reason));
    event("message_stop", "");
    play();
}

static void assert_reply(enum claude_stop stop, const char *blocks)
{
    ck_assert_int_eq(reply.stop, stop);
    if (blocks)
        assert_json(reply.message, "{'role':'assistant','content':[%s]}", blocks);
    else
        ck_assert_ptr_null(reply.message.p);
}

static void assert_worth_a_retry(const char *code)
{
    assert_reply(STOP_FAILED, NULL);
    ck_assert_str_eq(reply.err.code, code);
    ck_assert_int_eq(reply.err.cls, ERR_TRANSIENT);
}

TEST(text_stays_escaped_as_it_came_however_the_event_is_spelled)
{
    begin();
    open_block(TEXT(""));
    delta("text", "'text':'\\u00e9\\/é'");
    event("ping", "");
    event("news", ",not JSON");
    delta("text", " 'text' : '}\\'}' ");
    delta("text", "'text':'a','more':'b'");
    delta("thinking", "'thinking':'mismatched'");
    delta("new", "'text':'unknown'");
    close_block();
    delta("text", "'text':'late'");
    stop_for("end_turn");
    assert_reply(STOP_ANSWER, TEXT("\\u00e9\\/é}\\'}a"));
    assert_json(buf_str(&heard), "10 in|\\u00e9\\/é|}\\'}|a|");
    assert_json(reply.stop_reason, "'end_turn'");
}

TEST(a_split_surrogate_pair_comes_out_whole_and_a_lone_half_is_mended)
{
    begin();
    open_block(TEXT(""));
    delta("text", "'text':'a\\ud83d'");
    delta("text", "'text':'\\ude00\\\\ud83d'");
    delta("text", "'text':'\\ud83d'");
    delta("text", "'text':'b\\ud83d'");
    close_block();
    stop_for("end_turn");
    assert_reply(STOP_ANSWER, TEXT("a\\ud83d\\ude00\\\\ud83d\\ufffdb\\ufffd"));
    assert_text(buf_str(&heard), "10 in|a|\\ud83d\\ude00\\\\ud83d|\\ufffdb|\\ufffd|");
}

TEST(every_kind_of_block_is_echoed_with_its_members_in_order)
{
    begin();
    open_block("{'type':'compaction','content':null}");
    delta("compaction", "'content':'old'");
    delta("compaction", "'content':'sum','encrypted_content':'e'");
    close_block();
    open_block("{'signature':'','type':'thinking','thinking':''}");
    delta("thinking", "'thinking':'hm'");
    delta("signature", "'signature':'old'");
    delta("signature", "'signature':'sig'");
    close_block();
    whole_block("{'type':'redacted_thinking','data':'d'}");
    whole_block("{'type':'hologram','n':[1.0, 12345678901234567890]}");
    open_block("{'citations':null,'type':'text','text':'a'}");
    delta("citations", "'citation':{'n':1}");
    delta("citations", "'citation':{'n':2}");
    close_block();
    stop_for("stop_sequence");
    assert_reply(STOP_ANSWER, "{'type':'compaction','content':'sum','encrypted_content':'e'},"
                              "{'signature':'sig','type':'thinking','thinking':'hm'},"
                              "{'type':'redacted_thinking','data':'d'},"
                              "{'type':'hologram','n':[1.0, 12345678901234567890]},"
                              "{'citations':[{'n':1},{'n':2}],'type':'text','text':'a'}");
    assert_text(buf_str(&heard), "10 in|~hm|a|");
}

TEST(tool_input_is_the_bytes_that_came_and_blank_text_beside_it_is_dropped)
{
    begin();
    whole_block(TEXT("\\n\\n"));
    open_block("{'type':'tool_use','id':'a','name':'n','input':{},'caller':{'type':'direct'}}");
    delta("input_json", "'partial_json':'{\\'z\\': 1.0, \\'a\\':\\'\\\\u00'");
    delta("input_json", "'partial_json':'e9\\'}'");
    close_block();
    open_block(CALL("b", "{}"));
    delta("input_json", "'partial_json':''");
    close_block();
    whole_block(CALL("c", "{'from':'code'}"));
    stop_for("tool_use");
    assert_reply(STOP_TOOL_USE,
                 "{'type':'tool_use','id':'a','name':'n','input':{'z': 1.0, 'a':'\\u00e9'},"
                 "'caller':{'type':'direct'}}," CALL("b", "{}") "," CALL("c", "{'from':'code'}"));
    assert_contains(buf_str(&heard), "n()|n()|n()|");
}

TEST_EACH(a_call_that_is_not_whole_fails_the_reply, 4)
{
    const char *inputs[] = { "{\\'a\\':1,\\'p\\':\\'/x", "[]", "",
                             spell("{\\'a\\':%s%s}", repeated("[", 100), repeated("]", 100)) };
    begin();
    open_block(CALL("a", "{}"));
    delta("input_json", spell("'partial_json':'%s'", inputs[_i]));
    if (*inputs[_i])
        close_block();
    stop_for("tool_use");
    assert_worth_a_retry("api_error");
}

static const char *const CUTS[][2] = {
    { "max_tokens", "max_tokens" },
    { "model_context_window_exceeded", "context_window_exceeded" },
    { "server_timeout", "unknown_stop_reason" },
};

TEST_EACH(a_cut_off_reply_keeps_its_text_and_nothing_unanswered, COUNT(CUTS))
{
    begin();
    whole_block(THOUGHT);
    whole_block(SEARCH("s1"));
    whole_block(FOUND("s1"));
    open_block(TEXT("so far"));
    whole_block(CALL("a", "{}"));
    whole_block(THOUGHT);
    whole_block(SEARCH("s2"));
    open_block(CALL("b", "{}"));
    delta("input_json", "'partial_json':'{\\'cut'");
    close_block();
    stop_for(CUTS[_i][0]);
    assert_reply(STOP_CUT_OFF, THOUGHT "," SEARCH("s1") "," FOUND("s1") "," TEXT("so far"));
    ck_assert_str_eq(reply.err.code, CUTS[_i][1]);
    ck_assert_int_eq(reply.err.cls, ERR_PERMANENT);
}

TEST_EACH(a_paused_reply_keeps_its_open_server_call, 2)
{
    begin();
    whole_block(SEARCH("s1"));
    stop_for(_i ? "compaction" : "pause_turn");
    assert_reply(STOP_CONTINUE, SEARCH("s1"));
}

TEST_EACH(a_refused_reply_is_discarded_and_says_why, 2)
{
    const char *reason = _i ? "schema_enforcement_failed" : "refusal";
    begin();
    whole_block(TEXT("a"));
    whole_block(CALL("a", "{}"));
    event("message_delta", ",'delta':{'stop_details':{'category':'cyber','explanation':'No.'}}");
    stop_for(reason);
    assert_reply(STOP_DISCARDED, NULL);
    ck_assert_str_eq(reply.err.code, reason);
    assert_contains(str_of(reply.err.message), "(cyber): No.");
}

TEST(calls_run_only_when_the_stop_reason_says_so)
{
    begin();
    whole_block(TEXT("a"));
    whole_block(CALL("a", "{}"));
    stop_for("end_turn");
    assert_reply(STOP_ANSWER, TEXT("a"));
}

TEST_EACH(a_reply_with_nothing_to_keep_is_an_answer_with_no_message, 2)
{
    begin();
    whole_block(THOUGHT);
    whole_block(TEXT(" "));
    whole_block(SEARCH("s1"));
    stop_for(_i ? "tool_use" : "end_turn");
    assert_reply(STOP_ANSWER, NULL);
}

TEST(the_space_between_cited_sentences_survives)
{
    begin();
    whole_block(TEXT("A."));
    whole_block(TEXT(" "));
    whole_block(TEXT("B."));
    stop_for("end_turn");
    assert_reply(STOP_ANSWER, TEXT("A.") "," TEXT(" B."));
}

TEST(a_repeated_call_runs_once_and_bad_ids_and_names_are_replaced)
{
    begin();
    whole_block(CALL("a", "{}"));
    whole_block(CALL("a", "{}"));
    whole_block(CALL("a", "{'other':1}"));
    whole_block("{'type':'tool_use','id':'f.x:0','name':'docs.search','input':{}}");
    stop_for("tool_use");
    struct str calls = json_get(reply.message, "content");
    ck_assert_uint_eq(json_count(calls), 3);
    struct str second = json_get(json_at(calls, 1), "id"),
               third = json_get(json_at(calls, 2), "id");
    ck_assert(tool_name_is_valid(json_inside(second)) && tool_name_is_valid(json_inside(third)));
    ck_assert(!json_is(second, "a") && !str_eq(second, third));
    char alias[TOOL_NAME_MAX + 1];
    tool_alias(alias, str_of("docs.search"), 0);
    ck_assert(json_is(json_get(json_at(calls, 2), "name"), alias));
}

TEST(a_fallback_drops_what_the_first_model_left_open)
{
    begin();
    whole_block(THOUGHT);
    whole_block(TEXT("a"));
    whole_block(CALL("a", "{}"));
    whole_block(SEARCH("s1"));
    open_block(TEXT("incomplete"));
    event("content_block_stop", spell(",'index':%d,'incomplete':true", index_in_hand--));
    whole_block("{'type':'fallback'}");
    whole_block(THOUGHT);
    whole_block(CALL("b", "{}"));
    stop_for("tool_use");
    assert_reply(STOP_TOOL_USE, TEXT("a") ",{'type':'fallback'}," THOUGHT "," CALL("b", "{}"));
}

TEST(usage_is_overwritten_and_the_container_kept)
{
    begin();
    event("message_delta", ",'delta':{'container':{'id':'c'}},'usage':{'output_tokens':4,'cache_"
                           "creation_input_tokens':3}");
    stop_for("end_turn");
    ck_assert_mem_eq(&reply.usage, (&(struct usage){ 10, 7, 5, 3 }), sizeof reply.usage);
    assert_json(reply.container, "'c'");
}

TEST(the_tokens_of_a_compaction_are_counted)
{
    begin();
    event("message_delta", ",'delta':{'stop_reason':'end_turn'},'usage':{'input_tokens':10,'output_"
                           "tokens':7,'iterations':["
                           "{'type':'compaction','input_tokens':900,'output_tokens':50},{'type':'"
                           "message','input_tokens':10,'output_tokens':7}]}");
    event("message_stop", "");
    play();
    ck_assert_mem_eq(&reply.usage, (&(struct usage){ 910, 57, 5, 0 }), sizeof reply.usage);
}

TEST(a_stream_that_ends_early_fails_and_keeps_its_usage)
{
    begin();
    whole_block(TEXT("a"));
    event("message_delta", ",'delta':{'stop_reason':'end_turn'}");
    play();
    assert_worth_a_retry("connection");
    ck_assert_int_eq(reply.usage.input, 10);
}

TEST_EACH(an_error_event_fails_the_reply, 2)
{
    if (_i)
        begin();
    event("error", ",'error':{'type':'overloaded_error','message':'Overloaded'}");
    stop_for("end_turn");
    assert_worth_a_retry("overloaded");
}

TEST_EACH(a_garbled_stream_fails_the_reply, 3)
{
    begin();
    open_block(TEXT("a"));
    if (_i == 0)
        begin();
    else if (_i == 1)
        delta("text", "'text':'a'b'");
    else
        open_block("{}");
    stop_for("end_turn");
    assert_worth_a_retry("api_error");
}

TEST_EACH(a_reply_is_limited_in_bytes_and_blocks, 2)
{
    begin();
    if (_i)
        buf_adds(&script, repeated(repeated("x", 1024), STREAM_BYTES_MAX / 1024));
    for (int i = 0; !_i && i <= STREAM_BLOCKS_MAX; i++)
        open_block(TEXT("a"));
    play_in_pieces(1 << 20);
    assert_reply(STOP_FAILED, NULL);
    assert_contains(str_of(reply.err.message), _i ? "64 MB" : "4096 blocks");
}
