"""Measures what single operations of zklock cost. Each function yields a table, header first."""

import itertools
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from statistics import quantiles

import pgbench
from compare import Effort
from harness import Client, Instance
from report import Row, number, with_spread
from sql_systems import Zklock
from testbed import Testbed
from workloads import HEADLINE, Workload, first_fresh_name

# Seconds for one statement that loops.
_LONGEST_LOOP_S = 600

_HELD = (10, 1_000, 5_000)
_LISTED, _LISTED_INSTANCES = 10_000, 3
_JOBS, _RUNS_KEPT = 1_000, 20
_LATENCY_SAMPLES = 1_000
_WATCH_EVENTS = ("created", "deleted", "changed", "children")

# Every backend reads the same clock, so the times of different instances compare.
_TRACE = """
CREATE FUNCTION pg_temp.trace(name text, fresh boolean, cycles integer, hold_s float8)
RETURNS TABLE (asked timestamptz, granted timestamptz, released timestamptz)
LANGUAGE plpgsql AS $$
DECLARE
    key text;
BEGIN
    FOR i IN 1..cycles LOOP
        key := CASE WHEN fresh THEN name || '-' || i ELSE name END;
        asked := clock_timestamp();
        PERFORM zk_lock(key);
        granted := clock_timestamp();
        PERFORM pg_sleep(hold_s);
        released := clock_timestamp();
        PERFORM zk_unlock(key);
        RETURN NEXT;
    END LOOP;
END $$
"""


def cycle(name: str) -> str:
    """Return PL/pgSQL that locks and unlocks the name that an expression gives."""
    return f"PERFORM zk_lock({name}); PERFORM zk_unlock({name});"


def fresh_name() -> str:
    """Return an expression that gives a new name in each turn of loop()."""
    return f"({first_fresh_name()} + i)::text"


def loop(client: Client, body: str, turns: int) -> float:
    """Repeat PL/pgSQL in the server, and return the microseconds of one turn."""
    start = time.perf_counter()
    statement = f"DO $$ BEGIN FOR i IN 1..{turns} LOOP {body} END LOOP; END $$"
    client.start(statement).rows(_LONGEST_LOOP_S)
    return (time.perf_counter() - start) * 1e6 / turns


def writes(testbed: Testbed) -> int:
    """Return ZooKeeper's last zxid, which each write advances by one."""
    return int(testbed.zookeeper.leader().ask("srvr").partition("Zxid: ")[2].split()[0], 16)


def _notifications(testbed: Testbed) -> int:
    metrics = testbed.zookeeper.leader().metrics()
    return sum(int(metrics[f"zk_sum_node_{event}_watch_count"]) for event in _WATCH_EVENTS)


def held(testbed: Testbed, effort: Effort) -> Iterator[Row]:
    (instance,) = testbed.zklock_instances(1)
    take = "PERFORM zk_xact_lock('extra');"
    savepoint = "BEGIN {} EXCEPTION WHEN raise_exception THEN END;"

    def cost(client: Client, body: str, turns: int = 20_000) -> str:
        bodies = (body.replace(":fresh", fresh_name()) for _ in range(effort.rounds))
        return with_spread([loop(client, each, turns) for each in bodies])

    yield [
        "locks held by the backend",
        "one more lock and unlock, µs",
        "the same on a fresh name, µs",
        "transaction lock and commit, µs",
        "empty savepoint, µs",
        "savepoint, lock and rollback, µs",
    ]
    for count in _HELD:
        with closing(instance.connect()) as client:
            loop(client, f"PERFORM zk_lock({fresh_name()});", count)
            row = [
                cost(client, cycle("'extra'")),
                cost(client, cycle(":fresh"), 500),
                cost(client, f"{take} COMMIT;"),
            ]
            # A savepoint has to tell its own transaction locks from the others.
            client.sql("SELECT zk_unlock_all()")
            client.sql("BEGIN")
            loop(client, f"PERFORM zk_xact_lock({fresh_name()});", count)
            row.append(cost(client, savepoint.format("NULL;")))
            row.append(cost(client, savepoint.format(f"{take} RAISE 'undo';")))
            client.sql("COMMIT")
        yield [number(count), *row]


