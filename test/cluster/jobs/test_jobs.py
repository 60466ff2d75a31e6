"""zk_once across instances: one run a tick, takeover, clocks and the stored record."""

from datetime import UTC, datetime

import pytest

from harness import wait_until
from harness.process import run
from support.checks import fails_with
from support.clocks import Clocked
from support.jobs import RUN, Site
from support.kept import linger_briefly

ONCE = "SELECT zk_once('job', '100 years')"
STATE = "SELECT state, instance, attempt FROM zk_jobs"


def start_waiting(instance, statement=ONCE):
    client = instance.connect()
    pending = client.start(statement)
    wait_until(lambda: client.pid in instance.waiters())
    return pending


def test_others_wait_and_get_false_once_the_runner_commits(a, b, queue):
    runner, late = a.connect(), b.connect()
    assert runner.value(f"BEGIN; {ONCE}")
    waiters = [start_waiting(instance, f"BEGIN; {ONCE}") for instance in (a, b, b)]
    assert b.sql(STATE) == [("running", "a", 1)]
    for timeout in ("0", "20::bigint", "'20'", "interval '20 ms'"):
        with fails_with("55P03", '"job"'):
            late.sql(f"SELECT zk_once('job', '100 years', timeout => {timeout})")

    runner.sql("COMMIT")

    assert [waiter.value() for waiter in waiters] == [False] * 3
    assert b.sql(STATE) == [("done", "a", 1)]
    wait_until(lambda: not queue("job"), what="the release of the losers' locks")
    runner.lock("job")
    assert late.value(ONCE) is False, "a spent tick needs no lock"


def test_attempts_are_counted_across_instances_and_databases(a, b):
    a.sql("CREATE DATABASE other")
    first, second, third = a.connect(), b.connect(), a.connect("other")
    third.sql("CREATE EXTENSION zklock")
    assert first.value(f"BEGIN; {ONCE}")
    takeover = second.start(f"BEGIN; {ONCE}")
    wait_until(lambda: b.is_waiting_for("job"))

    first.close()
    assert takeover.value()
    second.sql("ROLLBACK")
    assert third.value(f"BEGIN; {ONCE}")
    with fails_with("P0001"):
        third.sql("DO $$BEGIN RAISE 'two%lines %', chr(10), repeat('é', 500); END$$")

    with fails_with("ZK101", "attempts => 4"):
        second.sql(ONCE)
    assert b.sql(STATE) == [("failed", "a", 3)]
    assert b.value("SELECT last_error FROM zk_jobs").rstrip("é") == "P0001: two lines "
    with fails_with("22023", "runs every 100 years from 2001-", "says every 1 day from 2001-"):
        b.sql("SELECT zk_once('job', '1 day')")
    assert b.value("SELECT zk_once('job', '100 years', attempts => 4, timeout => ' None ')")


def test_a_serialization_failure_at_commit_is_a_failed_attempt(cluster, zookeeper):
    site = Site(cluster, "a", zookeeper)
    skew = "BEGIN ISOLATION LEVEL SERIALIZABLE; TABLE work;"
    runner, rival = site.instance.connect(), site.instance.connect()
    assert runner.value(skew + RUN)
    rival.sql(skew + "INSERT INTO work VALUES (now()); COMMIT")

    with fails_with("40001"):
        runner.sql("COMMIT")

    assert site.jobs("state, left(last_error, 5)") == [("failed", "40001")]
    assert runner.value(RUN)


def test_different_jobs_neither_wait_for_each_other_nor_conflict(a):
    a.sql(ONCE)
    runners = [a.connect() for _ in range(3)]
    for runner in runners:
        runner.sql("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT")
    for number, runner in enumerate(runners):
        assert runner.value("SELECT zk_once(%s, '100 years')", f"job {number}")
        if number == 0:
            runner.sql("COMMIT")
    for runner in runners[1:]:
        runner.sql("COMMIT")
    assert a.sql("SELECT state, count(*) FROM zk_jobs GROUP BY 1") == [("done", 4)]


def test_forgetting_waits_for_the_runner(a, b):
    runner = a.connect()
    assert runner.value(f"BEGIN; {ONCE}")
    forgetting = start_waiting(b, "SELECT zk_job_forget('job')")
    runner.sql("COMMIT")
    assert forgetting.value()
    assert runner.value("SELECT zk_once('job', '1 day')")


def test_a_short_job_runs_once_a_tick_with_clocks_20_seconds_apart(cluster, zookeeper):
    sites = [Clocked(cluster, name, zookeeper) for name in "abc"]
    statement = "SELECT rollup() WHERE zk_once('job', '1 minute')"
    for minute in range(6):
        # Each fires when its own clock reaches the minute; the fastest one changes.
        order = sites[minute % 3 :] + sites[: minute % 3]
        for turn, site in enumerate(order):
            for ahead, other in enumerate(order[: turn + 1]):
                other.set(f"2040-01-01 03:{minute:02}:{20 * (turn - ahead):02}")
            assert len(site.instance.sql(statement)) == (turn == 0)

    assert sorted(at.minute for site in sites for at in site.rollups()) == list(range(6))
    sites[0].set("2040-01-01 03:04")
    assert not sites[0].instance.sql(statement), "an older tick is false"


