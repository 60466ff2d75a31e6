"""Measures the traffic between instances under load. Each function yields a table, header first."""

import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import quantiles

from compare import Effort
from costs import cycle, fresh_name, loop, writes
from harness import Instance, SqlError
from harness.process import clean_environment
from report import Row, number, verdict
from testbed import Testbed

_MAX_LOCK_MS = 50
_MAX_WORKER_MB = 64
_MAX_LOG_MB_PER_S = 2
_MAX_WRITES_PER_S = 15

_HELD = 7_000
_CLIENTS = 4
_READ_S, _WAIT_S, _CALM_DOWN_S = 20, 12, 3
_LOCK_GAP_S = 0.02
_READ = "SELECT count(*) FROM zk_locks;"
_TRY = "SELECT zk_try_lock('busy', '2s');"

# ZooKeeper pads its log with zeros, this much at a time.
_LOG_PADDING = 65 * 2**20


def _repeat(testbed: Testbed, instance: Instance, statement: str, options: str = "") -> None:
    """Have a client of an ordinary role repeat a statement, errors or not, until the end."""
    source = subprocess.Popen(["yes", statement], stdout=subprocess.PIPE)
    testbed.own(source)
    client = subprocess.Popen(
        [instance.bindir / "psql", "-X", f"{instance.conninfo(user='app')} options='{options}'"],
        stdin=source.stdout,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=clean_environment(),
    )
    testbed.own(client)


def _instances(testbed: Testbed, count: int) -> list[Instance]:
    instances = testbed.zklock_instances(count)
    for instance in instances:
        instance.sql("CREATE ROLE app LOGIN")
    return instances


def _log_bytes(testbed: Testbed) -> int:
    total = 0
    for path in testbed.zookeeper.leader().directory.glob("version-2/log.*"):
        with path.open("rb") as file:
            total += file.seek(max(0, path.stat().st_size - _LOG_PADDING))
            total += len(file.read().rstrip(b"\0"))
    return total


def _peak_mb(instance: Instance) -> float:
    status = Path(f"/proc/{instance.worker().pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) / 1024


def _lock_times_ms(instances: list[Instance]) -> list[float]:
    """Take a new name on each instance in turn. A failure counts with the time that it took."""
    times_ms = []
    until = time.monotonic() + _READ_S
    while time.monotonic() < until:
        for instance in instances:
            start = time.perf_counter()
            try:
                instance.sql("SELECT zk_xact_lock(%s)", f"probe-{start}")
            except SqlError as error:
                print(error)
            times_ms.append((time.perf_counter() - start) * 1e3)
        time.sleep(_LOCK_GAP_S)
    return times_ms


def readers(testbed: Testbed, effort: Effort) -> Iterator[Row]:
    yield [
        f"clients of A that loop over `zk_locks` while B holds {_HELD:,} locks",
        *("a lock, median ms", "p99", "longest", "budget"),
        *("a worker's peak, MB", "budget"),
        *("ZooKeeper's log, MB/s", "budget"),
    ]
    for count, timeout_ms in [(0, 0), (_CLIENTS, 1), (4 * _CLIENTS, 0)]:
        with Testbed(testbed.stage) as own:
            a, b = _instances(own, 2)
            loop(a.connect(), cycle(fresh_name()), _HELD)
            loop(b.connect(), f"PERFORM zk_lock({fresh_name()});", _HELD)
            time.sleep(_CALM_DOWN_S)
            logged, began = _log_bytes(own), time.monotonic()
            for _ in range(count):
                _repeat(own, a, _READ, f"-c statement_timeout={timeout_ms}")
            times_ms = _lock_times_ms([a, b])
            elapsed_s = time.monotonic() - began
            log_rate = (_log_bytes(own) - logged) / 1e6 / elapsed_s
            peak_mb = max(map(_peak_mb, (a, b)))
        percentiles = quantiles(times_ms, n=100, method="inclusive")
        yield [
            f"{count}" + (f", with `statement_timeout = {timeout_ms}`" if timeout_ms else ""),
            *map(number, (percentiles[49], percentiles[98], max(times_ms))),
            verdict(str(_MAX_LOCK_MS), max(times_ms) < _MAX_LOCK_MS),
            number(peak_mb),
            verdict(str(_MAX_WORKER_MB), peak_mb < _MAX_WORKER_MB),
            number(log_rate),
            verdict(str(_MAX_LOG_MB_PER_S), log_rate < _MAX_LOG_MB_PER_S),
        ]


def searches(testbed: Testbed, effort: Effort) -> Iterator[Row]:
    yield [
        f"instances, each with {_CLIENTS} clients that loop `zk_try_lock('busy', '2s')`",
        "ZooKeeper writes a second",
        "for each instance",
        "budget",
    ]
    for count, logs in [(10, "off"), (20, "off"), (20, "on")]:
        with Testbed(testbed.stage, settings={"log_lock_waits": logs}) as own:
            instances = _instances(own, count)
            instances[0].sql("SELECT zk_lock('busy')")
            # Clients that start together would share their tickets and searches.
            for _ in range(_CLIENTS):
                for instance in instances:
                    _repeat(own, instance, _TRY)
                    time.sleep(2 / _CLIENTS / count)
            time.sleep(_CALM_DOWN_S)
            before, began = writes(own), time.monotonic()
            time.sleep(_WAIT_S)
            rate = (writes(own) - before) / (time.monotonic() - began)
        yield [
            f"{count}" + (", with `log_lock_waits`" if logs == "on" else ""),
            number(rate),
            number(rate / count),
            verdict(str(_MAX_WRITES_PER_S), rate / count < _MAX_WRITES_PER_S),
        ]