def _trace(
    instances: Sequence[Instance], *, fresh: bool = False, hold_s: float = 0
) -> tuple[list[float], list[float]]:
    """Cycle one backend on each instance. Return the seconds of acquisitions and hand-overs."""
    arguments = (str(first_fresh_name()), fresh, _LATENCY_SAMPLES // len(instances), hold_s)
    with ExitStack() as stack:
        clients = [stack.enter_context(closing(instance.connect())) for instance in instances]
        for client in clients:
            client.sql(_TRACE)
        statement = "SELECT * FROM pg_temp.trace(%s, %s, %s, %s)"
        runs = [client.start(statement, *arguments) for client in clients]
        holds = sorted(
            (granted, asked, released) for run in runs for asked, granted, released in run.rows()
        )
    acquisitions = [(granted - asked).total_seconds() for granted, asked, _ in holds]
    hand_overs = [
        (granted - released).total_seconds()
        for (_, _, released), (granted, asked, _) in itertools.pairwise(holds)
        if asked < released
    ]
    return acquisitions, hand_overs


def latency(testbed: Testbed, effort: Effort) -> Iterator[Row]:
    a, b = testbed.zklock_instances(2)
    # The hold lets the other backend get into the queue before the release.
    hold_s = 0.003
    cases = {
        "acquisition, the name just released": _trace([a])[0],
        "acquisition, a fresh name": _trace([a], fresh=True)[0],
        "hand-over within an instance": _trace([a, a], hold_s=hold_s)[1],
        "hand-over across instances": _trace([a, b], hold_s=hold_s)[1],
    }
    yield ["latency inside the server", "p50, µs", "p99, µs"]
    for title, samples in cases.items():
        percentiles = quantiles(samples, n=100)
        yield [title, number(percentiles[49] * 1e6), number(percentiles[98] * 1e6)]


def traffic(testbed: Testbed, effort: Effort) -> Iterator[Row]:
    growing = [
        Workload("", f"holds of 1 ms, {instances} x {clients}", instances, clients, hold_ms=1)
        for instances, clients in [(2, 1), (4, 1), (8, 1), (8, 8)]
    ]
    zklock = Zklock(testbed)
    yield ["workload", "ZooKeeper writes a cycle", "notifications a release"]
    for workload in [*HEADLINE, *growing]:
        # The handshakes of new instances are no part of a cycle.
        for instance in testbed.zklock_instances(workload.instances):
            instance.sql("SELECT zk_xact_lock('connected')")
        with zklock.setting_for(workload):
            before = writes(testbed), _notifications(testbed)
            cycles = zklock.bench(workload, effort.seconds).cycles
            after = writes(testbed), _notifications(testbed)
        zklock.clean_up(workload)
        counts = (new - old for old, new in zip(before, after, strict=True))
        yield [workload.title, *(f"{count / cycles:.3f}" for count in counts)]


def once(testbed: Testbed, effort: Effort) -> Iterator[Row]:
    runner, other = testbed.zklock_instances(2)
    done = "SELECT zk_once('job', '1 day');"
    runner.sql(done)
    run_done = "CALL zk_run('job', '1 day', 'SELECT');"
    scripts = {
        "`zk_once`, a tick that another instance has done": [done],
        "`zk_once`, a new tick, with its commit": ["SELECT zk_once('ticking', '1 microsecond');"],
        "`zk_run`, a tick that another instance has done": [run_done],
        "`zk_run`, a new tick": ["CALL zk_run('ticking', '1 microsecond', 'SELECT');"],
    }
    yield ["a job through SQL", "µs"]
    for title, script in scripts.items():
        results = [pgbench.run(script, [other], 1, effort.seconds) for _ in range(effort.rounds)]
        yield [title, with_spread([1e6 / result.per_second for result in results])]
    count, times_us = _history_reads(runner, other, effort.rounds)
    yield [f"reading `zk_job_history`, {count:,} runs of {_JOBS:,} jobs", with_spread(times_us)]


def _history_reads(runner: Instance, other: Instance, rounds: int) -> tuple[int, list[float]]:
    """Return how many runs were listed, and the microseconds of each read."""
    name = f"'listed-' || i % {_JOBS}"
    with closing(runner.connect()) as client, closing(other.connect()) as reader:
        loop(client, f"PERFORM zk_once({name}, '1 microsecond'); COMMIT;", _JOBS * _RUNS_KEPT)
        count = reader.value("SELECT count(*) FROM zk_job_history WHERE name ^@ 'listed-'")
        times_us = [loop(reader, "PERFORM * FROM zk_job_history;", 1) for _ in range(rounds)]
        loop(client, f"PERFORM zk_job_forget({name});", _JOBS)
    return count, times_us


def view(testbed: Testbed, effort: Effort) -> Iterator[Row]:
    instances = testbed.zklock_instances(_LISTED_INSTANCES)
    with ExitStack() as stack:
        for place, instance in enumerate(instances):
            holder = stack.enter_context(closing(instance.connect()))
            share = len(range(place, _LISTED, len(instances)))
            loop(holder, f"PERFORM zk_lock({fresh_name()});", share)
        reader = stack.enter_context(closing(instances[0].connect()))
        count = reader.value("SELECT count(*) FROM zk_locks")
        times_ms = [loop(reader, "PERFORM * FROM zk_locks;", 1) / 1e3 for _ in range(effort.rounds)]
    yield ["reading `zk_locks`", "rows", "ms"]
    yield [f"{_LISTED:,} locks on {len(instances)} instances", f"{count:,}", with_spread(times_ms)]
