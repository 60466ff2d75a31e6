"""Locks behind PgBouncer."""


def test_transaction_locks_work_in_transaction_mode(pool, b):
    connect = pool("pool_mode = transaction")
    holder, neighbour, other = connect(), connect(), b.connect()
    holder.sql("BEGIN; SELECT zk_xact_lock('job')")

    assert not neighbour.try_lock("job", xact=True)
    assert not other.try_lock("job", xact=True)
    holder.sql("COMMIT")
    assert other.try_lock("job", xact=True)
    assert neighbour.try_lock("job", xact=True)


def test_an_unlock_that_lands_on_another_backend_warns(pool, b):
    connect = pool("pool_mode = transaction")
    holder, neighbour = connect(), connect()
    holder.lock("job")
    neighbour.sql("BEGIN")  # Takes over the only backend so far.

    assert not holder.unlock("job")

    assert [notice.severity for notice in holder.notices] == ["WARNING"]
    assert not b.connect().try_lock("job")


def test_the_reset_of_session_mode_frees_session_locks(pool, a, b, enqueue):
    holder = pool("pool_mode = session")()
    holder.lock("job")
    pid = holder.value("SELECT pg_backend_pid()")
    waiter = enqueue(b.connect(), "job")

    holder.close()

    assert waiter.granted()
    assert a.value("SELECT query FROM pg_stat_activity WHERE pid = %s", pid) == "DISCARD ALL"
