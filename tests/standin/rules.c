/* tests/standin/rules.c: what the Messages API demands of a request as a whole. */
#include "tests/standin/standin.h"

#include <inttypes.h>

enum { BYTES_PER_TOKEN = 4 };

/* What the walk through the request in hand has met so far. */
static struct walk {
    uint64_t prefix;   /* Of system, tools and the messages passed, thinking aside. */
    uint64_t thinking; /* Of the last thinking block; 0 if there was none. */
    json *ids, *open_calls, *images;
    int breakpoints;
    bool short_ttl, unbound;
} walk;

static uint64_t mix(uint64_t hash, const char *bytes)
{
    do
        hash = (hash ^ (unsigned char)*bytes) * 0x100000001b3;
    while (*bytes++);
    return hash ^ hash >> 29;
}

/* Blind to spacing, key order and cache_control, as the API's own comparison is. */
static uint64_t digest(uint64_t hash, json *value)
{
    if (is_array(value)) {
        for (size_t i = 0; i < count(value); i++)
            hash = digest(mix(hash, ","), at(value, i));
        return hash;
    }
    if (!is_object(value))
        return mix(hash, is_string(value) ? text(value) : dump(value));
    uint64_t sum = 0;
    json_object_object_foreach(value, key, member)
        if (strcmp(key, "cache_control") != 0)
            sum += digest(mix(hash, key), member);
    return mix(hash ^ sum, "}");
}

/* A signature holds its own text, what came before, and the thinking block before it. */
json *sign(json *thinking)
{
    uint64_t own = mix(1, text(get(thinking, "thinking"))), previous = walk.thinking;
    walk.thinking = own ^ walk.prefix;
    return string("%016" PRIx64 "%016" PRIx64 "%016" PRIx64, own, walk.prefix, previous);
}

static bool check_thinking(json *block, const char *path)
{
    size_t compared = walk.thinking ? 48 : 32; /* The oldest blocks may be left out. */
    const char *given = text(get(block, "signature")), *due = text(temp(sign(block)));
    if (strncmp(given, due, 16) != 0)
        return refuse("%s: Invalid `signature` in `thinking` block", path);
    return walk.unbound || strncmp(given, due, compared) == 0 ||
           refuse("%s: Invalid `signature` in `thinking` block. The block is bound to a different "
                  "conversation.",
                  path);
}

json *blocks_of(json *content)
{
    if (!is_string(content))
        return content;
    json *blocks = temp(make("[{\"type\":\"text\"}]"));
    put(at(blocks, 0), "text", json_object_get(content));
    return blocks;
}

static bool check_breakpoint(json *holder, const char *path)
{
    json *control = get(holder, "cache_control");
    if (!control)
        return true;
    bool hour = is(get(control, "ttl"), "1h");
    if (!is(get(control, "type"), "ephemeral"))
        return refuse("%s.cache_control.type: Input should be 'ephemeral'", path);
    if (hour && walk.short_ttl)
        return refuse("%s.cache_control.ttl: a ttl='1h' block must not follow a ttl='5m' one",
                      path);
    walk.short_ttl = !hour;
    return ++walk.breakpoints <= 4 ||
           refuse("A maximum of 4 blocks with cache_control may be provided.");
}

static void collect_images(json *block, const char *path)
{
    if (is(get(block, "type"), "image"))
        put(walk.images, path, json_object_get(get(block, "source")));
    for (size_t i = 0; i < count(get(block, "content")); i++)
        collect_images(at(get(block, "content"), i), text(temp(string("%s.content.%zu", path, i))));
}

static bool all_calls_answered(const char *path)
{
    return json_object_object_length(walk.open_calls) == 0 ||
           refuse(
               "%s: `tool_use` ids were found without `tool_result` blocks immediately after: %s",
               path, dump(walk.open_calls));
}

static bool check_placement(json *block, bool assistant, const char *path)
{
    json *type = get(block, "type");
    const char *id = text(or_else(get(block, "tool_use_id"), get(block, "id")));
    if (is(type, "tool_result")) {
        if (assistant || !get(walk.open_calls, id))
            return refuse("%s: unexpected `tool_use_id` found in `tool_result` blocks: %s", path,
                          id);
        json_object_object_del(walk.open_calls, id);
        return true;
    }
    if (assistant ? is(type, "document") || is(type, "image")
                  : is(type, "tool_use") || is(type, "thinking") || count(get(block, "citations")))
        return refuse("%s: this block is not allowed in a message of this role", path);
    if (is(type, "tool_use")) {
        slot(walk.open_calls, id, "true");
        return add(walk.ids, id, 1) == 1 || refuse("%s: `tool_use` ids must be unique", path);
    }
    if (is(type, "thinking"))
        return check_thinking(block, path);
    return assistant || all_calls_answered(path);
}

static bool is_thinking(json *block)
{
    return is(get(block, "type"), "thinking") || is(get(block, "type"), "redacted_thinking");
}

