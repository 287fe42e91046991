/* tests/standin/model.c: the Messages API, which plays the script in a turn's user message. */
#include "tests/standin/standin.h"

static json *attempts; /* Requests so far, by model call and message. */
static int serial;

static void emit(json *steps, const char *type, json *owned_fields)
{
    json *event = temp(make("{\"type\":\"%s\"}", type));
    merge(event, temp(owned_fields));
    push(steps, string("event: %s\ndata: %s\n\n", type, dump(event)));
}

/* Sends what an item without a type asks for. False if the stream ends with it. */
static bool emit_control(json *steps, json *item)
{
    push(steps, json_object_get(item));
    if (get(item, "raw"))
        push(steps, unescape(get(item, "raw")));
    if (get(item, "error"))
        emit(steps, "error",
             make("{\"error\":{\"type\":%s,\"message\":\"Scripted\"}}", dump(get(item, "error"))));
    return !get(item, "error") && !flag(item, "eof");
}

static json *words_of(const char *whole)
{
    json *words = temp(json_object_new_array());
    for (int size; *whole; whole += size) {
        size = (int)strcspn(whole, " :");
        size += whole[size] != '\0';
        push(words, json_object_new_string_len(whole, size));
    }
    return words;
}

static bool emit_block(json *steps, json *block, size_t index)
{
    json *type = get(block, "type"), *deltas = temp(json_object_get(get(block, "deltas")));
    bool call = get(block, "input"), cut = flag(block, "cut");
    const char *field = call ? "input" : is(type, "thinking") ? "thinking" : "text";
    json_object_object_del(block, "deltas");
    json_object_object_del(block, "cut");
    json *start = temp(make("%s", dump(block)));
    if (call || is(type, field)) {
        deltas =
            or_else(deltas, words_of(call ? dump(get(block, field)) : text(get(block, field))));
        put(start, field, make(call ? "{}" : "\"\""));
    }
    if (is(type, "thinking"))
        put(start, "signature", make("\"\""));
    emit(steps, "content_block_start",
         make("{\"index\":%zu,\"content_block\":%s}", index, dump(start)));

    for (size_t i = 0; i < count(deltas); i++) {
        json *delta = at(deltas, i);
        if (is_string(delta))
            delta = temp(make("{\"type\":\"%s_delta\",\"%s\":%s}", call ? "input_json" : field,
                              call ? "partial_json" : field, dump(delta)));
        if (get(delta, "type"))
            emit(steps, "content_block_delta",
                 make("{\"index\":%zu,\"delta\":%s}", index, dump(delta)));
        else if (!emit_control(steps, delta))
            return false;
    }
    if (is(type, "thinking"))
        emit(steps, "content_block_delta",
             make("{\"index\":%zu,\"delta\":{\"type\":\"signature_delta\",\"signature\":%s}}",
                  index, dump(get(block, "signature"))));
    if (!cut)
        emit(steps, "content_block_stop", make("{\"index\":%zu}", index));
    return true;
}

/* Spells out an item's shorthand, and fills in ids and signatures. */
static json *expand(json *item)
{
    if (is_string(item))
        return at(blocks_of(item), 0);
    json *block = temp(make("%s", dump(item)));
    if (get(block, "call")) {
        put(block, "type", string("tool_use"));
        put(block, "name", json_object_get(get(block, "call")));
        json_object_object_del(block, "call");
        slot(block, "input", "{}");
    }
    if (get(block, "input") && !get(block, "id"))
        put(block, "id", string("toolu_%d", ++serial));
    if (is(get(block, "type"), "thinking"))
        put(block, "signature", sign(block));
    return block;
}

/* Fills in `message`, and gives the steps that stream it. */
static json *compose(json *script, json *message, json *steps)
{
    json *items = blocks_of(get(script, "content")), *content = get(message, "content");
    json *usage = get(message, "usage"), *stop = temp(string("end_turn"));
    merge(usage, get(script, "usage"));
    json *final_usage = temp(make("%s", dump(usage)));
    put(usage, "output_tokens", json_object_new_int(1));
    emit(steps, "message_start", make("{\"message\":%s}", dump(message)));
    emit(steps, "ping", NULL);

    for (size_t i = 0; i < count(items); i++) {
        json *block = expand(at(items, i)), *type = get(block, "type");
        if (!(type ? emit_block(steps, block, count(content)) : emit_control(steps, block)))
            return steps;
        if (type) {
            allow_block_type(text(type));
            push(content, json_object_get(block));
        }
        if (is(type, "tool_use"))
            stop = temp(string("tool_use"));
    }
    json *delta = temp(make("{\"stop_reason\":%s,\"stop_sequence\":null}",
                            dump(or_else(get(script, "stop"), stop))));
    merge(delta, get(script, "delta"));
    emit(steps, "message_delta",
         make("{\"delta\":%s,\"usage\":%s}", dump(delta), dump(final_usage)));
    emit(steps, "message_stop", NULL);
    merge(message, delta);
    merge(usage, final_usage);
    return steps;
}

