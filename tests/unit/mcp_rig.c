#include "tests/unit/mcp_rig.h"

#include <signal.h>

struct rig rig;

static void **kept;
static size_t kept_count;

static void *keep(void *memory)
{
    return *ARRAY_PUSH(kept, kept_count) = memory;
}

static struct str copy(struct str text)
{
    return (struct str){ keep(str_dup(text)), text.n };
}

const char *quoted(const char *text)
{
    char *made = keep(xstrdup(text));
    for (char *at = made; at && (at = strchr(at, '\''));)
        *at = '"';
    return made;
}

static void set_flag(void *flag)
{
    *(bool *)flag = true;
}

void rig_close(struct source *source)
{
    bool closed = false;
    if (source == rig.source)
        rig.source = NULL;
    source->methods->close(source, set_flag, &closed);
    ck_assert(!closed);
    RIG_WAIT(closed);
}

static void tear_down(void)
{
    if (rig.source)
        rig_close(rig.source);
    bool stopped = false;
    mcp_stop_servers(rig.credentials, set_flag, &stopped);
    credentials_free(rig.credentials);
    RIG_WAIT(stopped);
}

void rig_setup(void)
{
    signal(SIGPIPE, SIG_IGN);
    rig.config = (struct config){ .state_dir = test_dir(),
                                  .timeouts.list_ms = 60000,
                                  .limits.result_bytes = 100000 };
    rig.server = (struct server_config){ .name = "notes", .tool_ms = 60000 };
    rig.credentials = credentials_new(&rig.config, NULL, (struct owner){ "", "ada" });
    test_at_end(tear_down);
}

struct source *rig_source(void)
{
    return mcp_source_new(&rig.config, &rig.server, rig.credentials,
                          "1b4e28ba-2fa1-41d2-883f-0016d3cca427");
}

struct ending *rig_await(struct ending *ending)
{
    RIG_WAIT(ending->done);
    return ending;
}

static struct str checked_copy(struct str json)
{
    ck_assert_msg(!json.p || json_check(json, NULL), "not JSON: %.*s",
                  STR_ARG(str_head(json, 999)));
    return copy(json);
}

static void on_listed(void *arg, const struct source_listing *listing, const struct err *err)
{
    struct ending *ending = arg;
    ck_assert(!ending->done);
    ending->done = true;
    if (!listing) {
        ending->outcome = CALL_FAILED;
        ending->err = *err;
        return;
    }
    ending->listed = true;
    ending->tools = checked_copy(listing->tools);
    ending->instructions = checked_copy(listing->instructions);
    ending->warnings = checked_copy(listing->warnings);
}

struct ending *rig_list(void)
{
    struct ending *ending = keep(xcalloc(1, sizeof *ending));
    ending->op = rig.source->methods->list(rig.source, on_listed, ending);
    ck_assert(!ending->done);
    return rig_await(ending);
}

static void on_progress(void *arg, struct str report)
{
    json_put(&((struct ending *)arg)->progress, NULL, report);
}

static void on_done(void *arg, const struct source_result *result)
{
    struct ending *ending = arg;
    ck_assert(!ending->done);
    ending->done = true;
    ending->outcome = result->outcome;
    ending->is_error = result->is_error;
    ending->err = result->err;
    ending->retry_after_ms = result->retry_after_ms;
    ending->content = checked_copy(result->content);
    ending->questions = checked_copy(result->questions);
    ending->state = checked_copy(result->state);
    ending->warnings = checked_copy(result->warnings);
}

struct ending *rig_call_start(struct source *source, struct source_call call)
{
    static const struct source_call_handler handler = { on_progress, on_done };
    struct ending *ending = keep(xcalloc(1, sizeof *ending));
    call.tool = call.tool ? call.tool : "save";
    call.key = "idem-1";
    call.input = call.input.p ? call.input : str_of("{}");
    ending->op = source->methods->call(source, &call, &handler, ending);
    ck_assert(!ending->done);
    return ending;
}

struct ending *rig_call(const char *input)
{
    struct source_call call = { .input = str_of(quoted(input)) };
    return rig_await(rig_call_start(rig.source, call));
}

struct ending *rig_call_repeatable(const char *input)
{
    struct source_call call = { .input = str_of(quoted(input)), .repeatable = true };
    return rig_await(rig_call_start(rig.source, call));
}
