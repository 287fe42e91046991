#include "tests/e2e/api.h"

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

const char *api_url(void)
{
    return url;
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
