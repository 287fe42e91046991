/* tests/standin/mcp.c: MCP servers of either era, whose tools do what their arguments say. */
#include "tests/standin/standin.h"

#include <sodium.h>

#define MODERN "2026-07-28"
#define META "io.modelcontextprotocol/"

static const char defaults[] =
    "{\"era\":\"legacy\",\"version\":\"2025-11-25\",\"sessions\":true,\"tools\":["
    "{\"name\":\"read\",\"description\":\"Reads.\",\"inputSchema\":{\"type\":\"object\"},"
    "\"annotations\":{\"readOnlyHint\":true}},"
    "{\"name\":\"write\",\"description\":\"Writes.\",\"inputSchema\":{\"type\":\"object\"}},"
    "{\"name\":\"put\",\"description\":\"Puts.\",\"inputSchema\":{\"type\":\"object\"},"
    "\"annotations\":{\"idempotentHint\":true}}]}";

static json *sessions; /* By id: who opened it, and whether the handshake is over. */
static json *streams;  /* By event id: the steps that a resuming client has yet to get. */
static int serial;

struct exchange {
    const struct request *request;
    json *server, *method, *id, *params;
    json *token; /* What a Caylex token holds, if it is sound. */
    const char *session;
    bool modern;
};

void expire_sessions(void)
{
    json_object_put(sessions);
    sessions = json_object_new_object();
    put(ledger, "sessions", json_object_new_int(0));
}

static json *error_reply(json *id, int code, const char *message)
{
    return temp(make("{\"jsonrpc\":\"2.0\",\"id\":%s,\"error\":{\"code\":%d,\"message\":\"%s\"}}",
                     dump(id), code, message));
}

static void push_event(json *steps, json *owned_message)
{
    push(steps, string("event: message\r\ndata: %s\r\n\r\n", text(temp(owned_message))));
}

/* The gate that the client's answer to a request of ours opens. */
static json *answer_gate(const struct exchange *x)
{
    return temp(string("answer %s %s", x->session, dump(x->id)));
}

static void push_chatter(const struct exchange *x, json *deed, json *steps)
{
    json *token = get(get(x->params, "_meta"), "progressToken");
    for (int i = 1; token && i <= number(deed, "progress"); i++)
        push_event(steps, string("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/progress\","
                                 "\"params\":{\"progressToken\":%s,\"progress\":%d,\"total\":%d}}",
                                 dump(token), i, number(deed, "progress")));
    if (!get(deed, "ask"))
        return;
    /* Under the id of the client's own request, as may happen by chance. */
    push_event(steps, string("{\"jsonrpc\":\"2.0\",\"id\":%s,\"method\":%s}", dump(x->id),
                             dump(get(deed, "ask"))));
    push(steps, make("{\"gate\":%s}", dump(answer_gate(x))));
}

/* Answers with `result` (JSON text), unless `deed` says otherwise. */
static void answer(const struct exchange *x, json *deed, const char *result)
{
    json *steps = temp(json_object_new_array()), *rest = steps;
    int status = get(deed, "status") ? number(deed, "status") : 200;
    bool sse = status == 200 && (flag(x->server, "sse") || get(deed, "progress") ||
                                 get(deed, "ask") || get(deed, "resume"));
    if (get(deed, "result"))
        result = dump(get(deed, "result"));
    if (get(deed, "raw_result"))
        result = text(temp(unescape(get(deed, "raw_result"))));
    json *message = string("{\"jsonrpc\":\"2.0\",\"id\":%s,\"%s\":%s}", dump(x->id),
                           get(deed, "error") ? "error" : "result",
                           get(deed, "error") ? dump(get(deed, "error")) : result);
    temp(message);
    push_chatter(x, deed, steps);
    if (flag(deed, "resume")) {
        const char *event = text(temp(string("event-%d", ++serial)));
        push(steps, string("id: %s\nretry: 10\ndata:\n\n", event));
        rest = slot(streams, event, "[]");
    }
    if (is_object(deed))
        push(rest, json_object_get(deed)); /* For its gate, delay or drop. */
    if (get(deed, "raw"))
        push(rest, unescape(get(deed, "raw")));
    else if (sse)
        push_event(rest, json_object_get(message));
    else if (status == 200 || get(deed, "error"))
        push(rest, json_object_get(message));
    set_headers(x->request, get(deed, "headers"));
    play(x->request, status, sse ? "text/event-stream" : "application/json", steps);
}

/* The result as text, with the Caylex user in place of each $USER. */
static const char *finish(const struct exchange *x, json *result)
{
    if (x->modern)
        put(result, "resultType", string("complete"));
    const char *whole = dump(result), *mark;
    while (x->token && (mark = strstr(whole, "$USER")))
        whole = text(temp(string("%.*s%s%s", (int)(mark - whole), whole,
                                 text(get(x->token, "user_email")), mark + strlen("$USER"))));
    return whole;
}