static json *error_body(int status, const char *message)
{
    const char *type = status == 401   ? "authentication_error"
                       : status == 413 ? "request_too_large"
                       : status == 429 ? "rate_limit_error"
                       : status == 529 ? "overloaded_error"
                       : status >= 500 ? "api_error"
                                       : "invalid_request_error";
    return temp(make("{\"type\":\"error\",\"error\":{\"type\":\"%s\",\"message\":%s}}", type,
                     dump(temp(string("%s", message)))));
}

static void perform(const struct request *request, json *script)
{
    json *steps = temp(json_object_new_array());
    int status = get(script, "status") ? number(script, "status") : 200;
    push(steps, json_object_get(script)); /* For its gate, delay or drop. */
    set_headers(request, get(script, "headers"));
    set_headers(request, temp(make("{\"request-id\":\"req_%d\"}", ++serial)));

    json *body =
        temp(make("{\"id\":\"msg_%d\",\"type\":\"message\",\"role\":\"assistant\",\"model\":%s,"
                  "\"content\":[],\"stop_reason\":null,\"stop_sequence\":null,\"usage\":{"
                  "\"input_tokens\":100,\"output_tokens\":20,\"cache_read_input_tokens\":50,"
                  "\"cache_creation_input_tokens\":10}}",
                  serial, dump(get(request->body, "model"))));
    bool stream = status == 200 && flag(request->body, "stream");
    if (status == 200) {
        if (!get(script, "raw"))
            compose(script, body, stream ? steps : temp(json_object_new_array()));
    } else {
        body = error_body(status, "Scripted");
        merge(get(body, "error"), get(script, "error"));
    }
    if (get(script, "raw"))
        push(steps, unescape(get(script, "raw")));
    else if (!stream)
        push(steps, string("%s", dump(body)));
    play(request, status, stream ? "text/event-stream; charset=utf-8" : "application/json", steps);
}

static json *script_in(const char *words)
{
    const char *start = strchr(words, '[');
    return start ? temp(parse(start, strlen(start))) : NULL;
}

/* The text that began the turn in hand, and how many replies have followed it. */
static const char *find_turn(json *messages, size_t *replies)
{
    for (size_t i = count(messages); i-- > 0;) {
        json *blocks = blocks_of(get(at(messages, i), "content"));
        const char *words = "";
        if (is(get(at(messages, i), "role"), "assistant")) {
            ++*replies;
            continue;
        }
        for (size_t j = 0; j < count(blocks); j++)
            if (get(at(blocks, j), "text"))
                words = text(get(at(blocks, j), "text"));
        if (!is(get(at(blocks, 0), "type"), "tool_result") || script_in(words))
            return words;
    }
    return "";
}

/* A message that begins CHAT/TURN puts TURN on CHAT's list, unless it is last there already. */
static void note_turn(const char *words)
{
    int chat = (int)strcspn(words, "/[ "), label = (int)strcspn(words, "[ ");
    if (chat == label)
        return;
    json *turns = slot(get(ledger, "turns"), text(temp(string("%.*s", chat, words))), "[]");
    json *turn = temp(string("%.*s", label - chat - 1, words + chat + 1));
    if (!is(at(turns, count(turns) - 1), text(turn)))
        push(turns, json_object_get(turn));
}

static json *choose_reply(json *body)
{
    size_t call = 0;
    const char *words = find_turn(get(body, "messages"), &call);
    json *script = or_else(script_in(words), get(settings, "script"));
    json *chosen = or_else(at(script, call), at(script, count(script) - 1));
    note_turn(words);
    if (is_array(chosen)) {
        attempts = attempts ? attempts : json_object_new_object();
        size_t attempt = (size_t)add(attempts, text(temp(string("%zu %s", call, words))), 1);
        chosen = or_else(at(chosen, attempt - 1), at(chosen, count(chosen) - 1));
    }
    if (is(get(get(body, "tool_choice"), "type"), "none") && !is_string(chosen) &&
        strstr(dump(get(chosen, "content")), "\"call\":"))
        chosen = temp(string("No more tools."));
    chosen = or_else(chosen, temp(string("You said: %s", words)));
    return is_object(chosen) ? chosen : temp(make("{\"content\":[%s]}", dump(chosen)));
}

static bool key_is_right(const struct request *request)
{
    const char *bearer = header(request, "authorization");
    const char *key = strncmp(bearer, "Bearer ", 7) ? header(request, "x-api-key") : bearer + 7;
    return get(settings, "api_key") ? is(get(settings, "api_key"), key) : *key;
}

void serve_model(const struct request *request)
{
    int status = !key_is_right(request) ? 401 : request->size > 128 << 20 ? 413 : 400;
    const char *why = status == 401   ? "invalid API key"
                      : status == 413 ? "Request exceeds the maximum size"
                                      : find_problem(request);
    add(ledger, "model_calls", 1);
    if (why) {
        note_rejection(why);
        reply(request, status, error_body(status, why));
    } else {
        perform(request, choose_reply(request->body));
    }
}
