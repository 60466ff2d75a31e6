"""A high log_min_messages changes nothing but the log."""

import pytest

from harness import wait_until
from support.checks import fails_with
from support.clocks import Cron

pytestmark = pytest.mark.core

ONCE = "SELECT zk_once('job', '100 years', attempts => 100)"
LAST_ERROR = "SELECT last_error FROM zk_jobs"


@pytest.fixture
def a(cluster, zookeeper):
    return cluster.instance("a", zookeeper, {"log_min_messages": "panic"})


def test_a_terminated_holder_gets_its_reason(a, zookeeper, root, queue):
    lost, overstayed, requested = a.connect(), a.connect(), a.connect()
    lost.lock("lost")
    requested.lock("requested")

    zookeeper.client.delete(f"{root}/lost/{queue('lost')[0]}")
    a.sql("SELECT zk_terminate_holder('requested')")
    with fails_with("ZK002", '"timed"'):
        overstayed.sql("SET zklock.max_hold_time = 1; SELECT zk_lock('timed'), pg_sleep(60)")

    assert lost.termination().sqlstate == "ZK001"
    assert 'for lock "requested"' in requested.termination().detail
    assert a.value("SELECT lost_locks FROM zk_status") == 1
    assert not a.log()


@pytest.mark.parametrize("level", ["log", "fatal", "panic"])
def test_a_job_keeps_its_error(a, level):
    runner = a.connect()
    runner.sql(f"SET log_min_messages = {level}")

    with fails_with("22012"):
        runner.sql(f"{ONCE}; SELECT 1 / 0")
    assert a.value(LAST_ERROR) == "22012: division by zero"

    runner.sql(f"BEGIN; {ONCE}; ROLLBACK")
    assert a.value(LAST_ERROR) == "the transaction was rolled back"

    with fails_with("42703"):
        runner.sql(f"BEGIN; SAVEPOINT s; {ONCE}; SELECT nothing")
    runner.sql("ROLLBACK")
    assert a.value(LAST_ERROR).startswith("42703: ")

    runner.sql(f"BEGIN; {ONCE}")
    a.sql("SELECT pg_terminate_backend(%s)", runner.pid)
    wait_until(lambda: a.value(LAST_ERROR).startswith("57P01: "))
    assert "ERROR" not in a.log()
    assert ("FATAL" in a.log()) == (level != "panic")


def test_a_runner_that_disconnects_logs_nothing(a):
    runner = a.connect()
    runner.sql(f"SET log_min_messages = fatal; BEGIN; {ONCE}")
    runner.close()

    wait_until(lambda: a.value(LAST_ERROR) == "the transaction was rolled back")
    assert not a.log()


def test_a_job_in_a_background_worker_keeps_its_error(cluster, zookeeper):
    """Such a process aborts its transaction only while it exits."""
    cron = Cron(cluster, "a", zookeeper, workers=True)
    cron.instance.reload({"log_min_messages": "fatal"})
    cron.schedule(f"SELECT cron.schedule('0 3 * * *', $${ONCE}; SELECT 1 / 0$$)")

    cron.set("2040-02-01 02:59:59.5")

    assert cron.await_run() == "failed"
    wait_until(lambda: cron.instance.value(LAST_ERROR) == "22012: division by zero")
