#include "cmd/doctor.h"

#include <errno.h>
#include <libgen.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/confine.h"
#include "common/state.h"
#include "common/store/host.h"
#include "common/store/operator.h"
#include "common/store/secrets.h"
#include "common/vault/keyring.h"

/* A turn holds a connection to the model or to a tool; the rest is for Redis, logs and children. */
enum { FILES_A_TURN = 2, SPARE_FILES = 64, FULL_PERCENT = 90 };

void doctor_finds(struct doctor *doctor, enum verdict verdict, const char *subject,
                  const char *remedy, const char *format, ...)
{
    static const char *const words[] = { "ok", "warn", "fail" };
    static const enum tone tones[] = { GOOD, WARY, BAD };
    char detail[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(detail, sizeof detail, format, args);
    va_end(args);
    doctor->broken |= verdict == BROKEN;
    json_open(&doctor->findings, NULL, '{');
    json_put_string(&doctor->findings, "check", subject);
    json_put_string(&doctor->findings, "status", words[verdict]);
    json_put_string(&doctor->findings, "detail", detail);
    json_put_string(&doctor->findings, "remedy", verdict == SOUND ? NULL : remedy);
    json_close(&doctor->findings, '}');
    if (cli_flag(doctor->cli, "json"))
        return;
    say_in(stdout, tones[verdict], "%-4s", words[verdict]);
    say(stdout, "  %-16s %s\n", subject, detail);
    if (verdict != SOUND && remedy)
        say_in(stdout, STRONG, "%23s→ %s\n", "", remedy);
    fflush(stdout);
}

static void check_state_dir(struct doctor *doctor, const struct config *config)
{
    AUTO_FREE char *copy = xstrdup(config->state_dir);
    const char *path = copy;
    while (access(path, F_OK) != 0 && errno == ENOENT && strchr(copy + 1, '/'))
        path = dirname(copy);
    path = access(path, F_OK) == 0 || errno != ENOENT ? path : dirname(copy);
    bool usable = access(path, W_OK | X_OK) == 0;
    doctor_finds(doctor, usable ? SOUND : BROKEN, "state_dir",
                 "run as the user who owns it, or set state_dir or TURNQ_STATE_DIR", "%s%s",
                 config->state_dir, usable ? "" : phrase(": %s", strerror(errno)));
}

static void check_machine(struct doctor *doctor, const struct config *config)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    int64_t most = files.rlim_max > INT32_MAX ? INT32_MAX : (int64_t)files.rlim_max;
    int64_t needed = config->concurrency * FILES_A_TURN + SPARE_FILES;
    doctor_finds(
        doctor, most >= needed ? SOUND : DOUBTFUL, "descriptors",
        "raise the hard limit (LimitNOFILE under systemd, else ulimit -Hn), or lower concurrency",
        "%s allowed; a concurrency of %s may need %s", amount(most), amount(config->concurrency),
        amount(needed));
    doctor_finds(
        doctor, confine_is_available() ? SOUND : DOUBTFUL, "landlock",
        "use Linux 5.13 or later with landlock among its security modules, and let a "
        "container's seccomp profile pass the landlock calls",
        confine_is_available()
            ? "workers and stdio servers are kept from the config and state_dir"
            : "Landlock is missing: workers and stdio servers can read the config, the keys "
              "in state_dir and other users' folders");
}

static bool is_in_path(const char *program)
{
    AUTO_FREE char *folders = xstrdup(getenv("PATH"));
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));)
        if (access(phrase("%s/%s", folder, program), X_OK) == 0)
            return true;
    return false;
}

static void check_room(struct doctor *doctor, struct str redis, const char *subject,
                       const char *used_key, const char *most_key, const char *remedy)
{
    int64_t used = json_int(json_get(redis, used_key), 0),
            most = json_int(json_get(redis, most_key), 0);
    doctor_finds(doctor, most && used * 100 >= most * FULL_PERCENT ? DOUBTFUL : SOUND, subject,
                 remedy, "%s in use, %s", amount(used),
                 most ? phrase("of %s", amount(most)) : "with no limit");
}

