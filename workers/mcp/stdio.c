/* workers/mcp/stdio.c: the stdio transport. A message is a line, and a session is one run of the
 * server. A run that hung, or whose environment is out of date, is retired: it takes no new
 * message, and is stopped once nobody waits for it. */
#include <stdio.h>
#include <sys/queue.h>
#include <sys/wait.h>

#include "common/lease.h"
#include "common/loop.h"
#include "workers/mcp/child.h"
#include "workers/mcp/failure.h"

enum {
    MAX_BACKLOG_BYTES = 1024 * 1024, /* Past this, a server's own requests go unanswered. */
    EDGE_BYTES = 256,                /* Kept from the end of a line that is too long. */
};

struct stdio {
    struct mcp_transport transport;
    const struct mcp_peer *peer;
    LIST_HEAD(, run) runs; /* Newest first. Only that one may be unretired. */
    unsigned run_count;

    struct timer closing;
    void (*closed)(void *arg);
    void *arg;
};

struct run {
    struct stdio *owner;
    LIST_ENTRY(run) link;
    struct mcp_child *child;
    char session[16];
    uint64_t settings_hash;
    bool retired;
    TAILQ_HEAD(letters, letter) unsent, sent;

    struct buf line; /* Unfinished. */
    bool overlong;   /* Then `line` is only its latest bytes. */
    int64_t overlong_id;
};

struct letter {
    struct stdio *owner;
    mcp_delivered *done;
    void *arg;
    enum mcp_method method;
    int64_t id;
    struct buf body;
    char *session;

    struct credentials_lookup *lookup;
    struct run *run;
    struct letters *queue; /* The one of the run's that it is in. */
    TAILQ_ENTRY(letter) link;
};

static void stop_if_idle(struct run *run)
{
    if (run->retired && TAILQ_EMPTY(&run->unsent) && TAILQ_EMPTY(&run->sent))
        mcp_child_stop(run->child);
}

static void retire(struct run *run)
{
    run->retired = true;
    stop_if_idle(run);
}

static void move_to(struct letter *letter, struct letters *queue)
{
    if (letter->queue)
        TAILQ_REMOVE(letter->queue, letter, link);
    if (queue)
        TAILQ_INSERT_TAIL(queue, letter, link);
    letter->queue = queue;
}

static void letter_free(struct letter *letter)
{
    move_to(letter, NULL);
    if (letter->run)
        stop_if_idle(letter->run);
    credentials_cancel(letter->lookup);
    buf_free(&letter->body);
    free(letter->session);
    free(letter);
}

static void finish(struct letter *letter, struct mcp_delivery delivery)
{
    mcp_delivered *done = letter->done;
    void *arg = letter->arg;
    delivery.session = letter->run ? letter->run->session : NULL;
    letter_free(letter);
    done(arg, &delivery);
}

/* In checked JSON a line break can only be spacing. */
static void make_line(struct buf *message)
{
    for (char *at = message->p; (at = strpbrk(at, "\r\n"));)
        *at = ' ';
    buf_addc(message, '\n');
}

static void write_aside(struct run *run, struct str message)
{
    AUTO_BUF line = { 0 };
    buf_add(&line, message);
    make_line(&line);
    mcp_child_write(run->child, buf_str(&line));
}

/* Letters wait here and not in the backlog, so that one that never left is known not to have. */
static void write_letters(void *arg)
{
    struct run *run = arg;
    struct letter *letter;
    while ((letter = TAILQ_FIRST(&run->unsent)) && mcp_child_backlog(run->child) == 0) {
        int64_t id = letter->id; /* NOLINT(clang-analyzer-unix.Malloc): misreads TAILQ */
        if (!lease_holds()) {
            struct err err;
            mcp_fail(&err, run->owner->peer->server, ERR_TRANSIENT, "unavailable",
                     "was sent nothing: this host's lease lapsed");
            finish(letter, (struct mcp_delivery){ .fate = FATE_NOT_SENT, .err = &err });
        } else if (!mcp_child_write(run->child, buf_str(&letter->body))) {
            return; /* Its exit will say why. */
        } else if (id) {
            buf_free(&letter->body);
            move_to(letter, &run->sent);
        } else {
            finish(letter, (struct mcp_delivery){ .fate = FATE_ANSWERED });
        }
    }
}

