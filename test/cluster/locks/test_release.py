"""Whatever ends a hold passes the lock on, and nothing else does."""

import pytest

from harness import wait_until
from support.checks import fails_with

pytestmark = pytest.mark.core


@pytest.mark.parametrize("shared", [False, True], ids=["exclusive", "shared"])
def test_a_session_lock_lasts_until_its_last_unlock(a, b, shared):
    holder, other = a.connect(), b.connect()
    holder.sql("BEGIN")
    holder.lock("job", shared=shared)
    holder.lock("job", shared=shared)
    holder.sql("ROLLBACK")

    assert holder.unlock("job", shared=shared)
    assert not other.try_lock("job")
    assert holder.unlock("job", shared=shared)
    assert other.try_lock("job")


@pytest.mark.parametrize("statement", ["SELECT zk_unlock_all()", "DISCARD ALL"])
def test_a_reset_frees_every_session_lock(a, b, statement):
    holder = a.connect()
    holder.sql("SELECT zk_lock('one'), zk_lock('one'), zk_lock_shared('two')")

    holder.sql(statement)

    assert b.sql("SELECT zk_try_lock('one'), zk_try_lock('two')") == [(True, True)]


@pytest.mark.parametrize("statement", ["COMMIT", "ROLLBACK", "ROLLBACK TO before"])
def test_a_transaction_lock_ends_with_its_transaction(a, rival, statement):
    holder, other = a.connect(), rival.connect()
    holder.sql("BEGIN; SAVEPOINT before; SELECT zk_xact_lock('job'); SELECT zk_unlock_all()")
    assert not other.try_lock("job")

    holder.sql(statement)

    assert other.try_lock("job")


def test_an_error_frees_a_transaction_lock_before_the_rollback(a, b):
    holder = a.connect()
    holder.sql("BEGIN; SELECT zk_xact_lock('job')")
    with fails_with("22012"):
        holder.sql("SELECT 1 / 0")
    assert b.connect().try_lock("job")


def test_a_savepoint_frees_only_what_was_taken_after_it(a, b):
    a.connect().sql("""
        BEGIN; SELECT zk_xact_lock('before');
        SAVEPOINT kept; SELECT zk_xact_lock('released'); RELEASE kept;
        SAVEPOINT undone; SELECT zk_xact_lock('before'), zk_xact_lock('after'), zk_lock('session');
        ROLLBACK TO undone
    """)
    other = b.connect()
    free = [name for name in ("before", "released", "after", "session") if other.try_lock(name)]
    assert free == ["after"]


@pytest.mark.parametrize("end", ["disconnect", "terminate"])
def test_the_lock_moves_on_when_its_backend_exits(a, b, queue, enqueue, end):
    holder, other = a.connect(), b.connect()
    holder.sql("BEGIN; SELECT zk_lock('job'), zk_xact_lock('job'), zk_lock_shared('job')")
    waiter = enqueue(other, "job")

    if end == "disconnect":
        holder.close()
    else:
        a.sql("SELECT pg_terminate_backend(%s)", holder.pid)

    assert waiter.granted()
    other.close()
    wait_until(lambda: not queue("job"))


def test_a_shutdown_frees_locks_without_waiting_for_expiry(cluster, zookeeper, b, enqueue):
    a = cluster.instance("a", zookeeper, {"zklock.session_timeout": "2min"})
    a.connect().lock("job")
    waiter = enqueue(b.connect(), "job")

    a.stop()

    assert waiter.granted(within=a.session_timeout / 4)


def test_the_lock_moves_on_when_the_holders_instance_dies(cluster, zookeeper, b, enqueue):
    a = cluster.instance("a", zookeeper, {"zklock.session_timeout": "3s"})
    a.connect().lock("job")
    waiter = enqueue(b.connect(), "job")

    a.kill()

    assert waiter.granted(within=a.session_timeout * 2)


def test_the_next_holder_sees_what_the_last_one_committed(a):
    holder, other = a.connect(), a.connect()
    holder.sql("BEGIN; SELECT zk_xact_lock('migration'); CREATE TABLE migrated ()")
    # The first look-up leaves "no such table" in the catalog cache.
    waiter = other.start(
        "SELECT to_regclass('migrated'), zk_xact_lock('migration'), to_regclass('migrated')"
    )
    wait_until(lambda: a.is_waiting_for("migration"))

    holder.sql("COMMIT")

    assert waiter.rows() == [(None, "", "migrated")]


def test_prepare_is_refused_with_a_transaction_lock_only(cluster, zookeeper, b):
    holder = cluster.instance("a", zookeeper, {"max_prepared_transactions": 1}).connect()
    other = b.connect()

    holder.sql("BEGIN; SELECT zk_xact_lock('transaction')")
    with fails_with("0A000", "PREPARE"):
        holder.sql("PREPARE TRANSACTION 'refused'")
    assert other.try_lock("transaction")

    holder.sql("BEGIN; SELECT zk_lock('session'); PREPARE TRANSACTION 'accepted'")
    holder.sql("COMMIT PREPARED 'accepted'")
    assert not other.try_lock("session")


def test_used_names_leave_no_znode_or_watch(a, b, zookeeper, root):
    def watches():
        return int(zookeeper.leader().metrics()["zk_watch_count"])

    holder, other = a.connect(), b.connect()
    for client in (holder, other):
        assert client.try_lock("warm-up", xact=True)
    before = watches()

    holder.sql("SELECT zk_lock('job-' || n) FROM generate_series(1, 100) n")
    assert not other.value(
        "SELECT bool_or(zk_try_lock('job-' || n)) FROM generate_series(1, 100) n"
    )
    holder.sql("SELECT zk_unlock_all()")

    wait_until(lambda: not any(name.startswith("job-") for name in zookeeper.children(root)))
    wait_until(lambda: watches() <= before)
