"""Measures the wait for replication, on two instances that subscribe to each other."""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from statistics import median, quantiles

import pgbench
from compare import Effort
from costs import writes
from harness import Instance, wait_until
from harness.postgres import Settings
from harness.replication import LOGICAL, PGLOGICAL, subscribe_pglogical
from report import Row, number, verdict, with_spread
from testbed import Testbed
from workloads import first_fresh_name

_LINK_MS = 10
_ALLOWANCE_MS = 5
_LEAD = 2
_HAND_OVERS = 400

_OFF = "-c zklock.wait_for_replication=off"
_REMOTE_APPLY = f"{_OFF} -c synchronous_commit=remote_apply"

# Before PostgreSQL 16 a table cannot replicate both ways, so each instance writes its own half.
_SCHEMA = """
CREATE TABLE half_a (id integer PRIMARY KEY, value bigint);
CREATE TABLE half_b (LIKE half_a INCLUDING ALL);
CREATE TABLE unpublished (LIKE half_a);
INSERT INTO half_a VALUES (1, 0);
INSERT INTO half_b VALUES (1, 0);
CREATE VIEW counter AS SELECT greatest(a.value, b.value) AS value FROM half_a a, half_b b;
CREATE PROCEDURE increment() LANGUAGE sql
    AS 'UPDATE half_{own} SET value = (SELECT value + 1 FROM counter)';
CREATE PUBLICATION own FOR TABLE half_{own};
CREATE PROCEDURE trace(cycles integer, ends_unpublished boolean, INOUT times float8[] = '{{}}')
LANGUAGE plpgsql AS $$
DECLARE
    granted float8;
BEGIN
    FOR i IN 1..cycles LOOP
        PERFORM zk_lock('counter');
        granted := extract(epoch FROM clock_timestamp());
        -- Lets the other backend get into the queue.
        PERFORM pg_sleep(0.003);
        CALL increment();
        COMMIT;
        IF ends_unpublished THEN
            INSERT INTO unpublished VALUES (i);
            COMMIT;
        END IF;
        times := times || ARRAY[[granted, extract(epoch FROM clock_timestamp())::float8]];
        PERFORM zk_unlock('counter');
    END LOOP;
END $$
"""
_INCREMENT = ["BEGIN;", "SELECT zk_xact_lock('counter');", "CALL increment();", "COMMIT;"]


@contextmanager
def _pair(testbed: Testbed, link_ms: int, pglogical: bool = False) -> Iterator[list[Instance]]:
    settings: Settings = {
        **(PGLOGICAL if pglogical else LOGICAL),
        "synchronous_commit": "local",
        "zklock.root": f"/pair-{first_fresh_name()}",
    }
    pair = [testbed.instance(name, testbed.zookeeper, settings) for name in "ab"]
    for instance in pair:
        instance.sql(_SCHEMA.format(own=instance.name))
    for source, target in itertools.permutations(pair):
        if pglogical:
            subscribe_pglogical(testbed, target, source, [f"half_{source.name}"]).delay(
                link_ms / 2000
            )
            continue
        address = f"127.0.0.1:{source.port}"
        port = (testbed.delayed(address, link_ms) if link_ms else address).rpartition(":")[2]
        target.sql(
            f"CREATE SUBSCRIPTION to_{target.name} CONNECTION %s PUBLICATION own"
            " WITH (copy_data = false)",
            f"{source.conninfo()} port={port}",
        )
        source.reload({"synchronous_standby_names": f"to_{target.name}"})
    is_streaming = "SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'"
    wait_until(lambda: all(each.value(is_streaming) for each in pair))
    yield pair
    for instance in pair:
        instance.stop()


def _hand_overs_ms(pair: list[Instance], commit: str, ends_unpublished: bool) -> list[float]:
    with ExitStack() as stack:
        clients = [stack.enter_context(closing(instance.connect())) for instance in pair]
        for client in clients:
            client.sql("SET synchronous_commit = %s", commit)
        runs = [
            each.start("CALL trace(%s, %s)", _HAND_OVERS // 2, ends_unpublished) for each in clients
        ]
        holds = sorted((*times, side) for side, run in enumerate(runs) for times in run.value())
    return [
        (granted - released) * 1000
        for (_, released, giver), (granted, _, taker) in itertools.pairwise(holds)
        if giver != taker
    ]


def hand_over(testbed: Testbed, effort: Effort) -> Iterator[Row]:
    yield ["link's round trip, ms", "the holder's last commit", "hand-over, p50 ms", "p99", "goal"]
    for link_ms, pglogical in (
        (0, False),
        (_LINK_MS, False),
        (5 * _LINK_MS, False),
        (_LINK_MS, True),
    ):
        link = f"{link_ms}, pglogical" if pglogical else str(link_ms)
        with _pair(testbed, link_ms, pglogical) as pair:
            _hand_overs_ms(pair, "local", ends_unpublished=False)
            for title, commit, ends_unpublished in (
                ("is replicated", "local", False),
                ("has `synchronous_commit = off`", "off", False),
                ("is not replicated", "local", True),
            ):
                cuts = quantiles(_hand_overs_ms(pair, commit, ends_unpublished), n=100)
                goal = verdict(str(link_ms + _ALLOWANCE_MS), cuts[98] <= link_ms + _ALLOWANCE_MS)
                yield [link, title, number(cuts[49]), number(cuts[98]), goal]


def _count(pair: list[Instance], clients: int, seconds: int, options: str) -> float:
    """Return increments a second, having checked that none was lost."""
    value = "SELECT zk_xact_lock('counter'); SELECT value FROM counter"
    before = pair[0].value(value)
    result = pgbench.run(_INCREMENT, pair, clients, seconds, options)
    if (gained := pair[0].value(value) - before) != result.cycles:
        raise RuntimeError(f"{result.cycles} increments raised the counter by {gained}")
    return result.per_second


def replicated(testbed: Testbed, effort: Effort) -> Iterator[Row]:
    with _pair(testbed, _LINK_MS) as pair:
        _count(pair, 8, effort.warm_up_seconds or 1, "")

        def compare(*sides: tuple[list[Instance], int, str]) -> list[tuple[list[float], float]]:
            rates: list[list[float]] = [[] for _ in sides]
            written = [0 for _ in sides]
            for _, (index, (instances, clients, options)) in itertools.product(
                range(effort.rounds), enumerate(sides)
            ):
                written[index] -= writes(testbed)
                rates[index].append(_count(instances, clients, effort.seconds, options))
                written[index] += writes(testbed)
            return [
                (each, n / sum(each) / effort.seconds)
                for each, n in zip(rates, written, strict=True)
            ]

        yield [
            f"one counter, a link of {_LINK_MS} ms",
            "increments a second",
            "ZooKeeper writes for each",
            "goal",
        ]
        waiting, remote_apply = compare((pair, 8, ""), (pair, 8, _REMOTE_APPLY))
        lead = median(waiting[0]) / median(remote_apply[0])
        hot, plain = compare((pair[:1], 1, ""), (pair[:1], 1, _OFF))
        for title, (rates, each), goal in (
            ("2 x 8", waiting, f"{lead:.1f}x; {verdict(f'{_LEAD}x', lead >= _LEAD)}"),
            ("2 x 8, with `remote_apply` in place of the wait", remote_apply, ""),
            ("1 client", hot, ""),
            ("1 client, with the wait off", plain, ""),
        ):
            yield [title, with_spread(rates), f"{each:.3f}", goal]
