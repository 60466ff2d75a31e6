"""Checks what zklock may cost an instance. Each function yields a table, header first."""

import re
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from compare import Effort
from costs import cycle, fresh_name, loop, writes
from harness import Instance, wait_until
from harness.process import hand_over, run
from report import Row, number, verdict
from testbed import Testbed

_MAX_OVERHEAD = 0.01
_MAX_IDLE_CPU = 0.001
_MAX_SHARED_MB = 32
# Less than a byte for each cycle, and than a small allocation for each fresh name.
_MAX_GROWTH_KB = 256

_BY_KEY = "SELECT v FROM t WHERE k = 1"
_STATEMENTS = ("SELECT 1", "BEGIN; SELECT 1; COMMIT", _BY_KEY, "EXECUTE by_key")
_TURNS = 1_000
_CALM_DOWN_S, _IDLE_S = 2, 10
_STEADY_GAP_S, _STEADY_USES = 0.05, 20
_STEADY_DIRECTORY = "/zklock/steady"
_CYCLES, _STEPS, _FRESH_EVERY = 10_000_000, 10, 500


def _instructions(instance: Instance, sql: str, turns: int, settings: list[str]) -> int:
    """Count with valgrind, in single-user mode: timing cannot resolve 1%."""
    directory = instance.data.parent
    script = directory / "statements.sql"
    script.write_text(f"PREPARE by_key AS {_BY_KEY}\n" + f"{sql}\n".replace("; ", "\n") * turns)
    hand_over(script)
    command: list[str | Path] = [
        *("sh", "-c", f'exec "$@" <{script.name}', "sh"),
        *("valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=counts"),
        *(instance.bindir / "postgres", "--single", "-D", instance.data),
        *(f"--{setting}" for setting in ("exit_on_error=on", *settings)),
        "postgres",
    ]
    run(command, directory, as_server=True)
    return int((directory / "counts").read_text().rpartition("summary:")[2])


def overhead(testbed: Testbed, effort: Effort) -> Iterator[Row]:
    instance = testbed.instance("single", testbed.zookeeper)
    instance.sql("CREATE TABLE t (k int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1)")
    instance.stop()

    def per_turn(sql: str, *settings: str) -> float:
        # The difference leaves out start-up.
        short, long = (_instructions(instance, sql, n * _TURNS, list(settings)) for n in (1, 2))
        return (long - short) / _TURNS

    reaches = ("local", "cluster")
    yield ["instructions", "without zklock", *(f"more with `{each}`" for each in reaches), "budget"]
    for sql in _STATEMENTS:
        without = per_turn(sql, "shared_preload_libraries=")
        excess = [per_turn(sql, f"zklock.advisory_locks={each}") / without - 1 for each in reaches]
        budget = verdict(f"{_MAX_OVERHEAD:.0%}", max(excess) < _MAX_OVERHEAD)
        yield [f"`{sql}`", number(without), *(f"{each:.2%}" for each in excess), budget]


def idle(testbed: Testbed, effort: Effort) -> Iterator[Row]:
    # A fresh ensemble has no clean-up of earlier measurements to write.
    with Testbed(testbed.stage) as quiet:
        (instance,) = quiet.zklock_instances(1)
        with closing(instance.connect()) as client:
            body = cycle("'steady'") + f" PERFORM pg_sleep({_STEADY_GAP_S});"
            loop(client, body, _STEADY_USES)
        last_use = time.monotonic()
        if not quiet.zookeeper.tickets(_STEADY_DIRECTORY):
            raise RuntimeError("the ticket of a name in steady use was not kept")
        wait_until(lambda: not quiet.zookeeper.tickets(_STEADY_DIRECTORY))
        kept_s = time.monotonic() - last_use
        stats = [Path(f"/proc/{p.pid}/schedstat") for p in (instance.worker(), instance.watchdog())]

        def cpu_s() -> float:
            return sum(int(stat.read_text().split()[0]) for stat in stats) / 1e9

        time.sleep(_CALM_DOWN_S)
        writes_before, cpu_before_s = writes(quiet), cpu_s()
        time.sleep(_IDLE_S)
        written, share = writes(quiet) - writes_before, (cpu_s() - cpu_before_s) / _IDLE_S
    yield [f"an instance idle for {_IDLE_S} s", "measured", "budget"]
    yield ["before that, the ticket of a name in steady use stayed for", f"{kept_s:.1f} s", ""]
    yield ["ZooKeeper writes", str(written), verdict("0", written == 0)]
    budget = verdict(f"{_MAX_IDLE_CPU:.1%}", share < _MAX_IDLE_CPU)
    yield ["share of a core, worker and watchdog", f"{share:.3%}", budget]


def _anonymous_kb(pid: int) -> int:
    (size,) = re.findall(r"RssAnon:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(size)


def memory(testbed: Testbed, effort: Effort) -> Iterator[Row]:
    (instance,) = testbed.zklock_instances(1)
    allocated = "SELECT sum(allocated_size) FROM pg_shmem_allocations WHERE name LIKE 'zklock%'"
    shared_mb = float(instance.value(allocated)) / 2**20
    worker = instance.worker().pid
    sizes_kb = []
    with closing(instance.connect()) as client:
        for _ in range(_STEPS):
            name = f"CASE i % {_FRESH_EVERY} WHEN 0 THEN {fresh_name()} ELSE 'hot' END"
            loop(client, cycle(name), _CYCLES // _STEPS)
            sizes_kb.append(_anonymous_kb(worker))
    yield ["memory", "measured", "budget"]
    budget = verdict(f"{_MAX_SHARED_MB} MB", shared_mb < _MAX_SHARED_MB)
    yield ["shared, at defaults", f"{number(shared_mb)} MB", budget]
    yield [
        f"the worker's own, after {_CYCLES // _STEPS:,} and {_CYCLES:,} cycles,"
        f" one in {_FRESH_EVERY} on a fresh name",
        f"{sizes_kb[0]:,} kB, {sizes_kb[-1]:,} kB",
        verdict("flat", sizes_kb[-1] - sizes_kb[0] < _MAX_GROWTH_KB),
    ]
