"""Runs the recipes as the manual has them."""

import select
import subprocess

import pytest

from harness import wait_until
from harness.wait import PATIENCE
from harness.zookeeper import CURATOR_CLASSPATH, QUICK_JVM
from support.clocks import Clocked
from support.manual import examples

JAVA_SERVICE = """
import org.apache.curator.framework.*;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;

class Service {
    static void work() throws Exception {
        System.out.println("working");
        System.in.read();
    }

    public static void main(String[] args) throws Exception {
        var retry = new org.apache.curator.retry.RetryOneTime(100);
        try (var client = CuratorFrameworkFactory.newClient(args[0], retry)) {
            client.start();
            RECIPE
        }
    }
}
"""


def recipe(heading):
    return examples("recipes", heading)


def block(instance, table):
    """Return a client that holds up every use of the table until it commits."""
    blocker = instance.connect()
    blocker.sql(f"BEGIN; LOCK {table}")
    return blocker


def await_blocked(instance, count=1):
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
    wait_until(lambda: instance.value(waiting) == count)


def test_an_alert_on_a_missed_night(cluster, zookeeper):
    (alert,) = recipe("An alert on a missed night")
    site = Clocked(cluster, "a", zookeeper)
    assert site.instance.sql(alert), "it has never run"

    site.set("2040-02-01 03:00")
    site.instance.sql("CALL zk_run('nightly_job', '1 day', 'SELECT rollup()')")

    site.set("2040-02-02 03:50")
    assert not site.instance.sql(alert)
    site.set("2040-02-02 04:10")
    assert [row[:2] for row in site.instance.sql(alert)] == [("nightly_job", "done")]


def test_a_job_that_commits_as_it_goes(cluster, zookeeper):
    procedure, call = recipe("A job that commits as it goes")
    first, second = (Clocked(cluster, name, zookeeper) for name in "ab")
    a, b = first.instance, second.instance
    left = "SELECT count(*) FROM events"
    for site in (first, second):
        site.set("2040-01-01 03:00")
        site.instance.sql("CREATE TABLE events AS SELECT generate_series(1, 2500) id, true expired")
        site.instance.sql(procedure)
    blocker = a.connect()
    blocker.sql("BEGIN; SELECT FROM events WHERE id = 2500 FOR UPDATE")

    running = a.connect().start(call)
    await_blocked(a)
    assert a.value(left) == 500
    waiting = b.connect().start(call)
    wait_until(b.waiters)
    assert not waiting.done(within=0.05)
    blocker.sql("COMMIT")

    running.rows()
    waiting.rows()
    assert (a.value(left), b.value(left)) == (0, 2500)
    assert a.value("SELECT zk_try_xact_lock('purge')")


def test_one_migration_at_a_time(a, b):
    (migration,) = recipe("One migration at a time")
    for instance in (a, b):
        instance.sql("CREATE TABLE orders ()")
    blocker = block(a, "orders")
    first = a.connect().start(migration)
    await_blocked(a)

    second = b.connect().start(migration)
    assert not second.done(within=0.1)
    blocker.sql("COMMIT")

    for instance, call in ((a, first), (b, second)):
        call.rows()
        assert instance.sql("SELECT note FROM orders") == []


def test_leader_election(a, b):
    (campaign,) = recipe("Leader election")
    leader = a.connect()
    term = leader.value(campaign)
    candidate = b.connect().start(campaign)
    assert not candidate.done(within=0.1)

    leader.close()

    assert candidate.value() > term


def test_at_most_two_heavy_reports(a, b):
    (report,) = recipe("At most N heavy reports")
    for instance in (a, b):
        instance.sql(
            "CREATE TABLE sales (); CREATE FUNCTION heavy_report() RETURNS bigint"
            " LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM sales); END'"
        )
    blocker = block(a, "sales")
    reports = [a.connect().start(report) for _ in range(2)]
    await_blocked(a, 2)

    reports.append(b.connect().start(report))
    assert not reports[-1].done(within=0.1)
    blocker.sql("COMMIT")

    for call in reports:
        call.rows()


def test_a_fenced_write(a, b):
    take, write = recipe("A fenced write to another system")
    b.sql("CREATE TABLE exports AS SELECT '' body, 0::bigint token")
    stalled = a.connect()
    old = stalled.value(take)
    a.sql("SELECT pg_terminate_backend(%s)", stalled.pid)
    new = b.connect().value(take)

    def is_written(body, token):
        return bool(b.sql(write.replace(":body", f"'{body}'").replace(":token", str(token))))

    assert is_written("draft", new)
    assert is_written("final", new)
    assert not is_written("stale", old)
    assert b.value("SELECT body FROM exports") == "final"


def test_behind_pgbouncer(pool, a, b):
    by_transaction, payment, by_session = recipe("Behind PgBouncer")
    a.sql("CREATE TABLE invoices AS SELECT 42 id, false paid")
    rival = b.connect()

    client = pool(by_transaction)()
    rival.lock("invoice-42")
    paying = client.start(payment)
    assert not paying.done(within=0.1)
    rival.unlock("invoice-42")
    paying.rows()
    assert a.value("SELECT paid FROM invoices")
    assert rival.try_lock("invoice-42")
    client.sql("CALL zk_run('vacuum', '1 day', 'VACUUM invoices')")
    assert rival.try_lock("vacuum")

    client = pool(by_session)()
    client.lock("job")
    assert not rival.try_lock("job")
    client.close()
    assert rival.start_lock("job").granted()


def test_sharing_a_lock_with_a_java_service(cluster, zookeeper):
    java, sql = recipe("Sharing a lock with a Java service")
    a = cluster.instance("a", zookeeper, {"zklock.root": None})
    source = cluster.directory / "Service.java"
    source.write_text(JAVA_SERVICE.replace("RECIPE", java))
    command = ["java", *QUICK_JVM, "-cp", CURATOR_CLASSPATH, source, zookeeper.hosts]

    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as service:
        try:
            assert select.select([service.stdout], [], [], 2 * PATIENCE)[0]
            assert service.stdout.readline() == b"working\n"
            waiter = a.connect().start(sql)
            wait_until(lambda: len(zookeeper.tickets("/zklock/order")) == 2)
            assert not waiter.done(within=0.1)
            service.stdin.close()
            assert waiter.granted()
        finally:
            service.kill()


@pytest.mark.parametrize("rival_has", ["pg_advisory_lock(42)", "zk_lock('account-42')"])
def test_moving_from_advisory_locks(a, rival_has):
    (deposit,) = recipe("Moving from pg_advisory_lock")
    a.sql("CREATE TABLE accounts AS SELECT 42 id, 0 balance")
    rival = a.connect()
    rival.sql(f"SELECT {rival_has}")

    depositing = a.connect().start(deposit)
    assert not depositing.done(within=0.1)
    rival.close()

    depositing.rows()
    assert a.value("SELECT balance FROM accounts") == 1
