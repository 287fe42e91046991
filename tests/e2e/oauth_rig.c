#include "tests/e2e/oauth_rig.h"

#define PUBLIC_URL "https://turnq.example.com"

void stage_oauth(const char *auth, const char *config)
{
    stage_http(.config = "{'public_url':'" PUBLIC_URL "',"
                         "'mcpServers':{'main':{'auth':{'type':'oauth'}}}}",
               .standin = "{'servers':{'main':{'oauth':true}}}", .idle = true);
    reconfigure(fmt("{'mcpServers':{'main':{'auth':%s}}}", auth ? auth : "{}"));
    reconfigure(config ? config : "{}");
    use_api_of(start_serve());
}

void issuer_set(const char *settings)
{
    standin_set(fmt("{'oauth':%s}", settings));
}

void issuer_forgets(const char *kind)
{
    ck_assert_int_eq(http(fmt("%s/oauth/forget/%s", standin_url(), kind), NULL, "").status, 200);
}

const char *consent(struct str link)
{
    struct str location = text_at(http(keep(link).p, NULL, NULL).body, "location");
    assert_starts(location, PUBLIC_URL "/v1/oauth/callback?");
    return location.p + strlen(PUBLIC_URL);
}

const char *new_callback(void)
{
    struct api_reply link = call_api("POST", CONNECT_ADA);
    assert_status(link, 200);
    return consent(text_at(link.body, "url"));
}

struct api_reply visit(const char *callback)
{
    return call_api("GET", callback, .token = "");
}

void sign_in(void)
{
    assert_status(visit(new_callback()), 200);
}

struct str call_write(void)
{
    const char *script = calls("{'call':'write','input':{'text':'Written'}}");
    return result_text(run_turn(.chat = "c", .script = script), 0);
}

void assert_sign_in_required(struct str turn)
{
    struct str warning = await_event(text_at(turn, "id").p, "warning");
    assert_text(text_at(warning, "code"), "sign_in_required");
    assert_text(text_at(warning, "class"), "fatal");
    assert_text(text_at(warning, "server"), "main");
}
