"""Runs the recipes that keep a snapshot from doing harm, each beside a way that does the harm."""

import contextlib
import re
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness.replication import PGLOGICAL, subscribe_pglogical
from support.checks import LOG_WAITS_SOON, ONCE, await_long_wait, fails_with
from support.manual import examples
from support.marks import needs_pglogical

TASKS = "CREATE TABLE tasks AS SELECT generate_series(1, 40) id, false done"


@pytest.fixture(autouse=True)
def _log_waits_soon(cluster):
    cluster.settings |= LOG_WAITS_SOON


def recipe(heading):
    """Return the statements of each block, to be sent one by one."""
    return [re.findall(r"(?s)(\S.*?);", block) for block in examples("recipes", heading)]


def send(client, statements):
    for statement in statements:
        client.sql(statement)


def in_do_block(statement):
    return f"DO $$BEGIN {statement.replace('SELECT', 'PERFORM')}; END$$"


def has_snapshot(instance, pid):
    query = "SELECT backend_xmin IS NOT NULL FROM pg_stat_activity WHERE pid = %s"
    return instance.value(query, pid)


def vacuum_removes_dead_rows(instance):
    instance.sql("DROP TABLE IF EXISTS litter; CREATE TABLE litter AS SELECT 1")
    send(instance, ["DELETE FROM litter", "VACUUM litter"])
    return instance.value("SELECT pg_relation_size('litter')") == 0


def test_the_next_holder_reads_what_the_last_one_wrote(a):
    read_committed, repeatable_read = recipe("Reading what the last holder wrote")
    begin, lock, update, commit = read_committed
    a.sql("CREATE TABLE counter AS SELECT 0 AS value")

    def count_behind_a_holder(statements):
        """Return the counter after two increments, of which the statements make the second."""
        a.sql("UPDATE counter SET value = 0")
        holder, waiter = a.connect(), a.connect()
        send(holder, [begin, lock, update])
        with contextlib.closing(waiter), ThreadPoolExecutor() as threads:
            second = threads.submit(send, waiter, statements)
            await_long_wait(a, waiter.pid)
            holder.sql(commit)
            second.result()
            assert a.value("SELECT zk_try_xact_lock('counter')")
        return a.value("SELECT value FROM counter")

    assert count_behind_a_holder(read_committed) == 2
    assert count_behind_a_holder(repeatable_read) == 2
    serializable = [each.replace("REPEATABLE READ", "SERIALIZABLE") for each in repeatable_read]
    assert count_behind_a_holder(serializable) == 2

    assert count_behind_a_holder([f"{update} WHERE ({lock}) IS NOT NULL"]) == 1
    too_late = ["BEGIN ISOLATION LEVEL REPEATABLE READ", lock]
    stale = "CREATE TABLE seen AS TABLE counter"
    count_behind_a_holder([*too_late, stale, commit])
    assert a.value("TABLE seen") == 0
    with fails_with("40001"):
        count_behind_a_holder([*too_late, update, commit])


def test_a_concurrent_index_build_passes_waiting_migrators(a, b):
    ((lock, build, unlock),) = recipe("A migration that builds an index concurrently")
    is_valid = "SELECT indisvalid FROM pg_index WHERE indexrelid = 'orders_note'::regclass"
    for instance in (a, b):
        instance.sql("CREATE TABLE orders (note text)")
    first = a.connect()
    first.sql(lock)
    waiting = []
    for instance in (a, b):
        migrator = instance.connect()
        waiting.append((migrator, migrator.start(lock)))
        await_long_wait(instance, migrator.pid)

    send(first, [build, unlock])
    for migrator, call in waiting:
        assert call.granted()
        send(migrator, [build, unlock])

    assert a.value(is_valid)
    assert b.value(is_valid)

    send(first, ["DROP INDEX orders_note", lock])
    migrator = a.connect()
    with_snapshot = migrator.start(in_do_block(lock))
    await_long_wait(a, migrator.pid)
    first.sql(build)
    with fails_with("40P01"):
        with_snapshot.rows()
    assert a.value(is_valid)