static struct letter *sent_letter(struct run *run, int64_t id)
{
    struct letter *letter;
    TAILQ_FOREACH(letter, &run->sent, link) {
        if (letter->id == id)
            break;
    }
    return letter;
}

static void take_message(struct run *run, struct str message)
{
    struct mcp_frame frame = mcp_decode(message);
    if (frame.method.p) {
        AUTO_BUF response = { 0 };
        run->owner->peer->heard(run->owner->peer->arg, &frame, &response);
        if (response.n && mcp_child_backlog(run->child) < MAX_BACKLOG_BYTES)
            write_aside(run, buf_str(&response));
        return;
    }
    struct letter *letter = sent_letter(run, json_int(frame.id, 0));
    if (letter)
        finish(letter, (struct mcp_delivery){ .fate = FATE_ANSWERED, .frame = frame });
}

/* Servers do print other things than messages. Those are passed over. */
static void take_line(struct run *run, struct str line)
{
    AUTO_BUF spare = { 0 };
    struct str value = json_accept(line, &spare, NULL);
    if (json_kind(value) != JSON_ARRAY) {
        take_message(run, value);
        return;
    }
    JSON_EACH(batched, value)
        take_message(run, batched.value);
}

static int64_t last_id_in(const struct buf *text)
{
    const char *last = NULL;
    for (const char *at = text->p; (at = strstr(at, "\"id\"")); at++)
        last = at + strlen("\"id\"");
    return last ? strtoll(last + strspn(last, ": \t"), NULL, 10) : 0;
}

/* A response has its id either before its result or after it, so the line's edges tell whose. */
static void take_overlong_line(struct run *run)
{
    int64_t id = run->overlong_id ? run->overlong_id : last_id_in(&run->line);
    struct letter *letter = sent_letter(run, id);
    if (!letter)
        return;
    struct err err;
    mcp_fail_too_large(&err, run->owner->peer->server, letter->method);
    finish(letter, (struct mcp_delivery){ .fate = FATE_ANSWERED, .err = &err });
}

static void hold(struct run *run, struct str piece)
{
    buf_add(&run->line, piece);
    if (!run->overlong && run->line.n > MCP_MAX_REPLY_BYTES) {
        run->overlong = true;
        run->overlong_id = json_int(json_get(str_head(buf_str(&run->line), EDGE_BYTES), "id"), 0);
    }
    if (run->overlong && run->line.n > EDGE_BYTES)
        buf_consume(&run->line, run->line.n - EDGE_BYTES);
}

static void on_output(void *arg, struct str bytes)
{
    struct run *run = arg;
    for (const char *end; bytes.n && (end = memchr(bytes.p, '\n', bytes.n));) {
        struct str piece = { bytes.p, (size_t)(end - bytes.p) };
        bytes = str_skip(bytes, piece.n + 1);
        if (run->line.n)
            hold(run, piece);
        if (run->overlong)
            take_overlong_line(run);
        else
            take_line(run, run->line.n ? buf_str(&run->line) : piece);
        buf_free(&run->line);
        run->overlong = false;
    }
    if (bytes.n)
        hold(run, bytes);
}

static void finish_all(struct letters *queue, struct mcp_delivery delivery)
{
    for (struct letter *letter; (letter = TAILQ_FIRST(queue));)
        finish(letter, delivery); /* NOLINT(clang-analyzer-unix.Malloc): misreads TAILQ */
}

static void on_exited(void *arg, int status)
{
    struct run *run = arg;
    struct stdio *owner = run->owner;
    struct err err;
    bool killed = WIFSIGNALED(status);
    mcp_fail(&err, owner->peer->server, ERR_TRANSIENT, "unavailable", "%s %d before it answered",
             killed ? "was killed by signal" : "exited with status",
             killed ? WTERMSIG(status) : WEXITSTATUS(status));
    finish_all(&run->sent, (struct mcp_delivery){ .fate = FATE_UNKNOWN, .err = &err });
    finish_all(&run->unsent,
               (struct mcp_delivery){ .fate = FATE_NOT_SENT, .err = &err, .session_gone = true });
    LIST_REMOVE(run, link);
    buf_free(&run->line);
    free(run);
    if (owner->closed)
        timer_set(&owner->closing, 0);
}

/* The run that has these settings and takes messages, or NULL. */
static struct run *current_run(struct stdio *owner, const struct pairs *settings)
{
    struct run *run = LIST_FIRST(&owner->runs);
    if (!run)
        return NULL;
    if (!mcp_child_listens(run->child) || pairs_hash(*settings) != run->settings_hash)
        retire(run);
    return run->retired ? NULL : run;
}

