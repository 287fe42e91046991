/* common/http.c: libcurl's multi interface on the loop. curl's callbacks only collect; handlers
 * run afterwards, from deliver(), where they are free to call back in. */
#include "common/http.h"

#include <sys/queue.h>
#include <time.h>

#include "common/http_watch.h"
#include "common/lease.h"
#include "common/loop.h"
#include "common/tls.h"
#include "common/tls_shelf.h"
#include "common/version.h"

struct http_call {
    CURL *easy;
    struct curl_slist *headers;
    const struct http_handler *handler;
    void *arg;
    struct buf received; /* Not yet delivered. */
    CURLcode result;
    bool (*may_connect)(const struct sockaddr *address);
    bool sent, forbidden, finished, cancelled, queued;
    TAILQ_ENTRY(http_call) link;
    size_t piece, pieces;
    struct str body[]; /* What is left to send. */
};

enum {
    UPLOAD_BYTES = 16384, /* The least that curl takes. A call holds it until its response ends. */
    TRICKLE_BYTES = 2048,
    FRAME_HEADER_BYTES = 9,
    STREAMS_A_CONNECTION = 32, /* curl 7 looks at each of them whenever one gets a byte. */
};

static CURLM *multi;
static bool gave_body;
static long connect_timeout_ms;
static TAILQ_HEAD(, http_call) news = TAILQ_HEAD_INITIALIZER(news); /* Calls that have some. */
static struct http_call *delivering;

bool http_setup(const char *ca_file, int64_t connect_ms, struct err *err)
{
    connect_timeout_ms = connect_ms;
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return err_set(err, ERR_FATAL, "internal", "libcurl did not start");
    tls_warm();
    tls_shelf_close(); /* The roots are many, and only read. */
    return tls_load_roots(ca_file, err);
}

static void call_free(struct http_call *call)
{
    if (call->queued)
        TAILQ_REMOVE(&news, call, link);
    curl_multi_remove_handle(multi, call->easy);
    curl_easy_cleanup(call->easy);
    curl_slist_free_all(call->headers);
    buf_free(&call->received);
    free(call);
}

static void queue_news(struct http_call *call)
{
    if (!call->queued)
        TAILQ_INSERT_TAIL(&news, call, link);
    call->queued = true;
}

static void report_end(struct http_call *call)
{
    if (call->result == CURLE_OK) {
        call->handler->done(call->arg, HTTP_COMPLETE, NULL);
        return;
    }
    /* curl's detailed messages can quote the URL, which can hold a key. */
    struct err err;
    if (call->result == CURLE_PEER_FAILED_VERIFICATION)
        err_set(
            &err, ERR_FATAL, "tls",
            "its TLS certificate is not trusted or is for another name; check the URL and ca_file");
    else if (call->forbidden && !call->sent)
        err_set(&err, ERR_PERMANENT, "forbidden_address", "its address is not a public one");
    else if (call->result == CURLE_ABORTED_BY_CALLBACK || call->result == CURLE_SEND_FAIL_REWIND)
        err_set(&err, ERR_TRANSIENT, "connection", "%s",
                call->sent ? "the connection closed before any reply" : "this host's lease lapsed");
    else
        err_set(&err, ERR_TRANSIENT, "connection", "%s", curl_easy_strerror(call->result));
    call->handler->done(call->arg, call->sent ? HTTP_BROKEN : HTTP_NOT_SENT, &err);
}

static void deliver(void)
{
    for (struct http_call *call; (call = TAILQ_FIRST(&news));) {
        TAILQ_REMOVE(&news, call, link); /* NOLINT(clang-analyzer-unix.Malloc): misreads TAILQ */
        call->queued = false;
        delivering = call;
        AUTO_BUF bytes = { 0 };
        buf_move(&bytes, &call->received);
        if (bytes.n)
            call->handler->data(call->arg, buf_str(&bytes));
        if (call->finished && !call->cancelled)
            report_end(call);
        delivering = NULL;
        if (call->finished || call->cancelled)
            call_free(call);
    }
}

