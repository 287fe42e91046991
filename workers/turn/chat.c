#include "workers/turn/chat.h"

#include "workers/claude/content.h"
#include "workers/turn/closing.h"

enum { NOTES_VERSION = 1, MOST_DOUBTS = 64 };

static size_t size_of(struct str number)
{
    return (size_t)json_int(number, 0);
}

static void read_notes(struct chat *chat, struct str notes)
{
    struct chat_view *view = &chat->view;
    chat->agent = json_strdup(json_get(notes, "agent"));
    chat->system = json_strdup(json_get(notes, "system"));
    view->skipped = size_of(json_get(notes, "skipped"));
    view->plain_turn = size_of(json_get(notes, "plain_turn"));
    view->plain_message = size_of(json_get(notes, "plain_message"));
    JSON_EACH(turn, json_get(notes, "omitted"))
        *ARRAY_PUSH(view->omitted, view->omitted_count) = size_of(turn.value);
    JSON_EACH(doubt, json_get(notes, "doubts"))
        doubt_read(ARRAY_PUSH(chat->doubts, chat->doubt_count), doubt.value);
}

void chat_save_notes(const struct chat *chat, struct buf *out)
{
    json_open(out, NULL, '{');
    json_put_int(out, "v", NOTES_VERSION);
    json_put_string(out, "agent", chat->agent);
    json_put_string(out, "system", chat->system);
    json_put_int(out, "skipped", (int64_t)chat->view.skipped);
    json_put_int(out, "plain_turn", (int64_t)chat->view.plain_turn);
    json_put_int(out, "plain_message", (int64_t)chat->view.plain_message);
    json_open(out, "omitted", '[');
    for (size_t i = 0; i < chat->view.omitted_count; i++)
        json_put_int(out, NULL, (int64_t)chat->view.omitted[i]);
    json_close(out, ']');
    json_open(out, "doubts", '[');
    for (size_t i = 0; i < chat->doubt_count; i++) {
        json_open(out, NULL, '{');
        json_put_string(out, "digest", chat->doubts[i].digest);
        json_put_string(out, "key", chat->doubts[i].key);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_close(out, '}');
}

struct chat *chat_load(struct str catalog, struct str notes, const struct str *history,
                       size_t count)
{
    struct chat *chat = xcalloc(1, sizeof *chat);
    chat->catalog = catalog.p ? catalog_load(catalog) : NULL;
    read_notes(chat, notes);
    for (size_t i = 0; i < count; i++)
        chat_add_entry(chat, history[i]);
    return chat;
}

void chat_free(struct chat *chat)
{
    if (!chat)
        return;
    chat_cut(chat, 0);
    catalog_free(chat->catalog);
    buf_free(&chat->messages);
    free(chat->turns);
    free(chat->agent);
    free(chat->system);
    free(chat->view.omitted);
    free(chat->doubts);
    free(chat->left_in_doubt);
    free(chat);
}

void chat_close_entry(struct buf *out, struct str entry)
{
    AUTO(closed_entry_free) struct closed_entry closed;
    entry_close(&closed, entry);
    for (size_t i = 0; i < closed.count; i++)
        json_put(out, NULL, closed.messages[i]);
}

void chat_add_entry(struct chat *chat, struct str entry)
{
    AUTO(closed_entry_free) struct closed_entry closed;
    entry_close(&closed, entry);
    AUTO_FREE char *id = json_strdup(json_get(entry, "turn"));
    AUTO_FREE char *origin = json_strdup(json_get(entry, "origin"));
    chat_open_turn(chat, id, origin);
    for (size_t i = 0; i < closed.count; i++)
        chat_add_message(chat, closed.messages[i]);
    chat->last_rejected = closed.rejected;
    for (size_t i = 0; i < closed.doubt_count; i++)
        *ARRAY_PUSH(chat->left_in_doubt, chat->left_count) = closed.doubts[i];
}

void chat_open_turn(struct chat *chat, const char *id, const char *origin)
{
    *ARRAY_PUSH(chat->turns, chat->turn_count) =
        (struct chat_turn){ xstrdup(id), xstrdup(origin), chat->messages.n, 0 };
    chat->left_count = 0;
    chat->last_rejected = false;
}

static bool in_view(const struct chat_view *view, size_t turn)
{
    for (size_t i = 0; i < view->omitted_count; i++)
        if (view->omitted[i] == turn)
            return false;
    return turn >= view->skipped;
}

static void put_message(struct buf *out, struct str message, bool plain)
{
    size_t before = out->n;
    if (plain)
        content_without_thinking(out, message);
    else
        buf_add(out, message);
    if (out->n > before)
        buf_addc(out, ',');
}

void chat_add_message(struct chat *chat, struct str message)
{
    const struct chat_view *view = &chat->view;
    size_t index = chat->turn_count - 1;
    struct chat_turn *turn = &chat->turns[index];
    bool plain = index < view->plain_turn ||
                 (index == view->plain_turn && turn->messages < view->plain_message);
    if (in_view(view, index))
        put_message(&chat->messages, message, plain);
    turn->end = chat->messages.n;
    turn->messages++;
}

struct str chat_request(const struct chat *chat)
{
    return (struct str){ chat->messages.p, chat->messages.n ? chat->messages.n - 1 : 0 };
}

static size_t start_of(const struct chat *chat, size_t turn)
{
    return turn ? chat->turns[turn - 1].end : 0;
}

/* Appends the turn's messages that are in view, as a JSON array. */
static void put_turn(struct buf *out, const struct chat *chat, size_t turn)
{
    size_t start = start_of(chat, turn), length = chat->turns[turn].end - start;
    json_open(out, NULL, '[');
    if (length)
        buf_add(out, (struct str){ chat->messages.p + start, length - 1 });
    json_close(out, ']');
}

bool chat_find_turn(const struct chat *chat, const char *id, size_t *index)
{
    for (*index = chat->turn_count; *index > 0;) {
        const struct chat_turn *turn = &chat->turns[--*index];
        if (str_is(str_of(turn->id), id) || str_is(str_of(turn->origin), id))
            return true;
    }
    return false;
}

size_t chat_turn_of_message(const struct chat *chat, size_t index_in_request)
{
    size_t turn = 0;
    for (size_t seen = 0; turn + 1 < chat->turn_count; turn++) {
        AUTO_BUF array = { 0 };
        put_turn(&array, chat, turn);
        seen += json_count(buf_str(&array));
        if (seen > index_in_request)
            break;
    }
    return turn;
}

void chat_cut(struct chat *chat, size_t keep)
{
    struct chat_view *view = &chat->view;
    buf_cut(&chat->messages, start_of(chat, keep));
    while (chat->turn_count > keep) {
        free(chat->turns[--chat->turn_count].id);
        free(chat->turns[chat->turn_count].origin);
    }
    size_t kept = 0;
    for (size_t i = 0; i < view->omitted_count; i++)
        if (view->omitted[i] < keep)
            view->omitted[kept++] = view->omitted[i];
    view->omitted_count = kept;
    if (view->skipped > keep)
        view->skipped = keep;
    if (view->plain_turn >= keep) {
        view->plain_turn = keep;
        view->plain_message = 0;
    }
}

/* Any change to a request's prefix unbinds all the thinking after it, and thinking may be left
 * out only from the oldest end. So every change of view ends here. */
bool chat_drop_thinking(struct chat *chat)
{
    AUTO_BUF kept = { 0 };
    AUTO_FREE size_t *ends = xcalloc(chat->turn_count, sizeof *ends);
    for (size_t turn = 0; turn < chat->turn_count; turn++) {
        AUTO_BUF array = { 0 };
        if (in_view(&chat->view, turn))
            put_turn(&array, chat, turn);
        JSON_EACH(message, buf_str(&array))
            put_message(&kept, message.value, true);
        ends[turn] = kept.n;
        chat->view.plain_turn = turn;
        chat->view.plain_message = chat->turns[turn].messages;
    }
    for (size_t turn = 0; turn < chat->turn_count; turn++)
        chat->turns[turn].end = ends[turn];
    bool changed = kept.n != chat->messages.n;
    buf_move(&chat->messages, &kept);
    return changed;
}

bool chat_omit(struct chat *chat, size_t turn)
{
    if (turn + 1 >= chat->turn_count || chat->turns[turn].end == start_of(chat, turn))
        return false;
    *ARRAY_PUSH(chat->view.omitted, chat->view.omitted_count) = turn;
    return chat_drop_thinking(chat);
}

size_t chat_skip_oldest(struct chat *chat, size_t bytes)
{
    size_t before = chat->view.skipped, last = chat->turn_count - 1;
    if (start_of(chat, last) == 0)
        return 0;
    do
        chat->view.skipped++;
    while (chat->view.skipped < last && start_of(chat, chat->view.skipped) <= bytes);
    chat_drop_thinking(chat);
    return chat->view.skipped - before;
}

const struct doubt *chat_find_doubt(const struct chat *chat, const char *digest)
{
    for (size_t i = 0; i < chat->doubt_count; i++)
        if (strcmp(chat->doubts[i].digest, digest) == 0)
            return &chat->doubts[i];
    return NULL;
}

static void remove_doubt(struct chat *chat, size_t at)
{
    memmove(&chat->doubts[at], &chat->doubts[at + 1],
            (--chat->doubt_count - at) * sizeof *chat->doubts);
}

/* Identical calls have a key each, and an answer to one says nothing of another. */
static size_t place_of_doubt(const struct chat *chat, const char *key)
{
    size_t at = 0;
    while (at < chat->doubt_count && strcmp(chat->doubts[at].key, key) != 0)
        at++;
    return at;
}

void chat_add_doubt(struct chat *chat, const struct doubt *doubt)
{
    if (place_of_doubt(chat, doubt->key) < chat->doubt_count)
        return;
    if (chat->doubt_count == MOST_DOUBTS)
        remove_doubt(chat, 0);
    *ARRAY_PUSH(chat->doubts, chat->doubt_count) = *doubt;
}

bool chat_settle_doubt(struct chat *chat, const char *key)
{
    size_t at = place_of_doubt(chat, key);
    if (at == chat->doubt_count)
        return false;
    remove_doubt(chat, at);
    return true;
}
