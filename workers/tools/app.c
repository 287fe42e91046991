#include "workers/tools/app.h"

#include "common/json.h"
#include "common/loop.h"
#include "workers/tools/app_call.h"

struct app_source {
    struct source source;
    struct app_caller caller;
    const struct agent_config *agent;
    struct timer closing;
    void (*closed)(void *arg);
    void *arg;
};

/* A call, or else a listing that only waits for the loop. */
struct app_op {
    struct app_source *app;
    struct app_call *call;
    const struct source_call_handler *handler;
    struct timer soon;
    source_listed *listed;
    void *arg;
};

static void cancel(UNUSED struct source *source, struct source_op *handle)
{
    struct app_op *op = (struct app_op *)handle;
    if (!op)
        return;
    app_call_cancel(op->call);
    timer_free(&op->soon);
    free(op);
}

static void put_tool(struct buf *out, const struct app_tool_config *tool)
{
    json_open(out, NULL, '{');
    json_put_string(out, "name", tool->name);
    json_put_string(out, "description", tool->description);
    json_put(out, "inputSchema", str_of(tool->input_schema));
    json_close(out, '}');
}

static void give_listing(void *arg)
{
    struct app_op *op = arg;
    const struct names *names = &op->app->agent->app_tools;
    AUTO_BUF tools = { 0 };
    json_open(&tools, NULL, '[');
    for (size_t i = 0; i < names->count; i++)
        put_tool(&tools, config_app_tool(op->app->caller.config, names->items[i]));
    json_close(&tools, ']');
    op->listed(op->arg, &(struct source_listing){ .tools = buf_str(&tools) }, NULL);
    cancel(NULL, (struct source_op *)op);
}

static struct source_op *list(struct source *source, source_listed *done, void *arg)
{
    struct app_op *op = xcalloc(1, sizeof *op);
    *op = (struct app_op){ .app = (struct app_source *)source, .listed = done, .arg = arg };
    timer_init(&op->soon, give_listing, op);
    timer_set(&op->soon, 0);
    return (struct source_op *)op;
}

static void on_called(void *arg, const struct source_result *result)
{
    struct app_op *op = arg;
    op->handler->done(op->arg, result);
    free(op);
}

static struct source_op *call(struct source *source, const struct source_call *wanted,
                              const struct source_call_handler *handler, void *arg)
{
    struct app_op *op = xcalloc(1, sizeof *op);
    *op = (struct app_op){ .app = (struct app_source *)source, .handler = handler, .arg = arg };
    op->call = app_call_start(&op->app->caller, wanted, on_called, op);
    return (struct source_op *)op;
}

static void prepare(UNUSED struct source *source)
{
    /* There is no session to open. */
}

static void on_closing(void *arg)
{
    struct app_source *app = arg;
    if (app->closed)
        app->closed(app->arg);
    timer_free(&app->closing);
    free(app->caller.chat);
    free(app);
}

static void close_source(struct source *source, void (*closed)(void *arg), void *arg)
{
    struct app_source *app = (struct app_source *)source;
    app->closed = closed;
    app->arg = arg;
    timer_init(&app->closing, on_closing, app);
    timer_set(&app->closing, 0);
}

struct source *app_source_new(const struct config *config, const struct agent_config *agent,
                              struct credentials *credentials, const char *chat)
{
    static const struct source_methods methods = { list, call, prepare, cancel, close_source };
    struct app_source *app = xcalloc(1, sizeof *app);
    *app = (struct app_source){ .source = { &methods },
                                .caller = { config, credentials, xstrdup(chat) },
                                .agent = agent };
    return &app->source;
}