static bool drive(curl_socket_t socket, int events)
{
    int count;
    gave_body = false;
    curl_multi_socket_action(multi, socket, events, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(multi, &count));) {
        char *owner;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
        struct http_call *call = (struct http_call *)owner;
        call->finished = true;
        call->result = message->data.result;
        queue_news(call);
    }
    deliver();
    return gave_body;
}

static void make_multi(void)
{
    multi = must(curl_multi_init());
    http_watch(multi, drive);
    curl_multi_setopt(multi, CURLMOPT_MAX_CONCURRENT_STREAMS, (long)STREAMS_A_CONNECTION);
    /* The default shrinks with the number of calls, and closes connections between two of them. */
    curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, 256L);
}

static size_t on_bytes(char *bytes, UNUSED size_t one, size_t count, void *arg)
{
    struct http_call *call = arg;
    buf_add(&call->received, (struct str){ bytes, count });
    queue_news(call);
    return count;
}

static size_t give_body(char *to, UNUSED size_t one, size_t room, void *arg)
{
    struct http_call *call = arg;
    size_t given = 0;
    if (room == UPLOAD_BYTES) /* So that an HTTP/2 frame is one TLS record, and one send. */
        room -= FRAME_HEADER_BYTES;
    gave_body = true;
    while (given < room && call->piece < call->pieces) {
        struct str *piece = &call->body[call->piece];
        size_t count = piece->n < room - given ? piece->n : room - given;
        if (count)
            memcpy(to + given, piece->p, count);
        given += count;
        *piece = str_skip(*piece, count);
        call->piece += piece->n == 0;
    }
    return given;
}

/* When a reused connection dies unanswered, curl sends the request again on a new one, though the
 * server may have acted on it. This runs before each sending, and allows only the first. */
static int before_sending(void *arg, UNUSED char *remote, UNUSED char *local,
                          UNUSED int remote_port, UNUSED int local_port)
{
    struct http_call *call = arg;
    if (call->sent || !lease_holds())
        return CURL_PREREQFUNC_ABORT;
    call->sent = true;
    return CURL_PREREQFUNC_OK;
}

static curl_socket_t open_if_allowed(void *arg, UNUSED curlsocktype purpose,
                                     struct curl_sockaddr *to)
{
    struct http_call *call = arg;
    if (call->may_connect(&to->addr))
        return socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
    call->forbidden = true;
    return CURL_SOCKET_BAD;
}

/* A connection that is already open was never checked, and a proxy would hide the address. */
static void guard_addresses(struct http_call *call, const struct http_request *request)
{
    call->may_connect = request->may_connect;
    curl_easy_setopt(call->easy, CURLOPT_OPENSOCKETFUNCTION, open_if_allowed);
    curl_easy_setopt(call->easy, CURLOPT_OPENSOCKETDATA, call);
    curl_easy_setopt(call->easy, CURLOPT_FRESH_CONNECT, 1L);
    curl_easy_setopt(call->easy, CURLOPT_FORBID_REUSE, 1L);
    curl_easy_setopt(call->easy, CURLOPT_PROXY, "");
}

static CURLcode on_tls_context(UNUSED CURL *easy, void *context, UNUSED void *arg)
{
    tls_use_roots(context);
    return CURLE_OK;
}

static void set_body(struct http_call *call, const struct http_request *request)
{
    curl_off_t size = 0;
    for (size_t i = 0; i < request->pieces; i++)
        size += (curl_off_t)(call->body[i] = request->body[i]).n;
    call->pieces = request->pieces;
    call->headers = must(curl_slist_append(call->headers, "Expect:")); /* Saves a round trip. */
    curl_easy_setopt(call->easy, CURLOPT_POST, 1L);
    curl_easy_setopt(call->easy, CURLOPT_POSTFIELDSIZE_LARGE, size);
    curl_easy_setopt(call->easy, CURLOPT_READFUNCTION, give_body);
    curl_easy_setopt(call->easy, CURLOPT_READDATA, call);
    curl_easy_setopt(call->easy, CURLOPT_UPLOAD_BUFFERSIZE, (long)UPLOAD_BYTES);
}

