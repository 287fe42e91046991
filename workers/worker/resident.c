#include "workers/worker/resident.h"

#include "common/home.h"
#include "common/map.h"
#include "workers/mcp/mcp.h"
#include "workers/worker/sources.h"

/* Past either, the chat that has been idle longest goes. */
enum { MOST_IDLE_CHATS = 2000, MOST_IDLE_BYTES = 64 * 1024 * 1024 };

/* A user's guarded memory takes a dozen of the 65,530 mappings that a process may have. */
enum { MOST_KEPT_USERS = 2000 };

struct resident_user {
    char *name; /* As their home is called. */
    bool erased;
    struct credentials *credentials;
    size_t holds; /* Chats, and sources that are still closing. */
    struct timer idle;
    LIST_ENTRY(resident_user) link;
};

static const struct config *config;
static struct store *store;
static struct map users_by_name, chats_by_name;
static LIST_HEAD(, resident_user) users;
static TAILQ_HEAD(, resident_chat) idle_chats = TAILQ_HEAD_INITIALIZER(idle_chats);
static size_t idle_count, idle_bytes, user_count, users_leaving;
static void (*on_all_gone)(void); /* Set once the worker retires. */

void residents_setup(const struct config *settings, struct store *queue)
{
    config = settings;
    store = queue;
}

static void on_servers_stopped(UNUSED void *arg)
{
    if (--users_leaving == 0 && LIST_EMPTY(&users) && on_all_gone)
        on_all_gone();
}

static void evict_user(void *arg)
{
    struct resident_user *user = arg;
    user_count--;
    users_leaving++;
    mcp_stop_servers(user->credentials, on_servers_stopped, NULL);
    credentials_free(user->credentials);
    if (!user->erased)
        map_remove(&users_by_name, user);
    LIST_REMOVE(user, link);
    timer_free(&user->idle);
    free(user->name);
    free(user);
}

static void release_user(void *arg)
{
    struct resident_user *user = arg;
    bool must_go = on_all_gone || user->erased || user_count > MOST_KEPT_USERS;
    if (--user->holds == 0) /* Not at once: the next turn may want the same stdio servers. */
        timer_set(&user->idle, must_go ? 0 : config->timeouts.worker_idle_ms);
}

static struct resident_user *hold_user(struct owner owner)
{
    char name[HOME_NAME_SIZE];
    home_name(name, owner);
    struct resident_user *user = map_find(&users_by_name, name);
    if (!user) {
        user = xcalloc(1, sizeof *user);
        user->name = xstrdup(name);
        user->credentials = credentials_new(config, store, owner);
        timer_init(&user->idle, evict_user, user);
        map_add(&users_by_name, user);
        user_count++;
        LIST_INSERT_HEAD(&users, user, link);
    }
    timer_clear(&user->idle);
    user->holds++;
    return user;
}

bool resident_close_sources(struct resident_chat *resident)
{
    bool any = false;
    for (size_t i = 0; i <= config->server_count; i++) {
        struct source *source = resident->sources[i];
        if (!source)
            continue;
        resident->user->holds++;
        source->methods->close(source, release_user, resident->user);
        resident->sources[i] = NULL;
        any = true;
    }
    return any;
}

void resident_drop_chat(struct resident_chat *resident)
{
    chat_free(resident->chat);
    free(resident->revision);
    resident->chat = NULL;
    resident->revision = NULL;
}

static void stop_idling(struct resident_chat *resident)
{
    if (resident->weight == 0)
        return;
    TAILQ_REMOVE(&idle_chats, resident, by_age);
    idle_count--;
    idle_bytes -= resident->weight;
    resident->weight = 0;
    timer_clear(&resident->idle);
}

static void evict_chat(struct resident_chat *resident)
{
    stop_idling(resident);
    resident_close_sources(resident);
    resident_drop_chat(resident);
    release_user(resident->user);
    map_remove(&chats_by_name, resident);
    timer_free(&resident->idle);
    free(resident->sources);
    free(resident->name);
    free(resident);
}