static json *note_call(const struct exchange *x, json *arguments)
{
    json *key = or_else(get(arguments, "key"), get(x->params, "name"));
    json *entry = slot(get(ledger, "calls"), text(key), "{\"runs\":0,\"idempotency_keys\":[]}");
    json *keys = get(entry, "idempotency_keys"), *attempts = get(arguments, "attempts");
    json *deed = or_else(at(attempts, count(keys)), at(attempts, count(attempts) - 1));
    deed = or_else(deed, arguments);
    push(keys, string("%s", header(x->request, "idempotency-key")));
    add(entry, "runs", number(deed, "status") < 300 || number(deed, "status") >= 500);
    return deed;
}

static void call_tool(const struct exchange *x)
{
    json *arguments = get(x->params, "arguments"), *deed = note_call(x, arguments);
    json *result = temp(make("{\"content\":[{\"type\":\"text\"}]}"));
    json *said = json_object_get(get(deed, "text"));
    if (get(deed, "size")) {
        size_t size = (size_t)number(deed, "size");
        char *filler = memset(malloc(size), 'x', size);
        temp(said);
        said = json_object_new_string_len(filler, (int)size);
        free(filler);
    }
    put(at(get(result, "content"), 0), "text", said ? said : string("%s", dump(arguments)));
    answer(x, deed, finish(x, result));
}

static json *list_tools(const struct exchange *x)
{
    json *result = temp(make("{\"tools\":[]}")), *tools = get(x->server, "tools");
    size_t next = strtoul(text(get(x->params, "cursor")), NULL, 10);
    size_t end = next + (get(x->server, "page") ? (size_t)number(x->server, "page") : count(tools));
    add(ledger, "lists", next == 0);
    for (; next < end && next < count(tools); next++)
        push(get(result, "tools"), json_object_get(at(tools, next)));
    if (next < count(tools))
        put(result, "nextCursor", string("%zu", next));
    return result;
}

static json *introduce(const struct exchange *x)
{
    json *result = temp(make("{\"capabilities\":{\"tools\":{}},"
                             "\"serverInfo\":{\"name\":\"standin\",\"version\":\"1\"}}"));
    if (x->modern)
        put(result, "supportedVersions", make("[\"" MODERN "\"]"));
    else
        put(result, "protocolVersion", json_object_get(get(x->server, "version")));
    if (get(x->server, "instructions"))
        put(result, "instructions", json_object_get(get(x->server, "instructions")));
    return result;
}

static void open_session(const struct exchange *x)
{
    if (!flag(x->server, "sessions"))
        return;
    const char *id = text(temp(string("session-%d", ++serial)));
    put(slot(sessions, id, "{}"), "owner", string("%s", header(x->request, "authorization")));
    add(ledger, "sessions", 1);
    set_headers(x->request, temp(make("{\"Mcp-Session-Id\":\"%s\"}", id)));
}

static json *read_token(const struct exchange *x)
{
    const char *bearer = header(x->request, "authorization");
    char bytes[4096];
    size_t size;
    if (strncmp(bearer, "Bearer ", 7) != 0 ||
        sodium_base642bin((void *)bytes, sizeof bytes, bearer + 7, strlen(bearer + 7), NULL, &size,
                          NULL, sodium_base64_VARIANT_URLSAFE_NO_PADDING) != 0)
        return NULL;
    json *token = temp(parse(bytes, size));
    bool sound = is(get(token, "api_key"), text(get(x->server, "caylex_key"))) &&
                 *text(get(token, "user_email")) && strlen(text(get(token, "session_id"))) == 36;
    return sound ? token : NULL;
}

/* How the client has broken the protocol, or NULL. */
static const char *find_fault(const struct exchange *x)
{
    const struct request *request = x->request;
    const char *accept = header(request, "accept");
    const char *version = header(request, "mcp-protocol-version");
    const char *name = header(request, "mcp-name");
    json *meta = get(x->params, "_meta"), *session = get(sessions, x->session);
    if (!is(get(request->body, "jsonrpc"), "2.0") ||
        !strstr(header(request, "content-type"), "application/json"))
        return "the body is not a JSON-RPC message";
    if (!strstr(accept, "application/json") || !strstr(accept, "text/event-stream"))
        return "Accept must name both JSON and event streams";
    if (is(x->method, "initialize"))
        return *x->session || !get(x->params, "clientInfo") || !get(x->params, "capabilities")
                   ? "initialize needs clientInfo, capabilities and no session"
                   : NULL;
    if (x->modern || is(x->method, "server/discover")) {
        if (!is(get(meta, META "protocolVersion"), MODERN) || !get(meta, META "clientCapabilities"))
            return "_meta lacks the protocol version or the client's capabilities";
        if (strcmp(version, MODERN) != 0 || !is(x->method, header(request, "mcp-method")) ||
            (is(x->method, "tools/call") && !is(get(x->params, "name"), name) &&
             strncmp(name, "=?base64?", 9) != 0))
            return "the headers do not match the body";
        return NULL;
    }
    if (get(meta, META "protocolVersion") || !is(get(x->server, "version"), version))
        return "the protocol version is not the one agreed";
    if (flag(x->server, "sessions") && !session)
        return "Mcp-Session-Id is missing";
    if (session && !flag(x->server, "oauth") && /* Whose tokens change. */
        !is(get(session, "owner"), header(request, "authorization")))
        return "the session was opened with other credentials";
    if (session && x->method && x->id && !get(session, "ready"))
        return "a request came before notifications/initialized";
    return NULL;
}

