"""What a DBA does to a database: dump and restore, promote a standby, drop the extension."""

import pytest

from harness import wait_until
from harness.process import run
from support.checks import ONCE, fails_with, members


@pytest.mark.parametrize("preload", ["zklock", ""])
def test_a_dump_restores(cluster, zookeeper, a, preload):
    assert a.value(ONCE, "before")
    a.sql("CREATE SCHEMA locks; ALTER EXTENSION zklock SET SCHEMA locks")
    a.sql("CREATE VIEW mine AS SELECT locks.zk_try_lock('job')")
    a.sql("CREATE ROLE guest LOGIN; REVOKE ALL ON FUNCTION locks.zk_lock(text) FROM PUBLIC")
    holder = a.connect()
    assert holder.value("TABLE mine")
    b = cluster.instance("b", zookeeper, {"shared_preload_libraries": preload})
    b.sql("DROP EXTENSION IF EXISTS zklock; CREATE ROLE guest LOGIN")

    run([a.bindir / "pg_dump", "--format=custom", "--file=dump", a.conninfo()], cluster.directory)
    restore = [b.bindir / "pg_restore", "--exit-on-error", f"--dbname={b.conninfo()}", "dump"]
    run(restore, cluster.directory)
    b.restart({"shared_preload_libraries": "zklock", **cluster.settings})

    assert members(b, "function", "view", "table") == members(a, "function", "view", "table")
    assert not b.value("SELECT has_function_privilege('guest', 'locks.zk_lock(text)', 'EXECUTE')")
    assert not b.value("TABLE mine")
    holder.sql("SELECT locks.zk_unlock('job')")
    assert b.value("TABLE mine")
    b.sql("SET search_path = locks")
    assert not b.value(ONCE, "before")
    assert b.value(ONCE, "after")


def test_a_promoted_standby_keeps_its_locks_and_gets_none_of_its_primarys(cluster, a, b, enqueue):
    assert a.value(ONCE, "before")
    standby = cluster.standby("standby", a)
    on_primary, on_standby, other = a.connect(), standby.connect(), b.connect()
    on_primary.lock("primary's")
    on_standby.lock("standby's")
    token = on_standby.token("standby's")
    waiter = enqueue(standby.connect(), "primary's")

    assert standby.value("SELECT pg_promote()")

    assert not on_standby.value(ONCE, "before")
    assert on_standby.value(ONCE, "after")
    assert on_standby.token("standby's") == token
    assert not other.try_lock("standby's")
    assert not waiter.done()
    a.stop()
    assert waiter.granted()
    assert on_standby.unlock("standby's")
    assert other.try_lock("standby's")


@pytest.mark.parametrize("ending", ["unlock", "discard", "disconnect"])
def test_a_session_lock_outlasts_drop_extension(a, b, queue, ending):
    holder, other = a.connect(), b.connect()
    holder.lock("job")

    a.sql("DROP EXTENSION zklock")

    with fails_with("42883"):
        holder.unlock("job")
    assert not other.try_lock("job")
    if ending == "unlock":
        a.sql("CREATE EXTENSION zklock")
        assert holder.unlock("job")
    elif ending == "discard":
        holder.sql("DISCARD ALL")
    else:
        holder.close()
    wait_until(lambda: not queue("job"))
    assert other.try_lock("job")


def test_a_transaction_lock_and_a_wait_outlast_drop_extension(a, b, enqueue):
    holder, other = a.connect(), b.connect()
    holder.sql("BEGIN")
    holder.lock("job", xact=True)
    waiter = enqueue(a.connect(), "job", xact=True, shared=True)

    holder.sql("DROP EXTENSION zklock")

    assert not other.try_lock("job")
    holder.sql("COMMIT")
    assert waiter.granted()
    assert other.try_lock("job")


def test_drop_extension_waits_for_a_running_job_and_forgets_no_tick(a):
    runner = a.connect()
    runner.sql("BEGIN")
    assert runner.value(ONCE, "job")
    dropper = a.connect()
    drop = dropper.start("DROP EXTENSION zklock")
    wait_until(lambda: a.value("SELECT pg_blocking_pids(%s)", dropper.pid) == [runner.pid])

    runner.sql("COMMIT")
    drop.rows()

    a.sql("CREATE EXTENSION zklock")
    assert not a.value(ONCE, "job")
    assert a.value(ONCE, "another job")
