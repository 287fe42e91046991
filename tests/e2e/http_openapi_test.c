/* docs/openapi.json, held against the routes in the source and the replies of the server. */
#include <ctype.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/e2e/api.h"
#include "tests/e2e/app_endpoint.h"

static struct str spec;
static struct buf tried; /* " operationId " of each that has been called. */

static struct str read_source(const char *path)
{
    AUTO_BUF text = { 0 };
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ck_assert_msg(buf_read(&text, fd, SIZE_MAX), "cannot read %s", path);
    close(fd);
    return keep(buf_str(&text));
}

static void load_spec(void)
{
    spec = str_trim(read_source("docs/openapi.json"));
    ck_assert(json_check(spec, NULL));
}

static const char *recased(struct str word, int (*change)(int))
{
    char *copy = (char *)keep(word).p;
    for (char *letter = copy; *letter; letter++)
        *letter = (char)change(*letter);
    return copy;
}

static struct str resolve(struct str node)
{
    if (!json_get(node, "$ref").p)
        return node;
    char *rest = (char *)text_at(node, "$ref").p + strlen("#/");
    struct str target = spec;
    while (rest)
        target = json_get(target, strsep(&rest, "/"));
    ck_assert_msg(target.p, "%.*s leads nowhere", STR_ARG(node));
    return target;
}

/* Stricter than JSON Schema: a member must be described, unless additionalProperties says not. */
static void assert_fits(struct str schema, struct str value, const char *place)
{
    static const char *const types[] = {
        [JSON_NULL] = "null",     [JSON_BOOL] = "boolean", [JSON_NUMBER] = "integer",
        [JSON_STRING] = "string", [JSON_ARRAY] = "array",  [JSON_OBJECT] = "object"
    };
    schema = resolve(schema);
    if (!at(schema, "type").p)
        return;
    ck_assert_msg(str_contains(at(schema, "type"), types[json_kind(value)]) &&
                      (!at(schema, "enum").p || str_contains(at(schema, "enum"), keep(value).p)),
                  "%s may not be %.*s", place, STR_ARG(value));
    JSON_EACH(name, json_present(value) ? at(schema, "required") : NO_STR)
        ck_assert_msg(json_get(value, keep(json_inside(name.value)).p).p, "%s lacks %.*s", place,
                      STR_ARG(name.value));
    JSON_EACH(item, value) {
        const char *name = keep(json_inside(item.key)).p;
        struct str inner =
            item.key.p ? json_get(at(schema, "properties"), name) : at(schema, "items");
        inner = inner.p ? inner : at(schema, "additionalProperties");
        ck_assert_msg(inner.p && !str_is(inner, "false"), "%s.%s is not described", place, name);
        assert_fits(inner, item.value, fmt("%s.%s", place, name));
    }
}

struct operation {
    const char *method, *path, *id;
    struct str json;
};

static struct operation operations[100];
static size_t operation_count;

static void find_operations(void)
{
    load_spec();
    JSON_EACH(path, at(spec, "paths"))
        JSON_EACH(verb, path.value)
            if (!json_is(verb.key, "parameters"))
                operations[operation_count++] =
                    (struct operation){ recased(json_inside(verb.key), toupper),
                                        keep(json_inside(path.key)).p,
                                        text_at(verb.value, "operationId").p, verb.value };
}

/* With `first` for the first parameter, and `second` for any other. */
static const char *filled(const char *path, const char *first, const char *second)
{
    const char *brace = strchr(path, '{');
    if (!brace)
        return path;
    return fmt("%.*s%s%s", (int)(brace - path), path, first,
               filled(strchr(brace, '}') + 1, second, second));
}

