/* workers/api/request.c: reading a request, and replying to it. */
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/log.h"
#include "workers/api/server.h"

struct request *request_open(struct evhttp_request *http)
{
    struct request *request = xcalloc(1, sizeof *request);
    struct evbuffer *input = evhttp_request_get_input_buffer(http);
    const char *bytes = (const char *)evbuffer_pullup(input, -1);
    request->http = http;
    request->body = str_without_bom((struct str){ bytes ? bytes : "", evbuffer_get_length(input) });
    request->trusted = bears_api_token(str_of(request_header(request, "Authorization")));
    connection_take(request);
    return request;
}

/* Gives evhttp's request, which the caller sends on its way. That also frees one that has lost its
 * connection. */
static struct evhttp_request *request_close(struct request *request)
{
    struct evhttp_request *http = request->http;
    if (request->connection)
        connection_let_go(request->connection);
    for (size_t i = 0; i < MOST_PARAMS; i++)
        free(request->params[i]);
    for (size_t i = 0; i < request->query.count; i++) {
        free((char *)request->query.items[i].name);
        free((char *)request->query.items[i].value);
    }
    free(request->query.items);
    free(request);
    return http;
}

const char *request_query(const struct request *request, const char *name)
{
    for (size_t i = 0; i < request->query.count; i++)
        if (strcmp(request->query.items[i].name, name) == 0)
            return request->query.items[i].value;
    return NULL;
}

const char *request_header(const struct request *request, const char *name)
{
    return evhttp_find_header(evhttp_request_get_input_headers(request->http), name);
}

bool request_number(struct request *request, const char *name, int64_t most, int64_t *number)
{
    const char *text = request_query(request, name);
    if (!text)
        return true;
    *number = strtoll(text, NULL, 10);
    if (*text && strspn(text, "0123456789") == strlen(text) && *number <= most)
        return true;
    reply_error(request, 400, "invalid_request", "%s: must be a whole number from 0 to %" PRId64,
                name, most);
    return false;
}

struct owner request_owner(const struct request *request)
{
    const char *tenant = request_query(request, "tenant");
    return (struct owner){ tenant ? tenant : "", request->params[0] };
}

void reply_header(struct request *request, const char *name, const char *value)
{
    evhttp_add_header(evhttp_request_get_output_headers(request->http), name, value);
}

static void add_usual_headers(struct request *request, const char *content_type)
{
    if (content_type)
        reply_header(request, "Content-Type", content_type);
    if (!evhttp_find_header(evhttp_request_get_output_headers(request->http), "Cache-Control"))
        reply_header(request, "Cache-Control", "no-store");
    reply_header(request, "X-Content-Type-Options", "nosniff");
    if (api.stopping)
        reply_header(request, "Connection", "close");
}

void reply(struct request *request, int status, const char *content_type, struct str body)
{
    add_usual_headers(request, content_type);
    if (body.n && evhttp_request_get_command(request->http) != EVHTTP_REQ_HEAD)
        evbuffer_add(evhttp_request_get_output_buffer(request->http), body.p, body.n);
    evhttp_send_reply(request_close(request), status, NULL, NULL);
}

void reply_json(struct request *request, int status, struct str json)
{
    reply(request, status, "application/json", json);
}

void reply_empty(struct request *request, int status)
{
    reply(request, status, NULL, NO_STR);
}

void put_error(struct buf *out, const char *code, const char *message)
{
    json_open(out, NULL, '{');
    json_open(out, "error", '{');
    json_put_string(out, "code", code);
    json_put_string(out, "message", message);
    json_close(out, '}');
    json_close(out, '}');
}

void reply_error(struct request *request, int status, const char *code, const char *format, ...)
{
    char message[sizeof((struct err){ 0 }).message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    AUTO_BUF json = { 0 };
    put_error(&json, code, message);
    if (status == 401)
        reply_header(request, "WWW-Authenticate", "Bearer");
    if (status == 429 || status == 503)
        reply_header(request, "Retry-After", "1");
    reply_json(request, status, buf_str(&json));
}

static int status_of(const struct err *err)
{
    static const struct {
        const char *code;
        int status;
    } statuses[] = { { "not_found", 404 }, { "conflict", 409 },     { "chat_busy", 409 },
                     { "too_large", 413 }, { "backlog_full", 429 }, { "redis_unavailable", 503 } };
    for (size_t i = 0; i < COUNT(statuses); i++)
        if (err_is(err, statuses[i].code))
            return statuses[i].status;
    return str_starts(str_of(err->code), "invalid_") ? 400 : err->cls == ERR_TRANSIENT ? 503 : 500;
}

void reply_err(struct request *request, const struct err *err)
{
    if (err_is(err, "OOM")) {
        reply_error(request, 503, "redis_full", "Redis is out of memory, and takes no new turns");
        return;
    }
    int status = status_of(err);
    if (status == 500)
        LOG(LOG_ERROR, "a request failed", LOG_TEXT("code", err->code));
    reply_error(request, status, err->code, "%s", err->message);
}

void reply_stored(void *arg, struct str json, const struct err *err)
{
    if (err)
        reply_err(arg, err);
    else if (!json.p)
        reply_error(arg, 404, "not_found", "there is no such turn");
    else
        reply_json(arg, 200, json);
}

void request_linger(struct request *request, void (*left)(void *arg), void *arg)
{
    request->left = left;
    request->arg = arg;
    if (request->connection)
        connection_linger(request->connection);
}

void reply_start(struct request *request, const char *content_type)
{
    add_usual_headers(request, content_type);
    evhttp_send_reply_start(request->http, 200, NULL);
}

static void on_drained(UNUSED struct evhttp_connection *http, void *arg)
{
    struct request *request = arg;
    request->drained(request->arg);
}

void reply_piece(struct request *request, struct str bytes, void (*drained)(void *arg))
{
    struct evbuffer *piece = evhttp_request_get_output_buffer(request->http);
    request->drained = drained;
    evbuffer_add(piece, bytes.p, bytes.n);
    evhttp_send_reply_chunk_with_cb(request->http, piece, on_drained, request);
}

size_t reply_backlog(const struct request *request)
{
    return evbuffer_get_length(bufferevent_get_output(connection_stream(request->connection)));
}

void reply_end(struct request *request)
{
    evhttp_send_reply_end(request_close(request));
}
