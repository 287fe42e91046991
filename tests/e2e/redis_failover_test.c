/* tests/e2e/redis_failover_test.c: replicas, and a primary that moves. */
#include "tests/e2e/servers.h"

static const char *held;

static void serve_on(const char *url)
{
    reconfigure(fmt("{'redis':'%s'}", url));
    start_serve();
}

/* Leaves a turn in the middle of a side effect, with another behind it in its chat. */
static void hold_a_turn(const struct server *primary, int replicas)
{
    held = enqueue(.chat = "c", .script = calls("{'call':'write','input':{'gate':'held'}}"));
    enqueue(.id = "next", .chat = "c", .script = calls("{'call':'write','input':{'key':'next'}}"));
    await_gate("held", 1);
    if (replicas)
        await_replicas(primary, replicas);
}

static void assert_nothing_was_lost(const struct server *primary)
{
    use_server(primary);
    open_gate("held");
    await(str_starts(get_turn(held), "{"));
    struct str turn = await_state(held, "completed");
    assert_contains(result_text(turn, 0), "held");
    ck_assert_int_eq(int_at(turn, "attempts"), 1);
    await_state("next", "completed");
    ck_assert_int_eq(tally("calls/write/runs"), 1);
    ck_assert_int_eq(tally("calls/next/runs"), 1);
    assert_contains(turnq("send", "--user", BOB, "Hi").out, "You said: Hi"); /* A new worker. */
}

static void start_pair(struct server **primary, struct server **replica)
{
    stage(.idle = true);
    *primary = start_server("%s", "");
    *replica = start_server("replicaof 127.0.0.1 %d", (*primary)->port);
    await_replicas(*primary, 1);
}

TEST(a_side_effect_is_not_run_while_the_replicas_are_silent)
{
    enum { TURNS = 3 };
    struct server *primary, *replica;
    start_pair(&primary, &replica);
    serve_on(fmt("redis://127.0.0.1:%d", primary->port));
    kill(replica->pid, SIGSTOP);

    for (int i = 0; i < TURNS; i++)
        enqueue(.script = calls("{'call':'write'},{'call':'read'}"));
    await(int_at(fcall("stats", NULL, NULL), "completed") == TURNS);
    ck_assert_int_eq(tally("calls/write/runs"), 0);
    ck_assert_int_eq(tally("calls/read/runs"), TURNS);
    assert_contains(result_text(get_turn("t-1"), 0), "not_run");
    assert_json(pluck(events_of("t-1", "warning"), "code"), "['not_replicated']");

    kill(replica->pid, SIGCONT);
    await_replicas(primary, 1);
    run_turn(.script = calls("{'call':'write'}"));
    ck_assert_int_eq(tally("calls/write/runs"), 1);
    assert_lacks(serve_log(), "lost Redis");
}

TEST(a_primary_that_turns_readonly_behind_one_address_is_left)
{
    struct server *old, *new;
    start_pair(&old, &new);
    struct proxy *address = start_proxy(&old->port, 1);
    serve_on(fmt("redis://127.0.0.1:%d", address->ports[0]));
    hold_a_turn(old, 1);

    tell(new, "REPLICAOF NO ONE");
    tell(old, "REPLICAOF 127.0.0.1 %d", new->port);
    await(str_contains(serve_log(), "READONLY"));
    await_replicas(new, 1);
    address->targets[0] = new->port;
    assert_nothing_was_lost(new);
}

TEST(a_replica_is_passed_over_for_the_primary)
{
    struct server *primary, *replica;
    start_pair(&primary, &replica);
    serve_on(fmt("redis://127.0.0.1:%d,127.0.0.1:%d", replica->port, primary->port));
    hold_a_turn(primary, 1);
    assert_nothing_was_lost(primary);
    ck_assert(!info_has(replica, "errorstat_"));
}

static const char *sentinel_url(const struct watched *group, const char *rest)
{
    return fmt("redis+sentinel://127.0.0.1:%d,127.0.0.1:%d,127.0.0.1:%d/%s",
               group->sentinels[0]->port, group->sentinels[1]->port, group->sentinels[2]->port,
               rest);
}

static struct str complaint_about(const char *url)
{
    reconfigure(fmt("{'redis':'%s'}", url));
    return turnq("status").err;
}

TEST(sentinels_lead_to_the_new_primary_though_one_of_them_is_down)
{
    stage(.idle = true);
    struct watched group = start_watched("min-replicas-to-write 1", "watch");
    assert_contains(complaint_about(sentinel_url(&group, "main")), "sentinel_password");
    assert_contains(complaint_about(fmt("redis://:watch@127.0.0.1:%d", group.sentinels[0]->port)),
                    "use redis+sentinel://");
    serve_on(sentinel_url(&group, "main?sentinel_password=watch"));
    hold_a_turn(group.nodes[0], 2);

    struct server *primary;
    stop(group.nodes[0]->pid, SIGKILL);
    await((primary = primary_of(&group)) && primary != group.nodes[0]);
    await_replicas(primary, 1);
    stop(group.sentinels[0]->pid, SIGKILL);
    assert_nothing_was_lost(primary);
}

