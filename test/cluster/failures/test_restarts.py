"""What follows when a process, an instance or ZooKeeper ends or starts again."""

import signal

import pytest

from harness import Client, SqlError, wait_until
from harness.process import Process, run
from support.checks import fails_with

# A lock that moves on within a test's patience has not waited for this.
NO_EXPIRY = {"zklock.session_timeout": "2min"}
QUICK_EXPIRY = {"zklock.session_timeout": "3s"}

# Computes rather than sleeps, since a sleeping backend notices the postmaster's death by itself.
BUSY = "DO $$BEGIN WHILE clock_timestamp() < now() + '60s' LOOP END LOOP; END$$; COMMIT"


def start_work(instance):
    holder = instance.connect()
    holder.sql("CREATE TABLE work ()")
    holder.sql("BEGIN; SELECT zk_xact_lock('job'); INSERT INTO work DEFAULT VALUES")
    return holder


@pytest.mark.parametrize("title", ["zklock worker", "zklock watchdog"])
def test_nobody_notices_a_background_process_being_replaced(a, b, queue, enqueue, title):
    holder, blocker = a.connect(), b.connect()
    holder.lock("job")
    blocker.lock("awaited")
    waiter = enqueue(a.connect(), "awaited")
    tickets = queue("job")

    for _ in range(3):
        process = a.process(title)
        process.send(signal.SIGTERM)
        wait_until(lambda process=process: not process.alive)
        assert a.connect().try_lock("other", xact=True)

    assert not blocker.try_lock("job")
    wait_until(lambda: queue("job") == tickets, what="the try's ticket to go")
    assert holder.unlock("job")
    blocker.unlock("awaited")
    assert waiter.granted()
    assert len({session for _, session in a.connections()}) == 1


def test_holders_outlive_a_worker_that_fails_with_an_error(cluster, zookeeper, b):
    proxy = cluster.proxy(zookeeper)
    a = cluster.instance("a", proxy)
    holder, worker = a.connect(), a.worker()
    holder.lock("job")

    # With no file descriptor to be had, it cannot wait for a new connection.
    run(["prlimit", f"--pid={worker.pid}", "--nofile=0"], cluster.directory, as_server=True)
    proxy.drop_connections()

    wait_until(lambda: not worker.alive)
    assert "ERROR" in a.log()
    assert a.connect().try_lock("other")
    assert not b.connect().try_lock("job")
    assert holder.unlock("job")


@pytest.mark.parametrize("victim", ["backend", "worker", "watchdog"])
def test_a_crash_restart_frees_locks_without_waiting_for_expiry(
    cluster, zookeeper, b, enqueue, victim
):
    a = cluster.instance("a", zookeeper, NO_EXPIRY)
    holder = start_work(a)
    backend = a.backend(holder)
    waiter = enqueue(b.connect(), "job")

    (backend if victim == "backend" else a.process(f"zklock {victim}")).send(signal.SIGKILL)

    assert waiter.granted()
    assert not backend.alive
    assert a.connect().value("SELECT count(*) FROM work") == 0


def test_a_smart_shutdown_keeps_locks_while_it_waits_for_their_holder(
    cluster, zookeeper, b, enqueue
):
    a = cluster.instance("a", zookeeper, QUICK_EXPIRY)
    holder = a.connect()
    holder.lock("job")
    waiter = enqueue(b.connect(), "job")

    Process.of(a.pid).send(signal.SIGTERM)

    assert not waiter.done(within=a.session_timeout * 1.2)
    assert holder.token("job")
    holder.close()
    assert waiter.granted()


@pytest.mark.parametrize("mode", ["smart", "fast"])
def test_a_shutdown_ends_a_holder_that_postgresql_would_leave_for_last(
    cluster, zookeeper, b, enqueue, mode
):
    a = cluster.instance("a", zookeeper, NO_EXPIRY)
    holder = Client(a.conninfo() + " replication=database")
    cluster.callback(holder.close)
    holder.lock("job")
    waiter = enqueue(b.connect(), "job")

    a.stop(mode)

    assert holder.termination().sqlstate == "57P01"
    assert waiter.granted()