struct http_call *http_start(const struct http_request *request, const struct http_handler *handler,
                             void *arg)
{
    if (!multi)
        make_multi();
    struct http_call *call = xcalloc(1, sizeof *call + request->pieces * sizeof *call->body);
    CURL *easy = call->easy = must(curl_easy_init());
    call->headers = request->headers;
    call->handler = handler;
    call->arg = arg;
    if (request->pieces)
        set_body(call, request);
    if (request->may_connect)
        guard_addresses(call, request);
    if (request->trickles)
        curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)TRICKLE_BYTES);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, call);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(easy, CURLOPT_URL, request->url);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, call->headers);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "turnq/" TURNQ_VERSION);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_bytes);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, call);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, before_sending);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, call);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, connect_timeout_ms);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    /* Waiting to share a connection pays only where HTTP/2 can be agreed, which is in TLS. */
    curl_easy_setopt(easy, CURLOPT_PIPEWAIT, (long)(strncasecmp(request->url, "https:", 6) == 0));
    curl_easy_setopt(easy, CURLOPT_CAINFO, NULL); /* The roots are parsed already. */
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, on_tls_context);
    curl_multi_add_handle(multi, easy);
    return call;
}

void http_cancel(struct http_call *call)
{
    if (call && call == delivering)
        call->cancelled = true;
    else if (call)
        call_free(call);
}

long http_status(const struct http_call *call)
{
    long status = 0;
    curl_easy_getinfo(call->easy, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

const char *http_header(const struct http_call *call, const char *name)
{
    struct curl_header *header;
    CURLHcode found = curl_easy_header(call->easy, name, 0, CURLH_HEADER, -1, &header);
    return found == CURLHE_OK ? header->value : NULL;
}

const char *http_challenge(const struct http_call *call)
{
    struct curl_header *header;
    for (size_t i = 0; curl_easy_header(call->easy, "WWW-Authenticate", i, CURLH_HEADER, -1,
                                        &header) == CURLHE_OK;
         i++)
        if (strcasestr(header->value, "Bearer"))
            return header->value;
    return NULL;
}

int64_t http_retry_after_ms(const struct http_call *call)
{
    const char *value = http_header(call, "retry-after-ms");
    double ms = value ? strtod(value, NULL) : 0;
    if (!(ms > 0) && (value = http_header(call, "retry-after"))) {
        char *stop;
        ms = strtod(value, &stop) * 1000;
        if (*stop)
            ms = (double)(curl_getdate(value, NULL) * 1000 - wall_ms());
    }
    return !(ms > 0) ? 0 : ms < INT32_MAX ? (int64_t)ms : INT32_MAX;
}

bool http_was_sent(const struct http_call *call)
{
    return call->sent;
}

bool http_is_header_value(const char *value)
{
    for (const char *at = value; *at; at++)
        if (((unsigned char)*at < ' ' && *at != '\t') || *at == 0x7f)
            return false;
    return true;
}

bool http_add_header(struct curl_slist **headers, const char *name, const char *value)
{
    static const char token[] = "!#$%&'*+-.^_`|~0123456789"
                                "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    if (!*name || name[strspn(name, token)] || !http_is_header_value(value))
        return false;
    /* To curl, "Name:" means "leave it out" and "Name;" means an empty value. */
    AUTO_BUF line = { 0 };
    buf_adds(&line, name);
    buf_adds(&line, *value ? ": " : ";");
    buf_adds(&line, value);
    *headers = must(curl_slist_append(*headers, line.p));
    return true;
}
