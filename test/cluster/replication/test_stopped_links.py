"""A link that stops or lags holds up only the locks behind it, visibly, and never in a deadlock."""

import pytest

from harness import Direction, wait_until
from harness.replication import LOGICAL, PGLOGICAL, subscribe, subscribe_pglogical
from support.checks import await_postgres_lock_wait, failed_checks, fails_with, only_victim
from support.marks import needs_pglogical
from support.stopped_links import COUNT, KINDS, READ, TABLE, WRITE, await_held_up, start_held_up

SUBSCRIPTION = "upstream_to_replica"
NAMES_UPSTREAM = 'from instance "upstream"'
# PostgreSQL's own deadlock reports do not say this.
OBSTRUCTS = "until this transaction ends"


def stop_link(how, replica, link):
    """Stop replication, and return the function that mends it."""
    if how == "cut":
        link.cut()
        return link.heal
    if how == "disabled":
        replica.sql(f"ALTER SUBSCRIPTION {SUBSCRIPTION} DISABLE")
        wait_until(lambda: not replica.value("SELECT count(pid) FROM pg_stat_subscription"))
        return lambda: replica.sql(f"ALTER SUBSCRIPTION {SUBSCRIPTION} ENABLE")
    replica.sql("ALTER TABLE t ADD CONSTRAINT refuses CHECK (false)")
    return lambda: replica.sql("ALTER TABLE t DROP CONSTRAINT refuses")


def check_that_the_wait_shows(upstream, replica, pid, item):
    row = "SELECT name, instance, granted, queue_position, blocked_by FROM zk_locks WHERE pid = %s"
    expected = [("k", "replica", False, None, ["replication from upstream"])]
    wait_until(lambda: upstream.sql(row, pid) == replica.sql(row, pid) == expected)

    is_named = int(replica.value("SHOW server_version_num")) >= 170000
    event = "SELECT wait_event_type, wait_event FROM pg_stat_activity WHERE pid = %s"
    waiting = [("Extension", "ZklockReplication" if is_named else "Extension")]
    wait_until(lambda: replica.sql(event, pid) == waiting, what="the wait event")

    line = f"process {pid} still waiting for replication {NAMES_UPSTREAM}"
    wait_until(lambda: line in replica.log(), what=line)
    assert 'instance "upstream"' in failed_checks(replica)[item]


def check_that_waits_end_and_leave_nothing(replica, other):
    """Each call has a name of its own, so that they can wait side by side."""
    calls = {
        "SET lock_timeout = '600ms'; SELECT zk_lock('timed')": "lock timeout",
        "SET lock_timeout = '600ms'; SELECT pg_advisory_lock(1)": "lock timeout",
        "SELECT zk_try_lock('tried')": "waiting for replication",
        "SELECT pg_try_advisory_lock(2)": "waiting for replication",
    }
    started = []
    for call, message in calls.items():
        client = replica.connect()
        client.sql("SET zklock.advisory_locks = cluster; SET zklock.connect_timeout = '600ms'")
        started.append((client.start(call), message))

    for call in ("SELECT zk_lock('cancelled')", "SELECT pg_advisory_lock(3)"):
        client = replica.connect()
        client.sql("SET zklock.advisory_locks = cluster")
        pending = client.start(call)
        await_held_up(replica, client.pid, pending)
        client.cancel()
        with fails_with("57014"):
            pending.rows()

    for pending, message in started:
        with fails_with("55P03", message, NAMES_UPSTREAM):
            pending.rows()

    assert replica.sql("SELECT objid FROM pg_locks WHERE locktype = 'advisory'") == []
    assert replica.sql("SELECT name FROM zk_local_locks WHERE name <> 'k'") == []
    for name in ("timed", "tried", "cancelled", *(f"advisory:postgres:{n}" for n in (1, 2, 3))):
        assert other.value("SELECT zk_try_xact_lock(%s)", name), name


@pytest.mark.parametrize(
    ("kind", "how"),
    [
        ("subscriber", "cut"),
        ("subscriber", "disabled"),
        ("subscriber", "failing"),
        pytest.param("standby", "cut", marks=pytest.mark.core),
    ],
)
def test_a_stopped_link_holds_up_only_its_replica_until_mended(upstream, replicate, kind, how):
    replica, link = replicate(kind)
    third, _ = replicate("subscriber", "third")
    item = "replication" if kind == "standby" else f"replication {SUBSCRIPTION}"
    mend = stop_link(how, replica, link)
    upstream.sql(WRITE)

    client = replica.connect()
    reader = client.start(READ)
    await_held_up(replica, client.pid, reader)

    upstream.sql(WRITE)
    assert third.value(f"SELECT zk_xact_lock('k'); {COUNT}") == 2
    check_that_the_wait_shows(upstream, replica, client.pid, item)
    check_that_waits_end_and_leave_nothing(replica, upstream)
    assert not reader.done()

    mend()

    assert reader.value() == 2
    assert f"process {client.pid} caught up with replication" in replica.log()
    assert replica.value("SELECT ok FROM zk_check() WHERE item = %s", item)


