/* What a worker and a stdio server can reach, and what lies in a worker's memory. */
#include <fcntl.h>
#include <linux/capability.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/confine.h"
#include "common/vault/vault.h"
#include "tests/e2e/secrets.h"

#define DENIED "Permission denied"

static bool skips_without(bool present, const char *what)
{
    if (!present)
        fprintf(stderr, "SKIPPED: %s needs %s\n", tcase_name(), what);
    return !present;
}

/* Makes this test and all that it starts like any unprivileged user's processes. */
static void drop_capabilities(void)
{
    struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
    struct __user_cap_data_struct none[2] = { 0 };
    for (int capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0;)
        capability++;
    ck_assert_int_eq(syscall(SYS_capset, &header, none), 0);
}

static bool can_open(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && close(fd) == 0;
}

TEST(turnqs_processes_are_not_dumpable_and_cannot_gain_privileges)
{
    drop_capabilities();
    stage();
    run_turn();
    const pid_t ours[] = { dispatcher(), template_of(dispatcher()), worker_of(dispatcher(), 0) };
    ck_assert(can_open(fmt("/proc/%d/mem", redis_process())));
    for (size_t i = 0; i < COUNT(ours); i++) {
        assert_contains(read_file(fmt("/proc/%d/status", ours[i])), "NoNewPrivs:\t1");
        ck_assert(!can_open(fmt("/proc/%d/mem", ours[i])));
    }
}

TEST_EACH(a_stdio_server_reaches_its_own_home_and_no_key_config_or_other_home, 2)
{
    if (skips_without(confine_is_available(), "Landlock"))
        return;
    stage(.idle = true, .config = _i ? "{'isolation':'shared','max_workers':1}" : NULL);
    use_shell_server("{}");
    write_file("ordinary", "readable");
    start_serve();
    assert_text(in_shell(BOB, "echo bobs >$HOME/diary; cat $HOME/diary ordinary"), "bobs readable");
    const char *const hidden[] = { "turnq.json", "state/master.key",
                                   fmt("%s/main/diary", home_of(BOB)) };
    for (size_t i = 0; i < COUNT(hidden); i++) {
        ck_assert_uint_gt(read_file(hidden[i]).n, 0);
        assert_contains(in_shell(ADA, fmt("cat %s", hidden[i])), DENIED);
        assert_contains(in_shell(ADA, fmt("mv %s $HOME", hidden[i])), DENIED);
        ck_assert_uint_gt(read_file(hidden[i]).n, 0);
    }
    assert_contains(in_shell(ADA, "ls state/homes"), DENIED);
}

/* A worker reads no file on request, but its children inherit its confinement. A file made beside
 * the config after a set of rules is outside them, so it shows whether the worker has its own. */
TEST(a_worker_is_confined_as_well)
{
    if (skips_without(confine_is_available(), "Landlock"))
        return;
    stage(.idle = true);
    use_shell_server("{}");
    start_serve();
    in_shell(ADA, "exit");
    write_file("later", "readable");
    assert_contains(in_shell(ADA, "cat later"), DENIED);
    assert_text(in_shell(BOB, "cat later"), "readable");
}

TEST_EACH(a_workers_rules_hide_the_keys_the_config_and_other_homes, 2)
{
    if (skips_without(confine_is_available(), "Landlock"))
        return;
    stage(.idle = true);
    use_shell_server("{}");
    start_serve();
    in_shell(ADA, "echo adas >$HOME/diary");
    in_shell(BOB, "echo bobs >$HOME/diary");
    struct config config = { .path = fmt("%s/turnq.json", test_dir()),
                             .state_dir = fmt("%s/state", test_dir()) };
    pid_t worker = fork();
    if (worker == 0)
        _exit(!confine_enter(confine_rules(&config, _i ? home_of(ADA) : NULL, true)) ||
              can_open(config.path) || can_open(fmt("%s/master.key", config.state_dir)) ||
              can_open(fmt("%s/main/diary", home_of(BOB))) ||
              can_open(fmt("%s/main/diary", home_of(ADA))) != _i || !can_open("/etc/passwd"));
    ck_assert_int_eq(await_exit(worker), 0);
}

enum place { NOWHERE, IN_THE_OPEN = 1, GUARDED = 2 };

