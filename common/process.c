#include "common/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FIRST_PASSED_FD = 3, OUT_OF_THE_WAY = 64, MOST_FDS = 8 };

void process_die_with(pid_t parent, int signal)
{
    prctl(PR_SET_PDEATHSIG, signal);
    if (getppid() != parent) /* It died before we asked. */
        _exit(EXIT_FAILURE);
}

/* posix_spawn cannot set a death signal, hence fork and exec. On failure `report` gets errno. */
static void become(const struct process_plan *plan, char **environment, pid_t parent, int report)
{
    int moved[MOST_FDS];
    process_die_with(parent, plan->death_signal);
    setpgid(0, 0);
    report = fcntl(report, F_DUPFD_CLOEXEC, OUT_OF_THE_WAY);
    for (size_t i = 0; i < plan->fd_count; i++)
        moved[i] = fcntl(plan->fds[i], F_DUPFD_CLOEXEC, OUT_OF_THE_WAY);
    close_range(FIRST_PASSED_FD, ~0U, CLOSE_RANGE_CLOEXEC);
    for (size_t i = 0; i < plan->fd_count; i++)
        dup2(moved[i], FIRST_PASSED_FD + (int)i);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    execvpe(plan->program, (char *const *)plan->argv, environment);
    _exit(write(report, &errno, sizeof errno) > 0 ? 127 : 126);
}

pid_t process_start(const struct process_plan *plan, struct err *err)
{
    char **environment = NULL;
    size_t count = 0;
    for (const char *const *name = plan->inherit; *name; name++)
        if (getenv(*name))
            *ARRAY_PUSH(environment, count) = xprintf("%s=%s", *name, getenv(*name));
    *ARRAY_PUSH(environment, count) = NULL;

    int report[2] = { -1, -1 };
    pid_t parent = getpid(), pid = pipe2(report, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid == 0)
        become(plan, environment, parent, report[1]);
    int problem = errno;
    close(report[1]);
    if (pid > 0 && read(report[0], &problem, sizeof problem) > 0) {
        waitpid(pid, NULL, 0);
        pid = -1;
    }
    close(report[0]);
    while (count)
        free(environment[--count]);
    free(environment);
    if (pid < 0)
        err_set(err, ERR_FATAL, "spawn", "cannot run %s: %s", plan->program, strerror(problem));
    return pid;
}

int process_memory_file(struct str bytes)
{
    int fd = memfd_create("turnq", MFD_CLOEXEC);
    if (fd >= 0 && pwrite(fd, bytes.p, bytes.n, 0) != (ssize_t)bytes.n) {
        close(fd);
        return -1;
    }
    return fd;
}

char *process_describe(int wait_status)
{
    if (WIFSIGNALED(wait_status))
        return xprintf("signal %d (%s)", WTERMSIG(wait_status), strsignal(WTERMSIG(wait_status)));
    return xprintf("exit %d", WEXITSTATUS(wait_status));
}
