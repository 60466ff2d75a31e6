"""Counters and invoice numbers come out exact on replicated instances, however the links lag.

ZKLOCK_SLOW=1 makes the long runs five times as long.
"""

import itertools
import os
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from harness import wait_until
from harness.replication import (
    LOGICAL,
    PGLOGICAL,
    follow,
    subscribe,
    subscribe_pglogical,
    through,
)
from support.manual import examples
from support.marks import needs_pglogical

LAG = 0.05
CLIENTS = 2  # on each instance

COUNTER = """
CREATE TABLE counter (id int PRIMARY KEY, value int);
INSERT INTO counter VALUES (1, 0)
"""

# Nothing but the lock keeps the numbers apart, and a duplicate does not stop the replication.
DOCUMENTS = "CREATE TABLE {} (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), number int)"

# The number comes last, so that it is the last to be applied.
ISSUE = """
CREATE FUNCTION issue(lines int DEFAULT 0) RETURNS int LANGUAGE sql AS $$
    INSERT INTO {table} (number) SELECT NULL FROM generate_series(1, lines);
    INSERT INTO {table} (number) SELECT coalesce(max(number), 0) + 1 FROM invoices
        RETURNING number
$$
"""


def scaled(rounds):
    return rounds if os.environ.get("ZKLOCK_SLOW") else rounds // 5


def major_version(cluster):
    return int((cluster.stage.template / "PG_VERSION").read_text())


def together(tasks):
    with ThreadPoolExecutor(len(tasks)) as threads:
        for future in [threads.submit(task) for task in tasks]:
            future.result()


def compete(instances, rounds, work):
    """Call work(client) so many times on each instance, shared out among concurrent clients."""

    def run(client, count):
        for _ in range(count):
            work(client)
        client.close()

    shares = [len(range(first, rounds, CLIENTS)) for first in range(CLIENTS)]
    together([partial(run, one.connect(), share) for one in instances for share in shares])


def script(text):
    """Return work that sends each statement by itself, with the backend's pid for $pid."""

    def work(client):
        for statement in filter(str.strip, text.split(";")):
            client.sql(statement.replace("$pid", str(client.pid)))

    return work


def issue_invoice(lines=0):
    return script(f"BEGIN; SELECT zk_xact_lock('invoice'); SELECT issue({lines}); COMMIT")


def count_as_in_the_manual(instances, rounds):
    """Return the counter as each instance's next holder sees it."""
    increment, _ = examples("replication", "A counter on two primaries")
    compete(instances, rounds, script(increment))
    read = "SELECT zk_xact_lock('counter'); SELECT value FROM counter"
    return [instance.value(read) for instance in instances]


class Mesh:
    """Instances that each replicate their invoices to every other."""

    def __init__(self, cluster, zookeeper, names, lag=0, *, pglogical=False, streaming="off"):
        settings = {
            **(PGLOGICAL if pglogical else LOGICAL),
            "zklock.advisory_locks": "cluster",
            "max_prepared_transactions": CLIENTS,
            "logical_decoding_work_mem": None if streaming == "off" else "64kB",
        }
        self.instances = [cluster.instance(name, zookeeper, settings) for name in names]
        # Where changes would go round in circles, each writer has a table of its own.
        is_one_table = pglogical or major_version(cluster) >= 16
        table_of = {name: "documents" if is_one_table else f"documents_{name}" for name in names}
        tables = sorted(set(table_of.values()))
        for instance in self.instances:
            for table in tables:
                instance.sql(DOCUMENTS.format(table))
                instance.sql(f"CREATE INDEX ON {table} (number)")
            parts = (f"SELECT number FROM {table} WHERE number IS NOT NULL" for table in tables)
            instance.sql(f"CREATE VIEW invoices AS {' UNION ALL '.join(parts)}")
            instance.sql(ISSUE.format(table=table_of[instance.name]))
            instance.sql("CREATE TABLE unpublished ()")

        options = f"streaming = {streaming}" + (", origin = none" if is_one_table else "")
        link = subscribe_pglogical if pglogical else partial(subscribe, options=options)
        self.links = [
            link(cluster, subscriber, publisher, [table_of[publisher.name]])
            for publisher, subscriber in itertools.permutations(self.instances, 2)
        ]
        for link in self.links:
            link.delay(lag)

    def numbers(self, count):
        """Wait until so many invoices are on every instance, and return their numbers."""
        arrived = "SELECT count(*) >= %s FROM invoices"
        wait_until(lambda: all(one.value(arrived, count) for one in self.instances))
        return self.instances[0].value("SELECT array_agg(number ORDER BY number) FROM invoices")


