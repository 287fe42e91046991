/* common/store/secrets.h: sealed secrets, for common/vault. A holder is an owner_name().
 * lua/vault.lua says what each call gives. */
#pragma once

#include "common/store/store.h"

struct redis_call *store_pinned_key(struct store *store, store_done *done, void *arg);
struct redis_call *store_pin_key(struct store *store, const char *from, const char *to,
                                 store_done *done, void *arg);

/* With `expected`, only if that is still what is there. */
struct redis_call *store_set_secret(struct store *store, const char *holder, const char *name,
                                    const char *sealed, const char *expected, store_done *done,
                                    void *arg);
struct redis_call *store_remove_secret(struct store *store, const char *holder, const char *name,
                                       store_done *done, void *arg);
struct redis_call *store_secrets(struct store *store, const struct str *holders, size_t count,
                                 store_done *done, void *arg);
struct redis_call *store_scan_secrets(struct store *store, const char *after, store_done *done,
                                      void *arg);

/* A change to one of a user's notes: see lua/oauth.lua. With `old` NULL, whatever it holds. */
struct note_swap {
    const char *name, *old, *text;
    int64_t keep_ms;
};

/* Gives one secret and all notes, after the `swap` unless that is NULL. */
struct redis_call *store_oauth_view(struct store *store, const char *holder, const char *secret,
                                    const struct note_swap *swap, store_done *done, void *arg);
