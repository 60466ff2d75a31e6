"""A terminated holder goes whatever its client does, and one that cannot go is named."""

import os
import re
import select
import signal

import pytest

from harness import wait_until
from harness.process import hand_over
from support.checks import await_event, fails_with

pytestmark = pytest.mark.core

# More than the two sockets hold. The terse log leaves it out.
FILLER = "repeat('x', 20000000)"
BLOCKS_IN_ERROR = f"DO $$ BEGIN RAISE 'failed' USING DETAIL = {FILLER}; END $$"
TERMINATED = "SELECT pid FROM {} WHERE name = 'job' AND terminated_at IS NOT NULL"


def with_long_context(statement):
    return f"DO $$ BEGIN EXECUTE $s${statement} --$s$ || {FILLER}; END $$"


class Uninterruptible:
    """A statement that takes no interrupts until `finish`, as a PL/Python loop takes none."""

    def __init__(self, instance, client, before=""):
        self._pipe = instance.data.parent / f"pipe-{client.pid}"
        os.mkfifo(self._pipe)
        hand_over(self._pipe)
        self._end = os.open(self._pipe, os.O_RDWR)
        os.write(self._end, b"x")
        copy = "CREATE TEMP TABLE piped (line text); COPY piped FROM %s"
        self.pending = client.start(f"{before} {copy}; COMMIT", str(self._pipe))
        # With that byte taken, it is inside fread(), waiting for the rest of a buffer.
        wait_until(lambda: not select.select([self._end], [], [], 0)[0])

    def finish(self):
        os.close(self._end)


def delays_logged(instance, client, name):
    line = rf'process {client.pid}, a holder of zklock lock "{re.escape(name)}", still runs (\d+) s'
    return [int(seconds) for seconds in re.findall(line, instance.log())]


@pytest.fixture
def holder(a):
    client = a.connect()
    client.sql("SET log_error_verbosity = terse; SELECT zk_lock('job')")
    return client


@pytest.mark.parametrize("blocked_in", ["its FATAL", "an earlier error"])
def test_a_holder_whose_client_does_not_read_is_ended(a, holder, blocked_in):
    if blocked_in == "its FATAL":
        holder.start(with_long_context("SELECT pg_sleep(600)"))
        await_event(a, holder, "PgSleep")
    else:
        holder.start(BLOCKS_IN_ERROR)
        await_event(a, holder, "ClientWrite")

    assert a.value("SELECT zk_terminate_holder('job')") == 1

    assert a.connect().start_lock("job").granted()


def test_max_hold_time_ends_a_holder_whose_client_does_not_read(a):
    holder = a.connect()
    holder.sql("SET log_error_verbosity = terse; SET zklock.max_hold_time = '500ms'")
    holder.start(f"SELECT zk_lock('job'); {with_long_context('SELECT pg_sleep(600)')}")
    wait_until(lambda: f"[{holder.pid}] ZK002 FATAL" in a.log())

    assert a.connect().start_lock("job").granted()


def test_a_holder_whose_client_does_not_read_holds_up_no_shutdown(a, holder):
    holder.start(BLOCKS_IN_ERROR)
    await_event(a, holder, "ClientWrite")

    a.stop()

    assert "database system is shut down" in a.log()


def test_a_holder_that_finds_the_loss_itself_and_blocks_in_its_fatal_is_ended(
    cluster, zookeeper, b
):
    a = cluster.instance("a", zookeeper, {"zklock.session_timeout": "3s"})
    holder, gate = a.connect(), a.connect()
    gate.sql("SELECT pg_advisory_lock(1)")
    holder.sql("SET log_error_verbosity = terse; SELECT zk_lock('job')")
    backend, watchdog = a.backend(holder), a.watchdog()
    holder.start(with_long_context("SELECT pg_advisory_lock(1), zk_token('job')"))
    await_event(a, holder, "advisory")
    a.worker().send(signal.SIGSTOP)
    watchdog.send(signal.SIGSTOP)
    b.connect().lock("job")

    gate.close()
    await_event(a, holder, "ClientWrite")
    assert a.sql(TERMINATED.format("zk_local_locks")) == [(holder.pid,)]
    watchdog.send(signal.SIGCONT)

    wait_until(lambda: not backend.alive)
    a.worker().send(signal.SIGCONT)
    assert a.value("SELECT lost_locks FROM zk_status") == 1