def test_a_waiter_that_times_out_during_its_turn_gives_the_lock_back(upstream, replicate):
    replica, link = replicate("subscriber")
    link.cut()
    upstream.sql(WRITE)
    client = replica.connect()
    client.sql("SET zklock.advisory_locks = cluster; SET lock_timeout = '450ms'")

    with fails_with("55P03", "lock timeout", NAMES_UPSTREAM):
        client.sql("SELECT pg_advisory_lock(1)")

    assert replica.sql("SELECT objid FROM pg_locks WHERE locktype = 'advisory'") == []
    assert upstream.value("SELECT zk_try_xact_lock('advisory:postgres:1')")


@pytest.mark.parametrize("how", ["cut", "failing"])
def test_dropping_a_stopped_subscription_frees_the_waiters(upstream, replicate, how):
    replica, link = replicate("subscriber")
    stop_link(how, replica, link)
    upstream.sql(WRITE)
    reader = start_held_up(replica)

    if how == "cut":
        # Otherwise the drop would need the link, to remove the slot.
        replica.sql(f"ALTER SUBSCRIPTION {SUBSCRIPTION} DISABLE")
        replica.sql(f"ALTER SUBSCRIPTION {SUBSCRIPTION} SET (slot_name = NONE)")
    replica.sql(f"DROP SUBSCRIPTION {SUBSCRIPTION}")

    assert reader.value() == 0


@needs_pglogical
def test_dropping_a_stopped_pglogical_subscription_frees_the_waiters(cluster, zookeeper):
    upstream, replica = (cluster.instance(n, zookeeper, PGLOGICAL) for n in ("upstream", "replica"))
    for instance in (upstream, replica):
        instance.sql("CREATE TABLE t (i int PRIMARY KEY)")
    subscribe_pglogical(cluster, replica, upstream, ["t"]).refuse()
    upstream.sql(WRITE)
    reader = start_held_up(replica)
    assert 'instance "upstream"' in failed_checks(replica)[f"replication {SUBSCRIPTION}"]

    replica.sql("SELECT pglogical.drop_subscription(%s)", SUBSCRIPTION)

    assert reader.value() == 0
    upstream.stop("immediate")


@pytest.mark.parametrize("kind", KINDS)
def test_only_those_wait_who_might_miss_a_commit_under_a_lock(upstream, replicate, kind):
    replica, link = replicate(kind)
    link.cut()
    upstream.sql("INSERT INTO t VALUES (1)")
    upstream.sql("SELECT zk_xact_lock('k')")
    assert replica.value(READ) == 0

    upstream.sql(WRITE)
    exempt = [replica.connect()]
    exempt[0].sql("SET zklock.wait_for_replication = off")
    if kind == "subscriber":
        replica.sql("CREATE DATABASE other")
        exempt.append(replica.connect("other"))
        exempt[1].sql("CREATE EXTENSION zklock")
    for client in exempt:
        client.lock("k", shared=True)

    # It shares their ticket, but not their exemption.
    reader = start_held_up(replica)
    link.heal()
    assert reader.value() == 2


def test_lagging_readers_that_take_no_locks_delay_nobody(upstream, replicate):
    upstream.sql("SELECT pg_create_logical_replication_slot('capture', 'pgoutput')")
    _, idle_link = replicate("standby with a slot", "idle")
    replica, _ = replicate("subscriber")
    idle_link.cut()

    for count in range(1, 6):
        upstream.sql(WRITE)
        assert replica.value(READ) == count


def test_a_steady_lag_is_outlasted_while_the_upstream_uses_the_lock(upstream, replicate):
    replica, link = replicate("subscriber")
    link.delay(1.1, Direction.REPLIES)
    writer, reader = upstream.connect(), replica.connect()
    writes = writer.start(
        "DO $$ BEGIN LOOP"
        " PERFORM zk_xact_lock('k'), pg_sleep(0.02); INSERT INTO t VALUES (1); COMMIT;"
        " END LOOP; END $$"
    )
    before = wait_until(lambda: upstream.value(COUNT))

    reader.lock("k")

    assert reader.value(COUNT) == upstream.value(COUNT) > before
    assert f"process {reader.pid} still waiting for replication" in replica.log()
    assert not writes.done()


@pytest.mark.core
def test_blocking_the_apply_worker_is_a_deadlock(upstream, replicate):
    replica, _ = replicate("subscriber")
    replica.sql("CREATE TABLE other ()")
    first, second = replica.connect(), replica.connect()

    first.sql("BEGIN; LOCK t IN SHARE MODE")
    upstream.sql(WRITE)
    bystander = start_held_up(replica)
    with fails_with("40P01", OBSTRUCTS, SUBSCRIPTION):
        first.lock("k")
    assert bystander.value() == 1

    first.sql("ROLLBACK; BEGIN; LOCK other")
    between = second.start("BEGIN; LOCK t IN SHARE MODE; LOCK other; COMMIT")
    await_postgres_lock_wait(replica)
    upstream.sql(WRITE)
    with fails_with("40P01", OBSTRUCTS, SUBSCRIPTION):
        first.lock("k")
    between.rows()
    assert replica.value(READ) == 2


