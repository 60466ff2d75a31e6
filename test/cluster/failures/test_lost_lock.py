"""A holder that cannot prove its lock is ended before anybody else gets it."""

import pytest

from harness import Direction, wait_until
from support.checks import fails_with

pytestmark = pytest.mark.core


@pytest.fixture
def a(cluster, proxy):
    return cluster.instance("a", proxy, {"zklock.session_timeout": "3s"})


@pytest.mark.parametrize("direction", Direction.__members__.values(), ids=lambda d: d.name)
def test_a_cut_off_holder_is_ended_before_its_successor_is_granted(a, b, proxy, enqueue, direction):
    holder = a.connect()
    backend = a.backend(holder)
    holder.sql("CREATE TABLE work ()")
    holder.sql("BEGIN; SELECT zk_xact_lock('job'); INSERT INTO work DEFAULT VALUES")
    working = holder.start("SELECT pg_sleep(60); COMMIT")
    waiter = enqueue(b.connect(), "job")

    proxy.cut(direction)

    assert waiter.granted()
    assert not backend.alive
    with fails_with("ZK001", "FATAL", 'lost lock "job"'):
        working.rows()
    assert a.value("SELECT count(*) FROM work") == 0


def test_only_holders_are_ended_and_the_instance_recovers(a, b, proxy, enqueue):
    holder, former, blocker = a.connect(), a.connect(), b.connect()
    holder.lock("job", shared=True)
    blocker.lock("awaited")
    waiter = enqueue(a.connect(), "awaited")
    assert former.try_lock("released", xact=True)

    proxy.cut()
    assert holder.termination().sqlstate == "ZK001"
    assert b.connect().start_lock("job").granted()
    proxy.heal()

    assert not waiter.done(within=0.1)
    blocker.unlock("awaited")
    assert waiter.granted()
    assert former.try_lock("released")


def test_a_dropped_connection_costs_no_lock(a, b, proxy, queue):
    holder = a.connect()
    holder.lock("job")
    tickets = queue("job")

    proxy.drop_connections()

    assert not b.connect().try_lock("job", f"{a.session_timeout * 1.5}s")
    wait_until(lambda: queue("job") == tickets)
    assert holder.unlock("job")


def test_the_reason_reaches_a_client_whose_encoding_lacks_the_name(a, proxy):
    holder = a.connect()
    holder.sql("CREATE PROCEDURE 日() LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(60); END'")
    holder.sql("SET client_encoding = LATIN1")
    holder.sql(r"SELECT zk_lock(U&'\65E5')")
    working = holder.start(r'CALL U&"\65E5"()')

    proxy.cut()

    with fails_with("ZK001", r'lost lock "\xe6\x97\xa5"'):
        working.rows()


@pytest.mark.parametrize(("cause", "sqlstate"), [("cut", "ZK001"), ("terminate_request", "57P01")])
def test_a_holder_that_waits_for_a_program_is_ended(a, b, proxy, cause, sqlstate):
    holder = a.connect()
    holder.sql("CREATE TABLE work (line text); SELECT zk_lock('job')")
    backend = a.backend(holder)
    holder.start("COPY work FROM PROGRAM 'touch started; exec sleep 60'")
    wait_until((a.data / "started").exists)

    if cause == "cut":
        proxy.cut()
    else:
        assert a.value("SELECT zk_terminate_holder('job')") == 1

    # The client hears first that the program has failed, so the reason is sought in the log.
    wait_until(lambda: not backend.alive)
    assert f"[{holder.pid}] {sqlstate} FATAL" in a.log()
    assert b.connect().start_lock("job").granted()