@pytest.mark.parametrize("fault", ["postmaster killed", "immediate shutdown", "worker frozen"])
def test_a_busy_holder_is_ended_before_its_session_expires(cluster, zookeeper, b, enqueue, fault):
    a = cluster.instance("a", zookeeper, QUICK_EXPIRY)
    holder = start_work(a)
    backend = a.backend(holder)
    waiter = enqueue(b.connect(), "job")
    working = holder.start(BUSY)
    wait_until(lambda: a.value("SELECT count(*) FROM pg_stat_activity WHERE query = %s", BUSY))

    if fault == "postmaster killed":
        a.kill_postmaster()
    elif fault == "immediate shutdown":
        a.stop("immediate")
    else:
        a.worker().send(signal.SIGSTOP)

    assert waiter.granted()
    if fault == "postmaster killed":
        # The worker still hands the lock on, once the backend has released it on its way out.
        assert "ZK001 FATAL" in a.log()
        wait_until(lambda: not backend.alive)
    assert not backend.alive
    with pytest.raises(SqlError, match="FATAL"):
        working.rows()
    if not a.running:
        a.start()
    assert a.value("SELECT count(*) FROM work") == 0


def test_a_holder_cannot_commit_though_nobody_is_left_to_end_it(cluster, zookeeper, b, enqueue):
    a = cluster.instance("a", zookeeper, QUICK_EXPIRY)
    holder = start_work(a)
    waiter = enqueue(b.connect(), "job")

    a.worker().send(signal.SIGSTOP)
    a.watchdog().send(signal.SIGSTOP)

    assert waiter.granted()
    with fails_with("ZK001"):
        holder.sql("COMMIT")
    assert a.value("SELECT count(*) FROM work") == 0


def test_deleting_a_ticket_by_hand_ends_its_holders_only(a, zookeeper, root, queue):
    readers, bystander = [a.connect(), a.connect()], a.connect()
    bystander.lock("other")
    for reader in readers:
        reader.lock("job", shared=True)

    for ticket in queue("job"):
        zookeeper.client.delete(f"{root}/job/{ticket}")

    for reader in readers:
        reason = reader.termination()
        assert reason.sqlstate == "ZK001"
        assert "deleted" in reason.detail
    assert bystander.unlock("other")
    assert bystander.try_lock("job")


def test_a_zookeeper_that_comes_back_empty_ends_holders_and_serves_waiters(cluster):
    zookeeper = cluster.ensemble()
    a = cluster.instance("a", zookeeper, {**NO_EXPIRY, "zklock.connect_timeout": "30s"})
    holder = a.connect()
    holder.lock("job")
    waiter = a.connect().start_lock("job")
    wait_until(lambda: a.is_waiting_for("job"))

    zookeeper.wipe()
    zookeeper.start()

    assert holder.termination().sqlstate == "ZK001"
    assert waiter.granted()
    assert a.connect().try_lock("other")


def test_tickets_that_outlive_an_outage_are_not_taken_for_live_ones(cluster, root):
    zookeeper = cluster.ensemble()
    a, b = (cluster.instance(name, zookeeper, QUICK_EXPIRY) for name in "ab")
    holder, first, second = a.connect(), b.connect(), a.connect()
    holder.lock("job")
    (old,) = zookeeper.tickets(f"{root}/job")
    waiter = first.start_lock("job")
    wait_until(lambda: len(zookeeper.tickets(f"{root}/job")) == 2)

    zookeeper.stop()
    assert holder.termination().sqlstate == "ZK001"
    assert not waiter.done(within=a.session_timeout / 2)
    zookeeper.start()

    assert waiter.granted()
    second.sql("SET zklock.connect_timeout = '30s'")
    assert not second.try_lock("job")
    first.unlock("job")
    second.lock("job")
    assert old not in zookeeper.connect().get_children(f"{root}/job")


def test_a_waiter_whose_session_expired_is_not_granted_on_its_dead_ticket(
    cluster, zookeeper, a, c, queue, enqueue
):
    proxy = cluster.proxy(zookeeper)
    holder, successor = a.connect(), c.connect()
    holder.lock("job")
    waiter = enqueue(cluster.instance("b", proxy, QUICK_EXPIRY).connect(), "job")

    proxy.cut()
    wait_until(lambda: len(queue("job")) == 1)
    holder.unlock("job")
    successor.lock("job")
    proxy.heal()

    wait_until(lambda: len(queue("job")) == 2)
    assert not waiter.done(within=0.2)
    successor.unlock("job")
    assert waiter.granted()