@pytest.mark.parametrize("last", ["replication", "zklock"])
def test_a_deadlock_through_a_zklock_wait_has_one_victim(upstream, replicate, last):
    replica, _ = replicate("subscriber")
    holder, blocker = replica.connect(), replica.connect()
    holder.sql("BEGIN; SELECT zk_xact_lock('outer')")
    blocker.sql("BEGIN; LOCK t IN SHARE MODE")
    upstream.sql(WRITE)
    await_postgres_lock_wait(replica)
    read, take = f"{READ}; COMMIT", "SELECT zk_xact_lock('outer'); COMMIT"

    if last == "replication":
        calls = [blocker.start(take)]
        wait_until(lambda: replica.is_waiting_for("outer"))
        calls.append(holder.start(read))
    else:
        calls = [holder.start(read)]
        await_held_up(replica, holder.pid, calls[0])
        calls.append(blocker.start(take))

    only_victim(calls)
    assert replica.value(READ) == 1


def test_holding_up_recovery_is_a_deadlock(upstream, replicate):
    standby, _ = replicate("standby")
    client = standby.connect()

    client.sql(f"BEGIN; {COUNT}")
    upstream.sql(f"BEGIN; LOCK t; {WRITE}; COMMIT")
    with fails_with("40P01", OBSTRUCTS, "recovery"):
        client.lock("k")
    assert standby.value(READ) == 1

    client.sql("ROLLBACK")
    client.sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    upstream.sql("UPDATE t SET i = 2")
    upstream.sql("VACUUM t")
    upstream.sql(WRITE)
    with fails_with("40P01", OBSTRUCTS, "recovery"):
        client.lock("k")
    assert standby.value(READ) == 2


@pytest.mark.core
def test_a_lone_lock_call_does_not_hold_up_recovery(upstream, replicate, enqueue):
    standby, _ = replicate("standby")
    holder, client = upstream.connect(), standby.connect()
    holder.lock("k")
    holder.sql("INSERT INTO t VALUES (1)")
    wait_until(lambda: standby.value(COUNT))
    waiter = enqueue(client, "k")

    holder.sql("UPDATE t SET i = 2")
    holder.sql("VACUUM t")
    holder.sql("UPDATE t SET i = 3")

    wait_until(lambda: standby.value("TABLE t") == 3, what="recovery to pass the vacuum")
    holder.unlock("k")
    assert waiter.granted()


def test_release_1_0_publishes_nothing_and_works_beside_positions(
    release_1_0, cluster, zookeeper, upstream, replicate, positions
):
    replica, link = replicate("subscriber")
    published = positions()
    old = cluster.instance("old", zookeeper, LOGICAL, stage=release_1_0)
    old.sql(TABLE)
    old_link = subscribe(cluster, replica, old, ["t"])
    answering = "SELECT count(*) FILTER (WHERE answering), count(*) FROM zk_instances"
    wait_until(lambda: old.sql(answering) == replica.sql(answering) == [(3, 3)])

    old_link.cut()
    old.sql(WRITE)
    assert replica.value(READ) == 0
    assert positions() == published
    failures = failed_checks(replica)
    assert "publishes no position" in failures["replication old_to_replica"]
    assert '"old" runs zklock 1.0' in failures["replication old_to_replica"]
    assert f"replication {SUBSCRIPTION}" not in failures

    link.cut()
    upstream.sql(WRITE)
    reader = start_held_up(replica)
    holder = old.connect()
    assert holder.try_lock("k")
    assert not upstream.value("SELECT zk_try_xact_lock('k')")
    holders = "SELECT instance, pid FROM zk_locks WHERE name = 'k' AND granted"
    wait_until(lambda: old.sql(holders) == upstream.sql(holders) == [("old", holder.pid)])
    holder.unlock("k")
    link.heal()
    assert reader.value() == 1
    old.stop("immediate")


def test_a_position_is_made_only_once_something_replicates(a, b, positions):
    a.sql(TABLE)
    for _ in range(3):
        a.sql(WRITE)
        b.sql("SELECT zk_xact_lock('k')")
    assert positions() == []

    a.sql("SELECT pg_create_physical_replication_slot('standby')")
    a.sql(WRITE)
    b.sql("SELECT zk_xact_lock('k')")
    assert len(positions()) == 1


def test_a_lock_in_steady_use_causes_no_position_writes(upstream, replicate, zookeeper, positions):
    replica, _ = replicate("subscriber")
    (position,) = positions()
    # A busy machine leaves longer gaps between statements than the default allows for.
    upstream.sql("SET zklock.linger = '1s'")

    def version():
        return zookeeper.client.exists(position).version

    def a_round_writes_nothing():
        before = version()
        for _ in range(200):
            upstream.sql(WRITE)
        wait_until(lambda: replica.value(COUNT) == upstream.value(COUNT))
        return version() == before

    # The first round also pays for making the lock, and for the subscriber's reports on that.
    wait_until(a_round_writes_nothing, what="a round without a position write")

    steady = version()
    assert replica.value(READ) == upstream.value(COUNT)
    assert version() > steady
