/* workers/mcp/listing.c: a server's tools, page by page, less those that cannot be called. */
#include <search.h>

#include "workers/mcp/failure.h"
#include "workers/mcp/hints.h"
#include "workers/mcp/operation.h"
#include "workers/mcp/request.h"

enum { MAX_PAGES = 500, MAX_TOOLS = 10000, MAX_WARNINGS = 50, MAX_QUOTED_NAME = 130 };

struct listing {
    struct source_op op;
    struct mcp_session *session;
    struct mcp_request *request;
    int64_t deadline_ms;
    source_listed *done;
    void *arg;

    struct buf cursor;
    struct buf tools, warnings; /* Arrays, still open. */
    void *names;                /* A tsearch() tree of those seen. */
    size_t pages, tool_count, warning_count;
};

static void on_page(void *arg, const struct mcp_reply *reply);

static void ask_for_page(struct listing *listing)
{
    struct mcp_ask ask = { .params = { .method = MCP_LIST, .cursor = buf_str(&listing->cursor) },
                           .deadline_ms = listing->deadline_ms,
                           .repeatable = true,
                           .done = on_page,
                           .arg = listing };
    listing->request = mcp_request_start(listing->session, &ask);
}

static void cancel(struct source_op *op)
{
    struct listing *listing = (struct listing *)op;
    mcp_request_cancel(listing->request);
    tdestroy(listing->names, free);
    buf_free(&listing->cursor);
    buf_free(&listing->tools);
    buf_free(&listing->warnings);
    free(listing);
}

static void fail(struct listing *listing, const struct err *err)
{
    listing->done(listing->arg, NULL, err);
    cancel(&listing->op);
}

static void succeed(struct listing *listing)
{
    json_close(&listing->tools, ']');
    json_close(&listing->warnings, ']');
    const struct buf *instructions = &listing->session->instructions;
    struct source_listing found = {
        .tools = buf_str(&listing->tools),
        .instructions = instructions->n ? buf_str(instructions) : NO_STR,
        .warnings = listing->warnings.n > 2 ? buf_str(&listing->warnings) : NO_STR,
    };
    listing->done(listing->arg, &found, NULL);
    cancel(&listing->op);
}

static void withhold(struct listing *listing, struct str name, const char *why, const char *detail)
{
    if (listing->warning_count++ < MAX_WARNINGS)
        mcp_warn(&listing->warnings, listing->session->peer.server, "tool_withheld",
                 "has a tool, %.*s, that is left out because %s%s",
                 STR_ARG(str_head(name, MAX_QUOTED_NAME)), why, detail);
}

static bool is_new_name(struct listing *listing, struct str name)
{
    char *text = json_strdup(name);
    char **kept = must(tsearch(text, &listing->names, (__compar_fn_t)strcmp));
    if (*kept == text)
        return true;
    free(text);
    return false;
}

static void put_tool(struct buf *out, struct str tool, struct str hints)
{
    json_open(out, NULL, '{');
    JSON_EACH(member, tool) {
        if (!json_is(member.key, "turnq/hints"))
            json_put_member(out, &member);
    }
    json_put(out, "turnq/hints", hints);
    json_close(out, '}');
}

static void take_tool(struct listing *listing, struct str tool)
{
    struct str name, schema, execution;
    const struct mcp_member members[] = { { "name", &name },
                                          { "inputSchema", &schema },
                                          { "execution", &execution } };
    mcp_pick(tool, members, COUNT(members));
    if (json_kind(name) != JSON_STRING) {
        withhold(listing, str_of("unnamed"), "it has no name", "");
        return;
    }
    if (!is_new_name(listing, name))
        return;
    const struct mcp_session *session = listing->session;
    bool uses_headers = mcp_is_modern(session->version) && !mcp_session_is_stdio(session);
    AUTO_BUF hints = { 0 };
    const char *problem = uses_headers ? mcp_find_hints(schema, &hints) : NULL;
    if (problem)
        withhold(listing, name, "its x-mcp-header ", problem);
    else if (json_is(json_get(execution, "taskSupport"), "required"))
        withhold(listing, name, "it runs only as a task, which turnq does not support", "");
    else
        put_tool(&listing->tools, tool, buf_str(&hints));
}

/* False if the listing has grown too long to go on with. */
static bool take_tools(struct listing *listing, struct str tools)
{
    JSON_EACH(tool, tools) {
        if (listing->tool_count++ == MAX_TOOLS ||
            listing->tools.n + tool.value.n > MCP_MAX_REPLY_BYTES)
            return false;
        take_tool(listing, tool.value);
    }
    return true;
}

static void take_page(struct listing *listing, struct str tools, struct str cursor)
{
    bool more = json_present(cursor) && !str_eq(cursor, buf_str(&listing->cursor));
    if (!take_tools(listing, tools) || (more && ++listing->pages == MAX_PAGES)) {
        mcp_warn(&listing->warnings, listing->session->peer.server, "tools_truncated",
                 "lists more than %d tools, %d pages or %d MiB; the rest is left out", MAX_TOOLS,
                 MAX_PAGES, MCP_MAX_REPLY_BYTES >> 20);
        more = false;
    }
    if (more) {
        buf_set(&listing->cursor, cursor);
        ask_for_page(listing);
    } else {
        succeed(listing);
    }
}

static void on_page(void *arg, const struct mcp_reply *reply)
{
    struct listing *listing = arg;
    listing->request = NULL;
    struct str tools, cursor;
    const struct mcp_member members[] = { { "tools", &tools }, { "nextCursor", &cursor } };
    mcp_pick(reply->result, members, COUNT(members));
    if (json_kind(tools) == JSON_ARRAY) {
        take_page(listing, tools, cursor);
    } else if (reply->code == RPC_NO_SUCH_METHOD && !listing->session->offers_tools) {
        succeed(listing); /* It has only prompts or resources. */
    } else if (reply->failed) {
        fail(listing, &reply->err);
    } else {
        struct err err;
        mcp_fail(&err, listing->session->peer.server, ERR_PERMANENT, "protocol_error",
                 "answered tools/list with no array of tools");
        fail(listing, &err);
    }
}

struct source_op *mcp_listing_start(struct mcp_session *session, int64_t deadline_ms,
                                    source_listed *done, void *arg)
{
    struct listing *listing = xcalloc(1, sizeof *listing);
    *listing = (struct listing){
        .op = { cancel }, .session = session, .deadline_ms = deadline_ms, .done = done, .arg = arg
    };
    json_open(&listing->tools, NULL, '[');
    json_open(&listing->warnings, NULL, '[');
    ask_for_page(listing);
    return &listing->op;
}
