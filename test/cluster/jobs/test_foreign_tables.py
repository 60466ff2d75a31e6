"""postgres_fdw commits its remote side only after zklock has allowed the commit."""

import signal

import pytest

from harness import wait_until
from harness.process import LOOPBACK
from support.checks import await_postgres_lock_wait, fails_with

pytestmark = pytest.mark.core

ONCE = "SELECT zk_once('job', '100 years')"
WRITE = "INSERT INTO remote VALUES (1)"

# Each is the first use of postgres_fdw in its backend.
WRITES = [
    WRITE,
    "INSERT INTO parted VALUES (1)",
    "INSERT INTO deferring VALUES (1)",
    "COPY remote FROM PROGRAM 'echo 1'",
    "TRUNCATE remote",
]


@pytest.fixture
def a(cluster, zookeeper):
    """Its foreign tables lead back to its own table `work`, whose commits can be held up."""
    a = cluster.instance("a", zookeeper, {"zklock.session_timeout": "3s"})
    a.sql(f"""
        CREATE EXTENSION postgres_fdw;
        CREATE SERVER home FOREIGN DATA WRAPPER postgres_fdw
            OPTIONS (host '{LOOPBACK}', port '{a.port}', dbname 'postgres');
        CREATE USER MAPPING FOR postgres SERVER home OPTIONS (user 'postgres');
        CREATE TABLE work AS SELECT 0 AS n;
        CREATE FOREIGN TABLE remote (n int) SERVER home OPTIONS (table_name 'work');
        CREATE TABLE parted (n int) PARTITION BY LIST (n);
        CREATE FOREIGN TABLE part PARTITION OF parted DEFAULT
            SERVER home OPTIONS (table_name 'work');

        CREATE TABLE deferring (n int);
        CREATE FUNCTION write() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN {WRITE}; RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER write AFTER INSERT ON deferring INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION write();

        CREATE FUNCTION pass_gate() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER gate AFTER INSERT ON work INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION pass_gate()
    """)
    return a


def hold_up_remote_commit(a, client):
    a.sql("SELECT pg_advisory_lock(1)")
    commit = client.start("COMMIT")
    await_postgres_lock_wait(a)
    return commit


def lose_lock_unnoticed(a, b):
    """Only the holder's own checks are left to stop it."""
    a.worker().send(signal.SIGSTOP)
    a.watchdog().send(signal.SIGSTOP)
    b.connect().lock("job")


def test_a_run_that_cannot_be_announced_commits_nothing_remotely(a, zookeeper, root):
    for statements in [*(f"{ONCE}; {write}" for write in WRITES), f"{WRITE}; {ONCE}"]:
        runner = a.connect()
        runner.sql(f"BEGIN; {statements}")
        zookeeper.client.delete(f"{root}/%zklock/jobs/job")

        with fails_with("ZK103"):
            runner.sql("COMMIT")

        assert a.sql("TABLE work") == [(0,)], statements


def test_a_holder_that_has_lost_its_lock_commits_nothing_remotely(a, b):
    holder = a.connect()
    holder.lock("job")
    a.sql("BEGIN; LOCK deferring")
    write = holder.start("INSERT INTO deferring VALUES (1)")
    lose_lock_unnoticed(a, b)

    a.sql("COMMIT")

    with fails_with("ZK001"):
        write.rows()
    assert a.sql("TABLE work") == [(0,)]


def test_a_lock_lost_during_the_remote_commit_stops_the_local_one(a, b):
    holder = a.connect()
    holder.sql(f"BEGIN; CREATE TABLE local (); {WRITE}; SELECT zk_xact_lock('job')")
    commit = hold_up_remote_commit(a, holder)
    lose_lock_unnoticed(a, b)

    a.sql("SELECT pg_advisory_unlock(1)")

    with fails_with("ZK001"):
        commit.rows()
    assert a.value("SELECT to_regclass('local')") is None


@pytest.mark.parametrize("afterwards", ["", "DROP SERVER IF EXISTS {server} CASCADE"])
def test_a_run_that_may_have_committed_remotely_is_not_repeated(a, afterwards):
    runner = a.connect()
    drop = afterwards.format(server=a.value("SELECT srvname FROM pg_foreign_server"))
    runner.sql(f"BEGIN; {ONCE}; {WRITE}; {drop}")
    backend = a.backend(runner)
    hold_up_remote_commit(a, runner)

    a.sql("SELECT pg_terminate_backend(%s)", runner.pid)
    wait_until(lambda: "FATAL" in a.log())
    a.sql("SELECT pg_advisory_unlock(1)")
    wait_until(lambda: not backend.alive)

    assert not a.value(ONCE)
    assert a.value("SELECT state FROM zk_jobs") == "in doubt"


def test_other_runs_with_foreign_tables_end_as_usual(a):
    runner = a.connect()
    with fails_with("22012"):
        runner.sql(f"{ONCE}; {WRITE}; SELECT 1 / 0")
    assert a.value("SELECT state FROM zk_jobs") == "failed"

    runner.sql(f"{ONCE}; {WRITE}")

    assert a.sql("SELECT state, attempt FROM zk_jobs") == [("done", 2)]
    assert a.value("SELECT count(*) FROM work") == 2
