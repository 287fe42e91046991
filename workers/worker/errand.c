#include "workers/worker/errand.h"

struct errand {
    struct errands *owner;
    struct source *source;
    struct source_op *op;
    size_t index;
    char *server, *tool; /* No tool for a listing. */
    struct span span;
    LIST_ENTRY(errand) link;
};

static void end_errand(struct errand *errand, const char *outcome)
{
    timeline_add_errand(errand->owner->timeline, &errand->span, errand->server, errand->tool,
                        outcome);
    LIST_REMOVE(errand, link);
    free(errand->server);
    free(errand->tool);
    free(errand);
}

static void on_listed(void *arg, const struct source_listing *listing, const struct err *err)
{
    struct errand *errand = arg;
    turn_listed(errand->owner->turn, errand->index, listing, err);
    timer_set(errand->owner->step, 0);
    end_errand(errand, err ? err->code : "ok");
}

static void on_progress(void *arg, struct str report)
{
    struct errand *errand = arg;
    turn_progressed(errand->owner->turn, errand->index, report, now_ms());
    timer_set(errand->owner->step, 0);
}

static const char *outcome_of(const struct source_result *result)
{
    switch (result->outcome) {
    case CALL_ANSWERED:
        return result->is_error ? "tool_error" : "ok";
    case CALL_NEEDS_INPUT:
        return "needs_input";
    case CALL_UNKNOWN:
        return "outcome_unknown";
    default:
        return result->err.code;
    }
}

static void on_result(void *arg, const struct source_result *result)
{
    struct errand *errand = arg;
    turn_called(errand->owner->turn, errand->index, result, now_ms());
    timer_set(errand->owner->step, 0);
    end_errand(errand, outcome_of(result));
}

void errand_start(struct errands *errands, struct source *source, const struct turn_action *action)
{
    static const struct source_call_handler handler = { on_progress, on_result };
    struct errand *errand = xcalloc(1, sizeof *errand);
    *errand = (struct errand){ .owner = errands,
                               .source = source,
                               .index = action->index,
                               .server = xstrdup(action->source),
                               .tool = xstrdup(action->call.tool),
                               .span = span_start(errands->timeline) };
    LIST_INSERT_HEAD(&errands->under_way, errand, link);
    struct source_call call = action->call;
    char traceparent[TRACEPARENT_SIZE];
    if (span_traceparent(errands->timeline, &errand->span, traceparent))
        call.traceparent = traceparent;
    errand->op = action->act == ACT_LIST ? source->methods->list(source, on_listed, errand)
                                         : source->methods->call(source, &call, &handler, errand);
}

void errands_abandon(struct errands *errands)
{
    for (struct errand *errand = LIST_FIRST(&errands->under_way), *next; errand; errand = next) {
        next = LIST_NEXT(errand, link);
        errand->source->methods->cancel(errand->source, errand->op);
        end_errand(errand, "abandoned");
    }
}
