"""Measures what kept tickets save, and what they cost a rival. Each function yields a table."""

import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from statistics import median, quantiles

from compare import Effort
from costs import writes
from harness import Client, Instance, wait_until
from report import Row, number, verdict, with_spread
from testbed import Testbed
from workloads import first_fresh_name

_MAX_SLOWDOWN = 1.5
_MAX_TRY_P50_MS, _MAX_TRY_P99_MS = 3, 10
_MAX_TRY_ALL_RATIO = 2
_MAX_WRITES = 50

_GAPS_S, _HOLDS_S = (0.02, 0.2, 5), (0, 1)
# Time for three uses of the slowest name in the warm-up, and four that are measured.
_PACED_WARM_UP_S, _PACED_S = 15, 24
_HEARTBEATS_PER_TIMEOUT = 20
_TRIES = 200
_NAMES = 1_000
_USES_TO_KEEP = 4
# ZooKeeper's JVM takes twice as long over its first large batches.
_WARM_UP_BATCHES = 20
# Far longer than a ticket idles unless it is kept.
_QUIET_S = 0.2
# A directory is removed a second after its last ticket, which would slow the next measurement.
_RESTED_S = 1.5

_PACE = """
CREATE FUNCTION pg_temp.pace(key bigint, zklock boolean, gap_s float8, hold_s float8, run_s float8)
RETURNS TABLE (asked timestamptz, lock_s float8, unlock_s float8)
LANGUAGE plpgsql AS $$
DECLARE
    name text := key;
    stop timestamptz := clock_timestamp() + run_s * interval '1 s';
    granted timestamptz;
    releasing timestamptz;
    released timestamptz;
BEGIN
    WHILE clock_timestamp() < stop LOOP
        asked := clock_timestamp();
        IF zklock THEN PERFORM zk_lock(name); ELSE PERFORM pg_advisory_lock(key); END IF;
        granted := clock_timestamp();
        PERFORM pg_sleep(hold_s);
        releasing := clock_timestamp();
        IF zklock THEN PERFORM zk_unlock(name); ELSE PERFORM pg_advisory_unlock(key); END IF;
        released := clock_timestamp();
        lock_s := extract(epoch FROM granted - asked);
        unlock_s := extract(epoch FROM released - releasing);
        RETURN NEXT;
        PERFORM pg_sleep(gap_s);
    END LOOP;
END $$
"""


def _most_heartbeats(instance: Instance, seconds: float) -> int:
    return math.ceil(seconds / instance.session_timeout * _HEARTBEATS_PER_TIMEOUT)


def paced(testbed: Testbed, effort: Effort) -> Iterator[Row]:
    paces = list(itertools.product(_GAPS_S, _HOLDS_S))
    statement = "SELECT * FROM pg_temp.pace(%s, %s, %s, %s, %s)"
    # Only this instance writes to a fresh ensemble.
    with Testbed(testbed.stage) as quiet, ExitStack() as stack:
        (instance,) = quiet.zklock_instances(1)
        cases = list(itertools.product(paces, (True, False)))
        clients = [stack.enter_context(closing(instance.connect())) for _ in cases]
        for client in clients:
            client.sql(_PACE)
        runs = {
            (pace, zklock): client.start(
                statement, first_fresh_name(), zklock, *pace, _PACED_WARM_UP_S + _PACED_S
            )
            for client, (pace, zklock) in zip(clients, cases, strict=True)
        }
        time.sleep(_PACED_WARM_UP_S)
        start_s, before = time.time(), writes(quiet)
        time.sleep(_PACED_S)
        written = writes(quiet) - before
        heartbeats = _most_heartbeats(instance, time.time() - start_s)
        samples = {
            case: [times for asked, *times in run.rows() if asked.timestamp() >= start_s]
            for case, run in runs.items()
        }
    yield [
        "one name, inside the server",
        *("lock, µs", "advisory", "unlock, µs", "advisory", "writes a cycle", "goal"),
    ]
    for gap_s, hold_s in paces:
        ours, local = (
            [median(times) * 1e6 for times in zip(*samples[(gap_s, hold_s), zklock], strict=True)]
            for zklock in (True, False)
        )
        pairs = list(zip(ours, local, strict=True))
        met = all(own <= _MAX_SLOWDOWN * other for own, other in pairs)
        yield [
            f"free for {gap_s * 1e3:,.0f} ms, held for {hold_s} s",
            *(number(time_us) for pair in pairs for time_us in pair),
            "",
            verdict(f"{_MAX_SLOWDOWN}x", met),
        ]
    cycles = sum(len(samples[pace, True]) for pace in paces)
    yield [
        f"all at once, {cycles:,} cycles: {written} writes, less {heartbeats} for the heartbeat",
        *[""] * 4,
        f"{max(0, written - heartbeats) / cycles:.3f}",
        verdict("0", written <= heartbeats),
    ]


