"""No failure on either side of a link loses an update that could still arrive."""

import signal

import pytest

from harness import wait_until
from support.checks import await_postgres_lock_wait, is_healthy
from support.stopped_links import COUNT, KINDS, READ, WRITE, start_held_up

SHORT_SESSION = pytest.mark.parametrize(
    "upstream", [{"zklock.session_timeout": "4s"}], indirect=True, ids=["4s"]
)


def crash_a_backend(upstream, client):
    upstream.backend(client).send(signal.SIGKILL)


def kill_and_start(upstream, client):
    upstream.kill()
    upstream.start()


def restart(upstream, client):
    upstream.restart()


@SHORT_SESSION
@pytest.mark.parametrize("fail", [crash_a_backend, kill_and_start, restart])
def test_an_upstream_that_comes_back_loses_no_update(upstream, replicate, positions, fail):
    subscriber, subscriber_link = replicate("subscriber", "subscriber")
    standby, standby_link = replicate("standby", "standby")
    replicas, links = (subscriber, standby), (subscriber_link, standby_link)
    (old_position,) = positions()
    # A silent cut would make a clean shutdown wait for wal_sender_timeout.
    for link in links:
        link.refuse()
    holder = upstream.connect()
    holder.lock("k")
    holder.sql("INSERT INTO t VALUES (1)")
    readers = [replica.connect().start(READ) for replica in replicas]
    wait_until(lambda: all(replica.is_waiting_for("k") for replica in replicas))

    fail(upstream, holder)

    wait_until(lambda: old_position not in positions(), what="the end of the old session")
    readers += [start_held_up(replica) for replica in replicas]
    for link in links:
        link.heal()
    assert [reader.value() for reader in readers] == [1] * 4


def test_a_physical_slot_alone_makes_a_crashed_primary_publish(upstream, replicate, positions):
    standby, link = replicate("standby with a slot")
    (old_position,) = positions()
    link.refuse()
    holder = upstream.connect()
    holder.lock("k")
    holder.sql("INSERT INTO t VALUES (1)")

    crash_a_backend(upstream, holder)

    reader = start_held_up(standby)
    assert old_position not in positions()
    link.heal()
    assert reader.value() == 1


@SHORT_SESSION
def test_a_vanished_upstream_frees_the_waiters_once_all_received_is_applied(
    upstream, replicate, positions
):
    subscriber, subscriber_link = replicate("subscriber", "subscriber")
    standby, standby_link = replicate("standby", "standby")
    drained, drained_link = replicate("subscriber", "drained")
    blocker = subscriber.connect()
    blocker.sql("BEGIN; LOCK t IN SHARE MODE")
    standby.sql("SELECT pg_wal_replay_pause()")
    wait_until(lambda: standby.value("SELECT pg_get_wal_replay_pause_state()") == "paused")
    upstream.sql(WRITE)
    written = upstream.value("SELECT pg_current_wal_lsn()::text")
    wait_until(lambda: standby.value("SELECT pg_last_wal_receive_lsn() >= %s", written))
    await_postgres_lock_wait(subscriber)
    wait_until(lambda: drained.value(COUNT))
    for link in (subscriber_link, standby_link, drained_link):
        link.cut()
    upstream.sql(WRITE)
    readers = [start_held_up(replica) for replica in (subscriber, standby)]
    freed = start_held_up(drained)

    upstream.kill()

    assert freed.value() == 1
    assert positions() == []
    readers += [start_held_up(replica) for replica in (subscriber, standby)]
    blocker.sql("COMMIT")
    standby.sql("SELECT pg_wal_replay_resume()")
    assert [reader.value() for reader in readers] == [1] * 4


def test_a_promoted_standby_stops_waiting_for_its_old_primary(upstream, replicate):
    standby, link = replicate("standby")
    link.refuse()
    upstream.sql(WRITE)
    reader = start_held_up(standby)

    assert standby.value("SELECT pg_promote()")

    assert reader.value() == 0
    upstream.sql(WRITE)
    assert standby.value(READ) == 0


@pytest.mark.parametrize("kind", KINDS)
def test_a_restart_of_either_worker_loses_no_update(upstream, replicate, kind):
    replica, link = replicate(kind)

    def restart_worker(instance):
        connections = instance.connections()
        instance.worker().send(signal.SIGTERM)
        wait_until(lambda: instance.connections() != connections and is_healthy(instance))

    count = 0
    for instance in (upstream, replica):
        link.cut()
        upstream.sql(WRITE)
        count += 1
        early = start_held_up(replica)
        restart_worker(instance)
        late = start_held_up(replica)
        link.heal()
        assert early.value() == late.value() == count

        link.cut()
        upstream.sql(WRITE)
        count += 1
        reader = start_held_up(replica)
        link.heal()
        assert reader.value() == count


@pytest.mark.parametrize("kind", KINDS)
def test_a_deleted_position_loses_no_later_update(upstream, replicate, zookeeper, positions, kind):
    replica, link = replicate(kind)
    link.cut()
    (position,) = positions()

    zookeeper.client.delete(position)

    upstream.sql(WRITE)
    reader = start_held_up(replica)
    link.heal()
    assert reader.value() == 1


def test_a_subscriber_waits_again_for_commits_that_its_crash_lost(
    cluster, upstream, replicate, zookeeper, positions
):
    # With this and the WAL writer stopped, nothing flushes what is applied.
    cluster.settings["bgwriter_lru_maxpages"] = 0
    replica, link = replicate("subscriber")
    replica.process("walwriter").send(signal.SIGSTOP)
    (position,) = positions()
    link.cut()
    upstream.sql(WRITE)
    # This moves the lock without a wait, which would flush.
    replica.sql(f"SET LOCAL zklock.wait_for_replication = off; {READ}")
    unreported = zookeeper.client.exists(position).version
    link.heal()
    wait_until(lambda: replica.value(COUNT))
    wait_until(lambda: zookeeper.client.exists(position).version > unreported, what="its report")

    # The cut hides the crash, so the upstream goes on publishing that report.
    link.cut()
    replica.kill()
    replica.start()

    assert replica.value(COUNT) == 0
    reader = start_held_up(replica)
    link.drop_connections()
    link.heal()
    assert reader.value() == 1
