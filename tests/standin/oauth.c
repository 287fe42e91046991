/* tests/standin/oauth.c: an authorization server whose codes and refresh tokens are good once, and
 * the check that a protected MCP server makes. The user always consents. */
#include "tests/standin/standin.h"

#include <event2/buffer.h>
#include <event2/keyvalq_struct.h>
#include <sodium.h>
#include <sys/queue.h>

static json *kept; /* Clients, codes, access and refresh tokens: each an object, by its text. */
static int serial;

static json *table(const char *name)
{
    kept = kept ? kept : json_object_new_object();
    return slot(kept, name, "{}");
}

static json *option(const char *name)
{
    return get(get(settings, "oauth"), name);
}

static json *books(void)
{
    return slot(ledger, "oauth", "{\"issued\":[],\"asked\":[]}");
}

static json *own_url(const struct request *request, const char *path)
{
    return temp(string("http://%s%s", header(request, "host"), path));
}

static json *read_form(const char *encoded)
{
    json *form = temp(json_object_new_object());
    struct evkeyvalq fields;
    struct evkeyval *field;
    evhttp_parse_query_str(encoded, &fields);
    TAILQ_FOREACH(field, &fields, next)
        put(form, field->key, string("%s", field->value));
    evhttp_clear_headers(&fields);
    return form;
}

/* Files a copy of `about` under a new name, which it gives. */
static json *issue(const char *kind, json *about)
{
    json *name = string("%s-%08d", kind, ++serial);
    put(table(kind), text(name), make("%s", dump(about)));
    push(get(books(), "issued"), name);
    return name;
}

static void publish(const struct request *request, json *document, json *changes)
{
    merge(document, changes);
    reply(request, flag(changes, "absent") ? 404 : 200, temp(document));
}

static void register_client(const struct request *request)
{
    json *client = request->body;
    add(books(), "registrations", 1);
    if (!is(get(client, "token_endpoint_auth_method"), "none"))
        put(client, "client_secret", string("registered secret %d", ++serial));
    put(client, "client_id", json_object_get(issue("client", client)));
    reply(request, 201, client);
}

static void authorize(const struct request *request)
{
    json *query = read_form(evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request->http)));
    json *registered = get(table("client"), text(get(query, "client_id")));
    const char *back = text(get(query, "redirect_uri"));
    push(get(books(), "asked"), json_object_get(query));
    if (!is(get(query, "response_type"), "code") || !get(query, "resource") ||
        !is(get(query, "code_challenge_method"), "S256") ||
        (registered && !(is(at(get(registered, "redirect_uris"), 0), back) &&
                         strcmp(text(get(registered, "scope")), text(get(query, "scope"))) == 0)))
        note_rejection("OAuth: a faulty authorization request");
    char *state = evhttp_uriencode(text(get(query, "state")), -1, 0);
    json *location = string("%s?state=%s&code=%s&iss=%s", back, state, text(issue("code", query)),
                            text(own_url(request, "")));
    free(state);
    set_headers(request, temp(make("{\"Location\":%s}", dump(temp(location)))));
    reply(request, 302, temp(make("{\"location\":%s}", dump(location))));
}

/* Moves what HTTP Basic holds into the form. */
static void read_basic(const struct request *request, json *form)
{
    const char *value = header(request, "authorization");
    char pair[500] = "";
    if (strncmp(value, "Basic ", 6) != 0 ||
        sodium_base642bin((void *)pair, sizeof pair - 1, value + 6, strlen(value + 6), NULL, NULL,
                          NULL, sodium_base64_VARIANT_ORIGINAL) != 0)
        return;
    char *secret = pair, *id = strsep(&secret, ":");
    merge(form, read_form(text(temp(string("client_id=%s&client_secret=%s", id, secret)))));
}

static bool verifies(json *verifier, json *challenge)
{
    unsigned char hash[crypto_hash_sha256_BYTES];
    char encoded[64];
    crypto_hash_sha256(hash, (const void *)text(verifier), strlen(text(verifier)));
    return is(challenge, sodium_bin2base64(encoded, sizeof encoded, hash, sizeof hash,
                                           sodium_base64_VARIANT_URLSAFE_NO_PADDING));
}

static bool agree(json *a, json *b, const char *key)
{
    return get(a, key) && is(get(a, key), text(get(b, key)));
}

