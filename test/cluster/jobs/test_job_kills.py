"""Drives ticks from three instances, harming the runner at each step of the protocol in turn.

ZKLOCK_TICKS sets how many; the default tries each harm at each step once.
"""

import collections
import contextlib
import itertools
import os

from harness import Direction, SqlError, wait_until
from support.jobs import Site

TICK = "date_bin('100 ms', now(), '2001-01-01 00:00+00')"
RUN = f"INSERT INTO work SELECT {TICK} WHERE zk_once('job', '100 ms') RETURNING true"


def claim_without_reply(site, runner, tick):
    site.proxy.delay(0.02, Direction.REPLIES)
    claim = runner.start(RUN)
    site.await_stored("running", f"{round(tick.timestamp() * 10) * 100_000} ")
    site.proxy.hold_replies()
    return claim


def working(site, runner, tick):
    assert runner.value(RUN)


def in_a_deferred_trigger(site, runner, tick):
    assert runner.value(RUN)
    site.observer.sql("SELECT pg_advisory_lock(1)")
    commit = runner.start("INSERT INTO gate DEFAULT VALUES; COMMIT")
    wait_until(lambda: site.observer.value("SELECT pg_blocking_pids(%s)", runner.pid))
    return commit


def committing_without_reply(site, runner, tick):
    assert runner.value(RUN)
    return site.stop_before_commit_record(runner)


def committed(site, runner, tick):
    assert runner.value(RUN)
    return site.stop_after_commit_record(runner)


def done_without_reply(site, runner, tick):
    commit = committed(site, runner, tick)
    site.proxy.hold_replies()
    runner.cancel()
    site.await_stored("done")
    return commit


def failed_without_reply(site, runner, tick):
    assert runner.value(RUN)
    site.proxy.hold_replies()
    rollback = runner.start("ROLLBACK")
    site.await_stored("failed")
    return rollback


def crash(site, runner):
    site.crash(runner)


def terminate(site, runner):
    site.observer.sql("SELECT pg_terminate_backend(%s)", runner.pid)
    site.reconnect()


def cancel(site, runner):
    runner.cancel()
    site.reconnect()


def disconnect(site, runner):
    """The runner itself goes on, unless it waits for a standby."""
    site.reconnect()
    waiting = "FROM pg_stat_activity WHERE pid = %s AND wait_event = 'SyncRep'"
    site.observer.sql(f"SELECT pg_cancel_backend(pid) {waiting}", runner.pid)


STEPS = [
    claim_without_reply,
    working,
    in_a_deferred_trigger,
    committing_without_reply,
    committed,
    done_without_reply,
    failed_without_reply,
]
PLANS = list(itertools.product(STEPS, [crash, terminate, cancel, disconnect]))

GATE = """
    CREATE TABLE gate ();
    CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
    CREATE CONSTRAINT TRIGGER pass AFTER INSERT ON gate INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION pass()
"""


def begin_in_one_new_tick(clients, last_tick):
    """A transaction stays in the tick that it began in, however long the test then takes."""
    begun = [client.start(f"ROLLBACK; BEGIN; SELECT {TICK}") for client in clients]
    ticks = {pending.value() for pending in begun}
    return ticks.pop() if len(ticks) == 1 and last_tick not in ticks else None


def drive_tick(sites, step, harm, last_tick):
    """Return the tick, and its state as another instance saw it before the runner's looked."""
    victim, witness, _ = sites
    runner, *rivals = clients = [site.instance.connect() for site in sites]
    tick = wait_until(lambda: begin_in_one_new_tick(clients, last_tick))
    pending = step(victim, runner, tick)
    rivalry = [rival.start(f"{RUN}; COMMIT") for rival in rivals]

    harm(victim, runner)
    victim.observer.sql("SELECT pg_advisory_unlock_all()")
    with contextlib.suppress(SqlError):
        if pending:
            pending.rows()
        runner.sql("COMMIT")
    runner.close()
    for call in rivalry:
        call.rows()
    for rival in rivals:
        rival.close()

    state = "SELECT state FROM zk_jobs WHERE tick = %s"
    seen = witness.observer.value(state, tick)
    wait_until(lambda: victim.observer.value(state, tick) in ("done", "failed"))
    settled = witness.observer.value(state, tick)
    commits = sum(len(s.observer.sql("SELECT FROM work WHERE tick = %s", tick)) for s in sites)
    assert (settled, commits) in {("done", 1), ("failed", 0)}
    assert seen in (settled, "in doubt")
    return tick, seen if seen == settled else f"{seen}, then {settled}"


def test_no_tick_is_committed_twice_and_each_outcome_is_true(cluster, zookeeper):
    sites = collections.deque(Site(cluster, name, zookeeper) for name in "abc")
    for site in sites:
        site.observer.sql(GATE)
    count = int(os.environ.get("ZKLOCK_TICKS", str(len(PLANS))))
    outcomes = collections.Counter()
    tick = None

    for step, harm in itertools.islice(itertools.cycle(PLANS), count):
        print(step.__name__, harm.__name__)
        tick, outcome = drive_tick(sites, step, harm, tick)
        outcomes[outcome] += 1
        sites.rotate()

    print(dict(outcomes))
    assert {"done", "in doubt, then done", "in doubt, then failed"} <= set(outcomes)
    assert sum(site.work() for site in sites) == outcomes["done"] + outcomes["in doubt, then done"]
    assert all(site.observer.value("SELECT count(*) FROM zk_job_markers") <= 1 for site in sites)
