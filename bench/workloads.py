"""Describes the workloads that the systems are compared on, and zklock's goals."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal

Recipe = Literal[
    "mutex", "transaction", "token", "read_write", "semaphore", "multi", "refused_try", "queue"
]

ZKLOCK = "zklock"
UNFAIR = "zklock-unfair"
LOCAL = "local"
FAULT_TOLERANT = ("curator", "etcd", "kazoo")
REFERENCES = ("dblink", "redis", "naive", LOCAL)

# As Workload.names: no name is ever repeated.
FRESH = 0

_fresh_ranges = itertools.count(10**12, 10**12)
_repeated_ranges = itertools.count(10**6, 10**6)


def first_fresh_name() -> int:
    """Starts a range of names that nobody has used."""
    return next(_fresh_ranges)


@cache
def _first_name(title: str) -> int:
    """Each workload has its own names, so that it meets no ticket that another left."""
    return next(_repeated_ranges)


@dataclass(frozen=True)
class Workload:
    key: str
    title: str
    # An instance is a PostgreSQL server for zklock, and a client process for a peer.
    instances: int = 1
    clients: int = 1
    # "transaction" is one statement, and "token" also gets a fencing token in it.
    # "queue" tries the names in order, and holds the first that is free.
    recipe: Recipe = "mutex"
    # The size of a range of names, from which each cycle takes one at random.
    names: int = 1
    # Takes floor(names ** u) for a uniform u in [0, 1), which is close to Zipf's law.
    skewed: bool = False
    # Gives each instance a range, for this share of its cycles. The rest use the next instance's.
    own_percent: int | None = None
    # After the warm-up, each instance takes over the range of the next.
    moves: bool = False
    # How long the workload runs unmeasured directly before each round.
    warm_up_s: int = 0
    # The permits of a semaphore, or the names of a multi-lock.
    size: int = 1
    shared_percent: int = 0
    hold_ms: int = 0
    servers: int = 1
    round_trip_ms: int = 0
    # The systems that run beside zklock. With many names, kazoo is far behind these two.
    beside: tuple[str, ...] = ("curator", "etcd")
    # The least ratio to the best fault-tolerant peer, for each way of running zklock.
    goals: Mapping[str, float] = field(default_factory=dict)
    # The least share of the rate of local advisory locks.
    local_goal: float | None = None

    def choice(self, instance: int) -> dict[str, int]:
        """Return what a client on that instance needs to choose its names."""

        def first(place: int) -> int:
            if self.names == FRESH:
                return first_fresh_name()
            offset = 0 if self.own_percent is None else (place + self.moves) % self.instances
            return _first_name(self.title) + offset * self.names

        return {
            "names": self.names,
            "skewed": int(self.skewed),
            "own_percent": self.own_percent or 100,
            "own_first": first(instance),
            "other_first": first(instance + 1),
        }


_WITH_LOCAL = ("curator", "etcd", LOCAL)
_ALL = (*FAULT_TOLERANT, *REFERENCES)

# Patterns for the rows below.
_MANY = Workload("", "", 2, 8, "transaction", names=1000, warm_up_s=2, beside=_WITH_LOCAL)
_OWN = replace(_MANY, own_percent=100, local_goal=0.8)
_MOSTLY = replace(_MANY, names=5000, own_percent=95, warm_up_s=7)
_SKEWED = replace(_MANY, skewed=True)
_FRESH = replace(_MANY, names=FRESH, warm_up_s=0)
_ONE = Workload("", "", 2, 8, beside=FAULT_TOLERANT)
_TRY = replace(_ONE, instances=1, clients=1, recipe="refused_try")


def _row(pattern: Workload, key: str, title: str, **changes: object) -> Workload:
    return replace(pattern, key=key, title=title, **changes)


HEADLINE = [
    _row(_OWN, "own-2x1", "each instance has its own 1,000 names, 2 x 1", clients=1, warm_up_s=4),
    _row(_OWN, "own-2x8", "each instance has its own 1,000 names, 2 x 8"),
    _row(_OWN, "own-5000", "each instance has its own 5,000 names, 2 x 8", names=5000, warm_up_s=6),
    _row(
        _MANY,
        "shared-1000",
        "shared locks on the same 1,000 names, 2 x 8",
        shared_percent=100,
        warm_up_s=3,
        local_goal=0.8,
    ),
    _row(_MOSTLY, "mostly", "10,000 names, each 95% on one instance, 2 x 8", goals={ZKLOCK: 5}),
    _row(
        _SKEWED,
        "skew",
        "1,000 names, skewed, 2 x 8",
        beside=(*_WITH_LOCAL, "dblink"),
        goals={ZKLOCK: 2.5},
    ),
    _row(_MANY, "spread", "10,000 names, each on both instances, 2 x 8", names=10_000, warm_up_s=9),
    _row(
        _FRESH,
        "fresh-1",
        "never-repeated names, 1 client",
        instances=1,
        clients=1,
        beside=_ALL,
        goals={ZKLOCK: 1.5},
    ),
    _row(_FRESH, "fresh-2x8", "never-repeated names, 2 x 8", beside=_ALL, goals={ZKLOCK: 2.5}),
    _row(_ONE, "one-2x8", "one name, 2 x 8", beside=_ALL, goals={ZKLOCK: 4}),
    _row(
        _ONE,
        "one-2x1",
        "one name, 2 x 1",
        clients=1,
        beside=(*FAULT_TOLERANT, "dblink", "redis", LOCAL),
        goals={ZKLOCK: 1.2, UNFAIR: 4},
    ),
    _row(
        _ONE,
        "one-1",
        "one name, 1 client",
        instances=1,
        clients=1,
        beside=_WITH_LOCAL,
        goals={ZKLOCK: 5},
    ),
    _row(_ONE, "token", "one name and its token, 2 x 8", recipe="token", beside=_WITH_LOCAL),
    _row(
        _TRY,
        "try",
        "a refused try at a long-held lock",
        beside=(*_WITH_LOCAL, "dblink", "redis"),
        goals={ZKLOCK: 2},
    ),
]

_FAR = {"servers": 3, "round_trip_ms": 2, "beside": ("curator", "etcd")}

WIDE = [
    Workload(
        "queue",
        "a work queue polled with tries, holds of 1 ms, 3 x 2",
        3,
        2,
        "queue",
        names=100,
        warm_up_s=1,
        hold_ms=1,
        beside=_WITH_LOCAL,
    ),
    _row(
        _MANY,
        "move",
        "the instances have just swapped their 1,000 names, 2 x 8",
        own_percent=100,
        moves=True,
    ),
    # Curator is left out: ZooKeeper would go on reaping its directories for five minutes.
    _row(
        _MANY,
        "too-many",
        "each instance has its own 25,000 names, too many to keep, 2 x 8",
        names=25_000,
        own_percent=100,
        warm_up_s=35,
        beside=("etcd",),
    ),
    _row(
        _MOSTLY,
        "far-mostly",
        "three servers 2 ms away, 10,000 names, each 95% on one instance, 2 x 8",
        warm_up_s=20,
        **_FAR,
    ),
    _row(
        _SKEWED,
        "far-skew",
        "three servers 2 ms away, 1,000 names, skewed, 2 x 8",
        warm_up_s=5,
        **_FAR,
    ),
    _row(_FRESH, "far-fresh", "three servers 2 ms away, never-repeated names, 2 x 8", **_FAR),
    _row(_ONE, "far-one", "three servers 2 ms away, one name, 2 x 8", servers=3, round_trip_ms=2),
    _row(_TRY, "three-try", "three servers, a refused try", servers=3),
    Workload("all-10", "10 never-repeated names at once", recipe="multi", names=FRESH, size=10),
    _row(_ONE, "mix", "one name, 90% shared, 2 x 8", recipe="read_write", shared_percent=90),
    _row(_ONE, "hold", "one name, holds of 1 ms, 2 x 8", hold_ms=1),
    _row(_ONE, "one-1x200", "one name, 1 x 200", instances=1, clients=200),
    _row(_ONE, "one-2x2", "one name, 2 x 2", clients=2),
    _row(_ONE, "one-8x2", "one name, 8 x 2", instances=8, clients=2),
    _row(
        _ONE, "semaphore", "a semaphore of 4, 2 x 8", recipe="semaphore", size=4, goals={ZKLOCK: 2}
    ),
]

# Mixes contended with free names, so that it reaches the code of both.
WARM_UP = Workload("warm-up", "warm-up", 2, 4, names=100, skewed=True)
