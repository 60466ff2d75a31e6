"""Locks and jobs that are rolled back together share one wait, which an interrupt ends."""

import pytest

from harness import Direction, SqlError, wait_until
from support.checks import await_postgres_lock_wait

pytestmark = pytest.mark.core

LEVELS = 500
NEST = """
    CREATE FUNCTION nest(n int) RETURNS void LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM zk_xact_lock('n' || n);
        IF n > 1 THEN PERFORM nest(n - 1); END IF;
        PERFORM pg_advisory_lock(1);
        RAISE division_by_zero;
    EXCEPTION WHEN no_data_found THEN
    END $$;
    CREATE FUNCTION nest_and_catch(n int) RETURNS void LANGUAGE plpgsql AS $$
    BEGIN PERFORM nest(n); EXCEPTION WHEN division_by_zero THEN END $$
"""
TRY_BOTH_ENDS = f"SELECT zk_try_xact_lock('n1'), zk_try_xact_lock('n{LEVELS}')"
ONCE = "zk_once('n' || {}, '100 years')"


def in_savepoints(call, levels=LEVELS):
    steps = (f"SAVEPOINT s{n}; SELECT {call.format(n)}" for n in range(1, levels + 1))
    return f"BEGIN; {'; '.join(steps)}"


@pytest.fixture
def a(cluster, proxy):
    return cluster.instance("a", proxy, {"zklock.session_timeout": "30s", "max_stack_depth": "6MB"})


def slow_down(proxy, other):
    """Make the tickets firm, and the link so slow that a round trip for each would time out."""
    assert other.sql(TRY_BOTH_ENDS) == [(False, False)]
    proxy.delay(0.2, Direction.REQUESTS)


def is_confirmed(holder, other):
    """Tell whether the locks are free or, as after a stall of the machine, one warning says not."""
    assert len(holder.notices) <= 1
    return other.sql(TRY_BOTH_ENDS) == [(True, True)] or any(
        "not confirmed" in notice.message for notice in holder.notices
    )


def test_savepoints_share_one_wait(a, b, proxy):
    holder, other = a.connect(), b.connect()
    for statement in ("ROLLBACK", "ROLLBACK TO s1", "COMMIT"):
        holder.sql(in_savepoints("zk_xact_lock('n' || {})"))
        if statement == "COMMIT":
            with pytest.raises(SqlError):
                holder.sql("SAVEPOINT failed; SELECT 1 / 0")
        slow_down(proxy, other)

        holder.sql(statement)

        assert is_confirmed(holder, other), statement
        proxy.heal()
        holder.sql("ROLLBACK")
        holder.notices.clear()


def test_nested_blocks_share_one_wait(a, b, proxy):
    holder, other = a.connect(), b.connect()
    holder.sql(NEST)
    for call in ("nest", "nest_and_catch"):
        a.sql("SELECT pg_advisory_lock(1)")
        work = holder.start(f"BEGIN; SAVEPOINT s; SELECT {call}({LEVELS})")
        await_postgres_lock_wait(a)
        slow_down(proxy, other)

        a.sql("SELECT pg_advisory_unlock(1)")

        assert work.done(within=30)
        assert is_confirmed(holder, other), call
        proxy.heal()
        holder.sql("ROLLBACK; SELECT pg_advisory_unlock_all()")
        holder.notices.clear()


@pytest.mark.parametrize(("ending", "state"), [("ROLLBACK", "failed"), ("COMMIT", "done")])
def test_jobs_share_their_round_trips(a, b, proxy, ending, state):
    runner = a.connect()
    runner.sql(in_savepoints(ONCE))
    proxy.delay(0.2, Direction.REQUESTS)

    runner.sql(ending)

    assert b.sql("SELECT state, count(*) FROM zk_jobs GROUP BY 1") == [(state, LEVELS)]


def test_jobs_in_nested_blocks_share_their_round_trips(a, b, proxy):
    runner = a.connect()
    runner.sql(NEST.replace("zk_xact_lock('n' || n)", ONCE.format("n")))
    a.sql("SELECT pg_advisory_lock(1)")
    work = runner.start(f"SELECT nest_and_catch({LEVELS})")
    await_postgres_lock_wait(a)
    proxy.delay(0.2, Direction.REQUESTS)

    a.sql("SELECT pg_advisory_unlock(1)")

    work.rows()
    assert b.sql("SELECT state, count(*) FROM zk_jobs GROUP BY 1") == [("failed", LEVELS)]


def test_jobs_commit_though_the_replies_to_their_writes_are_lost(a, proxy):
    runner = a.connect()
    runner.sql(in_savepoints(ONCE, 5))
    proxy.hold_replies()
    commit = runner.start("COMMIT")
    wait_until(lambda: runner.pid in a.waiters())

    proxy.drop_connections()
    proxy.heal()

    commit.rows()
    assert a.sql("SELECT state, attempt, count(*) FROM zk_jobs GROUP BY 1, 2") == [("done", 1, 5)]


@pytest.mark.parametrize("interrupt", ["pg_cancel_backend", "pg_terminate_backend"])
def test_an_interrupt_ends_the_wait_for_jobs(a, proxy, interrupt):
    runner = a.connect()
    runner.sql(in_savepoints(ONCE, 200))
    proxy.delay(1.5, Direction.REQUESTS)
    rollback = runner.start("ROLLBACK")
    wait_until(lambda: runner.pid in a.waiters())

    a.sql(f"SELECT {interrupt}(%s)", runner.pid)

    assert rollback.done(within=30)
    assert "not confirmed" in str(runner.notices)
    proxy.heal()
    wait_until(lambda: a.value("SELECT bool_and(state = 'failed') FROM zk_jobs"))


def test_rollback_to_fails_exactly_the_jobs_after_its_savepoint(a):
    runner = a.connect()
    runner.sql(f"{in_savepoints(ONCE, 4)}; RELEASE s4; ROLLBACK TO s2")

    failed = [(f"n{n}", "failed", "a savepoint was rolled back") for n in (2, 3, 4)]
    jobs = a.sql("SELECT name, state, last_error FROM zk_jobs ORDER BY name")
    assert jobs == [("n1", "running", None), *failed]
    assert a.sql("SELECT name FROM zk_local_locks") == [("n1",)]


def test_a_job_keeps_the_error_that_a_savepoint_saw_unless_it_recovered(a):
    runner = a.connect()
    for name, ending in [("n1", "ROLLBACK"), ("n2", "ROLLBACK TO s; ROLLBACK")]:
        with pytest.raises(SqlError):
            runner.sql("BEGIN; SELECT zk_once(%s, '1 day'); SAVEPOINT s; SELECT 1 / 0", name)
        runner.sql(ending)

    assert a.sql("SELECT last_error FROM zk_jobs ORDER BY name") == [
        ("22012: division by zero",),
        ("the transaction was rolled back",),
    ]
