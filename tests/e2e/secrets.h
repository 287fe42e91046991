/* tests/e2e/secrets.h: what the tests of secrets, isolation and erasure share. */
#pragma once

#include "tests/e2e/stage.h"

#define MASTER_KEY "6d61737465722d6b65792d666f722d74657374732d6f6e6c792d303030303031"
#define OTHER_MASTER_KEY "6d61737465722d6b65792d666f722d74657374732d6f6e6c792d303030303032"

void set_secret(const char *user, const char *name, const char *value);

/* The first key whose name or contents hold this text, or NULL. */
const char *redis_key_with(const char *text);

#define assert_not_in_redis(text)                                                                  \
    do {                                                                                           \
        const char *key_ = redis_key_with(text);                                                   \
        ck_assert_msg(!key_, "%s is in %s", #text, key_);                                          \
    } while (0)

/* On an idle stage: makes `main` tests/e2e/shell_server, with these further settings. */
void use_shell_server(const char *settings);

/* What a command prints, run by that user's server. It may hold no quotes. */
struct str in_shell(const char *user, const char *command);

const char *home_of(const char *user); /* Of all that user's servers. */

/* For what not every machine has. A test that returns on this counts as passed, so it says so. */
bool skips_without(bool present, const char *what);

bool take_own_mounts(void); /* If it may. What the test then mounts, nothing else sees. */
