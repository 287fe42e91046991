/* tests/e2e/standin.c: starts the stand-in, steers it and reads its ledger. */
#include "tests/e2e/stage.h"

#include <curl/curl.h>

static const char *url;
static const char *expected[16];
static size_t expected_count;

static size_t collect(char *bytes, UNUSED size_t one, size_t count, void *body)
{
    buf_add(body, (struct str){ bytes, count });
    return count;
}

struct response http(const char *address, const char *const *headers, const char *body)
{
    static CURL *curl;
    AUTO_BUF received = { 0 };
    struct curl_slist *list = NULL;
    for (; headers && *headers; headers++)
        list = curl_slist_append(list, *headers);
    curl = curl ? curl : curl_easy_init();
    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_URL, address);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, list);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &received);
    if (body)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
    CURLcode code = curl_easy_perform(curl);
    curl_slist_free_all(list);
    ck_assert_msg(code == CURLE_OK, "%s: %s", address, curl_easy_strerror(code));

    struct response response = { .body = keep(buf_str(&received)) };
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
    return response;
}

static void post(const char *path, const char *body)
{
    long status = http(fmt("%s/%s", url, path), NULL, body).status;
    ck_assert_msg(status == 200, "the stand-in refused /%s %s", path, body);
}

void start_standin(const char *settings)
{
    const char *argv[] = { BUILD_DIR "/standin", "{\"api_key\":\"" ANTHROPIC_KEY "\"}", 0 };
    spawn(argv, "", "standin.port", "standin.log");
    await(str_contains(read_file("standin.port"), "\n"));
    url = fmt("http://127.0.0.1:%.*s", STR_ARG(str_trim(read_file("standin.port"))));
    if (settings)
        standin_set(settings);
}

const char *standin_url(void)
{
    return url;
}

void standin_set(const char *settings)
{
    post("settings", requote(settings));
}

void open_gate(const char *name)
{
    post(fmt("open/%s", name), "");
}

void expire_sessions(void)
{
    post("expire", "");
}

struct str ledger(const char *pointer, ...)
{
    const char *path;
    FORMAT_INTO(path, pointer);
    struct response response = http(fmt("%s/ledger/%s", url, path), NULL, NULL);
    return response.status == 200 ? response.body : NO_STR;
}

int64_t tally(const char *pointer, ...)
{
    const char *path;
    FORMAT_INTO(path, pointer);
    return json_int(ledger("%s", path), 0);
}

void await_gate(const char *name, int waiting)
{
    for (int64_t since = 0, count; (count = tally("waiting/%s", name)) != waiting;)
        ck_assert_msg(be_patient(&since), "%d wait at %s, not %d", (int)count, name, waiting);
}

struct str model_request(int nth)
{
    struct str body = at(ledger("model"), "%d.body", nth);
    ck_assert_msg(body.p, "there was no model request %d", nth);
    return body;
}

struct str mcp_requests(const char *method)
{
    return where(ledger("mcp"), "body.method", method);
}

void expect_rejection(const char *part)
{
    ck_assert_uint_lt(expected_count, COUNT(expected));
    expected[expected_count++] = part;
}

void check_rejections(void)
{
    JSON_EACH(why, ledger("rejected")) {
        bool foreseen = false;
        for (size_t i = 0; i < expected_count; i++)
            foreseen |= str_contains(why.value, expected[i]);
        ck_assert_msg(foreseen, "the stand-in rejected a request: %.*s", STR_ARG(why.value));
    }
}
