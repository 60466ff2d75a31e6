"""Kept tickets make room, go with their instance, and outlast a dead one only by its session."""

import signal

import pytest

from harness import wait_until
from support.kept import NO_TIME_LIMITS, keep, use

USE_OFTEN = """
SELECT count(*) FROM unnest(%s::text[]) name, LATERAL (
    SELECT zk_lock(name), zk_unlock(name) FROM generate_series(1, 4)
) uses
"""
HOLD = "SELECT zk_lock(name) FROM unnest(%s::text[]) name"


@pytest.fixture
def cluster(cluster):
    cluster.settings |= NO_TIME_LIMITS
    return cluster


def numbered(prefix, count):
    return [f"{prefix}{n}" for n in range(count)]


def test_the_least_recently_used_make_room_in_a_small_table(cluster, zookeeper, queue):
    a = cluster.instance("a", zookeeper, {"zklock.max_locks": 100})
    client = a.connect()
    early, late = numbered("early-", 70), numbered("late-", 60)

    for names in early, early[:10], late:
        client.sql(USE_OFTEN, names)

    by_last_use = early[10:] + early[:10] + late
    kept = wait_until(lambda: len(now := list(filter(queue, by_last_use))) <= 100 and now)
    assert len(kept) > 90
    assert kept == by_last_use[-len(kept) :]

    client.sql(HOLD, numbered("one-", 75))
    assert a.connect().value("SELECT zk_try_lock_all(%s)", numbered("other-", 25))


def test_long_names_make_room_within_the_path_budget(cluster):
    # Its own ZooKeeper, since a session beyond the budget can destroy one.
    zookeeper = cluster.ensemble()
    client = cluster.instance("a", zookeeper).connect()
    # A path takes 3 kB, so the budget has room for 300.
    long = "\U0001f512" * 245

    client.sql(USE_OFTEN, numbered(f"{long}kept", 400))

    assert 200 < int(zookeeper.leader().metrics()["zk_ephemerals_count"]) < 310
    # Each of these would raise an error if no kept ticket made room.
    client.sql("SELECT zk_xact_lock_all(%s)", numbered(f"{long}all", 200))
    client.sql(USE_OFTEN, numbered(f"{long}kept", 300))
    client.sql(HOLD, numbered(f"{long}held", 200))


def test_kept_tickets_go_when_the_instance_or_its_session_is_ended(a, queue):
    keep(a.connect(), queue, "shutdown")
    a.stop()
    assert not queue("shutdown")
    a.start()

    keep(a.connect(), queue, "orphaned")
    processes = a.processes()
    a.kill_postmaster()
    wait_until(lambda: not any(process.alive for process in processes))
    assert not queue("orphaned")
    a.start()

    keep(a.connect(), queue, "reloaded")
    session = a.value("SELECT session FROM zk_status")
    a.reload({"zklock.session_timeout": "100s"})
    wait_until(lambda: a.value("SELECT session FROM zk_status") not in (session, None))
    assert not queue("reloaded")


def test_a_silent_instance_blocks_only_its_kept_names_until_it_expires(
    cluster, zookeeper, root, queue, b
):
    silent = {
        name: cluster.instance(name, zookeeper, {"zklock.session_timeout": "8s"})
        for name in ("frozen", "vanished")
    }
    for name, instance in silent.items():
        client = instance.connect()
        use(client, queue, f"once-{name}")
        wait_until(lambda name=name: not queue(f"once-{name}"))
        keep(client, queue, f"kept-{name}")
    worker = silent["frozen"].worker()

    worker.send(signal.SIGSTOP)
    silent["vanished"].kill()

    clients = {name: b.connect() for name in silent}
    tries = {name: client.start_try_lock(f"kept-{name}") for name, client in clients.items()}
    for name, client in clients.items():
        assert tries[name].value() is False
        (warning,) = client.notices
        assert f'instance "{name}", which does not answer' in warning.message
        assert client.try_lock(f"once-{name}")
    for name, client in clients.items():
        client.lock(f"kept-{name}")
        registered = zookeeper.children(f"{root}/%zklock/instances")
        assert not any(node.endswith(f"-{name}") for node in registered)

    # Its table still has the ticket that ZooKeeper has deleted.
    stale = silent["frozen"].connect().start_try_lock("kept-frozen")
    assert not stale.done(within=0.2)
    worker.send(signal.SIGCONT)
    assert stale.value() is False