def test_waiting_candidates_do_not_stop_vacuum(a, b):
    ((campaign, _),) = recipe("Leader election")
    with_parameter = campaign.replace("'leader'", "$1").encode()
    a.connect().sql(campaign)

    with contextlib.ExitStack() as drivers:
        simple, extended, prepared = (
            drivers.enter_context(contextlib.closing(psycopg.connect(b.conninfo()))).pgconn
            for _ in range(3)
        )
        simple.send_query(campaign.encode())
        extended.send_query_params(with_parameter, [b"leader"])
        prepared.exec_(b"SET plan_cache_mode = force_generic_plan")
        prepared.prepare(b"campaign", with_parameter)
        prepared.send_query_prepared(b"campaign", [b"leader"])
        for candidate in (simple, extended, prepared):
            await_long_wait(b, candidate.backend_pid)
            assert not has_snapshot(b, candidate.backend_pid)
        assert vacuum_removes_dead_rows(b)

    for statement in (
        in_do_block(campaign),
        f"BEGIN ISOLATION LEVEL REPEATABLE READ; {campaign}",
        f"{campaign} FROM pg_database",
    ):
        candidate = b.connect()
        call = candidate.start(statement)
        await_long_wait(b, candidate.pid)
        assert has_snapshot(b, candidate.pid), statement
        assert not vacuum_removes_dead_rows(b), statement
        candidate.cancel()
        with fails_with("57014"):
            call.rows()
        candidate.sql("ROLLBACK")


def test_a_job_that_waited_without_a_snapshot_runs_and_prunes(a):
    runner, waiter = a.connect(), a.connect()
    assert runner.value(f"BEGIN; {ONCE}", "job")
    call = waiter.start(ONCE, "job")
    await_long_wait(a, waiter.pid)
    assert not has_snapshot(a, waiter.pid)
    for name in ("second", "third"):
        assert a.value(ONCE, name)
    before = a.sql("TABLE zk_job_markers")
    a.sql("VACUUM zk_job_markers")

    runner.sql("ROLLBACK")

    assert call.value()
    assert a.sql("SELECT state, attempt FROM zk_jobs WHERE name = 'job'") == [("done", 2)]
    (marker,) = a.sql("TABLE zk_job_markers")
    assert before
    assert marker not in before
    assert not a.value(ONCE, "job")


def test_a_worker_locks_only_the_task_that_it_gets(a):
    (begin, pick), _ = recipe("A work queue")
    locked = "SELECT name FROM zk_local_locks ORDER BY name"
    a.sql(TASKS)
    workers = [a.connect(), a.connect()]

    assert [worker.value(f"{begin}; {pick}") for worker in workers] == [1, 2]
    assert a.sql(locked) == [("task-1",), ("task-2",)]

    assert a.connect().value(f"{begin}; {pick.replace(' OFFSET 0', '')}") == 3
    assert len(a.sql(locked)) == 40


@needs_pglogical
def test_workers_on_two_instances_do_each_task_once(cluster, zookeeper):
    (begin, pick), (claim, commit) = recipe("A work queue")
    a, b = (cluster.instance(name, zookeeper, PGLOGICAL) for name in "ab")
    for instance in (a, b):
        instance.sql(f"{TASKS}; ALTER TABLE tasks ADD PRIMARY KEY (id)")
    to_b = subscribe_pglogical(cluster, b, a, ["tasks"])
    subscribe_pglogical(cluster, a, b, ["tasks"])

    def finish(worker, task):
        claimed = worker.sql(claim.replace(":id", str(task)))
        worker.sql(commit)
        return [task for (task,) in claimed]

    def work(worker):
        done = []
        while picked := worker.sql(f"{begin}; {pick}"):
            done += finish(worker, picked[0][0])
        worker.sql(commit)
        return done

    # A worker whose instance lags picks a finished task, and only the claim tells it so.
    early, late = a.connect(), b.connect()
    to_b.hold_replies()
    assert finish(early, early.value(f"{begin}; {pick}")) == [1]
    picking = late.start(f"{begin}; {pick}")
    await_long_wait(b, late.pid)
    to_b.heal()
    assert picking.value() == 1
    assert finish(late, 1) == []

    with ThreadPoolExecutor(4) as threads:
        shares = list(threads.map(work, [early, a.connect(), late, b.connect()]))

    assert sorted(task for share in shares for task in share) == list(range(2, 41))
