"""A waiter follows its own upstream through changes of session and timeline, and no other."""

import pytest

from harness import wait_until
from harness.replication import LOGICAL, follow, subscribe
from support.checks import fails_with
from support.stopped_links import COUNT, TABLE

WRITE = "BEGIN; SELECT zk_xact_lock('k'); INSERT INTO t VALUES (1); COMMIT"


def has_left_the_queue(instance):
    return instance.value(
        "SELECT count(*) FROM zk_local_locks WHERE NOT granted AND ticket IS NULL"
    )


def assert_behind(instance, name="other"):
    with fails_with("55P03"):
        instance.connect().sql("SET lock_timeout = '600ms'; SELECT zk_xact_lock(%s)", name)


def test_a_long_wait_outlasts_a_new_session_and_a_restart(cluster, zookeeper, positions):
    a = cluster.instance("a", zookeeper, LOGICAL)
    b = cluster.instance("b", zookeeper, LOGICAL)
    for instance in (a, b):
        instance.sql(TABLE)
    subscribe(cluster, b, a, ["t"])
    b.sql("ALTER SUBSCRIPTION a_to_b DISABLE")
    wait_until(lambda: not a.value("SELECT active FROM pg_replication_slots"))
    a.sql(WRITE)
    client = b.connect()
    client.sql("SET zklock.connect_timeout = '2s'")
    waiter = client.start_lock("k")
    wait_until(lambda: has_left_the_queue(b))
    before = set(positions())

    a.reload({"zklock.session_timeout": "3s"})
    wait_until(lambda: before.isdisjoint(positions()))
    assert_behind(b)
    a.restart()
    wait_until(lambda: len(positions()) == 2)
    wait_until(lambda: len(positions()) == 1)

    assert not waiter.done()
    b.sql("ALTER SUBSCRIPTION a_to_b ENABLE")
    assert waiter.granted()
    assert client.value(COUNT) == 1


def test_what_a_stopping_primary_sent_last_is_replayed_first(cluster, a):
    a.sql(TABLE)
    standby, link = follow(cluster, "s", a)
    holder, client = a.connect(), standby.connect()
    holder.lock("k")
    waiter = client.start_lock("k")
    wait_until(lambda: standby.is_waiting_for("k"))
    standby.sql("SELECT pg_wal_replay_pause()")
    link.delay(0.12)
    holder.sql("INSERT INTO t VALUES (1)")

    a.stop()

    assert_behind(standby)
    assert not waiter.done()
    standby.sql("SELECT pg_wal_replay_resume()")
    assert waiter.granted()
    assert client.value(COUNT) == 1


@pytest.mark.core
def test_a_standby_waits_for_a_promoted_upstream_before_it_knows_the_timeline(cluster, a):
    a.sql(TABLE)
    middle, _ = follow(cluster, "middle", a)
    last, link = follow(cluster, "last", middle)
    a.stop()
    link.cut()
    middle.sql("SELECT pg_promote()")

    middle.sql(WRITE)

    assert_behind(last, "k")
    link.heal()
    assert last.value(f"SELECT zk_xact_lock('k'); {COUNT}") == 1


def test_a_standby_with_a_slot_tells_its_primary_from_a_copy(cluster, a, b):
    for primary in (a, b):
        primary.sql("CREATE TABLE t (i int); SELECT pg_create_physical_replication_slot('s', true)")
    standby, link = follow(cluster, "s", a, {"primary_slot_name": "s"})
    for _ in range(4):
        b.sql("INSERT INTO t VALUES (1); SELECT pg_switch_wal()")
    b.sql(WRITE)
    b.sql("SELECT pg_replication_slot_advance('s', pg_current_wal_lsn())")
    system = "SELECT system_identifier FROM pg_control_system()"
    assert a.value(system) == b.value(system)

    standby.sql("SELECT zk_xact_lock('k')")
    link.cut()
    a.sql(WRITE)
    assert_behind(standby, "k")
    link.heal()
