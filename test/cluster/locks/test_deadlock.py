"""A cycle of waits has exactly one victim, wherever it runs; other waits have none."""

import pytest

from harness import wait_until
from support.checks import fails_with, is_blocked, only_victim


@pytest.fixture(autouse=True)
def _short_deadlock_timeout(cluster):
    cluster.settings["deadlock_timeout"] = "100ms"


def begin(instance, *statements):
    client = instance.connect()
    client.sql("; ".join(["BEGIN", *statements]))
    return client


def block(instance, client, statement):
    """Start a statement that commits when it gets through, and return once it waits."""
    pending = client.start(f"{statement}; COMMIT")
    wait_until(lambda: is_blocked(instance, client) or pending.done())
    return pending


def lock(name, mode=""):
    return f"SELECT zk_xact_lock{mode}('{name}')"


def checks(instance):
    return instance.value("SELECT deadlock_checks FROM zk_status")


def wait_until_old(instance, client):
    """Return once the client has waited for several times deadlock_timeout."""
    is_old = "SELECT now() - since > '500ms' FROM zk_local_locks WHERE pid = %s AND NOT granted"
    wait_until(lambda: instance.value(is_old, client.pid))


@pytest.fixture
def wait_until_watched(zookeeper, root, queue):
    """A new lock's queue is watched only once its ticket is firm; till then, anybody may wait."""

    def wait(instance, name):
        (ticket,) = queue(name)
        wait_until(lambda: zookeeper.client.get(f"{root}/{name}/{ticket}")[0].startswith(b"f"))
        # ZooKeeper replies in order, so after these round trips the listing is in.
        instance.sql("TABLE zk_locks")

    return wait


@pytest.mark.parametrize("places", ["aa", "ab", "abcde"])
def test_the_youngest_waiter_of_a_ring_fails_with_the_cycle(cluster, zookeeper, places):
    instances = {name: cluster.instance(name, zookeeper) for name in sorted(set(places))}
    size = len(places)
    clients = [begin(instances[name], lock(n)) for n, name in enumerate(places)]
    waits = [block(instances[places[n]], clients[n], lock((n + 1) % size)) for n in range(size)]

    place, error = only_victim(waits)

    assert place == size - 1
    who = [f'{clients[n].pid} on instance "{places[n]}"' for n in range(size)]
    assert error.detail.splitlines() == [
        f'Process {who[n - 1]} waits for exclusive zklock lock "{n}"; blocked by process {who[n]}.'
        for n in range(size)
    ]
    assert instances["a"].value("SELECT sum(deadlocks) FROM zk_instances") == 1


def test_a_cycle_through_shared_locks_and_queue_order(a, b, c):
    reader, latecomer = begin(a, lock("x", "_shared")), begin(c, lock("y"))
    waits = [
        block(b, begin(b), lock("x")),
        block(c, latecomer, lock("x", "_shared")),
        block(a, reader, lock("y")),
    ]
    assert len(only_victim(waits)[1].detail.splitlines()) == 3


def test_those_who_merely_queue_within_a_deadlock_are_spared(a, b):
    first, second = begin(a, lock("x")), begin(b, lock("y"))
    waits = [block(instance, begin(instance), lock(n)) for instance in (a, b) for n in "xy"]
    waits += [block(a, first, lock("y")), block(b, second, lock("x"))]
    assert only_victim(waits)[0] == 5


@pytest.mark.parametrize(
    ("statement", "described"),
    [
        ("UPDATE t SET n = 1", "ShareLock on transaction"),
        ("LOCK t", "AccessExclusiveLock on relation"),
        ("SELECT pg_advisory_xact_lock(1)", "ExclusiveLock on advisory lock"),
    ],
)
def test_a_wait_for_a_postgres_lock_closes_a_cycle_long_after(a, b, statement, described):
    a.sql("CREATE TABLE t AS SELECT 0 AS n")
    # These never look again by themselves: only the last edge can start the check.
    b.reload({"deadlock_timeout": "1h"})
    outer, inner, remote = begin(a, lock("x")), begin(a, statement), begin(b, lock("y"))
    waits = [block(a, inner, lock("y")), block(b, remote, lock("x"))]
    wait_until_old(a, inner)
    assert checks(a) == 0

    waits.append(block(a, outer, statement))

    place, error = only_victim(waits)
    assert place == 1
    assert f'Process {outer.pid} on instance "a" waits for {described}' in error.detail


def test_a_cycle_through_the_order_of_a_postgres_queue(a):
    a.sql("CREATE TABLE t ()")
    reader, latecomer = begin(a, "SELECT FROM t"), begin(a, lock("x"))
    waits = [block(a, begin(a), "LOCK t") for _ in range(3)]
    waits += [block(a, latecomer, "SELECT FROM t"), block(a, reader, lock("x"))]

    place, error = only_victim(waits)

    assert (place, len(error.detail.splitlines())) == (4, 3)


