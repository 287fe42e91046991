/* workers/api/events.c: a turn's events as server-sent events.
 *
 * Redis is the buffer. A reader is sent more only once it has taken what it was sent, so none holds
 * more than a piece here. A turn's readers share a feed, which has one read under way at a time;
 * that read serves all who are at the same place. */
#include <stdio.h>

#include "common/map.h"
#include "common/store/watch.h"
#include "workers/api/route.h"
#include "workers/api/stream_token.h"
#include "workers/api/watcher.h"

enum { PIECE_BYTES = 64 * 1024, FIRST_PAGE = 16, LONGEST_PAGE = 256, KEEP_ALIVE_MS = 10000 };

struct reader {
    struct feed *feed;
    struct request *request;
    struct buf birth; /* Of the turn that it may read; empty until known. */
    char after[EVENT_ID_SIZE];
    bool behind;     /* There may be events that it lacks. */
    bool served;     /* By the read under way. */
    int64_t sent_at; /* 0 until the reply has begun. */
    TAILQ_ENTRY(reader) link;
};

struct feed {
    char *id;
    TAILQ_HEAD(, reader) readers;
    struct watcher watcher;
    struct timer reading;
    struct redis_call *call;
    size_t page; /* How many events a read asks for. */
};

/* What one read gave, as it goes out. */
struct piece {
    struct buf text;
    struct str last; /* The id of its last event, if it has any. */
    bool more;
};

static struct map feeds;

/* After its request has ended. */
static void remove_reader(struct reader *reader)
{
    struct feed *feed = reader->feed;
    TAILQ_REMOVE(&feed->readers, reader, link);
    buf_free(&reader->birth);
    free(reader);
    timer_set(&feed->reading, 0);
}

static void end_reader(void *arg)
{
    struct reader *reader = arg;
    reply_end(reader->request);
    remove_reader(reader);
}

static void on_drained(void *arg)
{
    const struct reader *reader = arg;
    if (reader->behind)
        timer_set(&reader->feed->reading, 0);
}

static void send_text(struct reader *reader, struct str text)
{
    if (!reader->sent_at) {
        reply_header(reader->request, "X-Accel-Buffering", "no");
        reply_start(reader->request, "text/event-stream");
        reply_piece(reader->request, str_of("retry: 1000\n\n"), on_drained);
    }
    if (text.n)
        reply_piece(reader->request, text, on_drained);
    reader->sent_at = now_ms();
}

static void keep_alive(struct reader *reader)
{
    if (now_ms() - reader->sent_at >= KEEP_ALIVE_MS)
        send_text(reader, str_of(":\n\n"));
}

static void add_event(struct buf *text, const struct stored_event *event)
{
    buf_addf(text, "id: %.*s\nevent: %.*s\ndata: ", STR_ARG(event->id), STR_ARG(event->type));
    size_t start = text->n;
    buf_add(text, event->data);
    for (char *end = text->p + start; (end = strpbrk(end, "\r\n"));)
        *end = ' '; /* In JSON a line's end is only spacing; here it would end the field. */
    buf_adds(text, "\n\n");
}

/* What does not fit is read again, so the page shrinks for large events and grows for small. */
static struct piece cut_piece(struct feed *feed, const struct sighting *turn)
{
    struct piece piece = { 0 };
    size_t taken = 0;
    for (; taken < turn->count && piece.text.n < PIECE_BYTES; taken++) {
        add_event(&piece.text, &turn->events[taken]);
        piece.last = turn->events[taken].id;
    }
    piece.more = turn->count == feed->page || taken < turn->count;
    if (piece.text.n >= PIECE_BYTES)
        feed->page = taken + 1;
    else if (piece.more && feed->page < LONGEST_PAGE)
        feed->page *= 2;
    return piece;
}

static void serve(struct reader *reader, const struct sighting *turn, const struct piece *piece)
{
    if (!reader->birth.n)
        buf_set(&reader->birth, turn->birth);
    bool gone = !turn->birth.p || !str_eq(turn->birth, buf_str(&reader->birth));
    bool over = gone || (turn->ended && !piece->more);
    if (!reader->sent_at && (gone || (over && !piece->last.p))) {
        if (gone)
            reply_stored(reader->request, NO_STR, NULL);
        else
            reply_empty(reader->request, 204); /* Which tells an EventSource not to come back. */
        remove_reader(reader);
        return;
    }
    if (!gone && piece->last.p)
        snprintf(reader->after, sizeof reader->after, "%.*s", STR_ARG(piece->last));
    if (!gone && (piece->last.p || !reader->sent_at))
        send_text(reader, buf_str(&piece->text));
    reader->behind |= piece->more;
    if (over)
        end_reader(reader);
    else
        keep_alive(reader);
}

