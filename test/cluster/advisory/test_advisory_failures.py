"""An advisory lock is PostgreSQL's lock and zklock's: whatever goes wrong, it is both or neither.

The last tests pin down where a cluster-wide advisory lock differs from a plain one.
"""

import time

import pytest

from harness import wait_until
from support.checks import fails_with, is_blocked, is_healthy, is_queued, only_victim

NAME = "advisory:postgres:42"
LOCK = "SELECT pg_advisory_lock(42)"
SHARE = "SELECT pg_advisory_lock_shared(42)"
UNLOCK = "SELECT pg_advisory_unlock_all()"
TRY = "SELECT pg_try_advisory_lock(42)"
WAITS = [LOCK, "SELECT pg_advisory_xact_lock(42)"]
TRIES = [TRY, "SELECT pg_try_advisory_xact_lock(42)"]
LOCAL = "SET zklock.advisory_locks = 'local'"

BOTH, NEITHER = (True, True), (False, False)


@pytest.fixture(autouse=True)
def _short_deadlock_timeout(cluster):
    cluster.settings["deadlock_timeout"] = "100ms"


@pytest.fixture
def distant(cluster, proxy):
    """An instance that reaches ZooKeeper through the proxy."""
    settings = {"zklock.advisory_locks": "cluster", "zklock.session_timeout": "3s"}
    instance = cluster.instance("distant", proxy, settings)
    wait_until(lambda: is_healthy(instance))
    return instance


def session(instance, *statements):
    client = instance.connect()
    for statement in statements:
        client.sql(statement)
    return client


def halves(instance, client):
    """Tell whether the client holds or awaits key 42 in PostgreSQL, and whether in zklock."""
    (row,) = instance.sql(
        "SELECT EXISTS (SELECT FROM pg_locks WHERE (locktype, objid, pid) = ('advisory', 42, %s)),"
        " EXISTS (SELECT FROM zk_local_locks WHERE name = %s AND pid = %s)",
        client.pid,
        NAME,
        client.pid,
    )
    return row


def block(instance, client, statement):
    """Start a statement, and return once it waits, or has been failed."""
    pending = client.start(statement)
    wait_until(lambda: is_blocked(instance, client) or pending.done())
    return pending


def begin_outage(instance, proxy):
    proxy.refuse()
    wait_until(lambda: not is_healthy(instance))


def test_a_migrator_that_is_cut_off_commits_nothing_and_the_next_one_runs(distant, proxy, b):
    migrator = session(distant, LOCK, "BEGIN", "CREATE TABLE migrated ()")
    successor = block(b, b.connect(), LOCK)
    assert not successor.done()

    proxy.cut()

    assert successor.granted()
    with fails_with("ZK001", NAME):
        migrator.sql("COMMIT")
    assert distant.value("SELECT to_regclass('migrated')") is None
    wait_until(lambda: halves(distant, migrator) == NEITHER)


@pytest.mark.parametrize("places", [pytest.param("ab", marks=pytest.mark.core), "aab", "aabb"])
def test_a_deadlock_across_instances_has_one_victim(a, b, places):
    homes = [{"a": a, "b": b}[place] for place in places]
    lock = "SELECT pg_advisory_xact_lock({})".format
    clients = [session(home, "BEGIN", lock(n)) for n, home in enumerate(homes)]

    waits = [
        block(home, clients[n], f"{lock((n + 1) % len(homes))}; COMMIT")
        for n, home in enumerate(homes)
    ]

    _, error = only_victim(waits)
    assert len(error.detail.splitlines()) == len(places)
    wait_until(lambda: not a.sql("TABLE zk_locks"))


@pytest.mark.core
def test_a_cancelled_wait_leaves_neither_lock(a, rival):
    session(rival, LOCK)
    for wait in WAITS:
        waiter = session(a, "BEGIN", "SAVEPOINT s")
        pending = block(a, waiter, wait)
        assert halves(a, waiter) == (True, rival is not a)

        waiter.cancel()

        with fails_with("57014"):
            pending.rows()
        assert halves(a, waiter) == NEITHER


def test_a_wait_that_times_out_leaves_neither_lock(a, rival):
    session(rival, LOCK)
    for setting, sqlstate in (("lock_timeout", "55P03"), ("statement_timeout", "57014")):
        for wait in WAITS:
            waiter = session(a, "BEGIN", "SAVEPOINT s")

            with fails_with(sqlstate, "timeout"):
                waiter.sql(f"SET {setting} = '100ms'; {wait}")

            assert halves(a, waiter) == NEITHER


def test_a_failed_upgrade_keeps_the_shared_lock(a, b):
    other = session(b, SHARE)
    holder = session(a, SHARE)

    with fails_with("55P03"):
        holder.sql(f"SET lock_timeout = '100ms'; {LOCK}")

    assert a.sql("SELECT mode FROM pg_locks WHERE locktype = 'advisory'") == [("ShareLock",)]
    assert not other.value(TRY)
    assert holder.value("SELECT pg_advisory_unlock_shared(42)")
    assert other.value(TRY)


def test_a_deadlocked_wait_leaves_neither_lock(a, b):
    holder = session(b, LOCK)
    for wait in WAITS:
        victim = session(a, "SELECT pg_advisory_lock(1)", "BEGIN", "SAVEPOINT s")
        survivor = block(b, holder, "SELECT pg_advisory_xact_lock(1)")

        with fails_with("40P01"):
            victim.sql(wait)

        assert halves(a, victim) == NEITHER
        victim.sql(f"ROLLBACK; {UNLOCK}")
        assert survivor.granted()


