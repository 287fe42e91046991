/* common/store/private.h: what the files of this folder share. */
#pragma once

#include "common/owner.h"
#include "common/store/store.h"

struct store_place {
    struct redis_address *address;
    char *key; /* turnq:{NAMESPACE} */
};

struct store {
    const struct store_place *place;
    struct redis_link *link;
};

extern const char store_library[];
int64_t store_library_version(void);

/* Appends FCALL turnq_NAME with these arguments. */
void add_function(struct redis_request *request, const struct store *store, const char *name,
                  const struct str *args, size_t count);

#define WORDS(...) (const struct str[]){ __VA_ARGS__ }, COUNT(((const struct str[]){ __VA_ARGS__ }))

struct digits {
    char text[24];
};

struct str digits_of(struct digits *room, int64_t number);
#define NUMBER(number)                                                                             \
    digits_of(&(struct digits){ "" }, number) /* Lasts to the end of the block. */

/* Turns a request's replies into the JSON that a store_done is given. */
typedef void reply_reader(struct buf *json, redisReply *const *replies);

/* Without a `reader`, the JSON is the first reply itself. */
struct redis_call *send_request(struct store *store, struct redis_request *request,
                                reply_reader *reader, store_done *done, void *arg);
struct redis_call *call_function(struct store *store, const char *name, const struct str *args,
                                 size_t count, store_done *done, void *arg);

/* Not through Lua, which would copy all of it twice. */
void add_history_read(struct redis_request *request, const struct store *store, struct owner owner,
                      const char *chat);

/* As key() in lua/base.lua. The caller frees it. */
char *key_name(const struct store *store, const char *kind, const char *name);