def up_to(count):
    return list(range(1, count + 1))


@pytest.fixture(
    params=[
        pytest.param(("ab", False), id="two"),
        pytest.param(("abc", False), id="three"),
        pytest.param(("ab", True), id="pglogical", marks=needs_pglogical),
    ]
)
def lagging(request, cluster, zookeeper):
    names, pglogical = request.param
    return Mesh(cluster, zookeeper, names, LAG, pglogical=pglogical)


@needs_pglogical
def test_a_counter_that_pglogical_replicates_both_ways_loses_no_update(cluster, zookeeper):
    a, b = (cluster.instance(name, zookeeper, PGLOGICAL) for name in "ab")
    for instance in a, b:
        instance.sql(COUNTER)
    subscribe_pglogical(cluster, a, b, ["counter"])
    subscribe_pglogical(cluster, b, a, ["counter"])

    assert count_as_in_the_manual([a, b], scaled(500)) == [2 * scaled(500)] * 2


@pytest.mark.core
def test_the_manuals_counter_loses_no_update(cluster, zookeeper):
    if major_version(cluster) < 16:
        pytest.skip("origin = none needs PostgreSQL 16")
    a, b = (cluster.instance(name, zookeeper, LOGICAL) for name in "ab")
    for instance in a, b:
        instance.sql(COUNTER)
    _, setup = examples("replication", "A counter on two primaries")
    for publisher, subscriber in (a, b), (b, a):
        link = cluster.proxy(publisher)
        text = setup.replace("a_to_b", f"{publisher.name}_to_{subscriber.name}")
        text = text.replace("host=a dbname=app", through(publisher, link))
        publication, subscription, _ = re.sub("--.*", "", text).split(";")
        publisher.sql(publication)
        subscriber.sql(subscription)
        link.delay(LAG)

    assert count_as_in_the_manual([a, b], 6) == [12, 12]


def test_large_transactions_on_two_subscribers_never_repeat_an_invoice_number(cluster, zookeeper):
    mesh = Mesh(cluster, zookeeper, "ab")

    compete(mesh.instances, scaled(100), issue_invoice(lines=500))

    assert mesh.numbers(scaled(200)) == up_to(scaled(200))


def test_three_lagging_subscribers_never_repeat_an_invoice_number(cluster, zookeeper):
    mesh = Mesh(cluster, zookeeper, "abc", lag=0.02)

    compete(mesh.instances, scaled(25), issue_invoice())

    assert mesh.numbers(scaled(75)) == up_to(scaled(75))


@pytest.mark.core
def test_transactions_that_are_applied_in_parallel_never_repeat_a_number(cluster, zookeeper):
    if major_version(cluster) < 16:
        pytest.skip("streaming = parallel needs PostgreSQL 16")
    mesh = Mesh(cluster, zookeeper, "ab", LAG, streaming="parallel")

    compete(mesh.instances, 6, issue_invoice(lines=2000))

    assert mesh.numbers(12) == up_to(12)
    streamed = "SELECT bool_and(stream_txns >= 6) FROM pg_stat_replication_slots"
    wait_until(lambda: all(one.value(streamed) for one in mesh.instances), what="streaming")
    parallel = "SELECT FROM pg_stat_subscription WHERE leader_pid IS NOT NULL"
    assert all(one.sql(parallel) for one in mesh.instances)


