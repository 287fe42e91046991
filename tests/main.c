/* tests/main.c: the main() of every test program. It clears up after a test, however it ends. */
#include "tests/test.h"

#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Far beyond any test's need: it only ends a wait whose condition never comes. */
enum { TIMEOUT_SECONDS = 120 };
enum { LOG_TAIL_BYTES = 8000 };

static Suite *suite;
static char root[sizeof "/tmp/turnq-XXXXXX"]; /* Short, as socket paths must be. */
static char *dir;
static void (*at_end)(void);

const char *test_dir(void)
{
    if (!dir) {
        dir = xprintf("%s/%.48s-XXXXXX", root, tcase_name());
        ck_assert_ptr_nonnull(mkdtemp(dir));
    }
    return dir;
}

void test_at_end(void (*check)(void))
{
    at_end = check;
}

/* 0 if the process is gone or a zombie. */
static pid_t parent_of(pid_t process)
{
    char line[512] = "";
    snprintf(line, sizeof line, "/proc/%d/stat", process);
    int fd = open(line, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    const char *name_end = read(fd, line, sizeof line - 1) > 0 ? strrchr(line, ')') : NULL;
    close(fd);
    return name_end && name_end[2] != 'Z' ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

bool is_alive(pid_t process)
{
    return parent_of(process) != 0;
}

pid_t child_of(pid_t parent, size_t nth)
{
    DIR *all = must(opendir("/proc"));
    pid_t found = 0;
    for (struct dirent *entry; parent && !found && (entry = readdir(all));) {
        pid_t each = (pid_t)strtol(entry->d_name, NULL, 10);
        if (each && parent_of(each) == parent && nth-- == 0)
            found = each;
    }
    closedir(all);
    return found;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int kind,
                        UNUSED struct FTW *place)
{
    remove(path);
    return 0;
}

static void remove_tree(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

/* In the test's process, if its body passed. */
static void after_success(void)
{
    if (at_end)
        at_end();
    if (dir)
        remove_tree(dir);
}

static void print_logs(void)
{
    AUTO_FREE char *pattern = xprintf("%s/*/*.log", root);
    glob_t logs = { 0 };
    glob(pattern, 0, NULL, &logs);
    for (size_t i = 0; i < logs.gl_pathc; i++) {
        AUTO_BUF log = { 0 };
        int fd = open(logs.gl_pathv[i], O_RDONLY | O_CLOEXEC);
        buf_read(&log, fd, SIZE_MAX);
        close(fd);
        size_t skipped = log.n > LOG_TAIL_BYTES ? log.n - LOG_TAIL_BYTES : 0;
        if (log.n)
            printf("--- %s\n%s", logs.gl_pathv[i] + sizeof root, log.p + skipped);
    }
    globfree(&logs);
}

static void before_case(void)
{
    strcpy(root, "/tmp/turnq-XXXXXX");
    if (!mkdtemp(root))
        err(EXIT_FAILURE, "%s", root);
}

/* In the runner, which as a subreaper has inherited whatever the test left running. */
static void after_case(void)
{
    pid_t reaped;
    while ((reaped = waitpid(-1, NULL, WNOHANG)) >= 0) {
        pid_t orphan = reaped ? 0 : child_of(getpid(), 0);
        if (orphan && kill(orphan, SIGKILL) == 0)
            waitpid(orphan, NULL, 0);
    }
    print_logs();
    fflush(stdout);
    remove_tree(root);
}

void test_register(const TTest *test, int count)
{
    if (!suite)
        suite = suite_create(program_invocation_short_name);
    TCase *tcase = tcase_create(test->name);
    tcase_set_timeout(tcase, TIMEOUT_SECONDS);
    tcase_add_unchecked_fixture(tcase, before_case, after_case);
    tcase_add_checked_fixture(tcase, NULL, after_success);
    tcase_add_loop_test(tcase, test, 0, count);
    suite_add_tcase(suite, tcase);
}

int main(void)
{
    if (sodium_init() < 0)
        return EXIT_FAILURE;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
