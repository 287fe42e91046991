/* tests/interop/driver.c: the client that the MCP conformance suite runs, as `driver REDIS_URL
 * URL`. Every MCP and OAuth message is turnq's own. This plays those around it: the operator who
 * writes the config, the model that calls each tool, and the user who signs in when asked to. */
#include <err.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <sodium.h>

#include "common/http.h"
#include "common/ids.h"
#include "common/json.h"
#include "common/loop.h"
#include "common/oauth/rules.h"
#include "workers/mcp/mcp.h"

enum { MOST_SIGN_INS = 3, MOST_ROUNDS = 5 };

static struct str scenario, context;
static const struct config *config;
static struct store *store;
static struct source *source;
static char user[UUID_STR_LEN];
static int sign_ins;

static struct buf tools, answers, state, page, location;
static struct err trouble; /* Of the last operation; its code is empty if there was none. */

static void on_bytes(UNUSED void *arg, struct str bytes)
{
    buf_add(&page, bytes);
}

static void on_page(void *call, UNUSED enum http_outcome outcome, UNUSED const struct err *err)
{
    buf_set(&location, str_of(http_header(*(struct http_call **)call, "Location")));
    loop_stop();
}

static void browse(const char *url)
{
    static const struct http_handler reader = { on_bytes, on_page };
    struct http_call *call;
    buf_free(&page);
    call = http_start(&(struct http_request){ .method = "GET", .url = url }, &reader, &call);
    loop_run();
}

static void put_auth(struct buf *out, const char *url)
{
    struct str issuer = json_get(context, "issuer");
    if (!issuer.p && json_get(context, "client_id").p) { /* Where the operator would look it up. */
        AUTO_FREE char *metadata = well_known_url(url, "oauth-protected-resource", true);
        browse(metadata);
        issuer = json_at(
            json_get(json_accept(buf_str(&page), &state, NULL), "authorization_servers"), 0);
    }
    json_open(out, "auth", '{');
    json_put_string(out, "type", "oauth");
    json_put_bool(out, "allow_private_addresses", true);
    json_put(out, "issuer", issuer);
    json_put(out, "client_id", json_get(context, "client_id"));
    json_put(out, "client_secret", json_get(context, "client_secret"));
    json_put(out, "private_key", json_get(context, "private_key_pem"));
    if (str_contains(scenario, "client-credentials"))
        json_put_string(out, "grant", "client_credentials");
    if (str_is(scenario, "auth/basic-cimd")) /* Other scenarios would try to fetch it. */
        json_put_string(out, "client_metadata_url",
                        "https://conformance-test.local/client-metadata.json");
    json_close(out, '}');
}

static void configure(const char *redis, const char *url)
{
    AUTO_BUF json = { 0 };
    buf_addf(&json, "{\"master_key\":\"%064d\",\"state_dir\":\"/nonexistent\"", 1);
    json_put_string(&json, "redis", redis);
    json_open(&json, "mcpServers", '{');
    json_open(&json, "suite", '{');
    json_put_string(&json, "url", url);
    if (str_starts(scenario, "elicitation")) /* It waits for an answer that turnq never gives. */
        json_put_int(&json, "timeout", 1000);
    if (str_starts(scenario, "auth/"))
        put_auth(&json, url);
    buf_adds(&json, "}}}");
    if (!(config = config_parse(buf_str(&json), &trouble)))
        errx(EXIT_FAILURE, "%s", trouble.message);
}

static void await_or_exit(struct awaited *reply)
{
    if (!store_await(reply))
        errx(EXIT_FAILURE, "%s", reply->err.message);
}

static void sign_in(void)
{
    AUTO(awaited_free) struct awaited reply = { 0 };
    oauth_sign_in(config, store, &(struct sign_in){ { "", user }, "suite", NULL }, store_awaited,
                  &reply);
    await_or_exit(&reply);
    AUTO_FREE char *link = json_strdup(json_get(buf_str(&reply.json), "url"));
    browse(link);
    struct evkeyvalq query;
    if (!str_contains(buf_str(&location), "?") ||
        evhttp_parse_query_str(strchr(location.p, '?') + 1, &query) != 0)
        errx(EXIT_FAILURE, "the browser was not sent back");
    struct oauth_callback callback = { evhttp_find_header(&query, "state"),
                                       evhttp_find_header(&query, "code"),
                                       evhttp_find_header(&query, "iss"),
                                       evhttp_find_header(&query, "error") };
    oauth_finish(config, store, &callback, store_awaited, &reply);
    evhttp_clear_headers(&query);
    await_or_exit(&reply);
}

