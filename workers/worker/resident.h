/* workers/worker/resident.h: the users and chats that a worker keeps between turns. Credentials
 * belong to one user; tool sources, catalog and history to one chat. */
#pragma once

#include <sys/queue.h>

#include "common/ids.h"
#include "common/loop.h"
#include "common/store/claim.h"
#include "workers/tools/credentials.h"
#include "workers/turn/chat.h"

struct resident_user;

struct resident_chat {
    char *name;
    const char *chat_name; /* The end of `name`; NULL for a one-off turn. */
    struct resident_user *user;
    char session_id[UUID_STR_LEN];
    struct chat *chat;       /* NULL if none is kept. */
    char *revision;          /* Of `chat`, between turns. */
    struct source **sources; /* One slot for each server of the config, then one for the app. */
    const struct agent_config *agent; /* Whose sources they are. */
    /* The first is active. Others wait for it to notice that it has ended. */
    TAILQ_HEAD(, run) runs;
    struct timer idle;
    size_t weight;
    TAILQ_ENTRY(resident_chat) by_age;
};

void residents_setup(const struct config *settings, struct store *queue);

/* The claim's chat, which stays until resident_leave(). A one-off turn gets one of its own. */
struct resident_chat *resident_enter(const struct claim *claim);

/* Once it has no runs. A chat that is kept closes its sources when it has been idle a while. */
void resident_leave(struct resident_chat *resident, bool keep);

void resident_drop_chat(struct resident_chat *resident); /* Its copy of the history. */
void resident_name_session(struct resident_chat *resident, const struct claim *claim,
                           const char *origin);
struct credentials *resident_credentials(const struct resident_chat *resident);
struct source *resident_source(struct resident_chat *resident, const char *name,
                               const struct agent_config *agent); /* NULL if there is none. */
bool resident_close_sources(struct resident_chat *resident);      /* Was any open? */

/* Lets go of the user whose home has this name, as soon as their runs have ended. */
void residents_erase(const char *folder);

/* Lets go of everything, and calls `done` when all goodbyes are said. No run may be left. */
void residents_evict_all(void (*done)(void));