def test_a_call_in_an_outage_is_an_error_and_leaves_neither_lock(distant, proxy):
    begin_outage(distant, proxy)
    for call in WAITS + TRIES:
        client = session(distant, "SET zklock.connect_timeout = '100ms'", "BEGIN", "SAVEPOINT s")

        with fails_with("08001"):
            client.sql(call)

        assert halves(distant, client) == NEITHER


def test_a_try_in_an_outage_is_not_refused_by_another_try(distant, proxy):
    begin_outage(distant, proxy)
    patient = session(distant, "SET zklock.connect_timeout = '1min'")
    first = patient.start(TRY)
    wait_until(lambda: patient.pid in distant.waiters())

    for call in TRIES:
        with fails_with("08001"):
            session(distant, "SET zklock.connect_timeout = '100ms'", call)

    proxy.heal()
    assert first.value() is True


def test_lock_timeout_covers_the_local_and_the_remote_wait_together(a, b):
    timeout, local_wait = 4, 2
    session(b, LOCK)
    neighbour = session(a, LOCAL, LOCK)
    waiter = session(a, f"SET lock_timeout = '{timeout}s'")
    began = time.monotonic()
    pending = block(a, waiter, LOCK)
    has_waited = "SELECT now() - waitstart > %s FROM pg_locks WHERE NOT granted"
    wait_until(lambda: a.value(has_waited, f"{local_wait}s"))

    neighbour.sql(UNLOCK)

    wait_until(lambda: is_queued(a, waiter))
    with fails_with("55P03"):
        pending.rows()
    assert timeout <= time.monotonic() - began < timeout + local_wait
    assert halves(a, waiter) == NEITHER


def test_a_try_that_postgresql_refuses_leaves_no_zklock_hold(a, b):
    session(a, LOCAL, LOCK)
    for call in TRIES:
        client = session(a, "BEGIN")

        assert client.value(call) is False

        assert halves(a, client) == NEITHER
        assert b.value("SELECT pg_try_advisory_xact_lock(42)")


def test_the_holder_of_an_advisory_name_can_be_terminated(a, b):
    holder = session(a, LOCK)
    waiter = block(b, b.connect(), LOCK)

    assert b.value("SELECT zk_terminate_holder(%s)", NAME) == 1

    assert "zk_terminate_holder" in str(holder.termination())
    assert waiter.granted()
    wait_until(lambda: halves(a, holder) == NEITHER)


def test_a_waiter_for_a_remote_holder_looks_granted_in_pg_locks(a, b):
    session(b, LOCK)
    waiter = a.connect()

    pending = block(a, waiter, LOCK)

    rows = "SELECT pid, granted, pg_blocking_pids(pid) FROM pg_locks WHERE locktype = 'advisory'"
    assert a.sql(rows) == [(waiter.pid, True, [])]
    assert not pending.done()


def test_a_waiter_behind_a_local_holder_is_unseen_elsewhere_until_that_releases(a, b):
    try_shared = "SELECT pg_try_advisory_xact_lock_shared(42)"
    waiters = "SELECT pid FROM zk_locks WHERE NOT granted"
    neighbour, waiter = session(a, SHARE), a.connect()
    session(b, SHARE)
    block(a, waiter, LOCK)

    assert b.sql(waiters) == []
    assert b.value(try_shared)
    assert not a.value(try_shared)

    neighbour.sql(UNLOCK)
    wait_until(lambda: is_queued(a, waiter))
    assert b.sql(waiters) == [(waiter.pid,)]
    wait_until(lambda: not b.value(try_shared))


def test_an_upgrade_jumps_a_local_waiter_but_deadlocks_with_a_remote_one(a, b):
    holder = session(a, SHARE)
    local = block(a, a.connect(), "SELECT pg_advisory_xact_lock(42)")
    holder.sql(f"{LOCK}; {UNLOCK}")
    assert local.granted()

    holder.sql(SHARE)
    remote = block(b, b.connect(), LOCK)
    with fails_with("40P01"):
        holder.sql(LOCK)

    assert not remote.done()
    holder.sql(UNLOCK)
    assert remote.granted()


def test_a_transaction_with_a_transaction_lock_cannot_be_prepared(cluster, zookeeper):
    settings = {"zklock.advisory_locks": "cluster", "max_prepared_transactions": 1}
    a = cluster.instance("a", zookeeper, settings)
    prepare = "BEGIN; SELECT pg_advisory_xact_lock(42); PREPARE TRANSACTION 't'"
    client = a.connect()

    with fails_with("0A000", "zklock transaction lock"):
        client.sql(prepare)

    assert halves(a, client) == NEITHER
    session(a, LOCAL, prepare, "COMMIT PREPARED 't'")


def test_a_lock_taken_by_fetch_goes_with_the_savepoint_though_the_cursor_is_older(a):
    fetch = "BEGIN; DECLARE c CURSOR FOR SELECT pg_advisory_xact_lock(42); SAVEPOINT s; FETCH c"
    client = session(a, fetch)
    assert halves(a, client) == BOTH

    client.sql("ROLLBACK TO s")

    assert halves(a, client) == NEITHER
    assert halves(a, session(a, LOCAL, fetch, "ROLLBACK TO s")) == (True, False)
