/* What a worker and a stdio server can reach, and what lies in a worker's memory. */
#include <fcntl.h>
#include <linux/capability.h>
#include <sodium.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/confine.h"
#include "common/vault/vault.h"
#include "tests/e2e/faults.h"
#include "tests/e2e/secrets.h"

#define DENIED "Permission denied"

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

TEST(workers_are_replaced_when_the_resolvers_file_is)
{
    if (skips_without(take_own_mounts(), "mounts of its own"))
        return;
    stage(.config = SHORT_LEASE);
    run_turn();
    pid_t worker = worker_of(dispatcher(), 0);
    ck_assert(is_alive(worker));
    const char *hosts = write_file("hosts", "127.0.0.1 localhost\n");
    ck_assert_int_eq(mount(hosts, "/etc/hosts", NULL, MS_BIND, NULL), 0);
    await(!is_alive(worker));
    run_turn();
    ck_assert_int_eq(umount("/etc/hosts"), 0);
}

enum place { NOWHERE, IN_THE_OPEN = 1, GUARDED = 2 };

struct memory {
    struct buf in_the_open, guarded; /* Guarded memory is what core dumps leave out. */
};

/* The copy lasts until the next call. Only a sanitizer's shadow is too large to read. */
static const struct memory *memory_of(pid_t process)
{
    enum { LARGEST_REGION = 64 * 1024 * 1024 };
    static struct memory memory;
    int fd = open(fmt("/proc/%d/mem", process), O_RDONLY | O_CLOEXEC);
    ck_assert_int_ge(fd, 0);
    buf_cut(&memory.in_the_open, 0);
    buf_cut(&memory.guarded, 0);
    size_t start = 0, size = 0;
    bool written = false;
    for (char *rest = (char *)read_file(fmt("/proc/%d/smaps", process)).p, *line, *after;
         (line = strsep(&rest, "\n"));) {
        size_t number = strtoull(line, &after, 16);
        if (*after == '-') {
            start = number;
            size = strtoull(after + 1, NULL, 16) - start;
        } else if (str_starts(str_of(line), "Anonymous:")) {
            written = !strstr(line, " 0 kB");
        } else if (str_starts(str_of(line), "VmFlags:") && written && size <= LARGEST_REGION) {
            char *copy =
                buf_extend(strstr(line, " dd") ? &memory.guarded : &memory.in_the_open, size);
            if (pread(fd, copy, size, (off_t)start) != (ssize_t)size)
                memset(copy, 0, size); /* It has been unmapped since. */
        }
    }
    close(fd);
    return &memory;
}

static int places_in(const struct memory *memory, struct str wanted)
{
    const struct buf *open = &memory->in_the_open, *guarded = &memory->guarded;
    return (memmem(open->p, open->n, wanted.p, wanted.n) ? IN_THE_OPEN : NOWHERE) |
           (guarded->n && memmem(guarded->p, guarded->n, wanted.p, wanted.n) ? GUARDED : NOWHERE);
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

    ck_assert(places_in(memory_of(bobs), str_of("the-secret-of-bob")));
    const struct memory *memory = memory_of(dispatcher());
    ck_assert(places_in(memory, bytes_of(str_of(MASTER_KEY))) & GUARDED);
    ck_assert_int_eq(places_in(memory, str_of("the-secret-of-ada")), NOWHERE);

    memory = memory_of(adas);
    ck_assert(places_in(memory, str_of("the-secret-of-ada")) & GUARDED);
    ck_assert(places_in(memory, bytes_of(derived_key(ADA))) & GUARDED);
    ck_assert(places_in(memory, str_of(ADA)) & IN_THE_OPEN);
    const struct str foreign[] = {
        str_of("the-secret-of-bob"), str_of("the-words-of-bob"),   derived_key(BOB),
        bytes_of(derived_key(BOB)),  bytes_of(str_of(MASTER_KEY)), str_of(MASTER_KEY),
        str_of("operators-token"),
    };
    for (size_t i = 0; i < COUNT(foreign); i++)
        ck_assert_msg(places_in(memory, foreign[i]) == NOWHERE, "the worker holds item %zu", i);
}

TEST(a_shared_worker_lets_go_of_an_erased_users_key_and_secrets)
{
    if (skips_without(geteuid() == 0, "root, to read a process that is not dumpable"))
        return;
    stage_two_users("{'isolation':'shared','max_workers':1}");
    run_turn();
    run_turn(.user = BOB);
    pid_t worker = worker_of(dispatcher(), 0);
    struct str key = bytes_of(derived_key(ADA));
    ck_assert(places_in(memory_of(worker), key));
    turnq("forget", "--user", ADA);
    await(!places_in(memory_of(worker), key));
    const struct memory *memory = memory_of(worker);
    ck_assert(!(places_in(memory, str_of("the-secret-of-ada")) & GUARDED));
    ck_assert(places_in(memory, str_of("the-secret-of-bob")) & GUARDED);
}
