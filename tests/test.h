/* tests/test.h: Check tests that register themselves, so that none can be left out of its suite.
 * Each test runs in a process of its own. CK_RUN_CASE=name runs one. */
#pragma once

#include <check.h>
#include <sys/types.h>

#include "common/text.h"

/* Runs the body `count` times, with _i from 0. The test's closing brace ends it. */
#define TEST_EACH(name, count)                                                                     \
    static const TTest *name;                                                                      \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        test_register(name, (int)(count));                                                         \
    }                                                                                              \
    START_TEST(name)

#define TEST(name) TEST_EACH(name, 1)

void test_register(const TTest *test, int count);

/* A directory of this test's own. It is removed afterwards; if the test fails, the files in it
 * whose names end in .log are printed first. */
const char *test_dir(void);

/* `check` runs after the test's body, unless that has failed. One at most. */
void test_at_end(void (*check)(void));

/* The nth child of a process, counting from 0 and passing over the dead; 0 if there is none. */
pid_t child_of(pid_t parent, size_t nth);
bool is_alive(pid_t process);

#define assert_text(actual, expected)                                                              \
    do {                                                                                           \
        struct str actual_ = (actual);                                                             \
        ck_assert_msg(str_is(actual_, expected), "%s is\n  %.*s\nand not\n  %s", #actual,          \
                      STR_ARG(str_head(actual_, 1500)), expected);                                 \
    } while (0)

#define assert_contains(actual, part)                                                              \
    do {                                                                                           \
        struct str actual_ = (actual);                                                             \
        ck_assert_msg(str_contains(actual_, part), "%s is\n  %.*s\nwhich lacks\n  %s", #actual,    \
                      STR_ARG(str_head(actual_, 1500)), part);                                     \
    } while (0)
