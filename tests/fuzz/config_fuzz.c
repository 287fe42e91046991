#include "common/config/config.h"
#include "tests/fuzz/fuzz.h"

/* What the dispatcher accepts, its children must accept too. */
static void fuzz(struct str input)
{
    struct err err = { 0 };
    struct config *config = config_parse(input, &err);
    REQUIRE(config || err_is(&err, "config"));
    if (!config)
        return;
    AUTO_BUF json = { 0 };
    config_export(config, &(struct pairs){ 0 }, &json);
    struct config *copy = config_parse(buf_str(&json), &err);
    REQUIRE(copy && copy->server_count == config->server_count);
    config_free(copy);
    config_free(config);
}