def test_a_job_that_outlasts_its_period_does_not_overlap(a, b):
    each_instant = "SELECT zk_once('job', '1 ms')"
    runner = a.connect()
    assert runner.value(f"BEGIN; {each_instant}")
    wait_until(lambda: b.value("SELECT overdue FROM zk_jobs"))

    later = start_waiting(b, each_instant)
    assert not later.done(within=0.1)
    runner.sql("COMMIT")

    assert later.value()


def test_a_disabled_job_is_overdue_and_a_wrong_clock_is_an_error(cluster, zookeeper):
    site = Clocked(cluster, "a", zookeeper)
    a, daily = site.instance, "SELECT zk_once('job', '1 day')"
    site.set("2040-01-01 03:00")
    assert a.value(daily)
    site.set("2040-01-02 23:50")
    assert not a.value("SELECT overdue FROM zk_jobs")
    site.set("2040-01-03 00:00")
    assert a.value("SELECT overdue FROM zk_jobs")
    assert a.value(daily)
    assert a.sql("SELECT tick, overdue FROM zk_jobs") == [(datetime(2040, 1, 3, tzinfo=UTC), False)]

    site.set("2039-01-01 03:00")
    with fails_with("ZK102", "2040-01-03", "zk_job_forget"):
        a.sql(daily)
    assert a.value("SELECT zk_job_forget('job')")
    assert a.value(daily)


def test_an_unreadable_record_is_an_error_until_it_is_forgotten(a, zookeeper, root):
    client = a.connect()
    client.sql(ONCE)
    path = f"{root}/%zklock/jobs/job"
    good = zookeeper.client.get(path)[0]
    damaged = [b"", b"\xff\0", good[:-1], good + b"x", good * 40, good.replace(b"1200", b"0")]
    for record in [*damaged, good.replace(b"job 1", b"job 2")]:
        zookeeper.client.set(path, record)
        with fails_with("XX001", "zk_job_forget"):
            client.sql(ONCE)
        assert client.sql(STATE) == []
        assert "unreadable" in client.notices.pop().message

    assert client.value("SELECT zk_job_forget('job')")
    assert client.value(ONCE)


def test_any_name_is_listed_in_any_encoding_and_under_its_own_root(a, root):
    names = ["..", "a/%2F", "é", "😀" * 250]
    for name in names:
        assert a.value("SELECT zk_once(%s, '100 years')", name)
    a.sql("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    latin = a.connect("latin")
    latin.sql("CREATE EXTENSION zklock")
    listing = "SELECT array_agg(name ORDER BY length(name), name) FROM zk_jobs"

    assert sorted(a.value(listing)) == names
    assert latin.value(listing) == ["é", "..", "a/%2F", r"\xf0\x9f\x98\x80" * 250]
    assert not latin.value("SELECT zk_once('é', '100 years')")
    latin.sql(f"SET zklock.root = '{root}-tenant'")
    assert latin.value("SELECT zk_once('é', '100 years')")
    assert latin.value(listing) == ["é"]


@pytest.mark.parametrize("gone", ["/%zklock/jobs", ""], ids=["jobs", "root"])
def test_a_run_whose_record_was_deleted_cannot_commit(a, zookeeper, root, gone):
    linger_briefly(a)
    assert a.value(ONCE)
    zookeeper.client.delete(f"{root}/%zklock/jobs/job")
    runner = a.connect()
    assert runner.value(f"BEGIN; {ONCE}")
    zookeeper.client.delete(f"{root}/%zklock/jobs/job")
    with fails_with("ZK103"):
        runner.sql("COMMIT")

    wait_until(lambda: zookeeper.children(root) == ["%zklock"])
    zookeeper.client.delete(root + gone, recursive=True)
    assert runner.value(ONCE)


def test_a_dump_leaves_out_the_markers_and_needs_no_right_to_them(cluster, a):
    a.sql(f"CREATE ROLE reader LOGIN; {ONCE}")
    dump = run([a.bindir / "pg_dump", a.conninfo(user="reader")], cluster.directory)
    assert "CREATE EXTENSION IF NOT EXISTS zklock" in dump
    assert "zk_job_markers" not in dump


def test_a_root_has_room_for_ten_thousand_jobs(a, zookeeper, root):
    assert a.value("SELECT zk_once('known', '1 microsecond')")
    for first in range(1, 10_000, 1111):
        batch = zookeeper.client.transaction()
        for number in range(first, first + 1111):
            batch.create(f"{root}/%zklock/jobs/{number}")
        batch.commit()

    with fails_with("53400", "zk_job_forget"):
        a.sql(ONCE)
    assert a.value("SELECT zk_once('known', '1 microsecond')")
    assert a.value("SELECT zk_job_forget('1')")
    assert a.value(ONCE)


def test_many_jobs_in_one_transaction_take_little_memory_and_leave_no_pile(a):
    client = a.connect()
    run = "SELECT count(*) FROM generate_series(1, 500) n WHERE zk_once(%s || n, '100 years')"
    memory = (
        "SELECT sum(used_bytes) FROM pg_backend_memory_contexts"
        " WHERE name IN ('TopTransactionContext', 'zklock answers')"
    )
    for prefix, runs in [("x", 500), ("x", 0), ("y", 500)]:
        client.sql("BEGIN")
        assert [client.value(run, prefix) for _ in range(2)] == [runs, runs]
        assert client.value(memory) < 500 * (1000 if runs else 300)
        client.sql("COMMIT")

    assert a.value("SELECT count(*) FROM zk_job_markers") == 500
    assert a.value("SELECT count(*) FROM zk_jobs WHERE state = 'done'") == 1000
