#include "cmd/pending.h"

#include <pwd.h>
#include <unistd.h>

#include "cmd/prompt.h"
#include "common/loop.h"

struct dialog {
    struct cli *cli;
    const char *turn_id;
    struct str item;
    const char *action;
    struct buf line, value;
    bool moot; /* The item is no longer pending. */
};

/* Nobody can judge a call that they see only the start of, so nothing is cut. */
static void describe(FILE *to, struct str item)
{
    struct str kind = json_get(item, "kind"), input = json_get(item, "input");
    const char *tool = shown(json_get(item, "tool"), 128);
    if (json_is(kind, "elicitation"))
        say_in(to, WARY, "%s asks: %s\n", tool, shown(json_get(input, "message"), SIZE_MAX));
    else
        say_in(to, WARY, "%s %s: %s\n", tool,
               json_is(kind, "approval") ? "needs approval" : "needs its result",
               shown(input, SIZE_MAX));
    if (json_is(kind, "elicitation") && json_get(input, "url").p)
        say(to, "  at %s\n", shown(json_get(input, "url"), SIZE_MAX));
}

static struct str form_of(struct str item)
{
    return json_is(json_get(item, "kind"), "elicitation")
               ? json_get(json_get(item, "input"), "requestedSchema")
               : NO_STR;
}

void pending_list(FILE *to, struct str turn)
{
    JSON_EACH(each, json_get(turn, "pending")) {
        struct str item = each.value, fields = json_get(form_of(item), "properties");
        bool wants_value = json_is(json_get(item, "kind"), "app_tool") || json_count(fields);
        say(to, "\n");
        describe(to, item);
        if (json_count(fields))
            say(to, "  fields: %s\n", shown(fields, SIZE_MAX));
        say(to, "  turnq answer %s --item %s %s   # or deny; expires in %s\n",
            quoted(json_get(turn, "id")), quoted(json_get(item, "id")),
            wants_value ? "result VALUE" : "approve",
            duration(json_int(json_get(item, "expires_at"), 0) - wall_ms()));
    }
}

void pending_put_value(struct buf *out, struct str text)
{
    if (json_check(text, NULL))
        json_put(out, NULL, str_trim(text));
    else
        json_put_text(out, NULL, text);
}

bool pending_send(struct cli *cli, const char *id, struct str item, const char *action,
                  struct str value)
{
    const char *by = cli_flag(cli, "by") ? cli_value(cli, "by") : getenv("SUDO_USER");
    const struct passwd *account = by ? NULL : getpwuid(getuid());
    AUTO_BUF answer = { 0 };
    json_open(&answer, NULL, '{');
    json_put(&answer, "id", item);
    json_put_string(&answer, "action", action);
    json_put(&answer, "value", value);
    json_put_string(&answer, "by", account ? account->pw_name : by);
    json_close(&answer, '}');
    store_answer(cli_store(cli), id, buf_str(&answer), AWAIT(cli));
    return cli_await(cli);
}

static bool is_still_pending(void *arg)
{
    struct dialog *dialog = arg;
    dialog->moot = true;
    if (!cli_get_turn(dialog->cli, dialog->turn_id))
        return false;
    JSON_EACH(item, json_get(cli_reply(dialog->cli), "pending"))
        dialog->moot &= !str_eq(json_get(item.value, "id"), json_get(dialog->item, "id"));
    return !dialog->moot;
}

static bool ask(struct dialog *dialog, const char *question)
{
    return prompt(question, &dialog->line, is_still_pending, dialog);
}

static bool holds(struct str array, struct str value)
{
    JSON_EACH(each, array) {
        if (str_eq(each.value, value) || str_eq(json_get(each.value, "const"), value))
            return true;
    }
    return false;
}

static struct str choices_of(struct str field)
{
    return json_get(field, json_get(field, "enum").p ? "enum" : "oneOf");
}

