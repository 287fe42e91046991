#include "workers/claude/request.h"

#include "common/json.h"

static const char DEFAULT_CACHE_CONTROL[] = "{\"type\":\"ephemeral\"}";

/* Opens an object with the members of `object` other than `key`, which the caller then sets. */
static void open_without(struct buf *out, const char *name, struct str object, const char *key)
{
    json_open(out, name, '{');
    JSON_EACH(member, json_kind(object) == JSON_OBJECT ? object : NO_STR) {
        if (!json_is(member.key, key))
            json_put_member(out, &member);
    }
}

/* The tools that the API runs itself, as they stand between the brackets. */
static struct str server_tools(const struct claude_request *request)
{
    return str_trim(json_inside(json_get(str_of(request->agent->params), "tools")));
}

static void put_params(struct buf *out, struct str params, const struct claude_request *request)
{
    bool has_tools = request->tools.n || server_tools(request).n;
    JSON_EACH(member, params) {
        /* The API rejects a tool_choice that has no tools to choose from. */
        bool replaced =
            json_is(member.key, "cache_control") || json_is(member.key, "tools") ||
            (json_is(member.key, "tool_choice") && (request->forbid_tools || !has_tools)) ||
            (json_is(member.key, "output_config") && request->output_schema.n) ||
            (json_is(member.key, "container") && request->container.n);
        if (!replaced)
            json_put_member(out, &member);
    }
    if (request->forbid_tools && has_tools)
        json_put(out, "tool_choice", str_of("{\"type\":\"none\"}"));
    if (request->output_schema.n) {
        open_without(out, "output_config", json_get(params, "output_config"), "format");
        json_open(out, "format", '{');
        json_put_string(out, "type", "json_schema");
        json_put(out, "schema", request->output_schema);
        buf_adds(out, "}}");
    }
    struct str container = json_get(params, "container");
    if (request->container.n && json_kind(container) == JSON_OBJECT) {
        open_without(out, "container", container, "id");
        json_put(out, "id", request->container);
        json_close(out, '}');
    } else {
        json_put(out, "container", request->container);
    }
}

static void add(struct request_body *body, const char *glue, struct str bytes)
{
    body->pieces[body->count++] = str_of(glue);
    if (bytes.n)
        body->pieces[body->count++] = bytes;
}

/* The top-level cache_control follows the conversation as it grows. A `breakpoint` at the end of
 * tools and system lets other chats, and this one once its history is cut, reuse that much. */
static void add_prefix(struct request_body *body, const struct claude_request *request,
                       struct str breakpoint)
{
    bool on_system = breakpoint.n && json_kind(request->system) == JSON_STRING;
    struct str ours = str_trim(json_inside(request->tools)), theirs = server_tools(request);
    struct str last = theirs.n ? theirs : ours;
    bool on_tools = breakpoint.n && !request->system.n && last.n;
    if (last.n) { /* Ours go first, so that a rejection's index is the catalog's. */
        add(body, ",\"tools\":[", theirs.n ? ours : NO_STR);
        last.n -= on_tools; /* The last one then stays open. */
        add(body, ours.n && theirs.n ? "," : "", last);
        add(body, on_tools ? "" : "]", NO_STR);
    }
    if (on_system)
        add(body, ",\"system\":[{\"type\":\"text\",\"text\":", request->system);
    else if (request->system.n)
        add(body, ",\"system\":", request->system);
    if (on_tools || on_system) {
        add(body, ",\"cache_control\":", breakpoint);
        add(body, "}]", NO_STR);
    }
}

void request_build(struct request_body *body, const struct claude_request *request)
{
    const struct agent_config *agent = request->agent;
    struct str params = str_of(agent->params), cache_control = json_get(params, "cache_control");
    if (!json_present(cache_control))
        cache_control = agent->prompt_caching ? str_of(DEFAULT_CACHE_CONTROL) : NO_STR;

    *body = (struct request_body){ 0 };
    json_open(&body->head, NULL, '{');
    json_put_string(&body->head, "model", agent->model);
    json_put_int(&body->head, "max_tokens", agent->max_tokens);
    json_put_bool(&body->head, "stream", true);
    json_put(&body->head, "cache_control", cache_control);
    put_params(&body->head, params, request);
    body->pieces[body->count++] = buf_str(&body->head);

    /* The same value in both places, because the API rejects a 1h entry after a 5m one. */
    add_prefix(body, request, agent->prompt_caching ? cache_control : NO_STR);
    add(body, ",\"messages\":[", request->messages);
    add(body, "]}", NO_STR);
}