/* Guarded memory is what core dumps leave out. Only a sanitizer's shadow is too large to read. */
static int places_of(pid_t process, struct str wanted)
{
    enum { LARGEST_REGION = 64 * 1024 * 1024 };
    int memory = open(fmt("/proc/%d/mem", process), O_RDONLY | O_CLOEXEC), places = NOWHERE;
    ck_assert_int_ge(memory, 0);
    bool found = false;
    for (char *rest = (char *)read_file(fmt("/proc/%d/smaps", process)).p, *line, *after;
         (line = strsep(&rest, "\n"));) {
        if (found && str_starts(str_of(line), "VmFlags:"))
            places |= strstr(line, " dd") ? GUARDED : IN_THE_OPEN;
        size_t start = strtoull(line, &after, 16);
        if (*after != '-')
            continue;
        size_t size = strtoull(after + 1, &after, 16) - start;
        bool worth_reading = str_starts(str_of(after), " rw") && size <= LARGEST_REGION;
        AUTO_FREE char *copy = worth_reading ? xcalloc(size, 1) : NULL;
        ssize_t count = copy ? pread(memory, copy, size, (off_t)start) : 0;
        found = count > 0 && memmem(copy, (size_t)count, wanted.p, wanted.n);
    }
    close(memory);
    return places;
}

static struct str bytes_of(struct str hex)
{
    unsigned char key[32];
    ck_assert_int_eq(sodium_hex2bin(key, sizeof key, hex.p, hex.n, NULL, NULL, NULL), 0);
    return keep((struct str){ (char *)key, sizeof key });
}

static struct str derived_key(const char *user)
{
    AUTO(vault_clear) struct vault vault = { 0 };
    AUTO_BUF json = { 0 };
    struct err err;
    struct keyring *master = keyring_load(&(struct config){ .master_key = MASTER_KEY }, &err);
    vault_init(&vault, NULL, master, (struct owner){ "", user });
    keyring_put(&json, NULL, vault.keys);
    struct str hex = text_at(buf_str(&json), keyring_newest(master));
    keyring_free(master);
    return hex;
}

static void stage_two_users(const char *changes)
{
    stage(.idle = true, .env = "TURNQ_MASTER_KEY=" MASTER_KEY " TURNQ_API_TOKEN=operators-token",
          .config = "{'mcpServers':{'main':{'headers':{'X-Key':'${secret.main}'}}}}");
    reconfigure(changes);
    start_serve();
    set_secret(ADA, "main", "the-secret-of-ada");
    set_secret(BOB, "main", "the-secret-of-bob");
}

TEST(a_live_worker_holds_its_own_users_secret_and_neither_anothers_nor_the_master_key)
{
    if (skips_without(geteuid() == 0, "root, to read a process that is not dumpable"))
        return;
    stage_two_users("{}");
    run_turn(.user = BOB, .message = "the-words-of-bob");
    pid_t bobs = worker_of(dispatcher(), 0);
    enqueue(.script = calls("{'call':'read','input':{'gate':'slow'}}"));
    await_gate("slow", 1);
    pid_t adas = worker_of(dispatcher(), worker_of(dispatcher(), 0) == bobs);

    ck_assert(places_of(adas, str_of("the-secret-of-ada")) & GUARDED);
    ck_assert(places_of(adas, bytes_of(derived_key(ADA))) & GUARDED);
    ck_assert(places_of(bobs, str_of("the-secret-of-bob")));
    ck_assert(places_of(dispatcher(), bytes_of(str_of(MASTER_KEY))) & GUARDED);
    const struct str foreign[] = {
        str_of("the-secret-of-bob"), str_of("the-words-of-bob"),   derived_key(BOB),
        bytes_of(derived_key(BOB)),  bytes_of(str_of(MASTER_KEY)), str_of(MASTER_KEY),
        str_of("operators-token"),
    };
    for (size_t i = 0; i < COUNT(foreign); i++)
        ck_assert_msg(places_of(adas, foreign[i]) == NOWHERE, "the worker holds item %zu", i);
    ck_assert_int_eq(places_of(dispatcher(), str_of("the-secret-of-ada")), NOWHERE);
}

TEST(a_shared_worker_lets_go_of_an_erased_users_key_and_secrets)
{
    if (skips_without(geteuid() == 0, "root, to read a process that is not dumpable"))
        return;
    stage_two_users("{'isolation':'shared','max_workers':1}");
    run_turn();
    run_turn(.user = BOB);
    pid_t worker = worker_of(dispatcher(), 0);
    ck_assert(places_of(worker, bytes_of(derived_key(ADA))));
    turnq("forget", "--user", ADA);
    await(!((places_of(worker, bytes_of(derived_key(ADA))) |
             places_of(worker, str_of("the-secret-of-ada"))) &
            GUARDED));
    ck_assert(places_of(worker, str_of("the-secret-of-bob")) & GUARDED);
}
