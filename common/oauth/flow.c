#include "common/oauth/flow.h"

#include <sodium.h>
#include <stdio.h>

#include "common/store/secrets.h"

enum { SETTLE_POLL_MS = 20 };

struct settling {
    char *holder;
    struct timer timer;
    void (*settled)(void *arg);
    void *arg;
};

static LIST_HEAD(, oauth_flow) unseen_flows; /* Cancelled, and finishing all the same. */

static void run_next(void *arg)
{
    struct oauth_flow *flow = arg;
    flow->next(flow);
}

struct oauth_flow *flow_new(const struct config *config, store_done *done, void *arg)
{
    struct oauth_flow *flow = xcalloc(1, sizeof *flow);
    flow->config = config;
    flow->vault = &flow->own_vault;
    flow->done = done;
    flow->arg = arg;
    timer_init(&flow->timer, run_next, flow);
    return flow;
}

static void flow_free(struct oauth_flow *flow)
{
    if (!flow->done)
        LIST_REMOVE(flow, unseen);
    timer_free(&flow->timer);
    http_cancel(flow->http);
    redis_cancel(flow->call);
    vault_cancel(flow->write);
    vault_clear(&flow->own_vault);
    grant_clear(&flow->grant);
    redactor_clear(&flow->sent_secrets);
    struct buf *bufs[] = { &flow->result, &flow->sent,     &flow->reply,         &flow->view,
                           &flow->scopes, &flow->metadata, &flow->offered_scopes };
    for (size_t i = 0; i < COUNT(bufs); i++)
        buf_wipe(bufs[i]);
    char **texts[] = { &flow->challenge,  &flow->note, &flow->spent_token, &flow->state,
                       &flow->return_url, &flow->code, &flow->iss,         &flow->error };
    for (size_t i = 0; i < COUNT(texts); i++)
        grant_set(texts[i], NULL);
    for (size_t i = 0; i < COUNT(flow->candidates); i++)
        free(flow->candidates[i]);
    free(flow);
}

/* For what may outlast the caller's vault. Not sooner, since a rotation may bring that new keys. */
static void copy_vault(struct oauth_flow *flow)
{
    const struct vault *vault = flow->vault;
    if (vault == &flow->own_vault)
        return;
    AUTO(buf_wipe) struct buf keys = { 0 };
    keyring_put(&keys, NULL, vault->keys);
    flow->own_vault =
        (struct vault){ vault->store, xstrdup(vault->holder), keyring_read(buf_str(&keys)) };
    flow->vault = &flow->own_vault;
}

void oauth_cancel(struct oauth_flow *flow)
{
    if (flow && flow->must_finish) {
        copy_vault(flow);
        flow->done = NULL;
        LIST_INSERT_HEAD(&unseen_flows, flow, unseen);
    } else if (flow) {
        flow_free(flow);
    }
}

static void check_settled(void *arg)
{
    struct settling *settling = arg;
    struct oauth_flow *flow;
    LIST_FOREACH(flow, &unseen_flows, unseen) {
        if (strcmp(flow->vault->holder, settling->holder) == 0) {
            timer_set(&settling->timer, SETTLE_POLL_MS);
            return;
        }
    }
    settling->settled(settling->arg);
    timer_free(&settling->timer);
    free(settling->holder);
    free(settling);
}

void oauth_settle(struct owner owner, void (*settled)(void *arg), void *arg)
{
    struct settling *settling = xcalloc(1, sizeof *settling);
    *settling = (struct settling){ owner_name(owner), .settled = settled, .arg = arg };
    timer_init(&settling->timer, check_settled, settling);
    timer_set(&settling->timer, 0);
}

static void report(struct oauth_flow *flow)
{
    if (flow->done)
        flow->done(flow->arg, buf_str(&flow->result), *flow->err.code ? &flow->err : NULL);
    flow_free(flow);
}

void flow_end(struct oauth_flow *flow)
{
    if (!flow_has_claim(flow)) {
        flow_pause(flow, 0, report);
        return;
    }
    AUTO_FREE char *outcome = xprintf(OUTCOME "%s", flow->err.message);
    flow_swap(flow, flow->note, flow->claim, flow->leaves_outcome ? outcome : "", SIGN_IN_MS,
              report);
}

