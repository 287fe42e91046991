#include "workers/mcp/wire.h"

#include "common/http.h"
#include "common/version.h"
#include "workers/mcp/hints.h"
#include "workers/tools/resend.h"

#define CLIENT_INFO "{\"name\":\"turnq\",\"version\":\"" TURNQ_VERSION "\"}"

/* Elicitation is offered only here: in the legacy era it would hold a call, and so a worker, open
 * for as long as the user takes. */
static const char modern_meta[] =
    "\"io.modelcontextprotocol/protocolVersion\":\"" MCP_MODERN "\","
    "\"io.modelcontextprotocol/clientCapabilities\":{\"elicitation\":{\"form\":{},\"url\":{}}},"
    "\"io.modelcontextprotocol/clientInfo\":" CLIENT_INFO;

static const char *const method_names[] = {
    [MCP_DISCOVER] = "server/discover",
    [MCP_INITIALIZE] = "initialize",
    [MCP_INITIALIZED] = "notifications/initialized",
    [MCP_LIST] = "tools/list",
    [MCP_CALL] = "tools/call",
};

/* Newest first. Many stdio servers still answer with the last, whose tools work the same way. */
static const char *const legacy_versions[] = { MCP_LEGACY, "2025-06-18", "2025-03-26",
                                               "2024-11-05" };

bool mcp_is_modern(const char *version)
{
    return version && strcmp(version, MCP_MODERN) == 0;
}

const char *mcp_legacy_version(struct str version)
{
    for (size_t i = 0; i < COUNT(legacy_versions); i++)
        if (json_is(version, legacy_versions[i]))
            return legacy_versions[i];
    return NULL;
}

bool mcp_lists_version(struct str versions, const char *version)
{
    JSON_EACH(listed, versions) {
        if (json_is(listed.value, version))
            return true;
    }
    return false;
}

const char *mcp_best_legacy_version(struct str versions)
{
    for (size_t i = 0; i < COUNT(legacy_versions); i++)
        if (mcp_lists_version(versions, legacy_versions[i]))
            return legacy_versions[i];
    return NULL;
}

static void open_message(struct buf *out)
{
    buf_adds(out, "{\"jsonrpc\":\"2.0\"");
}

static void put_meta(struct buf *out, const struct mcp_params *params, int64_t id, bool modern)
{
    if (!modern && params->method != MCP_CALL)
        return;
    json_open(out, "_meta", '{');
    if (modern)
        buf_adds(out, modern_meta);
    if (params->method == MCP_CALL)
        json_put_int(out, "progressToken", id);
    json_put_string(out, "turnq/idempotency_key", params->key);
    json_put_string(out, "traceparent", params->traceparent);
    json_close(out, '}');
}

static void put_params(struct buf *out, const struct mcp_params *params, int64_t id,
                       const char *version)
{
    json_open(out, "params", '{');
    if (params->method == MCP_INITIALIZE) {
        json_put_string(out, "protocolVersion", version);
        json_put(out, "capabilities", str_of("{}"));
        json_put(out, "clientInfo", str_of(CLIENT_INFO));
    }
    json_put(out, "cursor", params->cursor);
    json_put_string(out, "name", params->tool);
    json_put(out, "arguments", params->input);
    json_put(out, "inputResponses", params->answers);
    json_put(out, "requestState", params->state);
    put_meta(out, params, id, mcp_is_modern(version));
    json_close(out, '}');
}

void mcp_encode(struct buf *out, const struct mcp_params *params, int64_t id, const char *version)
{
    open_message(out);
    if (id)
        json_put_int(out, "id", id);
    json_put_string(out, "method", method_names[params->method]);
    if (id)
        put_params(out, params, id, version);
    json_close(out, '}');
}

void mcp_encode_cancellation(struct buf *out, int64_t id)
{
    open_message(out);
    json_put_string(out, "method", "notifications/cancelled");
    json_open(out, "params", '{');
    json_put_int(out, "requestId", id);
    json_close(out, '}');
    json_close(out, '}');
}

struct curl_slist *mcp_encode_headers(const struct mcp_params *params, const char *version)
{
    struct curl_slist *headers = NULL;
    if (params->key)
        http_add_header(&headers, "Idempotency-Key", params->key);
    if (!mcp_is_modern(version))
        return headers;
    http_add_header(&headers, "Mcp-Method", method_names[params->method]);
    if (params->tool)
        mcp_add_text_header(&headers, "Mcp-Name", str_of(params->tool));
    mcp_add_param_headers(&headers, params->hints, params->input);
    return headers;
}

void mcp_pick(struct str object, const struct mcp_member *members, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *members[i].value = NO_STR;
    JSON_EACH(item, object) {
        for (size_t i = 0; i < count; i++)
            if (!members[i].value->p && json_is(item.key, members[i].key))
                *members[i].value = item.value;
    }
}

struct mcp_frame mcp_decode(struct str message)
{
    struct mcp_frame frame;
    const struct mcp_member members[] = {
        { "id", &frame.id },         { "method", &frame.method }, { "params", &frame.params },
        { "result", &frame.result }, { "error", &frame.error },
    };
    mcp_pick(message, members, COUNT(members));
    if (!json_present(frame.method))
        frame.method = NO_STR;
    if (!json_present(frame.error))
        frame.error = NO_STR;
    return frame;
}

bool mcp_answers(const struct mcp_frame *frame, int64_t id)
{
    return id != 0 && !frame->method.p && json_int(frame->id, 0) == id;
}

void mcp_encode_response(struct buf *out, const struct mcp_frame *request)
{
    open_message(out);
    json_put(out, "id", request->id);
    if (json_is(request->method, "ping")) {
        json_put(out, "result", str_of("{}"));
    } else {
        json_open(out, "error", '{');
        json_put_int(out, "code", RPC_NO_SUCH_METHOD);
        json_put_string(out, "message", "Method not found");
        json_close(out, '}');
    }
    json_close(out, '}');
}
