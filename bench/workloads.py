"""Describes the workloads that the systems are compared on, and zklock's goals."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Recipe = Literal["mutex", "transaction", "read_write", "semaphore", "multi", "refused_try"]

ZKLOCK = "zklock"
UNFAIR = "zklock-unfair"
FAULT_TOLERANT = ("curator", "etcd", "kazoo")
REFERENCES = ("dblink", "redis", "naive", "local")

# As Workload.names: no name is ever repeated.
FRESH = 0

_fresh_ranges = itertools.count(10**12, 10**12)


def first_fresh_name() -> int:
    """Starts a range of names that nobody has used."""
    return next(_fresh_ranges)


@dataclass(frozen=True)
class Workload:
    key: str
    title: str
    # An instance is a PostgreSQL server for zklock, and a client process for a peer.
    instances: int = 1
    clients: int = 1
    recipe: Recipe = "mutex"
    # Each cycle takes floor(names ** u) for a uniform u in [0, 1), which is close to Zipf's law.
    names: int = 1
    # The permits of a semaphore, or the names of a multi-lock.
    size: int = 1
    shared_percent: int = 0
    hold_ms: int = 0
    servers: int = 1
    round_trip_ms: int = 0
    # The least ratio to the best fault-tolerant peer, for each way of running zklock.
    goals: Mapping[str, float] = field(default_factory=dict)


HEADLINE = [
    Workload("one-1", "one name, 1 client", goals={ZKLOCK: 5}),
    Workload("one-2x8", "one name, 2 instances x 8 clients", 2, 8, goals={ZKLOCK: 4}),
    Workload("one-2x1", "one name, 2 instances x 1 client", 2, goals={ZKLOCK: 1.2, UNFAIR: 4}),
    Workload("try", "a refused try at a long-held lock", recipe="refused_try", goals={ZKLOCK: 2}),
    # Fresh names come last: ZooKeeper goes on reaping Curator's directories for minutes.
    Workload("fresh-1", "never-repeated names, 1 client", names=FRESH, goals={ZKLOCK: 1.5}),
    Workload("fresh-2x8", "never-repeated names, 2 x 8", 2, 8, names=FRESH, goals={ZKLOCK: 2}),
]

WIDE = [
    Workload("xact", "transaction locks, 2 x 8", 2, 8, "transaction"),
    Workload("shared", "shared locks, 2 x 8", 2, 8, "read_write", shared_percent=100),
    Workload("mix", "90% shared, 10% exclusive, 2 x 8", 2, 8, "read_write", shared_percent=90),
    Workload("hold", "holds of 1 ms, 2 x 8", 2, 8, hold_ms=1),
    Workload("one-1x1", "one name, 1 x 1"),
    Workload("one-1x16", "one name, 1 x 16", 1, 16),
    Workload("one-1x200", "one name, 1 x 200", 1, 200),
    Workload("one-2x2", "one name, 2 x 2", 2, 2),
    Workload("one-8x2", "one name, 8 x 2", 8, 2),
    Workload("semaphore", "a semaphore of 4, 2 x 8", 2, 8, "semaphore", size=4, goals={ZKLOCK: 2}),
    Workload("all-10", "10 names at once, 1 client", recipe="multi", size=10, goals={ZKLOCK: 2}),
    Workload(
        "all-1000", "1,000 names at once, 1 client", recipe="multi", size=1000, goals={ZKLOCK: 2}
    ),
    Workload("skew", "1,000 names, skewed, 2 x 8", 2, 8, names=1000),
    Workload("delay-one", "2 ms round trip, one name, 2 x 8", 2, 8, round_trip_ms=2),
    Workload(
        "delay-fresh", "2 ms round trip, fresh names, 2 x 8", 2, 8, names=FRESH, round_trip_ms=2
    ),
    Workload("three-one", "three servers, one name, 2 x 8", 2, 8, servers=3),
    Workload("three-try", "three servers, a refused try", recipe="refused_try", servers=3),
    Workload("three-fresh", "three servers, fresh names, 2 x 8", 2, 8, names=FRESH, servers=3),
]

# Mixes contended with free names, so that it reaches the code of both.
WARM_UP = Workload("warm-up", "warm-up", 2, 4, names=100)
