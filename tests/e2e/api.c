#include "tests/e2e/api.h"

#include <arpa/inet.h>
#include <curl/curl.h>

static const char *url;

void stage_http_start(struct setup wanted)
{
    struct setup quiet = wanted;
    quiet.idle = true;
    quiet.config = "{'listen':'127.0.0.1:0','api_token':'" API_TOKEN "'}";
    stage_start(quiet);
    if (wanted.config)
        reconfigure(wanted.config);
    if (!wanted.idle)
        use_api_of(start_serve());
}

void use_api_of(pid_t dispatcher)
{
    url = NULL;
    JSON_EACH(host, at(fcall("stats", 0, 0), "hosts"))
        if (int_at(host.value, "pid") == dispatcher)
            url = fmt("http://%s", text_at(host.value, "listen").p);
    ck_assert_msg(url, "process %d is not among the hosts", dispatcher);
    await(call_api("GET", "/readyz").status == 200);
}

static size_t collect(char *bytes, UNUSED size_t one, size_t count, void *into)
{
    buf_add(into, (struct str){ bytes, count });
    return count;
}

static struct curl_slist *headers_for(const struct api_call *call)
{
    struct curl_slist *list = NULL;
    const char *token = call->token ? call->token : API_TOKEN;
    if (*token)
        list = curl_slist_append(list, fmt("Authorization: Bearer %s", token));
    if (call->json)
        list = curl_slist_append(list, "Content-Type: application/json");
    for (size_t i = 0; i < COUNT(call->headers) && call->headers[i]; i++)
        list = curl_slist_append(list, call->headers[i]);
    return list;
}

struct api_reply api_send(struct api_call call)
{
    static CURL *curl;
    AUTO_BUF head = { 0 };
    AUTO_BUF body = { 0 };
    struct curl_slist *headers = headers_for(&call);
    curl = curl ? curl : curl_easy_init();
    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_URL, fmt("%s%s", url, call.path));
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call.method);
    curl_easy_setopt(curl, CURLOPT_NOBODY, (long)(strcmp(call.method, "HEAD") == 0));
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &body);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, &head);
    if (call.json || call.body)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, call.json ? requote(call.json) : call.body);
    CURLcode code = curl_easy_perform(curl);
    curl_slist_free_all(headers);
    ck_assert_msg(code == CURLE_OK, "%s %.200s: %s", call.method, call.path,
                  curl_easy_strerror(code));
    struct api_reply reply = { .head = keep(buf_str(&head)), .body = keep(buf_str(&body)) };
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply.status);
    return reply;
}

struct str header_of(struct api_reply reply, const char *name)
{
    const char *line = strcasestr(reply.head.p, fmt("\n%s: ", name));
    const char *value = line ? line + strlen(name) + 3 : NULL;
    return value ? keep((struct str){ value, strcspn(value, "\r") }) : NO_STR;
}

struct api_stream *open_request(const char *verb, const char *path, const char *headers,
                                const char *body)
{
    static struct api_stream **opened;
    static size_t count;
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_port =
                                       htons((uint16_t)strtol(strrchr(url, ':') + 1, NULL, 10)),
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    struct api_stream *stream = *ARRAY_PUSH(opened, count) = xcalloc(1, sizeof *stream);
    stream->fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(stream->fd, SOL_SOCKET, SO_RCVBUF, &(int){ 128 * 1024 }, sizeof(int));
    setsockopt(stream->fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ 60, 0 },
               sizeof(struct timeval));
    ck_assert_int_eq(connect(stream->fd, (void *)&address, sizeof address), 0);
    const char *request = fmt("%s %s HTTP/1.0\r\nContent-Length: %zu\r\n%s\r\n%s", verb, path,
                              strlen(body), headers, body);
    ck_assert_int_eq(send(stream->fd, request, strlen(request), 0), (ssize_t)strlen(request));
    return stream;
}

struct api_stream *open_events(const char *id, const char *headers)
{
    return open_request("GET", fmt("/v1/turns/%s/events", id), fmt(BEARER "%s", headers), "");
}

struct str read_until(struct api_stream *stream, const char *part)
{
    char bytes[65536];
    ssize_t count = 1;
    while (count > 0 && !(part && str_contains(buf_str(&stream->got), part))) {
        count = recv(stream->fd, bytes, sizeof bytes, 0);
        buf_add(&stream->got, (struct str){ bytes, count > 0 ? (size_t)count : 0 });
    }
    ck_assert_msg(part ? count > 0 : count == 0, "%s never came in\n%.*s", part ? part : "the end",
                  STR_ARG(str_head(buf_str(&stream->got), 1500)));
    return buf_str(&stream->got);
}

struct str events_in(struct str got)
{
    AUTO_BUF json = { 0 };
    AUTO_FREE char *copy = str_dup(got);
    const char *id = NULL, *type = NULL, *data = NULL;
    json_open(&json, NULL, '[');
    for (char *rest = copy, *line; (line = strsep(&rest, "\n")) && rest;) {
        id = strncmp(line, "id: ", 4) == 0 ? line + 4 : id;
        type = strncmp(line, "event: ", 7) == 0 ? line + 7 : type;
        data = strncmp(line, "data: ", 6) == 0 ? line + 6 : data;
        if (*line || !data)
            continue;
        ck_assert_msg(json_check(str_of(data), NULL), "not JSON: %.500s", data);
        json_open(&json, NULL, '{');
        json_put_string(&json, "id", id);
        json_put_string(&json, "type", type);
        json_put(&json, "data", str_of(data));
        json_close(&json, '}');
        id = type = data = NULL;
    }
    json_close(&json, ']');
    return keep(buf_str(&json));
}
