/* tests/standin/main.c: the port, the routes and the record of requests. */
#include "tests/standin/standin.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <err.h>
#include <event2/buffer.h>
#include <event2/keyvalq_struct.h>
#include <event2/listener.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/queue.h>
#include <sys/resource.h>

struct event_base *base;
json *settings, *ledger;

const char *header(const struct request *request, const char *name)
{
    const char *value = evhttp_find_header(evhttp_request_get_input_headers(request->http), name);
    return value ? value : "";
}

void set_headers(const struct request *request, json *headers)
{
    if (!is_object(headers))
        return;
    json_object_object_foreach(headers, name, value)
        evhttp_add_header(evhttp_request_get_output_headers(request->http), name, text(value));
}

void note_rejection(const char *why)
{
    push(get(ledger, "rejected"), string("%s", why));
}

static void record(const struct request *request, const char *list, const char *bytes)
{
    if (!flag(settings, "record"))
        return;
    enum evhttp_cmd_type verb = evhttp_request_get_command(request->http);
    json *entry = make("{\"verb\":\"%s\"}", verb == EVHTTP_REQ_POST  ? "POST"
                                            : verb == EVHTTP_REQ_GET ? "GET"
                                                                     : "DELETE");
    put(entry, "path", string("%s", evhttp_request_get_uri(request->http)));
    struct evkeyval *field;
    TAILQ_FOREACH(field, evhttp_request_get_input_headers(request->http), next) {
        for (char *c = field->key; *c; c++)
            *c = (char)tolower(*c);
        put(slot(entry, "headers", "{}"), field->key, string("%s", field->value));
    }
    if (request->body) /* Printed as the very bytes that came. */
        json_object_set_serializer(slot(entry, "body", "{}"), json_object_userdata_to_json_string,
                                   strndup(bytes, request->size), json_object_free_userdata);
    push(get(ledger, list), entry);
}

static const char *after(const char *path, const char *prefix)
{
    return strncmp(path, prefix, strlen(prefix)) == 0 ? path + strlen(prefix) : NULL;
}

static void serve_control(const struct request *request, const char *path)
{
    json *part = NULL;
    int status = 200;
    if (after(path, "/ledger"))
        status = json_pointer_get(ledger, after(path, "/ledger"), &part) == 0 ? 200 : 404;
    else if (after(path, "/open/"))
        open_gate(after(path, "/open/"));
    else if (strcmp(path, "/expire") == 0)
        expire_sessions();
    else if (strcmp(path, "/settings") == 0 && is_object(request->body))
        merge(settings, request->body);
    else
        status = 404;
    reply(request, status, part);
}

static void serve(struct evhttp_request *http, void *unused)
{
    (void)unused;
    struct evbuffer *input = evhttp_request_get_input_buffer(http);
    const char *bytes = (const char *)evbuffer_pullup(input, -1);
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(http));
    struct request request = { .http = http, .size = evbuffer_get_length(input) };
    request.body = temp(parse(bytes, request.size));

    if (strcmp(path, "/v1/messages") == 0) {
        record(&request, "model", bytes);
        serve_model(&request);
    } else if (after(path, "/mcp/")) {
        record(&request, "mcp", bytes);
        serve_mcp(&request, after(path, "/mcp/"));
    } else if (!serve_oauth(&request, path)) {
        serve_control(&request, path);
    }
    free_temps();
}

static int listen_on_loopback(struct evhttp *server)
{
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    socklen_t size = sizeof address;
    struct evconnlistener *listener =
        evconnlistener_new_bind(base, NULL, NULL, 0, SOMAXCONN, (void *)&address, (int)size);
    if (!listener)
        err(EXIT_FAILURE, "listen");
    int fd = evconnlistener_get_fd(listener);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    getsockname(fd, (void *)&address, &size);
    evhttp_bind_listener(server, listener);
    return ntohs(address.sin_port);
}

int main(int argc, char **argv)
{
    settings = make("{\"record\":true,\"context_tokens\":1000000,\"servers\":{}}");
    ledger = make("{\"model\":[],\"mcp\":[],\"rejected\":[],\"calls\":{},\"turns\":{},"
                  "\"waiting\":{},\"model_calls\":0,\"probes\":0,\"initializes\":0,\"lists\":0,"
                  "\"sessions\":0,\"cancellations\":0,\"disconnects\":0}");
    if (argc > 1) {
        json *initial = temp(parse(argv[1], strlen(argv[1])));
        if (!is_object(initial))
            errx(2, "usage: standin [SETTINGS], where SETTINGS is a JSON object");
        merge(settings, initial);
    }
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    signal(SIGPIPE, SIG_IGN);

    base = event_base_new();
    struct evhttp *server = evhttp_new(base);
    evhttp_set_timeout(server, 24 * 3600);
    evhttp_set_default_content_type(server, NULL);
    evhttp_set_gencb(server, serve, NULL);
    printf("%d\n", listen_on_loopback(server));
    fflush(stdout);
    return event_base_dispatch(base);
}
