"""Drives ticks from three instances, harming the runner at each step of the protocol in turn.

One instance is of release 1.0, and each has a synchronous standby. By default each harm comes at
each step once. ZKLOCK_SLOW=1 makes it 1,000 ticks.
"""

import collections
import contextlib
import itertools
import os
import random

from harness import Direction, SqlError, wait_until
from support.checks import await_event
from support.jobs import Site

TICK = "date_bin('100 ms', {}, '2001-01-01 00:00+00')"
ONCE = "SELECT work() WHERE zk_once(job(), '100 ms')"
RUN = "CALL zk_run(job(), '100 ms', 'SELECT work()')"

# Local advisory locks. A caller stops at each of the first three while the test holds it.
BEFORE_CLAIM, IN_WORK, IN_COMMIT, FAILURE = range(4)

JOB = f"""
    CREATE FUNCTION job() RETURNS text LANGUAGE sql
        AS $$SELECT 'job' FROM pg_advisory_xact_lock({BEFORE_CLAIM})$$;
    CREATE FUNCTION work() RETURNS void LANGUAGE plpgsql AS $$BEGIN
        INSERT INTO work VALUES ({TICK.format("statement_timestamp()")});
        PERFORM pg_advisory_xact_lock({IN_WORK});
        ASSERT pg_try_advisory_xact_lock({FAILURE});
    END$$;
    CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_advisory_xact_lock({IN_COMMIT}); RETURN NULL; END';
    CREATE CONSTRAINT TRIGGER pass AFTER INSERT ON work INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION pass()
"""


class GatedSite(Site):
    def __init__(self, cluster, name, zookeeper, statements, stage=None):
        super().__init__(cluster, name, zookeeper, stage=stage)
        self.statements = statements
        self.observer.sql(JOB)
        _, self.link = self.add_standby({"shared_preload_libraries": None})

    def shut(self, gate):
        self.observer.sql("SELECT pg_advisory_lock(%s)", gate)

    def open(self, gate):
        assert self.observer.value("SELECT pg_advisory_unlock(%s)", gate)

    def await_caller_at(self, gate):
        waiting = "SELECT FROM pg_locks WHERE locktype = 'advisory' AND objid = %s AND NOT granted"
        wait_until(lambda: self.observer.sql(waiting, gate), what=f"a caller at gate {gate}")


def claim_without_reply(site, runner, tick):
    site.shut(IN_WORK)
    site.proxy.delay(0.02, Direction.REPLIES)
    site.open(BEFORE_CLAIM)
    site.await_stored("running", f"{round(tick.timestamp() * 10) * 100_000} ")
    site.proxy.hold_replies()


def working(site, runner, tick):
    site.shut(IN_WORK)
    site.open(BEFORE_CLAIM)
    site.await_caller_at(IN_WORK)


def in_a_deferred_trigger(site, runner, tick):
    site.shut(IN_COMMIT)
    site.open(BEFORE_CLAIM)
    site.await_caller_at(IN_COMMIT)


def committing_without_reply(site, runner, tick):
    working(site, runner, tick)
    site.proxy.hold_replies()
    site.open(IN_WORK)
    site.await_stored("committing")


def committed(site, runner, tick):
    working(site, runner, tick)
    site.link.cut()
    site.open(IN_WORK)
    await_event(site.observer, runner, "SyncRep")


def done_without_reply(site, runner, tick):
    committed(site, runner, tick)
    site.proxy.hold_replies()
    site.link.heal()
    site.await_stored("done")


def failed_without_reply(site, runner, tick):
    working(site, runner, tick)
    site.proxy.hold_replies()
    site.shut(FAILURE)
    site.open(IN_WORK)
    site.await_stored("failed")


def crash(site, runner):
    site.crash(runner)


def terminate(site, runner):
    site.observer.sql("SELECT pg_terminate_backend(%s)", runner.pid)
    site.reconnect()


def cancel(site, runner):
    runner.cancel()
    site.reconnect()


def disconnect(site, runner):
    site.reconnect()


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


def call_in_one_new_tick(callers, last_tick):
    """A call stays in the tick that it began in, however long it then stands at the first gate."""
    calls = [client.start(statement) for _, client, statement in callers]
    began = f"SELECT {TICK.format('query_start')} FROM pg_stat_activity WHERE pid = %s"
    for site, _, _ in callers:
        site.await_caller_at(BEFORE_CLAIM)
    ticks = {site.observer.value(began, client.pid) for site, client, _ in callers}
    if len(ticks) == 1 and last_tick not in ticks:
        return ticks.pop(), calls
    for (_, client, _), call in zip(callers, calls, strict=True):
        client.cancel()
        wait_until(call.done)
    return None


def drive_tick(sites, statements, step, harm, last_tick):
    """Return the tick, and its state as another instance saw it, and then as it was settled."""
    victim, witness, _ = sites
    runner, *_ = clients = [site.instance.connect() for site in sites]
    callers = list(zip(sites, clients, statements, strict=True))
    for site in sites:
        site.shut(BEFORE_CLAIM)
    tick, (run, *rivalry) = wait_until(lambda: call_in_one_new_tick(callers, last_tick))
    step(victim, runner, tick)
    for site in list(sites)[1:]:
        site.open(BEFORE_CLAIM)

    harm(victim, runner)
    victim.link.heal()
    victim.observer.sql("SELECT pg_advisory_unlock_all()")
    with contextlib.suppress(SqlError):
        run.rows()
    for call in rivalry:
        call.rows()
    for client in clients:
        client.close()

    state = "SELECT state FROM zk_jobs WHERE tick = %s"
    seen = witness.observer.value(state, tick)
    wait_until(lambda: victim.observer.value(state, tick) in ("done", "failed"))
    settled = witness.observer.value(state, tick)
    commits = sum(len(s.observer.sql("SELECT FROM work WHERE tick = %s", tick)) for s in sites)
    assert (settled, commits) in {("done", 1), ("failed", 0)}
    assert seen in (settled, "in doubt")
    return tick, settled if seen == settled else f"{seen}, then {settled}"


def test_no_tick_is_committed_twice_and_each_outcome_is_true(cluster, zookeeper, release_1_0):
    sites = collections.deque(GatedSite(cluster, name, zookeeper, [RUN, ONCE]) for name in "ab")
    sites.append(GatedSite(cluster, "old", zookeeper, [ONCE], release_1_0))
    count = 1000 if os.environ.get("ZKLOCK_SLOW") else len(PLANS)
    chance = random.Random(1)
    outcomes, victims = collections.Counter(), collections.Counter()
    tick = None

    for step, harm in itertools.islice(itertools.cycle(PLANS), count):
        statements = [chance.choice(site.statements) for site in sites]
        victim = f"{sites[0].instance.name} in {'zk_run' if statements[0] == RUN else 'zk_once'}"
        print(victim, step.__name__, harm.__name__)
        tick, outcome = drive_tick(sites, statements, step, harm, tick)
        outcomes[outcome] += 1
        victims[victim] += 1
        sites.rotate()

    print(dict(outcomes), dict(victims))
    assert any(outcome.startswith("in doubt") for outcome in outcomes)
    assert sum(site.work() for site in sites) == outcomes["done"] + outcomes["in doubt, then done"]
    assert all(site.observer.value("SELECT count(*) FROM zk_job_markers") <= 1 for site in sites)
