"""Runs one pgbench script on several instances at once."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import Instance
from harness.process import clean_environment
from harness.wait import PATIENCE
from workloads import FRESH, Workload

_NAMES_PER_CLIENT = 10**9


@dataclass(frozen=True)
class Result:
    cycles: int
    per_second: float


def choose_key(workload: Workload) -> str:
    """Return the line that sets :key, from the variables of Workload.choice."""
    names, own_percent = workload.names, workload.own_percent or 100
    if names == FRESH:
        return rf"\set key :own_first + :client_id * {_NAMES_PER_CLIENT} + :cycle"
    if names == 1 or workload.recipe == "queue":
        return r"\set key :own_first"
    first = ":own_first"
    if own_percent < 100:
        first = f"CASE WHEN random(1, 100) <= {own_percent} THEN :own_first ELSE :other_first END"
    # int() rounds to the nearest.
    skewed = f"int(pow({names}, random(1, 999999) / 1e6) - 0.5)"
    return rf"\set key {first} + {skewed if workload.skewed else f'random(0, {names - 1})'}"


def run(
    script: Sequence[str],
    instances: Sequence[Instance],
    clients: int,
    seconds: int,
    options: str = "",
    workload: Workload | None = None,
) -> Result:
    """The script may use :cycle, which counts from 1. `options` are the server's, as in libpq."""
    jobs = max(1, min(clients, (os.cpu_count() or 1) // len(instances)))
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        directory = Path(scratch)
        (directory / "script").write_text("\n".join([r"\set cycle :cycle + 1", *script, ""]))
        processes = []
        for number, instance in enumerate(instances):
            variables = {"cycle": 0, **(workload.choice(number) if workload else {})}
            command = [
                str(instance.bindir / "pgbench"),
                *("--no-vacuum", "--protocol=prepared", "--file=script", f"--time={seconds}"),
                *(f"--client={clients}", f"--jobs={jobs}", "--log", f"--log-prefix=log{number}"),
                *(f"--define={name}={value}" for name, value in variables.items()),
                f"{instance.conninfo()} options='{options}'",
            ]
            process = subprocess.Popen(
                command,
                cwd=directory,
                env=clean_environment(),
                stdout=subprocess.DEVNULL,
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            processes.append(process)
        if any(process.wait(seconds + PATIENCE) for process in processes):
            raise RuntimeError("pgbench failed")
        logs = [
            "".join(log.read_text() for log in directory.glob(f"log{number}.*"))
            for number in range(len(instances))
        ]
    return _summarise(logs)


def _summarise(log_by_instance: list[str]) -> Result:
    """Rate only the time in which all clients ran: a head start would be free of contention."""
    ends_us: list[int] = []
    first_ends_us: list[int] = []
    last_ends_us: list[int] = []
    longest_us = 0
    for log in log_by_instance:
        first_by_client: dict[str, int] = {}
        ends = []
        for line in log.splitlines():
            client, _, duration_us, _, second, microsecond = line.split()
            ends.append(int(second) * 10**6 + int(microsecond))
            first_by_client.setdefault(client, ends[-1])
            longest_us = max(longest_us, int(duration_us))
        ends_us += ends
        first_ends_us += first_by_client.values()
        last_ends_us.append(max(ends))
    start, stop = max(first_ends_us), min(last_ends_us)
    if start >= stop:
        # Some client's first cycle took the whole run.
        return Result(len(ends_us), len(ends_us) * 1e6 / longest_us)
    return Result(len(ends_us), sum(start < end <= stop for end in ends_us) * 1e6 / (stop - start))
