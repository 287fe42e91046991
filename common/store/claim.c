#include "common/store/claim.h"

#include "common/json.h"
#include "common/store/private.h"

struct loading {
    store_loaded *done;
    void *arg;
    bool with_history, one_off;
};

static struct str *texts_of(const redisReply *array, size_t *count)
{
    *count = array->elements;
    struct str *texts = xcalloc(*count, sizeof *texts);
    for (size_t i = 0; i < *count; i++)
        texts[i] = redis_text(array->element[i]);
    return texts;
}

static void on_loaded(void *room, redisReply *const *replies, const struct err *err)
{
    const struct loading *loading = room;
    if (err) {
        loading->done(loading->arg, NULL, err);
        return;
    }
    redisReply *const *part = replies[0]->element;
    struct stored_turn turn = {
        .job = redis_text(part[0]),
        .origin = part[1]->str,
        .usage = redis_text(part[2]),
        .agent = part[3]->str,
        .chat_kept = part[5]->integer == 1,
        .chat_follows = loading->with_history || loading->one_off,
        .catalog = redis_text(part[6]),
        .notes = redis_text(part[7]),
        .spent = redis_text(part[8]),
        .gated = part[9]->integer == 1,
        .replaces = part[10]->str,
    };
    turn.journal = texts_of(part[4], &turn.records);
    if (loading->with_history)
        turn.history = texts_of(replies[1], &turn.entries);
    loading->done(loading->arg, &turn, NULL);
    free(turn.journal);
    free(turn.history);
}

struct redis_call *store_load(struct store *store, const struct claim *claim, const char *revision,
                              store_loaded *done, void *arg)
{
    struct loading loading = { done, arg, claim->chat && !revision, !claim->chat };
    struct redis_request request = { 0 };
    add_function(
        &request, store, "load",
        WORDS(str_of(claim->id), str_of(claim->fence), str_of(revision), str_of(claim->gate)));
    if (loading.with_history)
        add_history_read(&request, store, claim->owner, claim->chat);
    void *room;
    struct redis_call *call = redis_start(store->link, &request, on_loaded, sizeof loading, &room);
    *(struct loading *)room = loading;
    return call;
}

static void read_write(struct buf *json, redisReply *const *replies)
{
    json_open(json, NULL, '{');
    buf_add(json, json_inside(redis_text(replies[0])));
    if (replies[1])
        json_put_int(json, "replicas", replies[1]->integer);
    json_close(json, '}');
}

struct redis_call *store_write(struct store *store, const struct claim *claim, int64_t seq,
                               const struct batch *extra, const struct batch *batch,
                               int64_t replicas, store_done *done, void *arg)
{
    AUTO_FREE struct str *args = xcalloc(4 + extra->words + batch->words, sizeof *args);
    size_t count = 0;
    args[count++] = str_of(claim->id);
    args[count++] = str_of(claim->fence);
    args[count++] = NUMBER(seq);
    args[count++] = str_of(claim->gate);
    for (size_t i = 0; i < extra->words; i++)
        args[count++] = batch_word(extra, i);
    for (size_t i = 0; i < batch->words; i++)
        args[count++] = batch_word(batch, i);
    struct redis_request request = { 0 };
    add_function(&request, store, "write", args, count);
    request.replicas = batch->must_replicate ? replicas : 0;
    return send_request(store, &request, read_write, done, arg);
}

struct redis_call *store_permit(struct store *store, const struct claim *claim, int64_t tokens,
                                struct str report, store_done *done, void *arg)
{
    const struct str args[] = { str_of(claim->gate), NUMBER(tokens), report };
    return call_function(store, "permit", args, report.p ? 3 : 2, done, arg);
}
