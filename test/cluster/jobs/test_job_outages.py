"""An outage delays a tick, and what it leaves in doubt is settled with nobody asking."""

import re

import pytest

from harness import wait_until
from support.checks import fails_with
from support.jobs import NO_ROOM_FOR_SETTLERS, Site

IMPATIENT = {"zklock.connect_timeout": "100ms"}

# Each takes a job's name, its tick's length and any further arguments.
RUN = "CALL zk_run('{0}', '{1}', $$INSERT INTO work VALUES ('{0}')$${2})"
ONCE = "INSERT INTO work SELECT '{0}' WHERE zk_once('{0}', '{1}'{2})"
TRY_ONCE = "INSERT INTO work SELECT '{0}' WHERE zk_try_once('{0}', '{1}'{2})"
CALLS = {"run": RUN, "once": ONCE, "try_once": TRY_ONCE}
WORK = "CREATE TABLE work (job text)"


def start_waiting(client, statement):
    """Return the call once it has outlasted zklock.connect_timeout."""
    client.notices.clear()
    call = client.start(statement)
    wait_until(lambda: call.done() or client.notices, what="the end of zklock.connect_timeout")
    assert not call.done(), call.rows()
    assert ["goes on waiting" in notice.message for notice in client.notices] == [True]
    return call


def test_a_tick_that_fires_while_zookeeper_is_down_runs_once_when_it_is_back(cluster):
    zookeeper = cluster.ensemble()
    instances = a, b = [cluster.instance(name, zookeeper, IMPATIENT) for name in "ab"]
    for instance in instances:
        instance.sql(WORK)
    wait_until(a.connections)
    zookeeper.stop()
    # One instance loses its connection, and the other never has one.
    b.restart()

    calls = [
        start_waiting(instance.connect(), call.format(name, "100 years", ""))
        for instance in instances
        for name, call in CALLS.items()
    ]
    zookeeper.start()

    for call in calls:
        call.rows()
    assert sorted(a.sql("TABLE work") + b.sql("TABLE work")) == [(name,) for name in sorted(CALLS)]
    assert a.sql("SELECT state, attempt FROM zk_jobs") == [("done", 1)] * len(CALLS)


def test_a_timeout_the_end_of_the_tick_or_a_cancel_ends_the_wait(cluster, proxy):
    a = cluster.instance("a", proxy, IMPATIENT)
    a.sql(WORK)
    client = a.connect()
    proxy.refuse()

    def gives_up_at(statement):
        with fails_with("08001"):
            client.sql(statement)
        return a.value("SELECT clock_timestamp()")

    for name, call in CALLS.items():
        end = a.value("SELECT now() + '500 ms'")
        assert gives_up_at(call.format(name, "1 day", f", origin => '{end}'")) >= end
        if call != TRY_ONCE:
            end = a.value("SELECT now() + '300 ms'")
            assert gives_up_at(call.format(name, "100 years", ", timeout => '300ms'")) >= end

        waiting = start_waiting(client, call.format(name, "100 years", ""))
        client.cancel()
        with fails_with("57014"):
            waiting.rows()

    # No later call inherits the patience, and no attempt was used.
    gives_up_at("SELECT zk_lock('other')")
    client.sql("SET zklock.connect_timeout = '30s'")
    proxy.heal()
    for name, call in CALLS.items():
        client.sql(call.format(name, "100 years", ", attempts => 1"))
    assert a.value("SELECT count(*) FROM work") == len(CALLS)


def crash(site):
    site.instance.kill()


def shut_down(site):
    site.proxy.refuse()
    site.instance.stop()


def cut_off(site):
    site.proxy.cut()


def has_no_settler(instance):
    return not any("settler" in process.title for process in instance.processes())


def complaints(instance):
    return re.findall(r"(?:WARNING|ERROR|FATAL): .*|.*settler.*", instance.log())


