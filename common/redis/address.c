#include "common/redis/address.h"

#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <openssl/err.h>
#include <sys/queue.h>
#include <sys/un.h>

static bool refuse(struct err *err, const char *cause)
{
    return err_set(err, ERR_FATAL, "config", "redis: %s", cause);
}

static char *decode(const char *text)
{
    return text && *text ? must(evhttp_uridecode(text, 0, NULL)) : NULL;
}

static bool is_number(const char *text)
{
    return *text && strlen(text) < 6 && text[strspn(text, "0123456789")] == '\0';
}

bool redis_node_parse(struct str text, int default_port, struct redis_node *node)
{
    AUTO_FREE char *copy = str_dup(text);
    char *host = copy, *colon = strrchr(copy, ':');
    node->port = default_port;
    if (colon && !strchr(colon, ']')) {
        *colon = '\0';
        node->port = is_number(colon + 1) ? (int)strtol(colon + 1, NULL, 10) : 0;
    }
    size_t length = strlen(host);
    bool bracketed = length > 2 && host[0] == '[' && host[length - 1] == ']';
    node->host = str_dup(bracketed ? (struct str){ host + 1, length - 2 } : str_of(host));
    return node->port > 0 && node->port < 65536 && !strpbrk(node->host, "[] \t\r\n");
}

static bool read_nodes(struct redis_address *address, char *list, int default_port, struct err *err)
{
    for (char *text; (text = strsep(&list, ","));) {
        struct redis_node *node = ARRAY_PUSH(address->nodes, address->node_count);
        if (!redis_node_parse(str_of(text), default_port, node) || !*node->host ||
            (strchr(node->host, ':') && *text != '['))
            return refuse(err, "expected HOST, HOST:PORT or [IPV6]:PORT; percent-encode any / ? @ "
                               "in a password");
    }
    return true;
}

static bool load_tls(struct redis_address *address, const struct evkeyvalq *query,
                     const char *ca_file, struct err *err)
{
    const char *own_roots = evhttp_find_header(query, "ca_file");
    const char *roots = own_roots ? own_roots : ca_file;
    const char *cert = evhttp_find_header(query, "cert_file");
    const char *key = evhttp_find_header(query, "key_file");
    SSL_CTX *tls = address->tls = must(SSL_CTX_new(TLS_client_method()));
    SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
    SSL_CTX_set_default_passwd_cb_userdata(tls, ""); /* Else an encrypted key would prompt. */
    if (key && !cert)
        return refuse(err, "key_file needs a cert_file");
    if (!(roots ? SSL_CTX_load_verify_file(tls, roots) : SSL_CTX_set_default_verify_paths(tls)))
        return refuse(err, "cannot read PEM certificates from ca_file");
    if (cert && !(SSL_CTX_use_certificate_chain_file(tls, cert) &&
                  SSL_CTX_use_PrivateKey_file(tls, key ? key : cert, SSL_FILETYPE_PEM)))
        return refuse(err, "cannot read a PEM certificate and its key from cert_file and key_file");
    return true;
}

static char **slot_for(struct redis_address *address, const char *option)
{
    return !strcmp(option, "db")                  ? &address->database
           : !strcmp(option, "sentinel_user")     ? &address->sentinel_user
           : !strcmp(option, "sentinel_password") ? &address->sentinel_password
                                                  : NULL;
}

static bool read_query(struct redis_address *address, const struct evkeyvalq *query, bool tls,
                       struct err *err)
{
    struct evkeyval *option;
    TAILQ_FOREACH(option, query, next) {
        char **slot = slot_for(address, option->key);
        bool for_tls = !strcmp(option->key, "ca_file") || !strcmp(option->key, "cert_file") ||
                       !strcmp(option->key, "key_file");
        if (!slot && !(tls && for_tls))
            return err_set(err, ERR_FATAL, "config", "redis: this URL takes no option \"%s\"",
                           option->key);
        if (slot && !*slot)
            *slot = xstrdup(option->value);
    }
    return true;
}

/* `rest` is what follows the scheme, less the query: [USER:PASSWORD@]HOSTS[/PATH] */
static bool read_location(struct redis_address *address, const char *scheme, char *rest,
                          struct err *err)
{
    char *hosts = strsep(&rest, "/"), *at = strrchr(hosts, '@');
    if (at) {
        *at = '\0';
        char *colon = strchr(hosts, ':');
        address->password = decode(colon ? colon + 1 : hosts);
        address->user = colon ? decode(strsep(&hosts, ":")) : NULL;
        hosts = at + 1;
    }
    if (strcmp(scheme, "unix") == 0) {
        AUTO_FREE char *path = decode(rest);
        if (*hosts || !path)
            return refuse(err, "expected unix:///absolute/path");
        ARRAY_PUSH(address->nodes, address->node_count)->host = xprintf("/%s", path);
        return strlen(path) + 1 < sizeof((struct sockaddr_un *)0)->sun_path ||
               refuse(err, "a socket's path may have 107 bytes; choose a shorter one or state_dir");
    }
    bool sentinel = strstr(scheme, "+sentinel");
    if (sentinel && !(address->primary = decode(strsep(&rest, "/"))))
        return refuse(err, "expected redis+sentinel://HOST:PORT,HOST:PORT/PRIMARY");
    address->database = decode(rest);
    return read_nodes(address, hosts, sentinel ? 26379 : 6379, err);
}

static bool read_url(struct redis_address *address, char *url, const char *ca_file, struct err *err)
{
    static const char *const schemes[] = { "redis", "rediss", "redis+sentinel", "rediss+sentinel",
                                           "unix" };
    const char *scheme = strsep(&url, ":");
    bool known = false, tls = str_starts(str_of(scheme), "rediss");
    for (size_t i = 0; i < COUNT(schemes); i++)
        known |= strcmp(scheme, schemes[i]) == 0;
    if (!known || !str_starts(str_of(url), "//"))
        return refuse(err, "must start with redis://, rediss://, redis+sentinel:// or unix://");
    if (strstr(url, "%00"))
        return refuse(err, "a URL cannot hold %00");
    if (!read_location(address, scheme, strsep(&url, "?") + 2, err))
        return false;
    if (url && strchr(url, '@')) /* What passed for an option is likely part of a password. */
        return refuse(err, "percent-encode any ? in a password, and any @ in an option");
    struct evkeyvalq query;
    if (evhttp_parse_query_str(url ? url : "", &query) != 0)
        return refuse(err, "expected NAME=VALUE pairs after the ?");
    bool good =
        read_query(address, &query, tls, err) && (!tls || load_tls(address, &query, ca_file, err));
    evhttp_clear_headers(&query);
    ERR_clear_error();
    if (good && address->database && !is_number(address->database))
        return refuse(err, "the database must be a number");
    return good;
}

struct redis_address *redis_address_parse(const char *url, const char *ca_file, struct err *err)
{
    struct redis_address *address = xcalloc(1, sizeof *address);
    AUTO_FREE char *copy = xstrdup(url);
    if (read_url(address, copy, ca_file, err))
        return address;
    redis_address_free(address);
    return NULL;
}

void redis_address_free(struct redis_address *address)
{
    if (!address)
        return;
    for (size_t i = 0; i < address->node_count; i++)
        free(address->nodes[i].host);
    free(address->nodes);
    free(address->primary);
    free(address->user);
    free(address->password);
    free(address->database);
    free(address->sentinel_user);
    free(address->sentinel_password);
    SSL_CTX_free(address->tls);
    free(address);
}
