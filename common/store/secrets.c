#include "common/store/secrets.h"

#include "common/store/private.h"

struct redis_call *store_pinned_key(struct store *store, store_done *done, void *arg)
{
    return call_function(store, "key", NULL, 0, done, arg);
}

struct redis_call *store_pin_key(struct store *store, const char *from, const char *to,
                                 store_done *done, void *arg)
{
    return call_function(store, "pin_key", WORDS(str_of(from), str_of(to)), done, arg);
}

struct redis_call *store_set_secret(struct store *store, const char *holder, const char *name,
                                    const char *sealed, const char *expected, store_done *done,
                                    void *arg)
{
    const struct str args[] = { str_of(holder), str_of(name), str_of(sealed), str_of(expected) };
    return call_function(store, "set_secret", args, expected ? 4 : 3, done, arg);
}

struct redis_call *store_remove_secret(struct store *store, const char *holder, const char *name,
                                       store_done *done, void *arg)
{
    return call_function(store, "remove_secret", WORDS(str_of(holder), str_of(name)), done, arg);
}

struct redis_call *store_secrets(struct store *store, const struct str *holders, size_t count,
                                 store_done *done, void *arg)
{
    return call_function(store, "secrets", holders, count, done, arg);
}

struct redis_call *store_scan_secrets(struct store *store, const char *after, store_done *done,
                                      void *arg)
{
    return call_function(store, "scan_secrets", WORDS(str_of(after)), done, arg);
}

struct redis_call *store_oauth_view(struct store *store, const char *holder, const char *secret,
                                    const struct note_swap *swap, store_done *done, void *arg)
{
    if (!swap)
        return call_function(store, "oauth_view", WORDS(str_of(holder), str_of(secret)), done, arg);
    const struct str args[] = { str_of(holder),     str_of(secret),        str_of(swap->name),
                                str_of(swap->text), NUMBER(swap->keep_ms), str_of(swap->old) };
    return call_function(store, "oauth_swap", args, swap->old ? 6 : 5, done, arg);
}