def test_a_holder_that_runs_on_beside_its_successor_is_logged_and_shown(cluster, proxy, b):
    a = cluster.instance("a", proxy, {"zklock.session_timeout": "3s"})
    holder = a.connect()
    holder.sql("CREATE TABLE work ()")
    holder.sql("BEGIN; SELECT zk_xact_lock('job'); INSERT INTO work DEFAULT VALUES")
    work = Uninterruptible(a, holder)
    assert not b.sql(TERMINATED.format("zk_locks"))

    proxy.cut()
    b.connect().lock("job")
    proxy.heal()

    assert a.sql(TERMINATED.format("zk_local_locks")) == [(holder.pid,)]
    wait_until(lambda: b.sql(TERMINATED.format("zk_locks")) == [(holder.pid,)])
    wait_until(lambda: len(delays_logged(a, holder, "job")) >= 2)
    first, second, *_ = delays_logged(a, holder, "job")
    assert second >= 2 * first > 0
    assert "because the lock was lost" in a.log()

    work.finish()
    with fails_with("ZK001", 'lost lock "job"'):
        work.pending.rows()
    assert a.value("SELECT count(*) FROM work") == 0


def test_the_log_names_the_lock_that_each_was_terminated_for(a, b):
    requested, overstayed = a.connect(), a.connect()
    requested.sql("SELECT zk_lock('before'), zk_lock(E'two\\nlines'), zk_lock('after')")
    works = [Uninterruptible(a, requested)]
    works.append(
        Uninterruptible(
            a,
            overstayed,
            "SELECT zk_lock('old'); SET zklock.max_hold_time = '2s'; SELECT zk_lock('job');",
        )
    )

    assert b.value("SELECT zk_terminate_holder(E'two\\nlines')") == 1

    wait_until(lambda: delays_logged(a, requested, r"two\nlines"))
    wait_until(lambda: delays_logged(a, overstayed, "job"))
    for instance in (a, b):
        shown = "SELECT DISTINCT pid FROM zk_locks WHERE terminated_at <= now()"
        assert set(instance.sql(shown)) == {(requested.pid,), (overstayed.pid,)}
    for work, sqlstate in zip(works, ["57P01", "ZK002"], strict=True):
        work.finish()
        with fails_with(sqlstate, "FATAL"):
            work.pending.rows()


@pytest.mark.parametrize("end", ["shutdown", "postmaster killed"])
def test_the_watchdog_stays_for_a_holder_that_runs_on(a, end):
    holder = a.connect()
    holder.lock("job")
    watchdog = a.watchdog()
    work = Uninterruptible(a, holder)

    if end == "shutdown":
        os.kill(a.pid, signal.SIGINT)
    else:
        a.kill_postmaster()

    wait_until(lambda: delays_logged(a, holder, "job"))
    work.finish()
    wait_until(lambda: not watchdog.alive)


def test_the_log_says_who_had_a_holder_terminated(a, b):
    role = "ad\nmin"
    b.sql(f'CREATE ROLE "{role}" LOGIN SUPERUSER')
    asker, holder = b.connect(user=f"'{role}'"), a.connect()
    name = "line\n" + "x" * 995
    holder.lock("other")
    holder.lock(name)

    assert asker.value("SELECT zk_terminate_holder(%s)", name) == 1

    called = rf'zk_terminate_holder was called for lock "line\x0a{"x" * 995}"'
    assert holder.termination().detail == f"{called}."
    assert rf'{called} by role "ad\x0amin", process {asker.pid} on instance "b".' in a.log()