static struct run *start_run(struct stdio *owner, const struct pairs *settings, struct err *err)
{
    static const struct mcp_child_handler handler = { on_output, write_letters, on_exited };
    struct run *run = xcalloc(1, sizeof *run);
    run->child = mcp_child_start(owner->peer, settings, &handler, run, err);
    if (!run->child) {
        free(run);
        return NULL;
    }
    run->owner = owner;
    snprintf(run->session, sizeof run->session, "%u", ++owner->run_count);
    run->settings_hash = pairs_hash(*settings);
    TAILQ_INIT(&run->unsent);
    TAILQ_INIT(&run->sent);
    LIST_INSERT_HEAD(&owner->runs, run, link);
    return run;
}

static void on_settings(void *arg, const struct pairs *settings, const struct err *cause)
{
    struct letter *letter = arg;
    struct stdio *owner = letter->owner;
    letter->lookup = NULL;
    if (!settings) {
        finish(letter, (struct mcp_delivery){ .fate = FATE_NOT_SENT, .err = cause });
        return;
    }
    struct err err;
    struct run *run = current_run(owner, settings);
    if (letter->session && (!run || strcmp(letter->session, run->session) != 0)) {
        mcp_fail(&err, owner->peer->server, ERR_TRANSIENT, "unavailable", "keeps stopping");
        finish(letter,
               (struct mcp_delivery){ .fate = FATE_NOT_SENT, .err = &err, .session_gone = true });
    } else if (run || (run = start_run(owner, settings, &err))) {
        letter->run = run;
        move_to(letter, &run->unsent);
        write_letters(run);
    } else {
        finish(letter, (struct mcp_delivery){ .fate = FATE_NOT_SENT, .err = &err });
    }
}

static struct mcp_exchange *send_message(struct mcp_transport *transport,
                                         struct mcp_message *message, mcp_delivered *done,
                                         void *arg)
{
    struct stdio *owner = (struct stdio *)transport;
    struct letter *letter = xcalloc(1, sizeof *letter);
    *letter = (struct letter){ .owner = owner,
                               .done = done,
                               .arg = arg,
                               .method = message->method,
                               .id = message->id,
                               .body = message->body,
                               .session = xstrdup(message->route.session) };
    make_line(&letter->body);
    struct credentials_request request = { .server = owner->peer->server,
                                           .session_id = owner->peer->chat };
    letter->lookup = credentials_start(owner->peer->credentials, &request, on_settings, letter);
    return (struct mcp_exchange *)letter;
}

static bool cancel(struct mcp_exchange *exchange, struct str notice, bool overdue)
{
    struct letter *letter = (struct letter *)exchange;
    struct run *run = letter->run;
    bool sent = run && letter->queue == &run->sent;
    if (sent && notice.n)
        write_aside(run, notice);
    if (run && overdue)
        retire(run);
    letter_free(letter);
    return sent;
}

static void end_session(struct mcp_transport *transport, struct mcp_route route)
{
    struct run *run = LIST_FIRST(&((struct stdio *)transport)->runs);
    if (run && strcmp(run->session, route.session) == 0)
        retire(run);
}

static void on_closing(void *arg)
{
    struct stdio *owner = arg;
    if (!LIST_EMPTY(&owner->runs))
        return;
    timer_free(&owner->closing);
    owner->closed(owner->arg);
    free(owner);
}

static void close_transport(struct mcp_transport *transport, UNUSED struct mcp_route route,
                            void (*closed)(void *arg), void *arg)
{
    struct stdio *owner = (struct stdio *)transport;
    if (!LIST_EMPTY(&owner->runs))
        retire(LIST_FIRST(&owner->runs));
    owner->closed = closed;
    owner->arg = arg;
    timer_init(&owner->closing, on_closing, owner);
    timer_set(&owner->closing, 0);
}

struct mcp_transport *mcp_stdio_new(const struct mcp_peer *peer)
{
    static const struct mcp_transport_methods methods = { send_message, cancel, end_session,
                                                          close_transport };
    struct stdio *owner = xcalloc(1, sizeof *owner);
    *owner = (struct stdio){ .transport = { &methods }, .peer = peer };
    return &owner->transport;
}