/* A Cluster: `owner` has the namespace's slot and one replica; the URL names only `other`. */
static struct server *owner, *replica, *other, *third;
static int slot;

static const char *id_of(const struct server *node)
{
    return tell(node, "CLUSTER MYID")->str;
}

static bool sees(const struct server *node, const char *part)
{
    return str_contains(str_of(tell(node, "CLUSTER NODES")->str), part);
}

static void start_cluster(void)
{
    struct server **nodes[] = { &owner, &other, &third, &replica };
    stage(.idle = true);
    for (size_t i = 0; i < COUNT(nodes); i++) {
        int bus = reserve_port();
        *nodes[i] = start_server("cluster-enabled yes\ncluster-port %d\ncluster-node-timeout 1000\n"
                                 "cluster-allow-replica-migration no",
                                 bus);
        tell(*nodes[i], "CLUSTER SET-CONFIG-EPOCH %d", (int)i + 1);
        for (size_t j = 0; j < i; j++)
            tell(*nodes[j], "CLUSTER MEET 127.0.0.1 %d %d", (*nodes[i])->port, bus);
    }
    slot = (int)tell(owner, "CLUSTER KEYSLOT " KEY)->integer;
    tell(owner, "CLUSTER ADDSLOTSRANGE 2 16383");
    tell(other, "CLUSTER ADDSLOTS 0");
    tell(third, "CLUSTER ADDSLOTS 1");
    await(str_is(str_of(tell(replica, "CLUSTER REPLICATE %s", id_of(owner))->str), "OK"));
    for (size_t i = 0; i < COUNT(nodes); i++)
        await(str_contains(str_of(tell(*nodes[i], "CLUSTER INFO")->str), "cluster_state:ok") &&
              sees(*nodes[i], fmt("slave %s", id_of(owner))));
    use_server(owner);
    await(redis("SET {default}probe 1") && redis("WAIT 1 200")->integer == 1);
    serve_on(fmt("redis://127.0.0.1:%d", other->port));
}

TEST(a_cluster_is_followed_through_moved_and_a_failover)
{
    start_cluster();
    hold_a_turn(owner, 0);
    await(redis("SET {default}probe 2") && redis("WAIT 1 200")->integer == 1);
    stop(owner->pid, SIGKILL);
    await(info_has(replica, "role:master"));
    restart_server(owner); /* It comes back as the replica, to confirm the next side effect. */
    assert_nothing_was_lost(replica);
    ck_assert_uint_eq(tell(other, "FUNCTION LIST")->elements, 0);
}

TEST(the_rest_of_a_cluster_is_asked_when_the_named_node_is_gone)
{
    start_cluster();
    run_turn();
    tell(owner, "CONFIG SET cluster-require-full-coverage no");
    tell(third, "CONFIG SET cluster-require-full-coverage no");
    tell(replica, "CONFIG SET cluster-require-full-coverage no");
    stop(other->pid, SIGKILL);
    redis("CLIENT KILL TYPE normal");
    run_turn();
}

/* False if there was none left to move. */
static bool move_a_key(const struct server *to)
{
    const redisReply *keys = tell(owner, "CLUSTER GETKEYSINSLOT %d 1", slot);
    if (keys->elements)
        assert_text(
            str_of(tell(owner, "MIGRATE 127.0.0.1 %d %s 0 5000", to->port, keys->element[0]->str)
                       ->str),
            "OK");
    return keys->elements;
}

TEST(a_resharding_is_waited_out_and_the_new_owner_gets_the_functions)
{
    start_cluster();
    hold_a_turn(owner, 0);
    tell(third, "CLUSTER SETSLOT %d IMPORTING %s", slot, id_of(owner));
    tell(owner, "CLUSTER SETSLOT %d MIGRATING %s", slot, id_of(third));
    assert_text(
        str_of(tell(owner, "MIGRATE 127.0.0.1 %d " KEY ":turn:%s 0 5000", third->port, held)->str),
        "OK");
    open_gate("held"); /* Its result is to be written while the keys lie on two nodes. */
    await(str_contains(serve_log(), "\"process\":\"worker\",\"message\":\"lost Redis"));
    assert_starts(fcall("enqueue", "{\"id\":\"x\",\"user\":\"u\",\"message\":\"Hi\"}", NULL),
                  "TRYAGAIN");

    while (move_a_key(third))
        continue;
    const struct server *primaries[] = { third, owner, other };
    for (size_t i = 0; i < COUNT(primaries); i++)
        tell(primaries[i], "CLUSTER SETSLOT %d NODE %s", slot, id_of(third));
    use_server(third);
    await(str_starts(fcall("stats", NULL, NULL), "{"));
    run_turn();
    ck_assert_uint_eq(tell(other, "FUNCTION LIST")->elements, 0);
    assert_contains(result_text(await_state(held, "completed"), 0), "held");
    ck_assert_int_eq(tally("calls/write/runs"), 1);
    await_state("next", "completed");
}
