#include <stdio.h>

#include "common/config/config.h"
#include "tests/unit/spelling.h"

static struct err err;
static struct config *config;

static struct config *load_as(enum config_scope scope, const char *text)
{
    const char *path = spell("%s/turnq.json", test_dir());
    FILE *file = must(fopen(path, "w"));
    fputs(spell("%s", text), file);
    fclose(file);
    config_free(config);
    return config = config_load(path, scope, &err);
}

static void load(const char *text)
{
    ck_assert_msg(load_as(CONFIG_ALL, text), "%s", err.message);
}

static const char *const empty[] = { "", "{}", "// Nothing yet\n",
                                     "\xef\xbb\xbf\r\n{\r\n\r\n/* c */}\r\n" };

TEST_EACH(the_defaults_are_safe, COUNT(empty))
{
    load(empty[_i]);
    ck_assert_ptr_null(config->redis);
    ck_assert_str_eq(config->api.listen, "127.0.0.1:8750");
    ck_assert_int_eq(config->isolation, ISOLATION_USER);
    ck_assert_uint_eq(config->api.cors_origins.count + config->server_count, 0);
    ck_assert_int_eq(config_agent(config, "default")->max_iterations, 20);
    ck_assert(!config->uses_vault);
}

static const char *const mistakes[][2] = {
    { "{\n'a':1,\n?}", "line 3: not valid JSON" },
    { "{'concurrency':1,\n'concurrency' /* again */ :2}", "line 2: 'concurrency' is given twice" },
    { "{'agents':{'a':{},'b':{'system':'}'},'a':{}}}", "line 1: 'a' is given twice" },
    { "{\n'timeouts':{} /* }", "line 2: a comment is never closed" },
    { "[]", "must be one JSON object" },
    { "\xff\xfe{", "UTF-16" },
    { "{'concurency':1}", "concurency: there is no such setting; did you mean concurrency?" },
    { "{'concurrency':0}", "concurrency: must be a whole number from 1 to" },
    { "{'concurrency':1.5}", "concurrency: must be a whole number" },
    { "{'concurrency':1e400}", "concurrency: must be a whole number" },
    { "{'namespace':'a}b'}", "namespace: must be 1 to 64" },
    { "{'isolation':'none'}", "isolation: must be 'user' or 'shared'" },
    { "{'listen':'8750'}", "listen: must be ADDRESS:PORT" },
    { "{'listen':'http://127.0.0.1:8750'}", "listen: must be ADDRESS:PORT" },
    { "{'cors_origins':['*','https://a.example/']}", "cors_origins: https://a.example/: must be" },
    { "{'cors_origins':['localhost:3000']}", "cors_origins: localhost:3000: must be" },
    { "{'api_token':''}", "api_token: is empty" },
    { "{'api_token':' \\n'}", "api_token: is empty" },
    { "{'otlp':{'headers':{'X':'${user}'}}}", "otlp.headers: ${user} works only" },
    { "{'master_key':'abc'}", "master_key: must be 64 hex digits" },
    { "{'signing_secret':'short'}", "signing_secret: must be whsec_" },
    { "{'redis':'${UNSET}'}", "redis: the environment variable UNSET is not set" },
    { "{'redis':'${OPEN'}", "redis: a ${ is never closed" },
    { "{'timeouts':[]}", "timeouts: must be an object" },
    { "{'mcpServers':{'a':{}}}", "mcpServers.a.url: give either a url or a command" },
    { "{'mcpServers':{'a':7}}", "mcpServers.a: must be an object" },
    { "{'mcpServers':{'a':{'url':'ftp://localhost'}}}", "mcpServers.a.url: must start with" },
    { "{'mcpServers':{'a':{'url':'http://localhost/${user}'}}}", "works only in headers" },
    { "{'mcpServers':{'a':{'command':'x','args':['${secret.k}']}}}", "args[0]: ${secret.k} works" },
    { "{'mcpServers':{'a':{'url':'http://localhost','headers':{'X':'a\\nb'}}}}", "line break" },
    { "{'mcpServers':{'a':{'type':'sse','url':'http://localhost'}}}", "HTTP+SSE" },
    { "{'app_tools':{'a':{'input_schema':{}}}}", "app_tools.a.input_schema: must have" },
    { "{'agents':{'a':{'servers':['b']}}}", "agents.a.servers: mcpServers has no 'b'" },
    { "{'agents':{'a':{'app_tools':['b']}}}", "agents.a.app_tools: app_tools has no 'b'" },
    { "{'agents':{'a':{'params':{'stream':false}}}}", "params: may not hold stream" },
    { "{'agents':{'a':{'params':{'tools':[{'name':'x'}]}}}}", "put your own in app_tools" },
    { "{'agents':{'a':{'params':{'tools':[{'type':'mcp_toolset'}]}}}}", "hosted MCP connector" },
    { "{'agents':{'a':{'params':{'mcp_servers':[]}}}}", "hosted MCP connector" },
    { "{'agents':{'a':{'require_approval':'refund'}}}", "require_approval: must be an array" },
    { "{'agents':{'a':{'require_approval':[null]}}}", "require_approval[0]: must be an object" },
    { "{'agents':{'a':{'require_approval':[{'name':'x'}]}}}", "require_approval[0].name: there" },
    { "{'agents':{'a':{'require_approval':[{'annotation':'x'}]}}}", "must be 'destructiveHint'" },
};