static void take_notice(const struct exchange *x)
{
    if (is(x->method, "notifications/initialized") && get(sessions, x->session))
        slot(get(sessions, x->session), "ready", "true");
    add(ledger, "cancellations", is(x->method, "notifications/cancelled"));
    if (!x->method)
        open_gate(text(answer_gate(x)));
    reply(x->request, 202, NULL);
}

static void refuse_other_era(const struct exchange *x)
{
    json *body = error_reply(NULL, -32000, "Bad Request: Server not initialized");
    if (x->modern) {
        body = error_reply(x->id, -32022, "Unsupported protocol version");
        put(get(body, "error"), "data", make("{\"supported\":[\"" MODERN "\"]}"));
    } else if (get(x->server, "caylex_key")) { /* As FastMCP does, it leaves a session behind. */
        open_session(x);
    }
    reply(x->request, 400, body);
}

static void serve_post(const struct exchange *x)
{
    const char *fault = find_fault(x);
    json *on = get(x->server, "on"), *deed = or_else(get(on, text(x->method)), get(on, "*"));
    bool initialize = is(x->method, "initialize"), probe = is(x->method, "server/discover");
    add(ledger, "probes", probe);
    add(ledger, "initializes", initialize);
    if (get(deed, "status") || flag(deed, "drop")) {
        answer(x, deed, "{}");
    } else if (fault) {
        note_rejection(text(temp(string("MCP %s: %s", text(x->method), fault))));
        reply(x->request, 400, error_reply(x->id, x->modern ? -32020 : -32600, fault));
    } else if (x->modern ? initialize : probe) {
        refuse_other_era(x);
    } else if (get(x->server, "caylex_key") && !x->token) {
        reply(x->request, 200, error_reply(x->id, -32602, "Invalid request parameters"));
    } else if (!x->method || !x->id) {
        take_notice(x);
    } else if (initialize || probe) {
        if (initialize)
            open_session(x);
        answer(x, deed, finish(x, introduce(x)));
    } else if (is(x->method, "tools/list")) {
        answer(x, deed, finish(x, list_tools(x)));
    } else if (is(x->method, "tools/call")) {
        call_tool(x);
    } else {
        reply(x->request, x->modern ? 404 : 200, error_reply(x->id, -32601, "Method not found"));
    }
}

void serve_mcp(const struct request *request, const char *name)
{
    if (!streams) {
        streams = json_object_new_object();
        expire_sessions();
    }
    struct exchange x = { .request = request,
                          .server = temp(json_tokener_parse(defaults)),
                          .method = get(request->body, "method"),
                          .id = get(request->body, "id"),
                          .params = get(request->body, "params"),
                          .session = header(request, "mcp-session-id") };
    merge(x.server, get(get(settings, "servers"), name));
    x.modern = is(get(x.server, "era"), "modern");
    x.token = get(x.server, "caylex_key") ? read_token(&x) : NULL;
    enum evhttp_cmd_type verb = evhttp_request_get_command(request->http);
    json *rest = get(streams, header(request, "last-event-id")), *bearer = get(x.server, "bearer");

    if (flag(x.server, "oauth") && !admit_bearer(request))
        return;
    if (bearer && !is(temp(string("Bearer %s", text(bearer))), header(request, "authorization"))) {
        reply(request, 401, NULL);
    } else if (*x.session && !get(sessions, x.session)) {
        reply(request, 404, error_reply(NULL, -32001, "Session not found"));
    } else if (verb == EVHTTP_REQ_POST) {
        serve_post(&x);
    } else if (verb == EVHTTP_REQ_GET && rest) {
        play(request, 200, "text/event-stream", rest);
    } else if (verb == EVHTTP_REQ_DELETE && *x.session) {
        json_object_object_del(sessions, x.session);
        add(ledger, "sessions", -1);
        reply(request, 200, NULL);
    } else {
        reply(request, 405, NULL);
    }
}
