#include "workers/mcp/failure.h"

#include <stdio.h>

#include "workers/mcp/transport.h"

PRINTF(5, 0)
static void describe(struct err *err, const struct server_config *server, enum err_class cls,
                     const char *code, const char *format, va_list args)
{
    char rest[sizeof err->message]; /* err_set() cuts earlier than this does, on a character. */
    vsnprintf(rest, sizeof rest, format, args);
    err_set(err, cls, code, "MCP server \"%s\" %s", server->name, rest);
}

bool mcp_fail(struct err *err, const struct server_config *server, enum err_class cls,
              const char *code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    describe(err, server, cls, code, format, args);
    va_end(args);
    return false;
}

void mcp_warn(struct buf *warnings, const struct server_config *server, const char *code,
              const char *format, ...)
{
    struct err warning;
    va_list args;
    va_start(args, format);
    describe(&warning, server, ERR_PERMANENT, code, format, args);
    va_end(args);
    json_open(warnings, NULL, '{');
    json_put_string(warnings, "code", warning.code);
    json_put_string(warnings, "message", warning.message);
    json_close(warnings, '}');
}

void mcp_fail_too_large(struct err *err, const struct server_config *server, enum mcp_method method)
{
    mcp_fail(err, server, ERR_PERMANENT, "result_too_large", "%s too large to read (over %d MiB)",
             method == MCP_CALL ? "ran the call, but its result was" : "sent a reply that was",
             MCP_MAX_REPLY_BYTES >> 20);
}

struct meaning {
    enum err_class cls;
    const char *code, *words;
};

static struct meaning meaning_of(enum mcp_method method, long status, int64_t code)
{
    if (status == 401 || status == 403)
        return (struct meaning){ ERR_FATAL, "unauthorized", "refused the credentials" };
    if (status == 429)
        return (struct meaning){ ERR_TRANSIENT, "rate_limited", "is limiting requests" };
    if (status >= 500 || status == 408 || status == 499)
        return (struct meaning){ ERR_TRANSIENT, "unavailable", "is unavailable" };
    /* A key check in a server's middleware comes out this way, and not as a 401. */
    if (method == MCP_INITIALIZE && code == RPC_INVALID_PARAMS)
        return (struct meaning){ ERR_FATAL, "unauthorized",
                                 "refused to open a session, most likely because its API key is "
                                 "wrong; check the key and the user" };
    if (method == MCP_CALL && (code == RPC_INVALID_PARAMS || status == 413))
        return (struct meaning){ ERR_PERMANENT, "invalid_arguments", "refused the call" };
    if (code == RPC_UNSUPPORTED_VERSION)
        return (struct meaning){ ERR_PERMANENT, "protocol_error",
                                 "does not speak the protocol version that was offered" };
    enum err_class cls = code == RPC_INTERNAL_ERROR ? ERR_TRANSIENT : ERR_PERMANENT;
    if (method == MCP_CALL && status == 0)
        return (struct meaning){ cls, "tool_error", "reported an error" };
    if (code == 0 && (status == 404 || status == 405))
        return (struct meaning){ cls, "unavailable",
                                 "has no Streamable HTTP endpoint at its url; check the config" };
    return (struct meaning){ cls, "protocol_error", "refused the request" };
}

void mcp_explain(struct err *err, const struct server_config *server, enum mcp_method method,
                 long status, struct str error)
{
    int64_t code = json_int(json_get(error, "code"), 0);
    AUTO_BUF detail = { 0 };
    if (status)
        buf_addf(&detail, " (HTTP %ld)", status);
    else if (code)
        buf_addf(&detail, " (%lld)", (long long)code);
    struct str text = json_kind(error) == JSON_STRING ? error : json_get(error, "message");
    if (json_kind(text) == JSON_STRING) {
        buf_adds(&detail, ": ");
        json_decode(&detail, text);
    }
    struct meaning meaning = meaning_of(method, status, code);
    mcp_fail(err, server, meaning.cls, meaning.code, "%s%.*s", meaning.words,
             STR_ARG(buf_str(&detail)));
}