/* Turns what was typed into a value of the field's type, if it is one. */
static bool read_field(struct buf *value, struct str field, struct str typed)
{
    struct str type = json_get(field, "type"), choices = choices_of(field);
    enum json_kind kind = json_check(typed, NULL) ? json_kind(typed) : JSON_ABSENT;
    buf_set(value, NO_STR);
    if (json_is(type, "boolean")) {
        bool yes = is_yes(typed) || str_is(typed, "true");
        json_put_bool(value, NULL, yes);
        return yes || str_is(typed, "n") || str_is(typed, "no") || str_is(typed, "false");
    }
    if (json_is(type, "number") || json_is(type, "integer") || json_is(type, "array")) {
        buf_add(value, typed);
        return kind == (json_is(type, "array") ? JSON_ARRAY : JSON_NUMBER) &&
               !(json_is(type, "integer") && strpbrk(value->p, ".eE"));
    }
    json_put_text(value, NULL, typed);
    return !choices.p || holds(choices, buf_str(value));
}

static bool ask_field(struct dialog *dialog, const struct json_item *field, bool required)
{
    struct str choices = choices_of(field->value), preset = json_get(field->value, "default");
    struct str description = json_get(field->value, "description");
    AUTO_FREE char *question =
        xprintf("  %s%s (%s%s)%s: ", shown(field->key, 80),
                description.p ? phrase(", %s", shown(description, 200)) : "",
                shown(choices.p ? choices : json_get(field->value, "type"), 400),
                required ? "" : ", optional", preset.p ? phrase(" [%s]", shown(preset, 80)) : "");
    AUTO_BUF value = { 0 };
    while (ask(dialog, question)) {
        bool skipped = dialog->line.n == 0;
        if (skipped ? required && !preset.p
                    : !read_field(&value, field->value, buf_str(&dialog->line)))
            continue;
        if (!skipped || preset.p)
            json_put_member(&dialog->value,
                            &(struct json_item){ .key = field->key,
                                                 .value = skipped ? preset : buf_str(&value) });
        return true;
    }
    return false;
}

static bool ask_item(struct dialog *dialog)
{
    struct str kind = json_get(dialog->item, "kind"), form = form_of(dialog->item);
    describe(stderr, dialog->item);
    if (json_is(kind, "app_tool")) {
        if (!ask(dialog, "Result (JSON or text; nothing denies the call): "))
            return false;
        dialog->action = dialog->line.n ? "result" : "deny";
        if (dialog->line.n)
            pending_put_value(&dialog->value, buf_str(&dialog->line));
        return true;
    }
    if (!ask(dialog, json_is(kind, "approval") ? "Approve? [y/N] " : "Accept? [y/N] "))
        return false;
    dialog->action = !is_yes(buf_str(&dialog->line)) ? "deny" : form.p ? "result" : "approve";
    if (strcmp(dialog->action, "result") != 0)
        return true;
    json_open(&dialog->value, NULL, '{');
    JSON_EACH(field, json_get(form, "properties")) {
        if (!ask_field(dialog, &field, holds(json_get(form, "required"), field.key)))
            return false;
    }
    json_close(&dialog->value, '}');
    return true;
}

bool pending_ask_user(struct cli *cli, struct str turn)
{
    AUTO_FREE char *id = json_strdup(json_get(turn, "id"));
    AUTO_BUF items = { 0 };
    bool settled = true;
    buf_set(&items, json_get(turn, "pending")); /* `turn` may lie in cli_reply(). */
    JSON_EACH(item, buf_str(&items)) {
        struct dialog dialog = { .cli = cli, .turn_id = id, .item = item.value };
        if (is_still_pending(&dialog) && ask_item(&dialog))
            settled &= pending_send(cli, id, json_get(item.value, "id"), dialog.action,
                                    buf_str(&dialog.value));
        else
            settled &= dialog.moot;
        buf_free(&dialog.line);
        buf_free(&dialog.value);
    }
    return settled;
}