/* Waits for the operation under way. True if it is to be made again. */
static bool took_a_sign_in(void)
{
    trouble = (struct err){ 0 };
    loop_run();
    if (*trouble.code)
        warnx("%s: %s", trouble.code, trouble.message);
    if (!err_is(&trouble, "sign_in_required") || sign_ins++ == MOST_SIGN_INS)
        return false;
    sign_in();
    return true;
}

static void on_listed(UNUSED void *arg, const struct source_listing *listing, const struct err *err)
{
    if (listing)
        buf_set(&tools, listing->tools);
    else
        trouble = *err;
    loop_stop();
}

static void on_result(UNUSED void *arg, const struct source_result *result)
{
    buf_free(&answers);
    buf_free(&state);
    if (result->outcome == CALL_NEEDS_INPUT) {
        json_open(&answers, NULL, '{');
        JSON_EACH(question, result->questions)
            json_put_member(&answers,
                            &(struct json_item){ .key = question.key,
                                                 .value = str_of("{\"action\":\"decline\"}") });
        json_close(&answers, '}');
        if (result->state.p)
            buf_set(&state, result->state);
    } else if (result->outcome != CALL_ANSWERED) {
        trouble = result->err;
    }
    loop_stop();
}

static struct str find_tool(const char *name)
{
    JSON_EACH(tool, buf_str(&tools))
        if (json_is(json_get(tool.value, "name"), name))
            return tool.value;
    return NO_STR;
}

static void call_tool(struct str name, struct str input)
{
    static const struct source_call_handler handler = { NULL, on_result };
    AUTO_FREE char *tool = json_strdup(name);
    struct source_call call = { tool, input, json_get(find_tool(tool), "turnq/hints"),
                                .key = user };
    for (int round = 0; round < MOST_ROUNDS; round++) {
        call.answers = buf_str(&answers);
        call.state = buf_str(&state);
        source->methods->call(source, &call, &handler, NULL);
        if (!took_a_sign_in() && !answers.n)
            return;
    }
}

static void call_tools(void)
{
    struct str schema = json_get(find_tool("json_schema_2020_12_tool"), "inputSchema");
    struct str wanted = json_get(context, "toolCalls");
    if (schema.p) {
        AUTO_FREE char *input = xprintf("{\"schema\":%.*s}", STR_ARG(schema));
        call_tool(str_of("\"json_schema_echo\""), str_of(input));
    } else if (wanted.p) {
        JSON_EACH(call, wanted)
            call_tool(json_get(call.value, "name"), json_get(call.value, "arguments"));
    } else {
        JSON_EACH(tool, buf_str(&tools))
            call_tool(json_get(tool.value, "name"),
                      str_of(str_is(scenario, "tools_call") ? "{\"a\":2,\"b\":3}" : "{}"));
    }
}

static void on_closed(UNUSED void *arg)
{
    loop_stop();
}

int main(int argc, char **argv)
{
    scenario = str_of(getenv("MCP_CONFORMANCE_SCENARIO"));
    context = str_of(getenv("MCP_CONFORMANCE_CONTEXT"));
    if (argc != 3 || sodium_init() < 0 || !http_setup(NULL, 10000, &trouble))
        errx(2, "usage: driver REDIS_URL URL");
    configure(argv[1], argv[2]);
    store = store_open(must(store_locate(config, &trouble)), 10000);
    uuid_random(user);
    struct owner owner = { "", user };
    struct credentials *credentials = credentials_new(config, store, owner);
    struct keyring *master = must(keyring_load(config, &trouble));
    AUTO_BUF keys = { 0 };
    credentials_put_keys(&keys, NULL, master, owner);
    credentials_take_keys(credentials, buf_str(&keys));
    keyring_free(master);

    source = mcp_source_new(config, config->servers, credentials, user);
    do
        source->methods->list(source, on_listed, NULL);
    while (took_a_sign_in());
    if (!*trouble.code)
        call_tools();
    source->methods->close(source, on_closed, NULL);
    loop_run();
    credentials_free(credentials);
    return *trouble.code ? EXIT_FAILURE : EXIT_SUCCESS;
}
