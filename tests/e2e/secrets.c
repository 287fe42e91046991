#include "tests/e2e/secrets.h"

#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>

#include "common/home.h"

void set_secret(const char *user, const char *name, const char *value)
{
    ck_assert_int_eq(turnq_with_input(value, "secret", "set", "--user", user, name).status, 0);
}

static bool holds(const redisReply *reply, const char *text)
{
    for (size_t i = 0; i < reply->elements; i++)
        if (holds(reply->element[i], text))
            return true;
    return reply->str && str_contains((struct str){ reply->str, reply->len }, text);
}

static const redisReply *contents_of(const char *key)
{
    static const char *const reads[][2] = {
        { "string", "GET %s" },       { "hash", "HGETALL %s" },     { "set", "SMEMBERS %s" },
        { "list", "LRANGE %s 0 -1" }, { "zset", "ZRANGE %s 0 -1" }, { "stream", "XRANGE %s - +" },
    };
    const redisReply *type = redis("TYPE %s", key);
    for (size_t i = 0; i < COUNT(reads); i++)
        if (strcmp(type->str, reads[i][0]) == 0)
            return redis(reads[i][1], key);
    ck_assert_str_eq(type->str, "none");
    return type;
}

const char *redis_key_with(const char *text)
{
    const redisReply *keys = redis("KEYS *");
    for (size_t i = 0; i < keys->elements; i++)
        if (holds(keys->element[i], text) || holds(contents_of(keys->element[i]->str), text))
            return keys->element[i]->str;
    return NULL;
}

void use_shell_server(const char *settings)
{
    AUTO_FREE char *program = must(realpath("tests/e2e/shell_server", NULL));
    reconfigure(fmt("{'mcpServers':{'main':{'url':null,'command':'%s'}}}", program));
    reconfigure(fmt("{'mcpServers':{'main':%s}}", settings));
}

struct str in_shell(const char *user, const char *command)
{
    const char *script = calls("{'call':'shell','input':{'run':'%s'}}", command);
    return result_text(run_turn(.user = user, .script = script), 0);
}

const char *home_of(const char *user)
{
    AUTO_FREE char *path = home_path(fmt("%s/state", test_dir()), (struct owner){ "", user });
    return fmt("%s", path);
}

bool skips_without(bool present, const char *what)
{
    if (!present)
        fprintf(stderr, "SKIPPED: %s needs %s\n", tcase_name(), what);
    return !present;
}

bool take_own_mounts(void)
{
    return unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
}
