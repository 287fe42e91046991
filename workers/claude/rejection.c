/* workers/claude/rejection.c: the error's code decides, then its type or status. Wording changes
 * without notice, so it is read only where the API gives nothing else. */
#include "workers/claude/rejection.h"

#include <ctype.h>

#include "common/json.h"

struct meaning {
    long status;
    const char *type;
    enum err_class cls;
    const char *code, *text;
};

static const struct meaning MEANINGS[] = {
    { 400, "invalid_request_error", ERR_PERMANENT, "invalid_request",
      "Claude's API rejected the request" },
    { 401, "authentication_error", ERR_FATAL, "authentication",
      "Claude's API refused the key; set a valid one as ANTHROPIC_API_KEY or anthropic.api_key" },
    { 402, "billing_error", ERR_FATAL, "billing",
      "Claude's API needs payment; check the account's billing in the Claude Console" },
    { 403, "permission_error", ERR_FATAL, "permission",
      "Claude's API does not let this key do that; check its workspace and its access to the "
      "model in the Claude Console" },
    { 404, "not_found_error", ERR_FATAL, "model_not_found",
      "Claude's API has no such model or address; check the agent's model and anthropic.base_url" },
    { 408, NULL, ERR_TRANSIENT, "timeout", "Claude's API timed out" },
    { 409, "conflict_error", ERR_TRANSIENT, "api_error", "Claude's API reported a conflict" },
    { 413, "request_too_large", ERR_PERMANENT, "prompt_too_long",
      "the conversation is too large for Claude" },
    { 429, "rate_limit_error", ERR_TRANSIENT, "rate_limited",
      "Claude's API is limiting this key's rate" },
    { 500, "api_error", ERR_TRANSIENT, "api_error", "Claude's API failed" },
    { 504, "timeout_error", ERR_TRANSIENT, "timeout", "Claude's API timed out" },
    { 529, "overloaded_error", ERR_TRANSIENT, "overloaded", "Claude's API is overloaded" },
};

static const struct meaning SPEND_LIMIT = {
    .cls = ERR_FATAL,
    .code = "spend_limit",
    .text = "the account has reached a spend limit; raise it in the Claude Console",
};

static const struct meaning REDIRECTED = {
    .cls = ERR_FATAL,
    .code = "api_error",
    .text = "the request was redirected; set anthropic.base_url to the API's own address",
};

static const struct meaning *of_status(long status)
{
    for (size_t i = 0; i < COUNT(MEANINGS); i++)
        if (MEANINGS[i].status == status)
            return &MEANINGS[i];
    if (status / 100 == 3)
        return &REDIRECTED;
    return of_status(status / 100 == 4 ? 400 : 500);
}

/* The status is surer, but an error event has none and a timeout is sometimes sent as a 500. */
static const struct meaning *of_error(long status, struct str type)
{
    for (size_t i = 0; i < COUNT(MEANINGS); i++)
        if (MEANINGS[i].type && json_is(type, MEANINGS[i].type) &&
            (status == 0 || (status >= 500 && MEANINGS[i].status >= 500)))
            return &MEANINGS[i];
    return of_status(status);
}

/* Does it open with a field's path, as in "messages.3.content.0: ..."? The rest of such a message
 * may quote the conversation. */
static bool names_a_field(const char *message)
{
    size_t length = strcspn(message, ": ");
    return islower((unsigned char)message[0]) && message[length] == ':';
}

static bool is_too_long(const char *message, struct str code)
{
    static const char *const signs[] = { "prompt is too long", "exceed context limit",
                                         "too much media", "too many images" };
    for (size_t i = 0; i < COUNT(signs); i++)
        if (!names_a_field(message) && strcasestr(message, signs[i]))
            return true;
    return strstr(message, "for many-image requests") ||
           json_is(code, "request_json_values_limit_exceeded");
}

/* From "prompt is too long: 210000 tokens > 200000 maximum". */
static double share_that_fits(const char *message)
{
    const char *colon = strchr(message, ':'), *sign = strchr(message, '>');
    if (!colon || !sign || !strstr(message, "tokens >"))
        return 0;
    double had = strtod(colon + 1, NULL), most = strtod(sign + 1, NULL);
    return most > 0 && had > most ? most / had : 0;
}

static bool take_index(const char *path, const char *array, size_t *index)
{
    size_t length = strlen(array);
    if (strncmp(path, array, length) != 0 || (path[length] != '.' && path[length] != '[') ||
        !isdigit((unsigned char)path[length + 1]))
        return false;
    *index = strtoul(path + length + 1, NULL, 10);
    return true;
}

static enum claude_fault find_fault(const char *message, const char *path, size_t *index)
{
    if (take_index(path, "tools", index))
        return FAULT_TOOL;
    bool in_message = take_index(path, "messages", index);
    if (strstr(message, "bound to a different conversation") ||
        (in_message && (strstr(message, "`thinking`") || strstr(message, "thinking block") ||
                        strstr(message, "redacted_thinking"))))
        return FAULT_THINKING;
    if (in_message)
        return FAULT_MESSAGE;
    bool a_setting = names_a_field(path) && !str_starts(str_of(path), "messages");
    return a_setting ? FAULT_NONE : FAULT_UNNAMED;
}

static const struct meaning *refine(const struct meaning *meaning, const char *message,
                                    struct str code)
{
    if (str_contains(code, "spend_limit_reached"))
        return &SPEND_LIMIT;
    if (meaning->status != 400)
        return meaning;
    if (is_too_long(message, code))
        return of_status(413);
    if (names_a_field(message))
        return meaning;
    if (strcasestr(message, "usage limit") || strcasestr(message, "spend limit"))
        return &SPEND_LIMIT;
    return strcasestr(message, "credit balance") ? of_status(402) : meaning;
}

static enum err_class class_of(const struct meaning *meaning, const char *should_retry)
{
    if (meaning == &SPEND_LIMIT || !should_retry)
        return meaning->cls;
    if (strcmp(should_retry, "true") == 0)
        return ERR_TRANSIENT;
    return strcmp(should_retry, "false") == 0 && meaning->cls == ERR_TRANSIENT ? ERR_PERMANENT
                                                                               : meaning->cls;
}

void rejection_explain(const struct rejection *rejection, struct claude_reply *reply)
{
    struct str error = json_get(rejection->body, "error"), details = json_get(error, "details");
    AUTO_FREE char *said = json_strdup(json_get(error, "message"));
    const char *message = said ? said : "";
    const struct meaning *meaning = refine(of_error(rejection->status, json_get(error, "type")),
                                           message, json_get(details, "error_code"));
    enum err_class cls = class_of(meaning, rejection->should_retry);

    reply->stop = STOP_FAILED;
    if (*message)
        err_set(&reply->err, cls, meaning->code, "%s (it said: %s)", meaning->text, message);
    else if (rejection->status)
        err_set(&reply->err, cls, meaning->code, "%s (HTTP %ld)", meaning->text, rejection->status);
    else
        err_set(&reply->err, cls, meaning->code, "%s", meaning->text);

    if (cls == ERR_PERMANENT && meaning->status == 413) {
        reply->fault = FAULT_TOO_LONG;
        reply->fits = share_that_fits(message);
    } else if (cls == ERR_PERMANENT && meaning->status == 400 &&
               (rejection->status == 400 || rejection->status == 0)) {
        AUTO_FREE char *path = json_strdup(json_at(json_get(details, "paths"), 0));
        reply->fault = find_fault(message, path ? path : message, &reply->fault_index);
    }
}
