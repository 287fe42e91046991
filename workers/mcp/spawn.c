#include "workers/mcp/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sodium.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/confine.h"
#include "common/home.h"
#include "common/state.h"
#include "workers/mcp/failure.h"

enum { REPORT_FD = 3 };

/* Everything that the child needs, made before the fork: this process may have resolver threads,
 * so the child must not allocate. */
struct launch {
    char *home, *tmp;
    const char **argv;
    char **envp;
    size_t env_count;
    int input[2], output[2], tripwire[2];
    int rules;
    int report[2]; /* Carries errno if the exec fails. */
};

/* A server may be called "@acme/notes", or "..". */
static char *home_of(const struct mcp_peer *peer)
{
    AUTO_FREE char *user = home_path(peer->config->state_dir, credentials_owner(peer->credentials));
    struct buf home = { 0 };
    buf_addf(&home, "%s/", user);
    for (const char *at = peer->server->name; *at; at++) {
        if (*at == '/' || *at == '%' || (*at == '.' && at == peer->server->name))
            buf_addf(&home, "%%%02X", *at);
        else
            buf_addc(&home, *at);
    }
    return home.p;
}

static void make_environment(struct launch *launch, const struct pairs *settings)
{
    const char *path = getenv("PATH"), *lang = getenv("LANG");
    const struct pair basics[] = {
        { "PATH", path ? path : "/usr/local/bin:/usr/bin:/bin" },
        { "LANG", lang ? lang : "C.UTF-8" },
        { "HOME", launch->home },
        { "TMPDIR", launch->tmp },
    };
    launch->envp = xcalloc(COUNT(basics) + settings->count + 1, sizeof *launch->envp);
    for (size_t i = 0; i < settings->count; i++)
        launch->envp[launch->env_count++] =
            xprintf("%s=%s", settings->items[i].name, settings->items[i].value);
    for (size_t b = 0; b < COUNT(basics); b++) {
        bool set = false;
        for (size_t i = 0; i < settings->count; i++)
            set |= strcmp(settings->items[i].name, basics[b].name) == 0;
        if (!set)
            launch->envp[launch->env_count++] = xprintf("%s=%s", basics[b].name, basics[b].value);
    }
}

static void make_launch(struct launch *launch, const struct mcp_peer *peer,
                        const struct pairs *settings)
{
    const struct server_config *server = peer->server;
    char *home = home_of(peer);
    *launch = (struct launch){ .home = home,
                               .tmp = xprintf("%s/tmp", home),
                               .argv = xcalloc(server->args.count + 2, sizeof *launch->argv),
                               .input = { -1, -1 },
                               .output = { -1, -1 },
                               .tripwire = { -1, -1 },
                               .rules = -1,
                               .report = { -1, -1 } };
    launch->argv[0] = server->command;
    for (size_t i = 0; i < server->args.count; i++)
        launch->argv[i + 1] = server->args.items[i];
    make_environment(launch, settings);
}

static int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

static void close_fd(int *fd)
{
    if (*fd >= 0)
        close(take_fd(fd));
}

static void launch_free(struct launch *launch)
{
    for (int end = 0; end < 2; end++) {
        close_fd(&launch->input[end]);
        close_fd(&launch->output[end]);
        close_fd(&launch->tripwire[end]);
        close_fd(&launch->report[end]);
    }
    close_fd(&launch->rules);
    for (size_t i = 0; i < launch->env_count; i++) {
        sodium_memzero(launch->envp[i], strlen(launch->envp[i]));
        free(launch->envp[i]);
    }
    free(launch->envp);
    free(launch->argv);
    free(launch->home);
    free(launch->tmp);
}

/* When one end of a pipe closes, the other's owner is sent the signal of its choice. Both ends are
 * armed, since either may close first. PR_SET_PDEATHSIG would miss the server's own children. */
static bool arm_tripwire(int end)
{
    return fcntl(end, F_SETOWN, -getpid()) == 0 && fcntl(end, F_SETSIG, SIGKILL) == 0 &&
           fcntl(end, F_SETFL, O_ASYNC) == 0;
}

/* In the child: all that sets it apart from the worker. */
static bool isolate(struct launch *launch)
{
    int null = open("/dev/null", O_WRONLY); /* Its log may hold secrets, so nobody reads it. */
    if (!confine_enter(launch->rules) || setsid() < 0 || !arm_tripwire(launch->tripwire[0]) ||
        !arm_tripwire(launch->tripwire[1]) || dup2(launch->input[1], STDIN_FILENO) < 0 ||
        dup2(launch->output[1], STDOUT_FILENO) < 0 || dup2(null, STDERR_FILENO) < 0 ||
        dup2(launch->report[1], REPORT_FD) < 0)
        return false;
    launch->report[1] = REPORT_FD;
    fcntl(REPORT_FD, F_SETFD, FD_CLOEXEC);
    closefrom(REPORT_FD + 1);
    sigset_t none;
    sigemptyset(&none);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    return sigprocmask(SIG_SETMASK, &none, NULL) == 0;
}

static _Noreturn void become_server(struct launch *launch)
{
    environ = launch->envp; /* So that the command is sought on its own PATH. */
    if (isolate(launch))
        execvp(launch->argv[0], (char *const *)launch->argv);
    int cause = errno;
    _exit(write(launch->report[1], &cause, sizeof cause) < 0 ? 126 : 127);
}

/* Returns once the exec has happened. Gives -1 and errno if it did not. */
static pid_t run(struct launch *launch)
{
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, launch->input) != 0 ||
        pipe2(launch->output, O_CLOEXEC) != 0 || pipe2(launch->tripwire, O_CLOEXEC) != 0 ||
        pipe2(launch->report, O_CLOEXEC) != 0 || fcntl(launch->output[0], F_SETFL, O_NONBLOCK) != 0)
        return -1;
    pid_t pid = fork();
    if (pid == 0)
        become_server(launch);
    if (pid < 0)
        return -1;
    close_fd(&launch->report[1]);
    int cause;
    if (TEMP_FAILURE_RETRY(read(launch->report[0], &cause, sizeof cause)) != sizeof cause)
        return pid;
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    errno = cause;
    return -1;
}

bool mcp_spawn(struct mcp_process *process, const struct mcp_peer *peer,
               const struct pairs *settings, struct err *err)
{
    AUTO(launch_free) struct launch launch;
    make_launch(&launch, peer, settings);
    if (!state_make_dir(launch.tmp, err))
        return mcp_fail(err, peer->server, ERR_FATAL, "unavailable",
                        "could not be given a home under state_dir: %s", strerror(errno));
    launch.rules = confine_rules(peer->config, launch.home, false);
    pid_t pid = run(&launch);
    if (pid < 0) {
        bool shortage = errno == EAGAIN || errno == ENOMEM || errno == EMFILE || errno == ENFILE;
        return mcp_fail(err, peer->server, shortage ? ERR_TRANSIENT : ERR_FATAL, "unavailable",
                        "could not be started: %s: %s", peer->server->command, strerror(errno));
    }
    *process = (struct mcp_process){
        .pid = pid,
        .input = take_fd(&launch.input[0]),
        .output = take_fd(&launch.output[0]),
        .tripwire = { take_fd(&launch.tripwire[0]), take_fd(&launch.tripwire[1]) },
    };
    return true;
}

void mcp_process_release(struct mcp_process *process)
{
    close_fd(&process->input);
    close_fd(&process->output);
    close_fd(&process->tripwire[0]);
    close_fd(&process->tripwire[1]);
}
