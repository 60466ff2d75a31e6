"""Drives the other lock systems through their native clients in clients/.

A client process stands for one instance, and outlives a measurement so that it stays warm.
It reads an order, which is a line of key=value; connects; writes "ready"; reads a line; runs;
and writes its cycles and seconds. With no threads it only holds a name, from "ready" to that line.
"""

import select
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from harness.wait import PATIENCE
from system import System
from testbed import Service, Testbed
from workloads import WARM_UP, Recipe, Workload


class _Process:
    def __init__(self, testbed: Testbed, command: Sequence[str]) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
        testbed.own(self._process)

    def send(self, line: str) -> None:
        print(line, file=self._process.stdin, flush=True)

    def receive(self, expected_s: float = 0) -> str:
        output = self._process.stdout
        assert output
        if select.select([output], [], [], expected_s + PATIENCE)[0] and (
            line := output.readline()
        ):
            return line
        raise RuntimeError(f"no answer from {self._process.args!r}")


class Clients:
    """The processes of one client program, which several peers may share."""

    def __init__(
        self, testbed: Testbed, command: Callable[[], Sequence[str]], *, jit: bool = False
    ) -> None:
        self.testbed = testbed
        self.jit = jit
        self.warm = 0
        self._command = command
        self._processes: list[_Process] = []

    def first(self, count: int) -> list[_Process]:
        while len(self._processes) < count:
            self._processes.append(_Process(self.testbed, self._command()))
        return self._processes[:count]


class Peer(System):
    def __init__(self, name: str, clients: Clients, service: Service, *recipes: Recipe) -> None:
        super().__init__(name, "mutex", "transaction", "token", "refused_try", *recipes)
        self._clients = clients
        self._service = service
        self.remembers_names = service == "zookeeper"

    def warm_up(self, workload: Workload, seconds: int) -> None:
        count = max(workload.instances, WARM_UP.instances)
        if self._clients.jit and self._clients.warm < count:
            # The JVMs share the cycles, and each needs as many as ever.
            self._exercise(count, seconds * count // WARM_UP.instances)
            self._clients.warm = count

    def _run(self, workload: Workload, seconds: int) -> float:
        processes = self._clients.first(workload.instances)
        for instance, process in enumerate(processes):
            process.send(self._order(workload, seconds, instance))
        for process in processes:
            process.receive()
        for process in processes:
            process.send("go")
        results = [process.receive(seconds).split() for process in processes]
        return sum(int(cycles) for cycles, _ in results) / max(float(s) for _, s in results)

    @contextmanager
    def _held_elsewhere(self, workload: Workload) -> Iterator[None]:
        holder = self._clients.first(workload.instances + 1)[-1]
        holder.send(self._order(replace(workload, recipe="mutex", clients=0), 0))
        holder.receive()
        yield
        holder.send("go")
        holder.receive()

    def _order(self, workload: Workload, seconds: int, instance: int = 0) -> str:
        recipe = workload.recipe
        # A peer knows no transactions, and its place in the queue is a token that costs nothing.
        if recipe in ("transaction", "token"):
            recipe = "read_write" if workload.shared_percent else "mutex"
        fields = {
            "system": self.name,
            "address": self._clients.testbed.address(self._service, workload.round_trip_ms),
            "recipe": recipe,
            "threads": workload.clients,
            "seconds": seconds,
            **workload.choice(instance),
            "size": workload.size,
            "shared_percent": workload.shared_percent,
            "hold_ms": workload.hold_ms,
        }
        return " ".join(f"{key}={value}" for key, value in fields.items())


class Kazoo(Peer):
    def __init__(self, clients: Clients) -> None:
        super().__init__("kazoo", clients, "zookeeper", "read_write", "semaphore")

    def supports(self, workload: Workload) -> bool:
        # kazoo 2.8's ReadLock also waits for writers behind it, so a mix deadlocks.
        return super().supports(workload) and workload.shared_percent in (0, 100)