@pytest.mark.parametrize("harm", [crash, shut_down, cut_off])
def test_an_instance_that_is_back_settles_its_doubts_by_itself(cluster, zookeeper, root, harm):
    site = Site(cluster, "a", zookeeper, "3s" if harm is cut_off else "10s")
    site.observer.sql("CREATE DATABASE second")
    site.instance.connect("second").sql("CREATE EXTENSION zklock")
    site.observer.sql("CREATE ROLE plain LOGIN SUPERUSER; CREATE ROLE tenant LOGIN SUPERUSER")
    site.observer.sql(f"ALTER ROLE tenant SET zklock.root = '{root}-tenant'")
    # A settler has this role's settings, and must not take its root for the server's.
    site.observer.sql(f"ALTER ROLE postgres SET zklock.root = '{root}-admin'")
    places = [
        ("postgres", "plain", root),
        ("second", "plain", root),
        ("postgres", "tenant", f"{root}-tenant"),
    ]

    # The failures come first, so that the roots have to be found with no marker to name them.
    for outcome in "failed", "done":
        site.instance.reload({"synchronous_standby_names": "nobody"})
        # Commits wait for a standby only once the checkpointer has read the setting.
        site.observer.sql("CHECKPOINT")
        runners = {}
        for database, role, its_root in places:
            name = f"{outcome}_in_{database}"
            runner = site.instance.connect(database, role)
            assert runner.value("BEGIN; SELECT zk_once(%s, '100 years')", name)
            runners[f"{its_root}/%zklock/jobs/{name}"] = runner
        if outcome == "done":
            commits = [site.stop_after_commit_record(runner) for runner in runners.values()]
        else:
            site.proxy.hold_replies()
            commits = [runner.start("COMMIT") for runner in runners.values()]
        for path in runners:
            site.await_stored("committing", path=path)

        harm(site)
        for commit in commits:
            wait_until(commit.done)
        assert all(site.stored(path).startswith("committing") for path in runners)
        if site.instance.running:
            site.give_up_standby()
            site.reconnect()
        else:
            site.start({"synchronous_standby_names": None})

        for path in runners:
            site.await_stored(outcome, path=path)
        wait_until(lambda: has_no_settler(site.instance), what="the settlers' exit")


def restart_with_a_tick_in_doubt(site, runner):
    runner.sql("CREATE EXTENSION zklock")
    assert runner.value("BEGIN; SELECT zk_once('job', '100 years')")
    site.stop_after_commit_record(runner)
    site.instance.kill()
    site.start({"synchronous_standby_names": None})


def test_a_settler_logs_nothing_and_passes_over_databases_that_are_not_for_it(cluster, zookeeper):
    site = Site(cluster, "a", zookeeper)
    site.observer.sql("CREATE DATABASE bare")
    site.observer.sql("CREATE DATABASE closed ALLOW_CONNECTIONS false")
    site.observer.sql("CREATE DATABASE last")
    site.observer.sql("ALTER DATABASE last SET default_transaction_read_only = on")
    runner = site.instance.connect("last")
    runner.sql("SET default_transaction_read_only = off")

    restart_with_a_tick_in_doubt(site, runner)

    site.await_stored("done")
    wait_until(lambda: has_no_settler(site.instance), what="the settlers' exit")
    assert complaints(site.instance) == []


def test_the_settings_of_one_database_hold_up_no_other_ones_settler(cluster, zookeeper):
    site = Site(cluster, "a", zookeeper)
    site.instance.kill()
    site.start({"max_prepared_transactions": 1})
    for database in ("first", "last"):
        site.observer.sql(f"CREATE DATABASE {database}")
    site.instance.connect("first").sql(
        "BEGIN ISOLATION LEVEL SERIALIZABLE; CREATE TABLE t (); PREPARE TRANSACTION 'unfinished'"
    )
    for setting in ("isolation = serializable", "read_only = on", "deferrable = on"):
        site.observer.sql(f"ALTER DATABASE first SET default_transaction_{setting}")
    runner = site.instance.connect("last")

    restart_with_a_tick_in_doubt(site, runner)

    site.await_stored("done")


@pytest.mark.parametrize("free", [0, 1])
def test_without_room_for_settlers_a_reader_settles_the_tick(cluster, zookeeper, free):
    site = Site(cluster, "a", zookeeper)
    site.stop_after_commit_record(site.begin())
    site.instance.kill()
    room = {"max_worker_processes": NO_ROOM_FOR_SETTLERS["max_worker_processes"] + free}
    site.start({**NO_ROOM_FOR_SETTLERS, **room, "synchronous_standby_names": None})
    worker = site.instance.worker()

    # A second's worth of locks spans the worker's first three tries.
    assert site.observer.value(
        "SELECT bool_and(zk_try_xact_lock('x' || n) AND pg_sleep(0.1) IS NOT NULL)"
        " FROM generate_series(1, 10) n"
    )

    assert site.stored().startswith("committing")
    assert site.jobs() == [("done", "a", 1)]
    assert worker.alive
    assert complaints(site.instance) == []
