/* stdio servers under a real dispatcher. tests/unit/mcp_stdio_test.c has the finer points. */
#include "tests/e2e/faults.h"
#include "tests/e2e/secrets.h"

static void begin(const char *server, const char *config)
{
    stage(.idle = true, .config = config, .env = "OPERATORS_OWN=1 TURNQ_MASTER_KEY=" MASTER_KEY);
    use_shell_server(server);
    start_serve();
}

static pid_t pid_from(const char *user, const char *command)
{
    pid_t pid = (pid_t)strtol(in_shell(user, command).p, NULL, 10);
    ck_assert(is_alive(pid));
    return pid;
}

static const char *const eras[] = { "{}", "{'env':{'ERA':'modern'}}" };
static const char *const isolations[] = { "{}", "{'isolation':'shared','max_workers':1}" };

TEST_EACH(each_user_has_one_process_from_first_need, COUNT(eras) * COUNT(isolations))
{
    begin(eras[_i % 2], isolations[_i / 2]);
    ck_assert_uint_eq(count_workers(dispatcher()), 0);
    pid_t adas = pid_from(ADA, "echo $$");
    ck_assert_int_eq(child_of(worker_of(dispatcher(), 0), 0), adas);
    ck_assert_int_ne(pid_from(BOB, "echo $$"), adas);
    ck_assert_int_eq(pid_from(ADA, "echo $$"), adas);
}

TEST(it_gets_its_users_values_its_own_home_and_nothing_of_ours)
{
    begin("{'env':{'OWNER':'${user}','TOKEN':'${secret.notes}'}}", NULL);
    set_secret(ADA, "notes", "adas-token");
    assert_text(in_shell(ADA, "env | cut -d= -f1 | grep -vx -e PWD -e SHLVL -e _ | sort"),
                "HOME LANG OWNER PATH TMPDIR TOKEN");
    assert_text(in_shell(ADA, "echo $OWNER $TOKEN $HOME"),
                fmt(ADA " [redacted] %s/main", home_of(ADA)));
    assert_text(in_shell(ADA, "ls /proc/self/fd"), "0 1 2 3"); /* The last is ls's own. */

    set_secret(ADA, "notes", "a-newer-token");
    assert_text(in_shell(ADA, "echo $TOKEN | tr a-z A-Z"), "A-NEWER-TOKEN");
}

TEST(a_crash_or_a_hang_costs_one_error_result)
{
    begin("{'timeout':1500}", NULL);
    pid_t first = pid_from(ADA, "echo kept >$HOME/file; echo $$");
    assert_contains(in_shell(ADA, "exit 3"), "exited with status 3");
    pid_t second = pid_from(ADA, "echo $$");
    assert_json(at(in_shell(ADA, "sleep 600"), "error"), "'outcome_unknown'");
    assert_text(in_shell(ADA, "cat $HOME/file"), "kept");
    await(!is_alive(first) && !is_alive(second));
}

TEST_EACH(it_is_reaped_with_its_children_however_its_worker_ends, 4)
{
    enum { IDLE, WORKER_KILLED, HOST_STOPPED, HOST_KILLED };
    begin("{}", _i == IDLE ? "{'timeouts':{'worker_idle_ms':300,'lease_ms':2000}}" : NULL);
    char *rest = (char *)in_shell(ADA, "sleep 600 & echo $$ $!").p;
    pid_t server = (pid_t)strtol(rest, &rest, 10), child = (pid_t)strtol(rest, NULL, 10);
    ck_assert(server > 0 && child > 0 && (_i == IDLE || is_alive(child)));
    if (_i == WORKER_KILLED)
        kill_worker();
    else if (_i != IDLE)
        stop(dispatcher(), _i == HOST_STOPPED ? SIGTERM : SIGKILL);
    await(!is_alive(server) && !is_alive(child));
}
