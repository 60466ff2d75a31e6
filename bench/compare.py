"""Measures the systems on each workload, in turns, so that a slow spell falls on all alike."""

import itertools
import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import programs
from harness import Stage
from peers import Clients, Kazoo, Peer
from sql_systems import DblinkAdvisory, LocalAdvisory, UnfairZklock, Zklock
from system import System
from testbed import Testbed
from workloads import FRESH, Workload

# Cycles a second in each round, by system.
Rates = dict[str, list[float]]

_SPARE_CONNECTIONS = 50


@dataclass(frozen=True)
class Effort:
    seconds: int
    rounds: int
    warm_up_seconds: int


def _all_systems(testbed: Testbed) -> list[System]:
    java = Clients(testbed, programs.java_client, jit=True)
    python = Clients(testbed, programs.python_client)
    return [
        Zklock(testbed),
        UnfairZklock(testbed),
        Peer("curator", java, "zookeeper", "read_write", "semaphore", "multi", "queue"),
        Peer("etcd", Clients(testbed, programs.etcd_client), "etcd", "read_write", "queue"),
        Kazoo(python),
        DblinkAdvisory(testbed),
        Peer("redis", python, "redis"),
        Peer("naive", java, "zookeeper"),
        LocalAdvisory(testbed),
    ]


def _take_turns(systems: Sequence[System], workload: Workload, effort: Effort) -> Rates:
    for system in systems:
        system.warm_up(workload, effort.warm_up_seconds)
        if effort.warm_up_seconds and not workload.warm_up_s:
            system.measure(workload, 1)
    rates: Rates = {system.name: [] for system in systems}
    for round_ in range(effort.rounds):
        # Rotating spreads the cost of following a system that leaves its server busy.
        first = round_ % len(systems)
        for system in [*systems[first:], *systems[:first]]:
            rates[system.name].append(system.measure(workload, effort.seconds))
            print(f"{workload.key} {system.name}: {rates[system.name][-1]:,.1f}/s", file=sys.stderr)
    return rates


def _running_order(workload: Workload) -> tuple[int, bool, int]:
    """Many names come last: ZooKeeper goes on reaping Curator's directories for minutes."""
    return workload.servers, workload.names == FRESH, workload.names


def compare(
    stage: Stage, plan: Sequence[tuple[Workload, Collection[str]]], effort: Effort
) -> Iterator[tuple[Workload, Rates]]:
    """Measure each workload on those of the systems named beside it that support it."""
    most_clients = max(workload.instances * workload.clients for workload, _ in plan)
    settings = {"max_connections": most_clients + _SPARE_CONNECTIONS}
    ordered = sorted(plan, key=lambda step: _running_order(step[0]))
    for servers, steps in itertools.groupby(ordered, lambda step: step[0].servers):
        with Testbed(stage, servers, settings) as testbed:
            systems = _all_systems(testbed)
            for workload, names in steps:
                if chosen := [s for s in systems if s.name in names and s.supports(workload)]:
                    yield workload, _take_turns(chosen, workload, effort)
