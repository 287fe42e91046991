/* tests/e2e/turns.c: what a backend does with its Redis client. */
#include "tests/e2e/stage.h"

struct str fcall(const char *name, const char *first, const char *second)
{
    bool reads = strcmp(name, "get") == 0 || strcmp(name, "stats") == 0;
    const char *format = fmt("%s turnq_%s 1 " KEY "%s%s", reads ? "FCALL_RO" : "FCALL", name,
                             first ? " %s" : "", second ? " %s" : "");
    const redisReply *reply = redis(format, first, second);
    return (struct str){ reply->str, (size_t)reply->len };
}

const char *enqueue_job(struct job job)
{
    static int serial;
    const char *id = job.id ? job.id : fmt("t-%d", ++serial), *message = job.message;
    if (!message)
        message = job.script ? fmt("%s/%s", job.chat ? job.chat : id, id) : "Hello";
    if (job.script) {
        canonical(str_of(requote(job.script))); /* A slip would otherwise pass for plain text. */
        message = fmt("%s %s", message, requote(job.script));
    }
    const char *fields[][2] = { { "id", id },
                                { "user", job.user ? job.user : ADA },
                                { "chat", job.chat },
                                { "message", message } };
    struct str more = str_of(job.more ? requote(job.more) : NULL);
    AUTO_BUF json = { 0 };
    json_open(&json, NULL, '{');
    for (size_t i = 0; i < COUNT(fields); i++)
        if (!json_get(more, fields[i][0]).p)
            json_put_string(&json, fields[i][0], fields[i][1]);
    JSON_EACH(member, more)
        json_put_member(&json, &member);
    json_close(&json, '}');

    struct str reply = fcall("enqueue", json.p, NULL);
    ck_assert_msg(str_starts(reply, "{"), "the job was refused: %.*s", STR_ARG(reply));
    return id;
}

struct str get_turn(const char *id)
{
    return fcall("get", id, NULL);
}

static bool has_ended(struct str turn)
{
    struct str state = at(turn, "state");
    return json_is(state, "completed") || json_is(state, "failed") || json_is(state, "cancelled");
}

struct str await_state(const char *id, const char *state)
{
    for (int64_t since = 0;;) {
        struct str turn = get_turn(id);
        if (json_is(at(turn, "state"), state))
            return turn;
        ck_assert_msg(!has_ended(turn) && be_patient(&since), "%s is %.*s, not %s; error: %.*s", id,
                      STR_ARG(at(turn, "state")), state, STR_ARG(at(turn, "error")));
    }
}

struct str stream_field(const redisReply *entry, const char *name)
{
    const redisReply *fields = entry->element[1];
    for (size_t i = 0; i + 1 < fields->elements; i += 2)
        if (strcmp(fields->element[i]->str, name) == 0)
            return str_of(fields->element[i + 1]->str);
    return NO_STR;
}

struct str events(const char *id)
{
    const redisReply *entries = redis("XRANGE " KEY ":events:%s - +", id);
    AUTO_BUF all = { 0 };
    json_open(&all, NULL, '[');
    for (size_t i = 0; i < entries->elements; i++) {
        struct str data = stream_field(entries->element[i], "data");
        ck_assert_msg(json_check(data, NULL) && json_kind(data) == JSON_OBJECT,
                      "an event's data is not a JSON object: %.*s", STR_ARG(str_head(data, 1500)));
        json_open(&all, NULL, '{');
        json_put_text(&all, "type", stream_field(entries->element[i], "type"));
        json_put(&all, "data", data);
        json_close(&all, '}');
    }
    json_close(&all, ']');
    return keep(buf_str(&all));
}

struct str events_of(const char *id, const char *type)
{
    return pluck(where(events(id), "type", type), "data");
}

struct str await_event(const char *id, const char *type)
{
    for (int64_t since = 0;;) {
        bool ended = has_ended(get_turn(id));
        struct str first = at(events_of(id, type), "0");
        if (first.p)
            return first;
        ck_assert_msg(!ended && be_patient(&since), "%s has no %s event among %s", id, type,
                      str_head(pluck(events(id), "type"), 1500).p);
    }
}

struct str streamed_text(const char *id)
{
    AUTO_BUF text = { 0 };
    int64_t call = 0;
    size_t call_start = 0;
    JSON_EACH(event, events(id)) {
        struct str type = at(event.value, "type"), data = at(event.value, "data");
        if (!json_is(type, "text") && !json_is(type, "reset"))
            continue;
        if (int_at(data, "call") != call)
            call_start = text.n;
        call = int_at(data, "call");
        if (json_is(type, "reset"))
            buf_cut(&text, call_start);
        else
            json_decode(&text, at(data, "text"));
    }
    return keep(buf_str(&text));
}

const char *calls(const char *items, ...)
{
    const char *content;
    FORMAT_INTO(content, items);
    return fmt("[{'content':[%s]},'Done.']", content);
}

struct str result_of(struct str turn, int nth)
{
    return at(turn, "messages.2.content.%d", nth);
}

struct str result_text(struct str turn, int nth)
{
    struct str result = result_of(turn, nth), whole = text_at(result, "content");
    return whole.p ? whole : text_at(result, "content.0.text");
}