TEST(a_comment_hides_only_itself_and_a_string_holds_none)
{
    load("{/** 'concurrency':1 **/ 'concurrency':7, /* } */ // 'agents':{\n"
         "'agents':{'a':{'system':'\\' /* x */ //'},'b':{'system':'system'}}}");
    ck_assert_int_eq(config->concurrency, 7);
    ck_assert_str_eq(config_agent(config, "a")->system, "\" /* x */ //");
}

TEST(an_agent_without_approval_rules_has_those_of_default)
{
    load("{'agents':{'plain':{},'default':{'require_approval':['refund']},"
         "'own':{'require_approval':['a','b']},'none':{'require_approval':[]}}}");
    ck_assert_uint_eq(config_agent(config, "plain")->approval_rule_count, 1);
    ck_assert_str_eq(config_agent(config, "plain")->approval_rules->tool, "refund");
    ck_assert_uint_eq(config_agent(config, "own")->approval_rule_count, 2);
    ck_assert_uint_eq(config_agent(config, "none")->approval_rule_count, 0);
}

TEST_EACH(a_mistake_is_reported_with_its_place, COUNT(mistakes))
{
    ck_assert_ptr_null(load_as(CONFIG_ALL, mistakes[_i][0]));
    assert_contains(str_of(err.message), "turnq.json: ");
    assert_contains(str_of(err.message), spell("%s", mistakes[_i][1]));
}

TEST(variables_expand_once_and_a_users_placeholders_are_kept_for_later)
{
    setenv("SIZE", "7", 1);
    setenv("BLANK", "", 1);
    setenv("ODD", "${secret.other}", 1);
    load("{'concurrency':'${SIZE}','namespace':'${BLANK:-spare}',"
         "'agents':{'default':{'system':'$${SIZE} $5 ${ODD}'}},"
         "'mcpServers':{'a':{'command':'x','env':{'K':'${secret.k}${SIZE}','O':'${ODD}'}}}}");
    ck_assert_int_eq(config->concurrency, 7);
    ck_assert_str_eq(config->namespace, "spare");
    ck_assert_str_eq(config->agents[0].system, "${SIZE} $5 ${secret.other}");
    ck_assert_str_eq(config->servers[0].env.items[0].value, "${secret.k}7");
    ck_assert_str_eq(config->servers[0].env.items[1].value, "$${secret.other}");
    ck_assert(config->uses_vault);
}

TEST(a_desktop_clients_block_works_as_it_is)
{
    load("{'mcpServers':{'off':{'disabled':true,'odd':1},"
         "'files':{'type':'stdio','command':'npx','args':['-y','files'],'env':{'PORT':80}},"
         "'web':{'type':'http','url':'http://localhost/mcp','headers':{'X-Key':'k'}}}}");
    ck_assert_uint_eq(config->server_count, 2);
    ck_assert_str_eq(config_server(config, "files")->args.items[1], "files");
    ck_assert_str_eq(config_server(config, "files")->env.items[0].value, "80");
    ck_assert_uint_eq(config->agents[0].sources.count, 2);
}

TEST(a_relative_path_is_beside_the_file)
{
    load("{'state_dir':'state'}");
    ck_assert_str_eq(config->state_dir, spell("%s/state", test_dir()));
}

TEST(a_command_needs_only_the_variables_of_its_scope)
{
    static const char text[] = "{'master_key':'${UNSET}','anthropic':{'api_key':'${UNSET}'}}";
    ck_assert_ptr_nonnull(load_as(CONFIG_QUEUE, text));
    ck_assert_ptr_null(load_as(CONFIG_VAULT, text));
}

TEST(an_export_needs_no_environment_and_lacks_what_was_taken_out)
{
    setenv("TURNQ_MASTER_KEY", repeated("1", 64), 1);
    setenv("ANTHROPIC_API_KEY", "dummy${odd}", 1);
    load("{'agents':{'default':{'require_approval':['refund']}}}");
    AUTO_BUF json = { 0 };
    config_export(config, &(struct pairs){ &(struct pair){ "master_key", NULL }, 1 }, &json);
    ck_assert(!str_contains(buf_str(&json), config->master_key));

    struct config *copy = config_parse(buf_str(&json), &err);
    ck_assert_msg(copy, "%s", err.message);
    ck_assert_ptr_null(copy->master_key);
    ck_assert_str_eq(copy->path, config->path);
    ck_assert_str_eq(copy->anthropic.headers.items[0].value, "dummy$${odd}");
    ck_assert_str_eq(copy->agents[0].approval_rules[0].tool, "refund");
    config_free(copy);
}
