/* tests/e2e/process.c: child processes that die with the test, and their files. */
#include "tests/e2e/stage.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *environment[32];
static size_t environment_count;

void add_env(const char *pair)
{
    ck_assert_uint_lt(environment_count, COUNT(environment) - 1);
    environment[environment_count++] = pair;
}

static const char *path_of(const char *name)
{
    return *name == '/' ? name : fmt("%s/%s", test_dir(), name);
}

struct str read_file(const char *name)
{
    AUTO_BUF content = { 0 };
    int fd = open(path_of(name), O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        buf_read(&content, fd, SIZE_MAX);
        close(fd);
    }
    return keep(buf_str(&content));
}

const char *write_file(const char *name, const char *content)
{
    int fd = open(path_of(name), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    ck_assert_int_eq(dprintf(fd, "%s", content), (int)strlen(content));
    close(fd);
    return path_of(name);
}

static bool redirect(int fd, const char *path, int flags)
{
    return dup2(open(path, flags, 0600), fd) == fd;
}

pid_t spawn(const char *const *argv, const char *input, const char *out, const char *err)
{
    static int serial;
    const char *in = write_file(fmt("input-%d", ++serial), input), *program = argv[0];
    AUTO_FREE char *absolute = strchr(program, '/') ? realpath(program, NULL) : NULL;
    pid_t test = getpid(), child = fork();
    ck_assert_int_ge(child, 0);
    if (child)
        return child;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGPIPE, SIG_DFL);
    add_env(fmt("PATH=%s", getenv("PATH")));
    add_env(fmt("HOME=%s", test_dir()));
    if (getppid() == test && chdir(test_dir()) == 0 && redirect(STDIN_FILENO, in, O_RDONLY) &&
        redirect(STDOUT_FILENO, out, O_WRONLY | O_CREAT | O_APPEND) &&
        redirect(STDERR_FILENO, err, O_WRONLY | O_CREAT | O_APPEND)) {
        closefrom(STDERR_FILENO + 1);
        execvpe(absolute ? absolute : program, (char **)argv, (char **)environment);
    }
    perror(program);
    _exit(127);
}

int await_exit(pid_t child)
{
    int status;
    await(waitpid(child, &status, WNOHANG) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int stop(pid_t child, int signal)
{
    ck_assert_int_gt(child, 0);
    ck_assert_int_eq(kill(child, signal), 0);
    return await_exit(child);
}

struct cli cli_start(const char *input, const char *const *arguments)
{
    static int serial;
    const char *argv[32] = { BUILD_DIR "/turnq" };
    for (size_t i = 0; arguments[i] && i + 2 < COUNT(argv); i++)
        argv[i + 1] = arguments[i];
    serial++;
    struct cli cli = { .out = fmt("cli-%d.out", serial), .err = fmt("cli-%d.log", serial) };
    cli.pid = spawn(argv, input, cli.out, cli.err);
    return cli;
}

struct outcome cli_finish(struct cli cli)
{
    int status = await_exit(cli.pid);
    struct outcome outcome = { status, read_file(cli.out), read_file(cli.err) };
    assert_no_sanitizer_report(outcome.err);
    return outcome;
}

void assert_no_sanitizer_report(struct str log)
{
    assert_lacks(log, "Sanitizer");
    assert_lacks(log, "runtime error:");
}

pid_t child_named(pid_t parent, const char *name)
{
    pid_t child;
    for (size_t i = 0; (child = child_of(parent, i)); i++)
        if (str_is(str_trim(read_file(fmt("/proc/%d/comm", child))), name))
            break;
    return child;
}
