"""An instance of release 1.0 works beside one of this release, and is updated in place."""

import functools

import pytest

from harness import wait_until
from harness.process import run
from harness.stage import CHECKOUT
from support.checks import ONCE, fails_with, is_queued, members


@pytest.fixture
def old(release_1_0, cluster, zookeeper):
    cluster.settings["deadlock_timeout"] = "100ms"
    return cluster.instance("old", zookeeper, stage=release_1_0)


@pytest.fixture
def pairs(old, a):
    """Both orders of the two instances, once each answers the other."""
    answering = "SELECT count(*) FROM zk_instances WHERE answering"
    wait_until(lambda: old.value(answering) == a.value(answering) == 2)
    return [(old, a), (a, old)]


def version(instance):
    return instance.value("SELECT extversion FROM pg_extension WHERE extname = 'zklock'")


def definitions(instance):
    """Return all that the catalog says of the extension's functions and views."""
    functions = (
        "SELECT pg_get_functiondef(f), obj_description(f, 'pg_proc')"
        " FROM unnest(%s::regprocedure[]) f"
    )
    views = "SELECT pg_get_viewdef(v), obj_description(v, 'pg_class') FROM unnest(%s::regclass[]) v"
    return instance.sql(functions, members(instance, "function")) + instance.sql(
        views, members(instance, "view")
    )


def test_the_install_script_of_1_0_is_as_it_was_released(release_1_0):
    script = "sql/zklock--1.0.sql"
    released = run(["git", "show", f"{release_1_0.commit}:{script}"], CHECKOUT)
    assert (CHECKOUT / script).read_text() == released


def test_locks_exclude_and_show_both_ways(old, a, pairs, enqueue):
    assert version(old) == "1.0" != version(a)
    for here, there in pairs:
        name = f"from {here.name}"
        holder, other = here.connect(), there.connect()
        holder.lock(name)
        token = holder.token(name)
        assert not other.try_lock(name)
        waiter = enqueue(other, name, shared=True)

        rows = "SELECT instance, pid, granted FROM zk_locks WHERE name = %s"
        expected = [(here.name, holder.pid, True), (there.name, other.pid, False)]
        wait_until(lambda: old.sql(rows, name) == a.sql(rows, name) == expected)  # noqa: B023

        assert there.value("SELECT zk_terminate_holder(%s)", name) == 1
        assert "zk_terminate_holder" in str(holder.termination())
        assert waiter.granted()
        assert other.token(name) > token
        assert here.connect().try_lock(name, shared=True)


def test_jobs_run_once_and_are_taken_over_both_ways(pairs):
    for here, there in pairs:
        name = f"from {here.name}"
        runner = here.connect()
        assert runner.value(f"BEGIN; {ONCE}", name)
        standby = there.connect().start(ONCE, name)
        wait_until(lambda: there.is_waiting_for(name))  # noqa: B023

        runner.sql("ROLLBACK")

        assert standby.value()
        assert not runner.value(ONCE, name)
        rows = "SELECT state, instance, attempt FROM zk_jobs WHERE name = %s"
        assert here.sql(rows, name) == there.sql(rows, name) == [("done", there.name, 2)]


def test_a_deadlock_has_one_victim_on_either_side(pairs):
    for here, there in pairs:
        first, second = here.connect(), there.connect()
        first.sql("BEGIN; SELECT zk_xact_lock('x')")
        second.sql("BEGIN; SELECT zk_xact_lock('y')")
        survivor = first.start_lock("y", xact=True)
        wait_until(functools.partial(is_queued, here, first))

        with fails_with("40P01", f'"{here.name}"', f'"{there.name}"'):
            second.lock("x", xact=True)

        assert survivor.granted()
        first.sql("COMMIT")


def test_an_update_in_place_keeps_jobs_grants_and_views(cluster, old, a):
    old.sql(
        "CREATE ROLE app LOGIN; GRANT EXECUTE ON FUNCTION zk_terminate_holder TO app;"
        " REVOKE EXECUTE ON FUNCTION zk_lock_shared, zk_local_locks FROM PUBLIC;"
        " CREATE VIEW on_view AS SELECT * FROM zk_locks;"
        " CREATE VIEW on_function AS SELECT * FROM zk_locks();"
        " CREATE VIEW on_try AS SELECT zk_try_xact_lock('held')"
    )
    assert old.value(ONCE, "before")
    a.connect().lock("held")
    mine = "SELECT v::text FROM on_view v UNION ALL SELECT f::text FROM on_function f"
    wait_until(lambda: old.value("SELECT count(pid) FROM on_view") == 1)
    rows = old.sql(mine)

    def still_works(job):
        wait_until(lambda: old.sql(mine) == rows)
        assert not old.value("TABLE on_try")
        assert not old.value(ONCE, "before")
        assert old.value(ONCE, job)
        assert not a.value(ONCE, job)
        for view in members(old, "view"):
            old.sql(f"TABLE {view}")
        app = old.connect(user="app")
        assert app.value("SELECT zk_terminate_holder('nothing')") == 0
        for call in ("zk_lock_shared('x')", "zk_local_locks()"):
            with fails_with("42501"):
                app.sql(f"SELECT {call}")

    old.stop()
    old.bindir = cluster.stage.bindir
    old.start()
    assert version(old) == "1.0"
    still_works("with the new library")

    old.sql("ALTER EXTENSION zklock UPDATE")

    assert version(old) == version(a)
    still_works("after the update")
    assert definitions(old) == definitions(a)
    with fails_with("22004"):
        old.sql("SELECT zk_lock(NULL)")