static bool check_redis(struct doctor *doctor, struct cli *cli)
{
    struct err err;
    if (!(cli->place = store_locate(cli->config, &err))) {
        doctor_finds(doctor, BROKEN, "redis", NULL, "%s", err.message);
        return false;
    }
    store_inspect(cli_store(cli), AWAIT(cli));
    if (!store_await(&cli->reply)) {
        doctor_finds(
            doctor, BROKEN, "redis",
            "see that Redis runs, and check the address and password in redis or TURNQ_REDIS_URL",
            "%s", cli->reply.err.message);
        return false;
    }
    struct str redis = cli_reply(cli);
    if (!store_is_fit(redis, &err)) {
        doctor_finds(doctor, BROKEN, "redis", NULL, "%s", err.message);
        return false;
    }
    bool durable = json_true(json_get(redis, "durable"));
    doctor_finds(doctor, SOUND, "redis", NULL,
                 "%sversion %s; its policy, %s, evicts nothing of turnq's",
                 cli->config->redis ? "" : "private, ", shown(json_get(redis, "version"), 20),
                 shown(json_get(redis, "policy"), 20));
    doctor_finds(
        doctor, durable ? SOUND : DOUBTFUL, "durability",
        "set appendonly yes, and appendfsync always if no accepted turn may be lost", "%s; %s",
        durable ? "appendonly is on" : "appendonly is off, so a restart loses turns and chats",
        counted(json_int(json_get(redis, "replicas"), 0), "replica"));
    check_room(doctor, redis, "redis MiB", "memory_mib", "max_memory_mib",
               "raise maxmemory, or shorten turn_ttl_ms or chat_ttl_ms: a full Redis refuses jobs");
    check_room(doctor, redis, "redis clients", "clients", "max_clients",
               "raise maxclients, or set isolation to shared: each worker has a connection");
    return true;
}

static void check_master_key(struct doctor *doctor, struct cli *cli)
{
    struct err err;
    store_pinned_key(cli_store(cli), AWAIT(cli));
    AUTO_FREE char *pinned = store_await(&cli->reply) ? json_strdup(cli_reply(cli)) : NULL;
    if (!pinned || !*pinned)
        return;
    struct keyring *ring = keyring_load(cli->config, &err);
    bool fits = ring && keyring_has(ring, pinned);
    doctor_finds(
        doctor, fits ? SOUND : BROKEN, "master key",
        "give every host the same master_key or TURNQ_MASTER_KEY", "%s",
        !ring  ? err.message
        : fits ? "it is the one that this queue's secrets are sealed under"
               : phrase("this one is %s, but the queue's is %s", keyring_newest(ring), pinned));
    keyring_free(ring);
}

static void check_queue(struct doctor *doctor, struct cli *cli)
{
    store_stats(cli_store(cli), 0, AWAIT(cli));
    if (!store_await(&cli->reply)) {
        doctor_finds(doctor, BROKEN, "queue", "let turnq's Redis user load and call functions",
                     "%s", cli->reply.err.message);
        return;
    }
    int64_t hosts = (int64_t)json_count(json_get(cli_reply(cli), "hosts"));
    int64_t holds = (int64_t)json_count(json_get(cli_reply(cli), "holds"));
    doctor_finds(doctor, hosts && !holds ? SOUND : DOUBTFUL, "queue",
                 hosts ? "turnq status says what holds it" : "start one: turnq serve",
                 "namespace %s: %s, %s", cli->config->namespace, counted(hosts, "live host"),
                 counted(holds, "hold"));
    check_master_key(doctor, cli);
}

static void examine(struct doctor *doctor, struct cli *cli)
{
    struct err err;
    const struct config *config = cli->config = config_load(cli->config_path, CONFIG_ALL, &err);
    if (!config) {
        doctor_finds(doctor, BROKEN, "config", NULL, "%s", err.message);
        return;
    }
    doctor_finds(doctor, SOUND, "config", NULL, "%s: %s, %s, %s",
                 config->path ? config->path : "no file",
                 counted((int64_t)config->agent_count, "agent"),
                 counted((int64_t)config->server_count, "MCP server"),
                 counted((int64_t)config->app_tool_count, "app tool"));
    check_state_dir(doctor, config);
    check_machine(doctor, config);
    if (config->redis || state_redis_is_held(config)) {
        if (check_redis(doctor, cli))
            check_queue(doctor, cli);
    } else {
        bool installed = is_in_path("redis-server");
        doctor_finds(doctor, installed ? SOUND : BROKEN, "redis",
                     "install Redis 7 or later, or name one in TURNQ_REDIS_URL",
                     "none is configured, %s",
                     installed ? "so turnq serve will start a private one"
                               : "and there is no redis-server in PATH");
    }
    doctor_call_peers(doctor);
}

static int run(struct cli *cli)
{
    struct doctor doctor = { .cli = cli };
    json_open(&doctor.findings, NULL, '[');
    examine(&doctor, cli);
    json_close(&doctor.findings, ']');
    if (cli_flag(cli, "json"))
        say_json(buf_str(&doctor.findings));
    buf_free(&doctor.findings);
    return !cli->config ? EXIT_USAGE : doctor.broken ? EXIT_FAILED : EXIT_DONE;
}

COMMAND(doctor) = {
    .name = "doctor",
    .group = GROUP_RUN,
    .operands = "",
    .summary = "check the config, Redis, the model and each MCP server",
    .details = "Run it as the user who runs serve, in the same environment. It starts one short "
               "model call for each agent and lists each server's tools; it calls no tool. It says "
               "how to mend what it finds, and fails only for what would stop turns.",
    .examples = "doctor\ndoctor --user ada@example.com",
    .without_config = true,
    .options = {
        { "user", "USER", "use this user's secrets and sign-ins" },
        OPTION_TENANT,
        OPTION_JSON,
    },
    .run = run,
};