/* The sessions go first, since they hold something at the servers; the bytes stay a while more. */
static void on_idle(void *arg)
{
    struct resident_chat *resident = arg;
    if (resident_close_sources(resident))
        timer_set(&resident->idle, config->timeouts.worker_idle_ms);
    else
        evict_chat(resident);
}

struct resident_chat *resident_enter(const struct claim *claim)
{
    AUTO_FREE char *user = owner_name(claim->owner);
    AUTO_FREE char *name =
        claim->chat ? xprintf("%s%s", user, claim->chat) : xprintf("#%s", claim->fence);
    struct resident_chat *resident = map_find(&chats_by_name, name);
    if (resident) {
        stop_idling(resident);
        return resident;
    }
    resident = xcalloc(1, sizeof *resident);
    resident->name = xstrdup(name);
    resident->chat_name = claim->chat ? resident->name + strlen(user) : NULL;
    resident->user = hold_user(claim->owner);
    resident->sources = xcalloc(config->server_count + 1, sizeof *resident->sources);
    TAILQ_INIT(&resident->runs);
    timer_init(&resident->idle, on_idle, resident);
    map_add(&chats_by_name, resident);
    return resident;
}

void resident_leave(struct resident_chat *resident, bool keep)
{
    if (!keep || resident->user->erased) {
        evict_chat(resident);
        return;
    }
    resident->weight =
        resident->chat->messages.capacity + 2 * catalog_tools(resident->chat->catalog).n;
    TAILQ_INSERT_TAIL(&idle_chats, resident, by_age);
    idle_count++;
    idle_bytes += resident->weight;
    timer_set(&resident->idle, config->timeouts.session_idle_ms);
    while (idle_count > 1 && (idle_count > MOST_IDLE_CHATS || idle_bytes > MOST_IDLE_BYTES))
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): misreads TAILQ */
        evict_chat(TAILQ_FIRST(&idle_chats));
}

void resident_name_session(struct resident_chat *resident, const struct claim *claim,
                           const char *origin)
{
    uuid_t parsed;
    const char *parts[] = { claim->owner.tenant, claim->owner.user, claim->chat ? "chat" : "turn",
                            claim->chat ? claim->chat : origin };
    if (claim->chat && uuid_parse(claim->chat, parsed) == 0)
        memcpy(resident->session_id, claim->chat, sizeof resident->session_id);
    else if (!*resident->session_id)
        uuid_of_parts(resident->session_id, parts, COUNT(parts));
}

struct credentials *resident_credentials(const struct resident_chat *resident)
{
    return resident->user->credentials;
}

struct source *resident_source(struct resident_chat *resident, const char *name,
                               const struct agent_config *agent)
{
    const struct server_config *server = config_server(config, name);
    struct source **slot =
        &resident->sources[server ? (size_t)(server - config->servers) : config->server_count];
    if (resident->agent != agent) /* The chat was erased, and has begun again. */
        resident_close_sources(resident);
    resident->agent = agent;
    if (!*slot)
        *slot = source_open(config, agent, name, resident->user->credentials, resident->chat_name,
                            resident->session_id);
    return *slot;
}

void residents_erase(const char *folder)
{
    struct resident_user *user = map_find(&users_by_name, folder);
    if (!user)
        return;
    map_remove(&users_by_name, user);
    user->erased = true;
    user->holds++;
    for (struct resident_chat *chat = TAILQ_FIRST(&idle_chats), *next; chat; chat = next) {
        next = TAILQ_NEXT(chat, by_age);
        if (chat->user == user)
            evict_chat(chat);
    }
    release_user(user);
}

void residents_evict_all(void (*done)(void))
{
    on_all_gone = done;
    while (!TAILQ_EMPTY(&idle_chats))
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): misreads TAILQ */
        evict_chat(TAILQ_FIRST(&idle_chats));
    struct resident_user *user;
    LIST_FOREACH(user, &users, link) {
        if (user->holds == 0)
            timer_set(&user->idle, 0);
    }
    if (LIST_EMPTY(&users) && users_leaving == 0)
        done();
}