/* A stream that is open outlasts an outage: the watcher has it try again. */
static void fail(struct reader *reader, const struct err *err)
{
    if (reader->sent_at) {
        keep_alive(reader);
        return;
    }
    reply_err(reader->request, err);
    remove_reader(reader);
}

static void on_read(void *arg, const struct sighting *turn, const struct err *err)
{
    struct feed *feed = arg;
    struct piece piece = turn ? cut_piece(feed, turn) : (struct piece){ 0 };
    feed->call = NULL;
    for (struct reader *reader = TAILQ_FIRST(&feed->readers), *next; reader; reader = next) {
        next = TAILQ_NEXT(reader, link);
        if (!reader->served)
            continue;
        reader->served = false;
        if (turn)
            serve(reader, turn, &piece);
        else
            fail(reader, err);
    }
    buf_free(&piece.text);
    timer_set(&feed->reading, 0);
}

static void feed_free(struct feed *feed)
{
    map_remove(&feeds, feed);
    redis_cancel(feed->call);
    watcher_stop(&feed->watcher);
    timer_free(&feed->reading);
    free(feed->id);
    free(feed);
}

static void read_more(void *arg)
{
    struct feed *feed = arg;
    struct reader *reader, *first = NULL;
    if (TAILQ_EMPTY(&feed->readers)) {
        feed_free(feed);
        return;
    }
    if (feed->call)
        return;
    TAILQ_FOREACH(reader, &feed->readers, link) {
        if (!reader->behind || (first && strcmp(reader->after, first->after) != 0) ||
            reply_backlog(reader->request) >= PIECE_BYTES)
            continue;
        first = first ? first : reader;
        reader->behind = false;
        reader->served = true;
    }
    if (!first)
        return;
    feed->call = store_watch(api.store, feed->id, first->after, feed->page, on_read, feed);
    TAILQ_REMOVE(&feed->readers, first, link); /* To the back, so that the others get their turn. */
    TAILQ_INSERT_TAIL(&feed->readers, first, link);
}

static void on_news(void *arg)
{
    struct feed *feed = arg;
    for (struct reader *reader = TAILQ_FIRST(&feed->readers), *next; reader; reader = next) {
        next = TAILQ_NEXT(reader, link);
        reader->behind = true;
        if (api.stopping) { /* It comes back, to whichever host is there. */
            send_text(reader, NO_STR);
            end_reader(reader);
        }
    }
    timer_set(&feed->reading, 0);
}

static struct feed *feed_of(const char *id)
{
    struct feed *feed = map_find(&feeds, id);
    if (feed)
        return feed;
    feed = xcalloc(1, sizeof *feed);
    feed->id = xstrdup(id);
    feed->page = FIRST_PAGE;
    TAILQ_INIT(&feed->readers);
    timer_init(&feed->reading, read_more, feed);
    watcher_start(&feed->watcher, id, on_news, feed);
    map_add(&feeds, feed);
    return feed;
}

static bool is_event_id(const char *text)
{
    enum { MOST_DIGITS = 19 };
    size_t time = strspn(text, "0123456789");
    size_t count = text[time] == '-' ? strspn(text + time + 1, "0123456789") : 0;
    return time && time <= MOST_DIGITS && count <= MOST_DIGITS && !text[time + count + (count > 0)];
}

static void get_events(struct request *request)
{
    const char *id = request->params[0], *after = request_header(request, "Last-Event-ID");
    struct str birth = stream_token_check(request_query(request, "stream_token"), id);
    if (!request->trusted && !birth.p) {
        reply_error(request, 401, "unauthorized",
                    "give this turn's ?stream_token=, or send the api_token");
        return;
    }
    after = after && *after ? after : request_query(request, "after");
    if (after && !is_event_id(after)) {
        reply_error(request, 400, "invalid_request",
                    "Last-Event-ID and after must be the id of an event");
        return;
    }
    struct reader *reader = xcalloc(1, sizeof *reader);
    *reader = (struct reader){ feed_of(id), request, .behind = true };
    buf_set(&reader->birth, birth);
    snprintf(reader->after, sizeof reader->after, "%s", after ? after : "0");
    TAILQ_INSERT_TAIL(&reader->feed->readers, reader, link);
    request_linger(request, end_reader, reader);
    timer_set(&reader->feed->reading, 0);
}

ROUTE("GET", "/v1/turns/{id}/events", get_events, .auth = FOR_BROWSER,
      .query = "stream_token after");