/* What the user consented to, or NULL. */
static json *redeem(json *form)
{
    bool refresh = is(get(form, "grant_type"), "refresh_token");
    if (is(get(form, "grant_type"), "client_credentials"))
        return form;
    json *consent = refresh ? get(table("refresh"), text(get(form, "refresh_token")))
                            : get(table("code"), text(get(form, "code")));
    if (!consent)
        return NULL;
    if (flag(consent, "spent") || !agree(form, consent, "client_id") ||
        !agree(form, consent, "resource") ||
        !(refresh || (agree(form, consent, "redirect_uri") &&
                      verifies(get(form, "code_verifier"), get(consent, "code_challenge"))))) {
        note_rejection("OAuth: a code or refresh token was used twice, or wrongly");
        return NULL;
    }
    json *copy = temp(make("%s", dump(consent)));
    put(consent, "spent", json_object_new_boolean(!refresh || !flag(option("token"), "reuse")));
    return copy;
}

static json *grant_tokens(json *form)
{
    const char *id = text(get(form, "client_id"));
    json *secret =
        or_else(get(option("clients"), id), get(get(table("client"), id), "client_secret"));
    if (secret && !is(get(form, "client_secret"), text(secret)))
        return make("{\"error\":\"invalid_client\",\"error_description\":%s}",
                    dump(get(form, "client_secret")));
    json *consent = redeem(form);
    if (!consent)
        return make("{\"error\":\"invalid_grant\"}");
    json *tokens = make("{\"token_type\":\"Bearer\",\"expires_in\":3600,\"access_token\":%s}",
                        dump(issue("access", consent)));
    if (consent != form && !flag(option("token"), "reuse"))
        put(tokens, "refresh_token", json_object_get(issue("refresh", consent)));
    merge(tokens, get(option("token"), "reply"));
    return tokens;
}

static void serve_token(const struct request *request)
{
    const void *bytes = evbuffer_pullup(evhttp_request_get_input_buffer(request->http), -1);
    json *form = read_form(text(temp(string("%.*s", (int)request->size, (const char *)bytes))));
    json *deed = option("token"), *steps = temp(json_object_new_array());
    if (!flag(deed, "no_basic"))
        read_basic(request, form);
    add(books(), text(get(form, "grant_type")), 1);
    if (get(deed, "status")) {
        reply(request, number(deed, "status"), NULL);
        return;
    }
    json *answer = temp(grant_tokens(form));
    if (deed)
        push(steps, make("%s", dump(deed))); /* For its pauses. */
    push(steps, string("%s", dump(answer)));
    play(request, get(answer, "error") ? 400 : 200, "application/json", steps);
}

bool serve_oauth(const struct request *request, const char *path)
{
    static const char resources[] = "/.well-known/oauth-protected-resource";
    const char *self = text(own_url(request, ""));
    if (strncmp(path, resources, strlen(resources)) == 0) {
        publish(request,
                make("{\"resource\":\"%s%s\",\"authorization_servers\":[\"%s\"]}", self,
                     path + strlen(resources), self),
                option("resource"));
    } else if (strcmp(path, "/.well-known/oauth-authorization-server") == 0) {
        add(books(), "discoveries", 1);
        publish(request,
                make("{\"issuer\":\"%s\",\"authorization_endpoint\":\"%s/oauth/authorize\","
                     "\"token_endpoint\":\"%s/oauth/token\",\"registration_endpoint\":"
                     "\"%s/oauth/register\",\"code_challenge_methods_supported\":[\"S256\"],"
                     "\"authorization_response_iss_parameter_supported\":true}",
                     self, self, self, self),
                option("issuer"));
    } else if (strcmp(path, "/oauth/register") == 0) {
        register_client(request);
    } else if (strcmp(path, "/oauth/authorize") == 0) {
        authorize(request);
    } else if (strcmp(path, "/oauth/token") == 0) {
        serve_token(request);
    } else if (strncmp(path, "/oauth/forget/", 14) == 0) {
        put(kept, path + 14, json_object_new_object());
        reply(request, 200, NULL);
    } else {
        return false;
    }
    return true;
}

bool admit_bearer(const struct request *request)
{
    const char *value = header(request, "authorization");
    const char *needed = text(get(option("scopes"), text(get(request->body, "method"))));
    json *consent = strncmp(value, "Bearer ", 7) == 0 ? get(table("access"), value + 7) : NULL;
    if (consent && strstr(text(get(consent, "scope")), needed))
        return true;
    add(books(), "refusals", *value != '\0');
    json *challenge = string("Bearer error=\"%s\", scope=\"%s\"",
                             consent ? "insufficient_scope" : "invalid_token", needed);
    /* Another scheme comes first, as a gateway may have it. */
    set_headers(request, temp(make("{\"WWW-Authenticate\":\"Negotiate\"}")));
    set_headers(request, temp(make("{\"WWW-Authenticate\":%s}", dump(temp(challenge)))));
    reply(request, consent ? 403 : 401, NULL);
    return false;
}