def test_a_crowd_on_one_row_costs_a_snapshot_little_and_hides_no_cycle(cluster, zookeeper, b):
    proxy = cluster.proxy(zookeeper)
    a = cluster.instance("a", proxy, {"deadlock_timeout": "1h"})
    a.sql("CREATE TABLE t AS SELECT 0 AS n")
    update = "UPDATE t SET n = 1"
    first, remote = begin(a, update), begin(b, lock("y"))
    waits = [block(a, begin(a, lock(n)), update) for n in range(60)]
    # Only a waiter with somebody behind its lock is worth a search.
    waits += [block(b, begin(b), lock("y")), block(b, remote, lock(59))]
    checks_before, bytes_before = checks(b), proxy.received()
    wait_until(lambda: checks(b) >= checks_before + 3)
    # To name all who are ahead of each waiter would take over 100 kB a snapshot.
    assert (proxy.received() - bytes_before) / (checks(b) - checks_before) < 30_000

    a.reload({"deadlock_timeout": "100ms"})
    waits.append(block(a, first, lock("y")))

    assert only_victim(waits)[0] == 62


def test_waits_that_nobody_waits_behind_start_no_search(a, b, wait_until_watched):
    a.sql("CREATE TABLE t AS SELECT 0 AS n")
    holder, writer = begin(b, lock("busy")), begin(a, lock("z"), "UPDATE t SET n = 1")
    waiters = [begin(a), begin(b), begin(a, lock("unwanted")), begin(a, "SELECT FROM t")]
    wait_until_watched(a, "unwanted")
    waits = [block(a, begin(a, lock("w")), "UPDATE t SET n = 2")]
    waits += [block(*pair, lock("busy")) for pair in zip([a, b, a, a], waiters, strict=True)]

    wait_until_old(a, waiters[-1])

    assert (checks(a), checks(b)) == (0, 0)
    holder.sql("COMMIT")
    writer.sql("COMMIT")
    assert [pending.rows() for pending in waits] == [[]] * 5


def test_a_hold_that_is_wanted_only_later_starts_a_search_then(a, b, wait_until_watched):
    b.reload({"deadlock_timeout": "1h"})
    first, second = begin(a, lock("x")), begin(b, lock("y"))
    wait_until_watched(a, "x")
    waits = [block(a, first, lock("y"))]
    wait_until_old(a, first)
    assert checks(a) == 0

    waits.append(block(b, second, lock("x")))

    assert only_victim(waits)[0] == 1


def test_a_wait_for_a_semaphore_is_no_edge(a, b):
    acquire = "SELECT zk_xact_acquire('pool', 2)"
    idle, inner, outer = begin(a, acquire), begin(a, acquire), begin(b, lock("x"))
    waits = [block(a, inner, lock("x")), block(b, outer, acquire)]
    wait_until(lambda: min(checks(a), checks(b)) >= 3)

    idle.sql("COMMIT")

    assert [pending.rows() for pending in waits] == [[], []]


def test_a_cycle_names_no_lock_of_another_root(a, root):
    tenant = f"SET zklock.root = '{root}-tenant'"
    first, second = begin(a, lock("x")), begin(a, tenant, lock("secret"), "RESET zklock.root")
    waits = [block(a, first, f"{tenant}; {lock('secret')}"), block(a, second, lock("x"))]
    detail = only_victim(waits)[1].detail
    assert "under another root" in detail
    assert "secret" not in detail


def test_a_silent_instance_does_not_hide_the_deadlock_of_others(a, b, c):
    first, second = begin(a, lock("x")), begin(b, lock("y"))
    wait_until(lambda: a.value("SELECT count(*) FROM zk_instances") == 3)
    c.kill()
    only_victim([block(a, first, lock("y")), block(b, second, lock("x"))])


def test_a_cycle_within_one_instance_is_broken_while_zookeeper_is_down(cluster, zookeeper):
    proxy = cluster.proxy(zookeeper)
    a = cluster.instance("a", proxy, {"zklock.session_timeout": "60s"})
    first, second = begin(a, lock("x")), begin(a, "SELECT pg_advisory_xact_lock(1)")
    waits = [block(a, second, lock("x"))]
    proxy.refuse()
    waits.append(block(a, first, "SELECT pg_advisory_xact_lock(1)"))
    assert only_victim(waits)[0] == 0


def test_a_shorter_lock_timeout_comes_first(a):
    a.reload({"deadlock_timeout": "1h"})
    first, second = begin(a, lock("x")), begin(a, lock("y"), "SET lock_timeout = '400ms'")
    waiting = block(a, first, lock("y"))
    with fails_with("55P03"):
        second.sql(lock("x"))
    assert waiting.rows() == []


def test_ordered_locking_under_contention_and_faults_has_no_victim(cluster, zookeeper):
    proxy = cluster.proxy(zookeeper)
    eager = {"deadlock_timeout": "1ms", "zklock.connect_timeout": "30s"}
    instances = [cluster.instance("a", zookeeper, eager), cluster.instance("b", proxy, eager)]
    work = """DO $$BEGIN PERFORM setseed(%s); FOR turn IN 1..40 LOOP
        FOR n IN 1..5 LOOP CASE floor(random() * 4)
            WHEN 0 THEN PERFORM zk_xact_lock(n::text);
            WHEN 1 THEN PERFORM zk_xact_lock_shared(n::text);
            WHEN 2 THEN PERFORM pg_advisory_xact_lock(n);
            ELSE NULL; END CASE;
        END LOOP; COMMIT; END LOOP; END$$"""
    runs = [instances[n % 2].connect().start(work, n / 10) for n in range(8)]

    while not all(run.done(within=0.3) for run in runs):
        before = checks(instances[1])
        proxy.drop_connections()
        wait_until(lambda n=before: checks(instances[1]) > n + 20 or all(r.done() for r in runs))

    assert [run.rows() for run in runs] == [[]] * 8
    assert min(map(checks, instances)) > 0
