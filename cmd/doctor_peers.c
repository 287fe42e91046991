#include "cmd/doctor.h"
#include "cmd/survey.h"
#include "common/home.h"
#include "common/http.h"
#include "common/loop.h"
#include "workers/claude/claude.h"
#include "workers/mcp/mcp.h"
#include "workers/tools/policy.h"

#define NOBODY "turnq-doctor@example.com" /* Who asks when no --user is given. */
#define NAME_A_USER "it takes a user's or a tenant's own credentials: give --user or --tenant"

enum { MODEL_PATIENCE_MS = 30000 };

struct probe {
    struct claude_call *call;
    struct err err;
    bool answered;
};

/* A reply that has begun proves the key, the model and the params. The rest would only cost. */
static void on_reply_begun(void *arg, UNUSED const struct usage *usage)
{
    ((struct probe *)arg)->answered = true;
    loop_stop();
}

static void on_delta(UNUSED void *arg, UNUSED bool thinking, UNUSED struct str text)
{
}

static void on_tool_coming(UNUSED void *arg, UNUSED const char *name)
{
}

static void on_reply(void *arg, const struct claude_reply *reply)
{
    struct probe *probe = arg;
    probe->call = NULL;
    probe->err = reply->err;
    probe->answered |= reply->stop != STOP_FAILED;
    loop_stop();
}

static void on_silence(void *arg)
{
    err_set(&((struct probe *)arg)->err, ERR_TRANSIENT, "timeout", "no reply began within 30 s");
    loop_stop();
}

static void check_model(struct doctor *doctor, const struct survey *survey, bool has_user)
{
    static const struct claude_handler handler = { on_reply_begun, on_delta, on_tool_coming,
                                                   on_reply };
    const struct anthropic_config *anthropic = &survey->config->anthropic;
    const struct claude_request request = {
        .agent = survey->agent,
        .messages = str_of("{\"role\":\"user\",\"content\":\"Reply with the word OK.\"}"),
    };
    AUTO_FREE char *subject = xprintf("agent %s", survey->agent->name);
    if (anthropic->headers.count == 0) {
        doctor_finds(doctor, BROKEN, subject,
                     "set ANTHROPIC_API_KEY, or anthropic.api_key in the config",
                     "there is no API key");
        return;
    }
    struct probe probe = { 0 };
    struct timer patience;
    int64_t started = now_ms();
    timer_init(&patience, on_silence, &probe);
    timer_set(&patience, MODEL_PATIENCE_MS);
    probe.call = claude_start(survey->config, survey->credentials, &request, &handler, &probe);
    loop_run();
    claude_cancel(probe.call);
    timer_free(&patience);
    bool excused = !has_user && err_is(&probe.err, "missing_secret");
    if (probe.answered)
        doctor_finds(doctor, SOUND, subject, NULL, "%s took the key and began to answer in %s",
                     survey->agent->model, duration(now_ms() - started));
    else
        doctor_finds(
            doctor, excused ? DOUBTFUL : BROKEN, subject,
            excused ? NAME_A_USER
            : probe.err.cls == ERR_TRANSIENT
                ? "check anthropic.base_url, the network and any proxy; it may also pass by itself"
                : "check anthropic.api_key, and the agent's model, params and betas",
            "%s: %s: %s", survey->agent->model, probe.err.code, probe.err.message);
}

