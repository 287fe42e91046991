/* tests/unit/mcp_server.c: the scripted HTTP server of mcp_rig.h. */
#include <arpa/inet.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <netinet/tcp.h>
#include <stdio.h>

#include "common/http.h"
#include "tests/unit/mcp_rig.h"

static struct {
    struct evhttp *http;
    char url[64], session[16];
    enum mcp_era era;
    int sessions;
    struct buf latest_id, trace;
    struct canned script[32];
    struct seen seen[1024];
    size_t script_count, seen_count;
} server;

void rig_set_era(enum mcp_era era)
{
    server.era = era;
}

void rig_on(struct canned canned)
{
    ck_assert_uint_lt(server.script_count, COUNT(server.script));
    canned.times = canned.times ? canned.times : 1;
    server.script[server.script_count++] = canned;
}

size_t rig_count(const char *what)
{
    size_t count = 0;
    for (size_t i = 0; i < server.seen_count; i++)
        count += strcmp(server.seen[i].what, what) == 0;
    return count;
}

struct seen *rig_seen(const char *what, size_t nth)
{
    RIG_WAIT(rig_count(what) > nth);
    struct seen *seen = server.seen;
    while (strcmp(seen->what, what) != 0 || nth-- > 0)
        seen++;
    return seen;
}

struct str rig_trace(void)
{
    return str_trim(buf_str(&server.trace));
}

static void add_script(struct evbuffer *out, const char *script, struct str id)
{
    const char *text = quoted(script);
    for (const char *at; (at = strstr(text, "$ID")); text = at + 3)
        evbuffer_add_printf(out, "%.*s%.*s", (int)(at - text), text, STR_ARG(id));
    evbuffer_add(out, text, strlen(text));
}

static void send_events(struct evhttp_request *request, const char *events, struct str id)
{
    struct evbuffer *chunk = evbuffer_new();
    add_script(chunk, events, id);
    evhttp_send_reply_chunk(request, chunk);
    evbuffer_free(chunk);
}

void rig_release(struct seen *seen, const char *events)
{
    send_events(seen->held, events, json_get(seen->body, "id"));
    evhttp_connection_set_closecb(evhttp_request_get_connection(seen->held), NULL, NULL);
    evhttp_send_reply_end(seen->held);
}

static void on_abandoned(UNUSED struct evhttp_connection *connection, void *arg)
{
    ((struct seen *)arg)->abandoned = true;
}

static void play(struct evhttp_request *request, struct seen *seen, const struct canned *canned)
{
    struct evhttp_connection *connection = evhttp_request_get_connection(request);
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    struct evbuffer *out = evhttp_request_get_output_buffer(request);
    struct str id = buf_str(&server.latest_id);
    if (canned->header)
        evhttp_add_header(headers, canned->header, canned->value);
    evhttp_add_header(headers, "Content-Type",
                      canned->events ? "text/event-stream" : "application/json");
    if (canned->events) {
        evhttp_send_reply_start(request, 200, "OK");
        send_events(request, canned->events, id);
    }
    if (canned->drop) {
        shutdown(bufferevent_getfd(evhttp_connection_get_bufferevent(connection)), SHUT_RDWR);
    }
    if (canned->hold || canned->drop) {
        seen->held = request;
        evhttp_connection_set_closecb(connection, on_abandoned, seen);
    } else if (canned->events) {
        evhttp_send_reply_end(request);
    } else {
        if (canned->result || canned->error)
            add_script(out, canned->error ? "{'id':$ID,'error':" : "{'id':$ID,'result':", id);
        const char *text = canned->error ? canned->error : canned->result;
        add_script(out, text ? text : canned->body ? canned->body : "", id);
        add_script(out, text ? "}" : "", id);
        evhttp_send_reply(request, canned->status ? canned->status : 200, "Scripted", NULL);
    }
}

