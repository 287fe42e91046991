/* tests/e2e/cli_example_test.c: the example config in deploy/. */
#include "common/config/config.h"
#include "tests/e2e/stage.h"

TEST(the_example_config_needs_no_variable)
{
    struct err err;
    struct config *config = config_load("deploy/turnq.json", CONFIG_ALL, &err);
    ck_assert_msg(config, "%s", err.message);
    ck_assert(!config->redis && config->server_count == 0 && config->agent_count == 1);
    config_free(config);
}

TEST(every_setting_that_the_example_suggests_is_valid)
{
    AUTO_FREE char *path = realpath("deploy/turnq.json", NULL);
    char *text = (char *)read_file(must(path)).p;
    for (char *at = text; (at = strstr(at, " // ")); at++)
        at[1] = at[2] = ' ';
    setenv("REDIS_PASSWORD", "p", 1);
    setenv("CAYLEX_API_KEY", "k", 1);
    struct err err;
    struct config *config = config_load(write_file("all.json", text), CONFIG_ALL, &err);
    ck_assert_msg(config, "%s", err.message);
    ck_assert(config->redis && config->server_count == 3 && config->app_tool_count == 1);
    ck_assert_uint_eq(config->agents[0].approval_rule_count, 2);
    config_free(config);
}
