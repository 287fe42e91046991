/* workers/api/secrets.c: setting and removing secrets. No route reads one back. */
#include "common/vault/vault.h"
#include "workers/api/route.h"

struct setting {
    struct request *request;
    struct vault vault;
};

static bool read_value(const struct request *request, struct buf *value, struct err *err)
{
    const char *type = request_header(request, "Content-Type");
    struct str body = str_trim(request->body);
    bool called_json = type && strcasestr(type, "application/json");
    bool wrapped = json_check(body, NULL) && json_kind(json_get(body, "value")) == JSON_STRING &&
                   json_count(body) == 1;
    /* curl -d and fetch() do not call JSON by its name; the wrapper would become the secret. */
    if (wrapped != called_json)
        return err_set(err, ERR_PERMANENT, "invalid_secret",
                       "send {\"value\":\"...\"} with Content-Type: application/json, "
                       "or the value alone as text/plain");
    if (wrapped)
        json_decode(value, json_get(body, "value"));
    else
        buf_add(value, body);
    return true;
}

static void on_set(void *arg, UNUSED struct str json, const struct err *err)
{
    struct setting *setting = arg;
    if (err)
        reply_err(setting->request, err);
    else
        reply_empty(setting->request, 204);
    vault_clear(&setting->vault);
    free(setting);
}

/* The master key is read each time, since `secret rotate` rewrites its file. */
static void put_secret(struct request *request, struct owner owner)
{
    AUTO(buf_wipe) struct buf given = { 0 };
    struct err err;
    const char *name = request->params[1];
    bool readable = read_value(request, &given, &err);
    struct str value = str_trim(buf_str(&given));
    struct keyring *master =
        readable && vault_check(name, value, &err) ? keyring_load(api.config, &err) : NULL;
    if (!master) {
        reply_err(request, &err);
        return;
    }
    struct setting *setting = xcalloc(1, sizeof *setting);
    setting->request = request;
    vault_init(&setting->vault, api.store, master, owner);
    keyring_free(master);
    vault_set(&setting->vault, name, value, NULL, on_set, setting);
}

static void on_removed(void *request, struct str json, const struct err *err)
{
    if (err)
        reply_err(request, err);
    else if (json_true(json_get(json, "removed")))
        reply_empty(request, 204);
    else
        reply_error(request, 404, "not_found", "there is no such secret");
}

static void delete_secret(struct request *request, struct owner owner)
{
    AUTO_FREE char *holder = owner_name(owner);
    store_remove_secret(api.store, holder, request->params[1], on_removed, request);
}

static void put_users(struct request *request)
{
    put_secret(request, request_owner(request));
}

static void delete_users(struct request *request)
{
    delete_secret(request, request_owner(request));
}

static void put_tenants(struct request *request)
{
    put_secret(request, (struct owner){ request->params[0], NULL });
}

static void delete_tenants(struct request *request)
{
    delete_secret(request, (struct owner){ request->params[0], NULL });
}

ROUTE("PUT", "/v1/users/{user}/secrets/{name}", put_users, .query = "tenant");
ROUTE("DELETE", "/v1/users/{user}/secrets/{name}", delete_users, .query = "tenant");
ROUTE("PUT", "/v1/tenants/{tenant}/secrets/{name}", put_tenants, .query = "");
ROUTE("DELETE", "/v1/tenants/{tenant}/secrets/{name}", delete_tenants, .query = "");