static bool check_message(json *message, const char *path)
{
    json *role = get(message, "role"), *blocks = blocks_of(get(message, "content"));
    bool assistant = is(role, "assistant");
    if (!only_keys(message, "role content", path))
        return false;
    if (!assistant && !is(role, "user"))
        return refuse("%s.role: Input should be 'user' or 'assistant'", path);
    if (!count(blocks))
        return refuse("%s: all messages must have non-empty content", path);
    if (is_thinking(at(blocks, count(blocks) - 1)))
        return refuse("%s: The final block in an assistant message cannot be `thinking`.", path);
    if (assistant && !all_calls_answered(path))
        return false;
    for (size_t i = 0; i < count(blocks); i++) {
        json *block = at(blocks, i);
        const char *here = text(temp(string("%s.content.%zu", path, i)));
        walk.unbound |= is(get(block, "type"), "compaction");
        collect_images(block, here);
        if (!check_block(block, here) || !check_placement(block, assistant, here) ||
            !check_breakpoint(block, here))
            return false;
    }
    for (size_t i = 0; i < count(blocks); i++)
        if (!is_thinking(at(blocks, i)))
            walk.prefix = digest(mix(walk.prefix, text(role)), at(blocks, i));
    return assistant || all_calls_answered(path);
}

static bool holds(json *message, const char *type)
{
    for (size_t i = 0; i < count(get(message, "content")); i++)
        if (is(get(at(get(message, "content"), i), "type"), type))
            return true;
    return false;
}

static bool check_messages(json *messages)
{
    json *last = at(messages, count(messages) - 1);
    if (!last)
        return refuse("messages: at least one message is required");
    for (size_t i = 0; i < count(messages); i++)
        if (!check_message(at(messages, i), text(temp(string("messages.%zu", i)))))
            return false;
    if (!is(get(at(messages, 0), "role"), "user") && !holds(at(messages, 0), "compaction"))
        return refuse("messages.0: the first message must use the \"user\" role");
    if (!is(get(last, "role"), "user") && !holds(last, "server_tool_use") &&
        !holds(last, "compaction"))
        return refuse("This model does not support assistant message prefill. The conversation "
                      "must end with a user message.");
    return all_calls_answered("messages");
}

static bool check_preamble(json *tools, json *system)
{
    for (size_t i = 0; i < count(tools); i++)
        if (!check_breakpoint(at(tools, i), "tools"))
            return false;
    for (size_t i = 0; i < count(system); i++)
        if (!check_block(at(system, i), "system") || !check_breakpoint(at(system, i), "system"))
            return false;
    return check_tools(tools);
}

static bool check_fields(const struct request *request)
{
    static const char *const beta_fields[][2] = {
        { "context_management", "context-management-" },
        { "context_management", "compact-" },
        { "compaction", "compact-" },
        { "fallbacks", "server-side-fallback-" },
    };
    json *body = request->body, *choice = get(get(body, "tool_choice"), "type");
    json *keys = temp(string("model messages max_tokens system tools tool_choice stream thinking "
                             "output_config container cache_control stop_sequences metadata "
                             "service_tier speed inference_geo diagnostics"));
    const char *betas = header(request, "anthropic-beta");
    for (size_t i = 0; i < sizeof beta_fields / sizeof *beta_fields; i++)
        if (strstr(betas, beta_fields[i][1]))
            keys = temp(string("%s %s", text(keys), beta_fields[i][0]));
    if (strcmp(header(request, "anthropic-version"), "2023-06-01") == 0)
        keys = temp(string("%s temperature top_p top_k", text(keys)));
    else if (strcmp(header(request, "anthropic-version"), "2026-10-21") != 0)
        return refuse("anthropic-version: a known version is required");
    if (strstr(betas, "mcp-client"))
        return refuse("anthropic-beta: the hosted MCP connector is not available");
    if (!*text(get(body, "model")) || !json_object_is_type(get(body, "max_tokens"), json_type_int))
        return refuse("model and max_tokens: Field required");
    if (is(choice, "any") || is(choice, "tool"))
        return refuse("tool_choice: this model does not support forced tool use");
    if (choice && !count(get(body, "tools")))
        return refuse("tool_choice: may only be specified while providing tools");
    return only_keys(body, text(keys), "");
}

static bool check_request(const struct request *request)
{
    json *body = request->body, *binding = get(get(body, "thinking"), "block_binding");
    if (!is_object(body) || !strstr(header(request, "content-type"), "application/json"))
        return refuse("The request body is not valid JSON");
    json *system = is(get(body, "system"), "") ? NULL : blocks_of(get(body, "system"));
    walk = (struct walk){
        .prefix = digest(digest(1, get(body, "tools")), system),
        .ids = temp(json_object_new_object()),
        .open_calls = temp(json_object_new_object()),
        .images = temp(json_object_new_object()),
        .unbound = is(get(binding, "prefix_mismatch_behavior"), "drop_block"),
    };
    if (binding && !strstr(header(request, "anthropic-beta"), "thinking-binding-controls-"))
        return refuse("thinking.block_binding: Extra inputs are not permitted");
    if (!check_fields(request) || !check_preamble(get(body, "tools"), system) ||
        !check_messages(get(body, "messages")) || !check_breakpoint(body, "body") ||
        !check_images(walk.images))
        return false;

    size_t tokens = request->size / BYTES_PER_TOKEN;
    int most = number(settings, "context_tokens");
    return tokens <= (size_t)most ||
           refuse("prompt is too long: %zu tokens > %d maximum", tokens, most);
}

const char *find_problem(const struct request *request)
{
    return check_request(request) ? NULL : text(problem);
}