static struct canned usual_answer(const struct seen *seen)
{
    bool modern = server.era == ERA_MODERN;
    struct str what = str_of(seen->what);
    bool asked_as_modern = str_contains(seen->body, "io.modelcontextprotocol/protocolVersion");
    if (modern && !asked_as_modern)
        return (struct canned){ .status = 400,
                                .error = "{'code':-32022,'data':{'supported':['2026-07-28']}}" };
    if (!modern && asked_as_modern)
        return (struct canned){ .status = 400, .body = "{'id':null,'error':{'code':-32000}}" };
    if (str_is(what, "server/discover"))
        return (struct canned){ .result = "{'supportedVersions':['2026-07-28'],"
                                          "'instructions':'Be modern.'}" };
    if (str_is(what, "initialize")) {
        snprintf(server.session, sizeof server.session, "s%d", ++server.sessions);
        return (struct canned){ .header = "Mcp-Session-Id",
                                .value = server.session,
                                .result = "{'protocolVersion':'2025-06-18',"
                                          "'instructions':'Be brief.'}" };
    }
    if (str_is(what, "tools/list"))
        return (struct canned){ .result = "{'tools':[{'name':'save'}]}" };
    return str_is(what, "tools/call") ? (struct canned){ .result = DONE }
                                      : (struct canned){ .status = 202 };
}

static struct seen *record(struct evhttp_request *request)
{
    struct buf headers = { 0 }, body = { 0 };
    for (const struct evkeyval *header = evhttp_request_get_input_headers(request)->tqh_first;
         header; header = header->next.tqe_next)
        buf_addf(&headers, "%s: %s\n", header->key, header->value);
    struct evbuffer *input = evhttp_request_get_input_buffer(request);
    size_t size = evbuffer_get_length(input);
    evbuffer_remove(input, buf_extend(&body, size), size);
    ck_assert(size == 0 || json_check(buf_str(&body), NULL));
    ck_assert_uint_lt(server.seen_count, COUNT(server.seen));
    struct seen *seen = &server.seen[server.seen_count++];
    *seen = (struct seen){ .what = json_strdup(json_get(buf_str(&body), "method")),
                           .path = str_of(xstrdup(evhttp_request_get_uri(request))),
                           .body = buf_str(&body),
                           .headers = buf_str(&headers) };
    if (seen->what && json_present(json_get(seen->body, "id")))
        buf_set(&server.latest_id, json_get(seen->body, "id"));
    if (!seen->what)
        seen->what = size                                                    ? "response"
                     : evhttp_request_get_command(request) == EVHTTP_REQ_GET ? "GET"
                                                                             : "DELETE";
    const void *peer = evhttp_connection_get_addr(evhttp_request_get_connection(request));
    seen->port = ((const struct sockaddr_in *)peer)->sin_port;
    buf_addf(&server.trace, "%s ", seen->what);
    return seen;
}

static void on_request(struct evhttp_request *request, UNUSED void *arg)
{
    struct seen *seen = record(request);
    for (size_t i = 0; i < server.script_count; i++) {
        if (server.script[i].times > 0 && strcmp(server.script[i].on, seen->what) == 0) {
            server.script[i].times--;
            play(request, seen, &server.script[i]);
            return;
        }
    }
    struct canned usual = usual_answer(seen);
    play(request, seen, &usual);
}

void rig_http(enum mcp_era era)
{
    static struct pair key = { "X-Api-Key", RIG_KEY };
    rig_setup();
    ck_assert(curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK);
    server.era = era;
    server.http = evhttp_new(loop_base());
    evhttp_set_gencb(server.http, on_request, NULL);
    struct evhttp_bound_socket *bound = evhttp_bind_socket_with_handle(server.http, "127.0.0.1", 0);
    struct sockaddr_in address = { 0 };
    socklen_t size = sizeof address;
    int fd = evhttp_bound_socket_get_fd(bound);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)); /* Written is arrived. */
    getsockname(fd, (struct sockaddr *)&address, &size);
    snprintf(server.url, sizeof server.url, "http://127.0.0.1:%d/mcp", ntohs(address.sin_port));
    rig.server.url = server.url;
    rig.server.headers = (struct pairs){ &key, 1 };
    rig.source = rig_source();
}