def _try_ms(client: Client, name: str) -> float:
    start = time.perf_counter()
    if client.try_lock(name):
        raise RuntimeError("a try at a held lock succeeded")
    return (time.perf_counter() - start) * 1e3


def tries(testbed: Testbed, effort: Effort) -> Iterator[Row]:
    a, b = testbed.zklock_instances(2)
    with closing(a.connect()) as holder, closing(b.connect()) as rival:

        def take_over(name: str) -> None:
            rival.lock(name)
            waiting = holder.start_lock(name)
            wait_until(lambda: a.is_waiting_for(name))
            rival.unlock(name)
            waiting.rows()

        yield ["a try at a lock that another instance has just taken", "p50, ms", "p99", "goal"]
        cases: dict[str, Callable[[str], None]] = {
            "a fresh name": holder.lock,
            "after a hand-over": take_over,
        }
        for title, take in cases.items():
            times_ms = []
            for name in _fresh_names(_TRIES):
                take(name)
                times_ms.append(_try_ms(rival, name))
                holder.unlock(name)
            p50, p99 = median(times_ms), quantiles(times_ms, n=100)[98]
            met = p50 < _MAX_TRY_P50_MS and p99 < _MAX_TRY_P99_MS
            goal = verdict(f"{_MAX_TRY_P50_MS} and {_MAX_TRY_P99_MS}", met)
            yield [title, number(p50), number(p99), goal]


def _fresh_names(count: int) -> list[str]:
    first = first_fresh_name()
    return [str(name) for name in range(first, first + count)]


def _use(client: Client, function: str, names: Sequence[str]) -> float:
    """Take all the names and release them. Return the milliseconds of taking them."""
    start = time.perf_counter()
    if client.value(f"SELECT {function}(%s::text[])", names) is False:
        raise RuntimeError("a try at free locks was refused")
    elapsed_ms = (time.perf_counter() - start) * 1e3
    client.sql("SELECT zk_unlock_all()")
    return elapsed_ms


def try_all(testbed: Testbed, effort: Effort) -> Iterator[Row]:
    (instance,) = testbed.zklock_instances(1)
    times_ms: dict[str, list[float]] = {"zk_lock_all": [], "zk_try_lock_all": []}
    with closing(instance.connect()) as client:
        for _ in range(_WARM_UP_BATCHES):
            _use(client, "zk_lock_all", _fresh_names(_NAMES))
        time.sleep(_RESTED_S)
        for _, function in itertools.product(range(effort.rounds), times_ms):
            time.sleep(_RESTED_S)
            times_ms[function].append(_use(client, function, _fresh_names(_NAMES)))
    waiting, trying = times_ms.values()
    ratio = median(trying) / median(waiting)
    goal = verdict(f"{_MAX_TRY_ALL_RATIO}x", ratio <= _MAX_TRY_ALL_RATIO)
    yield ["at once", *(f"`{function}`, ms" for function in times_ms), "ratio", "goal"]
    cells = (with_spread(waiting), with_spread(trying), f"{number(ratio)}x")
    yield [f"{_NAMES:,} fresh names", *cells, goal]


def used(testbed: Testbed, effort: Effort) -> Iterator[Row]:
    a, b = testbed.zklock_instances(2)
    cases = {
        "fresh": 0,
        "just used once by another instance": 1,
        "kept by another instance": _USES_TO_KEEP,
    }
    yield [f"`zk_lock_all` of {_NAMES:,} names, and their release", "writes", "ms to lock", "goal"]
    with closing(a.connect()) as other, closing(b.connect()) as client:
        for title, uses in cases.items():
            counts, times_ms = [], []
            for _ in range(effort.rounds):
                time.sleep(_RESTED_S)
                names = _fresh_names(_NAMES)
                for _ in range(uses):
                    _use(other, "zk_lock_all", names)
                    time.sleep(_QUIET_S)
                before = writes(testbed)
                times_ms.append(_use(client, "zk_lock_all", names))
                time.sleep(_QUIET_S)
                counts.append(writes(testbed) - before)
            goal = verdict(str(_MAX_WRITES), median(counts) < _MAX_WRITES)
            yield [title, with_spread(counts), with_spread(times_ms), goal]