@pytest.mark.core
def test_what_is_read_on_a_standby_and_written_on_its_primary_loses_no_update(
    cluster, zookeeper, a
):
    a.sql(COUNTER)
    standby, link = follow(cluster, "standby", a)

    def increment(rounds, reader, writer):
        for _ in range(rounds):
            # No lock spans two connections, so a second one keeps each read with its write.
            writer.lock("turn")
            reader.lock("counter")
            value = reader.value("SELECT value FROM counter")
            reader.unlock("counter")
            writer.sql("SELECT zk_xact_lock('counter'); UPDATE counter SET value = %s", value + 1)
            writer.unlock("turn")

    for lag, rounds in (0, scaled(200)), (LAG, 4):
        before = a.value("SELECT value FROM counter")
        link.delay(lag)
        together([partial(increment, rounds, standby.connect(), a.connect()) for _ in range(2)])
        assert a.value("SELECT value FROM counter") == before + 2 * rounds


def run_job(client):
    # The next tick comes sooner than the last run's rows.
    wait_until(lambda: client.sql("SELECT issue() WHERE zk_once('invoice', '10 ms')"))


def under_session_lock(statements):
    return script(f"SELECT zk_lock('invoice'); {statements}; SELECT zk_unlock('invoice')")


def assert_exact(mesh, variants, invoices_a_round=1):
    issued = 0
    for name, work in variants.items():
        compete(mesh.instances, 3, work)
        issued += 3 * len(mesh.instances) * invoices_a_round
        assert mesh.numbers(issued) == up_to(issued), name


def test_every_kind_of_lock_shows_the_last_holders_rows(lagging):
    kinds = {
        "session": under_session_lock("SELECT issue()"),
        "transaction": issue_invoice(),
        "several": script(
            "SELECT zk_lock_all('{first $pid, invoice, last $pid}'); SELECT issue();"
            "SELECT zk_unlock_all()"
        ),
        "advisory session": script(
            "SELECT pg_advisory_lock(1); SELECT issue(); SELECT pg_advisory_unlock(1)"
        ),
        "advisory transaction": script(
            "BEGIN; SELECT pg_advisory_xact_lock(1, 2); SELECT issue(); COMMIT"
        ),
        "job": run_job,
    }

    assert_exact(lagging, kinds)


def test_the_next_holder_sees_the_rows_however_they_were_committed(lagging):
    ways = {
        "several transactions": under_session_lock("SELECT issue(); SELECT issue(500)"),
        "asynchronous": under_session_lock("SET synchronous_commit = off; SELECT issue(), issue()"),
        "prepared": under_session_lock(
            "BEGIN; SELECT issue(), issue(); PREPARE TRANSACTION '$pid'; COMMIT PREPARED '$pid'"
        ),
        "before a commit that is not replicated": under_session_lock(
            "SELECT issue(), issue(); INSERT INTO unpublished DEFAULT VALUES"
        ),
    }

    assert_exact(lagging, ways, invoices_a_round=2)


def test_readers_see_the_last_writers_rows_after_an_unlock_or_a_downgrade(lagging):
    clients = [instance.connect() for instance in lagging.instances]
    turns = itertools.product([False, True], clients)
    for number, (downgrades, writer) in enumerate(turns, 1):
        readers = [client for client in clients if client is not writer]
        writer.lock("invoice")
        read = "SELECT zk_xact_lock_shared('invoice'); SELECT max(number) FROM invoices"
        reads = [reader.start(read) for reader in readers]
        assert writer.value("SELECT issue()") == number
        if downgrades:
            writer.lock("invoice", shared=True)
        writer.unlock("invoice")

        assert [pending.value() for pending in reads] == [number] * len(readers)
        writer.sql("SELECT zk_unlock_all()")


def test_without_the_wait_a_lagging_link_repeats_invoice_numbers(cluster, zookeeper):
    mesh = Mesh(cluster, zookeeper, "ab")
    for instance in mesh.instances:
        instance.reload({"zklock.wait_for_replication": "off"})
    # A lag that outlasts the run, however slow the machine.
    for link in mesh.links:
        link.cut()

    compete(mesh.instances, 3, issue_invoice())
    for link in mesh.links:
        link.heal()

    assert mesh.numbers(6) == [1, 1, 2, 2, 3, 3]
