"""Compares cluster-wide advisory locks with plain ones, by the same script."""

from collections.abc import Iterator
from statistics import median

import pgbench
from compare import Effort
from report import Row, verdict, with_spread
from testbed import Testbed
from workloads import FRESH, Workload

_GOAL = 0.8
_CLUSTER = "-c zklock.advisory_locks=cluster"

_SESSION = ["SELECT pg_advisory_lock(:key);", "SELECT pg_advisory_unlock(:key);"]
_TRY = ["SELECT pg_try_advisory_lock(:key);", "SELECT pg_advisory_unlock(:key);"]
_TRANSACTION = ["SELECT pg_advisory_xact_lock(:key);"]

# Title, statements, keys, instances, and clients of each.
_CASES = [
    ("one key, lock and unlock, 1 client", _SESSION, 1, 1, 1),
    ("one key, try and unlock, 1 client", _TRY, 1, 1, 1),
    ("one key, transaction lock, 1 client", _TRANSACTION, 1, 1, 1),
    ("one key, lock and unlock, 1 x 8", _SESSION, 1, 1, 8),
    ("one key, lock and unlock, 2 x 8", _SESSION, 1, 2, 8),
    ("never-repeated keys, 1 client", _SESSION, FRESH, 1, 1),
]


def advisory(testbed: Testbed, effort: Effort) -> Iterator[Row]:
    plain = testbed.plain_instance("central")
    yield ["advisory locks, cycles a second", "plain", "with `cluster`", "share", "goal"]
    for title, statements, keys, count, clients in _CASES:
        workload = Workload("", title, count, clients, names=keys)
        script = [pgbench.choose_key(workload), *statements]
        sides = (([plain] * count, ""), (testbed.zklock_instances(count), _CLUSTER))
        rounds = [
            [
                pgbench.run(
                    script, instances, clients, effort.seconds, options, workload
                ).per_second
                for instances, options in sides
            ]
            for _ in range(effort.rounds)
        ]
        local, cluster = zip(*rounds, strict=True)
        share = median(cluster) / median(local)
        goal = verdict(f"{_GOAL:.0%}", share >= _GOAL) if (keys, count) == (1, 1) else ""
        yield [title, with_spread(local), with_spread(cluster), f"{share:.0%}", goal]