static void check_source(struct doctor *doctor, struct survey *survey, size_t index, bool has_user)
{
    static const char *const eras[] = { "", "legacy era, ", "modern era, " };
    const char *name = survey->agent->sources.items[index];
    const struct server_config *server = config_server(survey->config, name);
    AUTO_FREE char *subject = xprintf("%s%s", server ? "mcp " : "", name);
    int64_t started = now_ms();
    if (survey_source(survey, index)) {
        enum mcp_era era = !server ? ERA_AUTO : server->era ? server->era : mcp_era_known(server);
        doctor_finds(doctor, survey->tools ? SOUND : DOUBTFUL, subject, NULL, "%s%s, listed in %s",
                     eras[era], counted((int64_t)survey->tools, "tool"),
                     duration(now_ms() - started));
    } else if (err_is(&survey->err, "missing_secret") || err_is(&survey->err, "sign_in_required")) {
        doctor_finds(doctor, DOUBTFUL, subject,
                     !has_user ? NAME_A_USER
                     : err_is(&survey->err, "missing_secret")
                         ? "give the user that secret: turnq secret set"
                         : "sign the user in: turnq connect",
                     "%s", survey->err.message);
    } else {
        doctor_finds(doctor, BROKEN, subject,
                     phrase("check %s%s in the config, and that the server works%s",
                            server ? "mcpServers." : "", name,
                            has_user ? "" : "; if it takes only users that it knows, give --user"),
                     "%s", survey->err.message);
    }
    JSON_EACH(warning, buf_str(&survey->warnings))
        doctor_finds(doctor, DOUBTFUL, subject, NULL, "%s",
                     shown(json_get(warning.value, "message"), 600));
}

static bool has_tool(const struct catalog *catalog, const char *pattern)
{
    JSON_EACH(listed, catalog_tools(catalog)) {
        AUTO_BUF name = { 0 };
        json_decode(&name, json_get(listed.value, "name"));
        if (tool_fits(catalog_find(catalog, name.p), pattern))
            return true;
    }
    return false;
}

/* A misspelt rule lets its tool run unasked, and nothing else would say so. */
static void check_rules(struct doctor *doctor, const struct survey *survey)
{
    const struct agent_config *agent = survey->agent;
    for (size_t i = 0; i < agent->sources.count; i++)
        if (catalog_is_missing(survey->catalog, i))
            return;
    for (size_t i = 0; !agent->inherits_rules && i < agent->approval_rule_count; i++) {
        const char *pattern = agent->approval_rules[i].tool;
        if (pattern && !has_tool(survey->catalog, pattern))
            doctor_finds(doctor, DOUBTFUL, phrase("approvals %s", agent->name),
                         "check its spelling against turnq tools",
                         "require_approval: \"%s\" fits none of the agent's tools", pattern);
    }
}

/* Two tools of one name fail only the agent that has both, so each set of sources is listed. */
static bool repeats_sources(const struct config *config, const struct agent_config *agent)
{
    for (const struct agent_config *other = config->agents; other < agent; other++) {
        bool same = other->sources.count == agent->sources.count;
        for (size_t i = 0; same && i < agent->sources.count; i++)
            same = strcmp(other->sources.items[i], agent->sources.items[i]) == 0;
        if (same)
            return true;
    }
    return false;
}

void doctor_call_peers(struct doctor *doctor)
{
    struct cli *cli = doctor->cli;
    const struct config *config = cli->config;
    const char *user = cli_value(cli, "user"), *tenant = cli_value(cli, "tenant");
    struct owner owner = { tenant ? tenant : "", user ? user : NOBODY };
    struct err err;
    if (!http_setup(config->ca_file, config->timeouts.connect_ms, &err)) {
        doctor_finds(doctor, BROKEN, "tls", "install the system's CA certificates, or mend ca_file",
                     "%s", err.message);
        return;
    }
    if (config->uses_vault && (doctor->broken || !cli->store)) {
        doctor_finds(doctor, DOUBTFUL, "model and tools",
                     "mend what failed, start turnq serve, and ask again",
                     "not checked, since their secrets are in Redis");
        return;
    }
    for (const struct agent_config *agent = config->agents;
         agent < config->agents + config->agent_count; agent++) {
        struct survey survey;
        survey_begin(&survey, cli, agent, owner);
        check_model(doctor, &survey, user);
        bool lists = agent->approval_rule_count || !repeats_sources(config, agent);
        for (size_t i = 0; lists && i < agent->sources.count; i++)
            check_source(doctor, &survey, i, user);
        check_rules(doctor, &survey);
        survey_end(&survey);
    }
    char folder[HOME_NAME_SIZE];
    home_name(folder, owner);
    if (!user)
        home_remove(config->state_dir, folder);
}