TEST(it_has_the_routes_of_the_source_and_no_others)
{
    glob_t files;
    size_t routes = 0;
    find_operations();
    ck_assert_int_eq(glob("workers/api/{,*/}*.c", GLOB_BRACE, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const char *rest = read_source(files.gl_pathv[i]).p;
        for (char verb[8], path[100]; (rest = strstr(rest + 1, "\nROUTE(")); routes++) {
            ck_assert_int_eq(sscanf(rest, " ROUTE(\"%7[A-Z]\", \"%99[^\"]", verb, path), 2);
            ck_assert_msg(
                json_get(json_get(at(spec, "paths"), path), recased(str_of(verb), tolower)).p,
                "docs/openapi.json lacks %s %s", verb, path);
        }
    }
    globfree(&files);
    ck_assert_uint_eq(operation_count, routes);
}

static const char *query_names(const struct operation *operation)
{
    const char *names = "";
    JSON_EACH(parameter, at(operation->json, "parameters"))
        if (json_is(at(resolve(parameter.value), "in"), "query"))
            names = fmt("%s %s", names, text_at(resolve(parameter.value), "name").p);
    return *names ? names : " none";
}

TEST(the_server_agrees_on_who_needs_a_token_and_on_the_query_parameters)
{
    find_operations();
    stage_http();
    for (const struct operation *each = operations; each->id; each++) {
        const char *path = filled(each->path, "a", "b");
        bool is_open = str_is(at(each->json, "security"), "[]");
        ck_assert_msg(is_open == (call_api(each->method, path, .token = "").status != 401),
                      "%s is %s", each->id, is_open ? "guarded" : "open");
        if (!is_open && str_starts(str_of(path), "/v1/"))
            assert_text(
                text_at(call_api(each->method, fmt("%s?odd=1", path)).body, "error.message"),
                fmt("there is no query parameter \"odd\"; this route takes:%s", query_names(each)));
    }
}

struct example {
    const char *first, *second, *query, *json;
};

#define expect(status, id, ...) check_example(status, id, (struct example){ __VA_ARGS__ })

static struct str check_example(long status, const char *id, struct example example)
{
    const struct operation *operation = operations;
    while (operation->id && strcmp(operation->id, id) != 0)
        operation++;
    ck_assert_msg(operation->id, "there is no operation %s", id);
    const char *path = fmt("%s?%s", filled(operation->path, example.first, example.second),
                           example.query ? example.query : "");
    struct api_reply reply = call_api(operation->method, path, .json = example.json);
    ck_assert_msg(reply.status == status, "%s gave %ld: %s", id, reply.status, reply.body.p);
    if (example.json && status < 300)
        assert_fits(at(operation->json, "requestBody.content.application/json.schema"),
                    str_of(requote(example.json)), id);

    struct str response = resolve(at(operation->json, "responses.%ld", status));
    const char *type = keep(header_of(reply, "Content-Type")).p;
    struct str content = at(response, "content.%.*s", (int)strcspn(type, ";"), type);
    ck_assert_msg(response.p && (*type ? content.p != NULL : !at(response, "content").p),
                  "%s: %ld with \"%s\" is not described", id, status, type);
    if (strcmp(type, "application/json") == 0)
        assert_fits(at(content, "schema"), reply.body, id);
    buf_addf(&tried, " %s ", id);
    return reply.body;
}

static void try_turns(void)
{
    expect(202, "enqueue",
           .json = "{'id':'late','user':'ada','tenant':'acme','chat':'d','message':'Hi',"
                   "'agent':'default','system':'Be brief.','history':[],'refresh_tools':true,"
                   "'output_schema':{'type':'object'},'on_busy':'reject','priority':'low',"
                   "'delay_ms':600000,'metadata':{'a':'b'}}");
    expect(400, "enqueue", .json = "{}");
    expect(409, "enqueue", .json = "{'id':'late','user':'bob','message':'Hi'}");
    struct str parked = expect(200, "enqueue", .query = "wait=600",
                               .json = "{'id':'t','user':'ada','chat':'c','message':'Hi'}");
    expect(200, "answerTurn", "t",
           .json = fmt("{'id':'%s','action':'approve'}", text_at(parked, "pending.0.id").p));
    expect(200, "getTurn", "t", .query = "wait=600");
    expect(404, "getTurn", .first = "none");
    expect(200, "streamEvents", .first = "t");
    expect(204, "streamEvents", "t", .query = "after=9999999999999");
    expect(200, "getTimeline", .first = "t");
    fail_turn(.script = "[{'status':400}]");
    expect(200, "listTurns", .query = "limit=3");
    expect(200, "cancelTurn", .first = "late");
    expect(200, "retryTurn", "late", .query = "wait=600");
    expect(409, "retryTurn", .first = "t");
}

static void try_users(void)
{
    expect(200, "listChats", .first = "ada");
    expect(200, "getChat", "ada", .second = "c");
    expect(200, "eraseChat", "ada", .second = "c");
    expect(204, "setUserSecret", "ada", "key", .json = "{'value':'dummy'}");
    expect(204, "setTenantSecret", "acme", "key", .json = "{'value':'dummy'}");
    expect(204, "removeUserSecret", "ada", .second = "key");
    expect(204, "removeTenantSecret", "acme", .second = "key");
    expect(404, "connect", "ada", .second = "none");
    expect(400, "finishSignIn", .query = "state=none&code=none");
    expect(200, "eraseUser", .first = "ada");
}

TEST(every_operation_and_the_webhook_are_as_described)
{
    find_operations();
    start_app();
    stage_http(.config =
                   "{'webhook_url':'${APP}','agents':{'default':{'require_approval':['write']}}}",
               .standin = fmt("{'script':%s}", calls("{'call':'write','input':{}}")));
    try_turns();
    try_users();
    expect(200, "getStats", .query = "samples=2");
    expect(200, "getDashboardFile", .first = "style.css");
    static const char *const plain[] = { "getUsage", "getMetrics", "getLiveness", "getReadiness",
                                         "getDashboard" };
    for (size_t i = 0; i < COUNT(plain); i++)
        expect(200, plain[i], .query = "");
    for (const struct operation *each = operations; each->id; each++)
        assert_contains(buf_str(&tried), fmt(" %s ", each->id));

    await(json_count(app_requests()) >= 2);
    JSON_EACH(request, app_requests())
        assert_fits(at(spec, "webhooks.turn.post.requestBody.content.application/json.schema"),
                    at(request.value, "body"), "webhook");
}