void flow_fail_with(struct oauth_flow *flow, const struct err *err)
{
    flow_step *next = flow->rescue ? flow->rescue : flow_end;
    flow->rescue = NULL;
    flow->err = *err;
    flow_pause(flow, 0, next);
}

void flow_fail(struct oauth_flow *flow, enum err_class cls, const char *code, const char *format,
               ...)
{
    struct err err;
    char rest[sizeof err.message];
    va_list args;
    va_start(args, format);
    vsnprintf(rest, sizeof rest, format, args);
    va_end(args);
    err_set(&err, cls, code, "MCP server \"%s\": %s", flow->server->name, rest);
    flow_fail_with(flow, &err);
}

void flow_pause(struct oauth_flow *flow, int64_t ms, flow_step *next)
{
    flow->next = next;
    timer_set(&flow->timer, ms);
}

static char *secret_name(const struct oauth_flow *flow)
{
    return xprintf("oauth:%s", flow->server->name);
}

static void on_view(void *arg, struct str view, const struct err *err)
{
    struct oauth_flow *flow = arg;
    flow->call = NULL;
    if (err && flow->next != report) { /* A claim that cannot be given up will lapse. */
        flow_fail_with(flow, err);
        return;
    }
    buf_set(&flow->view, view);
    flow->next(flow);
}

void flow_look(struct oauth_flow *flow, flow_step *next)
{
    AUTO_FREE char *secret = secret_name(flow);
    flow->next = next;
    flow->call =
        store_oauth_view(flow->vault->store, flow->vault->holder, secret, NULL, on_view, flow);
}

void flow_swap(struct oauth_flow *flow, const char *name, const char *old, const char *new,
               int64_t keep_ms, flow_step *next)
{
    AUTO_FREE char *secret = secret_name(flow);
    struct note_swap swap = { name, old, new, keep_ms };
    flow->next = next;
    flow->call =
        store_oauth_view(flow->vault->store, flow->vault->holder, secret, &swap, on_view, flow);
}

struct str flow_note(const struct oauth_flow *flow, const char *name)
{
    return json_get(json_get(buf_str(&flow->view), "notes"), name);
}

bool flow_has_claim(const struct oauth_flow *flow)
{
    return *flow->claim && json_is(flow_note(flow, flow->note), flow->claim);
}

char *flow_scope_note(const struct oauth_flow *flow)
{
    return xprintf("scope:%s", flow->server->name);
}

bool flow_open_grant(const struct oauth_flow *flow, struct grant *grant, struct err *err)
{
    AUTO_FREE char *name = secret_name(flow), *binding = grant_binding(flow->server);
    struct str sealed = json_get(buf_str(&flow->view), "sealed");
    grant_clear(grant);
    if (!json_present(sealed))
        return true;
    char *json =
        keyring_open(flow->vault->keys, flow->vault->holder, name, json_inside(sealed), err);
    if (!json)
        return false;
    if (json_is(json_get(str_of(json), "binding"), binding))
        grant_read(grant, str_of(json));
    sodium_free(json);
    return true;
}

static void on_saved(void *arg, struct str reply, const struct err *err)
{
    struct oauth_flow *flow = arg;
    flow->write = NULL;
    buf_set(&flow->reply, reply);
    if (err)
        flow_fail_with(flow, err);
    else
        flow->next(flow);
}

void flow_save(struct oauth_flow *flow, bool careful, flow_step *next)
{
    AUTO_FREE char *name = secret_name(flow);
    AUTO_FREE char *seen = json_strdup(json_get(buf_str(&flow->view), "sealed"));
    AUTO(buf_wipe) struct buf json = { 0 };
    grant_put(&json, &flow->grant);
    copy_vault(flow);
    flow->next = next;
    flow->write =
        vault_set(flow->vault, name, buf_str(&json), careful ? seen : NULL, on_saved, flow);
}
