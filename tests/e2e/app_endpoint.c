#include "tests/e2e/app_endpoint.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <sodium.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/loop.h"

static struct buf seen = { 0 };

static void record(struct evhttp_request *request, struct str body)
{
    json_open(&seen, NULL, '{');
    json_put_string(&seen, "path", evhttp_request_get_uri(request));
    json_open(&seen, "headers", '{');
    for (struct evkeyval *header = evhttp_request_get_input_headers(request)->tqh_first; header;
         header = header->next.tqe_next) {
        for (char *at = header->key; *at; at++)
            *at = (char)tolower(*at);
        json_put_string(&seen, header->key, header->value);
    }
    json_close(&seen, '}');
    json_put(&seen, "body", body);
    json_close(&seen, '}');
    rename(write_file("app.draft", fmt("[%s]", seen.p)), fmt("%s/app.json", test_dir()));
}

void app_answers(const char *deed)
{
    rename(write_file("deed.draft", requote(deed)), fmt("%s/deed.json", test_dir()));
}

static struct str deed_for(struct str body)
{
    if (!at(body, "idempotency_key").p)
        return read_file("deed.json");
    struct str attempts = at(body, "arguments.attempts");
    size_t nth = json_count(
        where(app_requests(), "body.idempotency_key", text_at(body, "idempotency_key").p));
    if (!attempts.p)
        return at(body, "arguments");
    return nth < json_count(attempts) ? json_at(attempts, nth) : at(attempts, "-1");
}

static void reply(struct evhttp_request *request, struct str deed)
{
    AUTO_BUF text = { 0 };
    const char *echo = text_at(deed, "echo").p;
    size_t size = (size_t)json_int(at(deed, "size"), 0);
    if (echo)
        json_put_string(&text, NULL,
                        evhttp_find_header(evhttp_request_get_input_headers(request), echo));
    else if (size)
        memset(buf_extend(&text, size), 'x', size);
    else
        buf_add(&text, at(deed, "body").p ? text_at(deed, "body") : str_of("done"));
    if (at(deed, "retry_after").p)
        evhttp_add_header(evhttp_request_get_output_headers(request), "Retry-After",
                          keep(at(deed, "retry_after")).p);
    evbuffer_add(evhttp_request_get_output_buffer(request), text.p, text.n);
    evhttp_send_reply(request, (int)json_int(at(deed, "status"), 200), "Scripted", NULL);
}

static void on_request(struct evhttp_request *request, UNUSED void *arg)
{
    struct evbuffer *input = evhttp_request_get_input_buffer(request);
    struct str body = { (char *)evbuffer_pullup(input, -1), evbuffer_get_length(input) };
    struct str deed = deed_for(body); /* First, so that a test that sees the request may go on. */
    record(request, body);
    struct evhttp_connection *connection = evhttp_request_get_connection(request);
    if (json_true(at(deed, "drop")))
        shutdown(bufferevent_getfd(evhttp_connection_get_bufferevent(connection)), SHUT_RDWR);
    else if (!json_true(at(deed, "hang")))
        reply(request, deed);
}

static const char *bind_somewhere(int fd)
{
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    socklen_t size = sizeof address;
    ck_assert_int_eq(bind(fd, (void *)&address, size), 0);
    getsockname(fd, (void *)&address, &size);
    return fmt("http://127.0.0.1:%d", ntohs(address.sin_port));
}

const char *url_of_a_closed_port(void)
{
    return bind_somewhere(socket(AF_INET, SOCK_STREAM, 0));
}

void start_app(void)
{
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    add_env(fmt("APP=%s", bind_somewhere(fd)));
    ck_assert_int_eq(listen(fd, 64), 0);
    write_file("app.json", "[]");
    app_answers("{}");
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        signal(SIGPIPE, SIG_IGN);
        struct event_base *base = event_base_new();
        struct evhttp *server = evhttp_new(base);
        evhttp_set_gencb(server, on_request, NULL);
        evhttp_accept_socket(server, fd);
        _exit(event_base_dispatch(base));
    }
    close(fd);
}

struct str app_requests(void)
{
    return read_file("app.json");
}

void assert_signed(struct str request, struct str key)
{
    unsigned char mac[crypto_auth_hmacsha256_BYTES];
    char base64[64];
    const char *timestamp = text_at(request, "headers.webhook-timestamp").p;
    const char *signed_text = fmt("%s.%s.%.*s", text_at(request, "headers.webhook-id").p, timestamp,
                                  STR_ARG(at(request, "body")));
    crypto_auth_hmacsha256_state state;
    crypto_auth_hmacsha256_init(&state, (const void *)key.p, key.n);
    crypto_auth_hmacsha256_update(&state, (const void *)signed_text, strlen(signed_text));
    crypto_auth_hmacsha256_final(&state, mac);
    sodium_bin2base64(base64, sizeof base64, mac, sizeof mac, sodium_base64_VARIANT_ORIGINAL);
    assert_text(text_at(request, "headers.webhook-signature"), fmt("v1,%s", base64));
    ck_assert_int_lt(llabs(strtoll(timestamp, NULL, 10) - wall_ms() / 1000), 300);
}
