"""A runner that dies or is cut off never leaves a false word on its tick."""

import signal

import pytest

from harness import Direction, wait_until
from harness.replication import LOGICAL, subscribe
from support.checks import await_event, fails_with
from support.jobs import NO_ROOM_FOR_SETTLERS, RUN, Site

EACH_INSTANT = RUN.replace("100 years", "1 us")
CALL = "CALL zk_run('job', '100 years', 'INSERT INTO work VALUES (now())')"
STATE = "SELECT state FROM zk_jobs WHERE name = 'job'"


@pytest.fixture
def home(cluster, zookeeper):
    return Site(cluster, "a", zookeeper, "3s")


@pytest.fixture
def steady(cluster, zookeeper):
    return Site(cluster, "a", zookeeper)


@pytest.fixture
def other(cluster, zookeeper):
    return Site(cluster, "b", zookeeper)


def test_another_instance_takes_over_from_one_that_dies_mid_job(home, other):
    home.begin()
    home.instance.kill()

    wait_until(lambda: other.jobs() == [("failed", "a", 1)])
    assert other.observer.value(RUN)

    assert other.jobs() == [("done", "b", 2)]
    assert "vanished" in other.jobs("last_error")[0][0]
    home.start()
    assert home.work() == 0


def test_a_runner_that_is_cut_off_cannot_commit_beside_its_successor(home, other):
    runner = home.begin()
    home.proxy.cut()
    commit = runner.start("COMMIT")

    assert other.observer.value(RUN)
    home.proxy.heal()

    with fails_with("ZK001"):
        commit.rows()
    assert (home.work(), home.jobs()) == (0, [("done", "b", 2)])


@pytest.mark.parametrize("committed", [False, True], ids=["not committed", "committed"])
def test_death_in_mid_commit_is_in_doubt_until_the_instance_is_back(home, other, committed):
    stop = home.stop_after_commit_record if committed else home.stop_before_commit_record
    stop(home.begin())
    home.instance.kill()

    assert not other.observer.sql(RUN)
    assert "in doubt" in other.observer.notices[-1].message
    assert other.jobs() == [("in doubt", "a", 1)]

    home.start({"synchronous_standby_names": None})
    assert home.work() == committed
    assert bool(home.observer.sql(RUN)) != committed
    assert (home.work(), other.jobs()) == (1, [("done", "a", 1 if committed else 2)])


def test_later_ticks_run_and_the_doubt_stays_listed(steady, other):
    steady.instance.stop()
    steady.start(NO_ROOM_FOR_SETTLERS)
    runner = steady.begin(EACH_INSTANT)
    steady.stop_after_commit_record(runner)
    assert steady.jobs() == [("running", "a", 1)], "a commit in progress is not settled"
    steady.crash(runner)

    for _ in range(3):
        assert other.observer.value(EACH_INSTANT)
    assert other.jobs() == [("in doubt", "a", 1), ("done", "b", 1)]

    # Even another job, which would prune the marker, first settles the tick by it.
    steady.give_up_standby()
    assert steady.observer.value("SELECT zk_once('other', '1 day')")
    assert other.jobs() == [("done", "b", 1), ("done", "a", 1)]
    assert other.jobs("last_error") == [(None,), (None,)]


def test_a_record_keeps_the_seven_newest_doubts(steady, zookeeper):
    assert steady.observer.value(EACH_INSTANT)
    header, head, _ = zookeeper.client.get(steady.path)[0].decode().splitlines()
    far, widest = -(6 * 10**16), "f" * 16
    runs = [
        f"committing {far - n} {n + 1} {far} {far} {widest[:-1]}{n} {widest} {widest} {'x' * 63}"
        for n in range(8)
    ]
    zookeeper.client.set(steady.path, "\n".join([header, head + "e" * 239, *runs, ""]).encode())

    assert steady.observer.value(EACH_INSTANT)

    doubts = [("in doubt", attempt) for attempt in range(7, 0, -1)]
    assert steady.jobs("state, attempt") == [*doubts, ("done", 1)]


def test_a_missing_marker_counts_only_where_the_run_was(cluster, steady):
    standby = cluster.standby("copy", steady.instance, {"zklock.instance_name": "a"})
    standby.stop()
    steady.observer.sql("CREATE DATABASE elsewhere")
    runner = steady.begin()
    steady.stop_after_commit_record(runner)
    steady.crash(runner)

    elsewhere = steady.instance.connect("elsewhere")
    elsewhere.sql("CREATE EXTENSION zklock")
    wait_until(lambda: elsewhere.value(STATE) != "running")
    assert elsewhere.value(STATE) == "in doubt"
    steady.observer.sql("TRUNCATE zk_job_markers")
    assert steady.observer.value(STATE) == "in doubt"

    steady.instance.stop()
    standby.start()
    assert standby.value(STATE) == "in doubt"
    with fails_with("25006", "primary"):
        standby.sql("SELECT zk_once('job', '100 years')")
    assert standby.value("SELECT pg_promote()")
    assert standby.value(STATE) == "in doubt"


def test_a_standby_that_has_the_marker_settles_the_tick_only_once_promoted(cluster, steady):
    """Its own settings do not tell it which standbys the primary waits for."""
    standby = cluster.standby("standby", steady.instance, {"synchronous_standby_names": None})
    steady.stop_after_commit_record(steady.begin())
    wait_until(lambda: standby.value("SELECT count(*) FROM work"))
    assert standby.value(STATE) == "running"
    steady.instance.kill()
    assert standby.value(STATE) != "done"

    assert standby.value("SELECT pg_promote()")

    steady.await_stored("done")


def test_a_subscriber_that_has_the_marker_leaves_the_tick_to_its_publisher(cluster, zookeeper):
    cluster.settings.update(LOGICAL)
    site, subscriber = Site(cluster, "a", zookeeper), cluster.instance("b", zookeeper)
    subscribe(cluster, subscriber, site.instance, ["zk_job_markers"])
    runner = site.begin()
    commit = site.stop_after_commit_record(runner)
    runner.cancel()
    commit.rows()
    wait_until(lambda: subscriber.value("SELECT count(*) FROM zk_job_markers"))

    prune_markers(subscriber)
    assert subscriber.value(STATE) == "in doubt"

    site.give_up_standby()
    site.await_stored("done")


def test_a_commit_that_the_standby_confirms_is_done_at_once(steady):
    steady.instance.stop()
    steady.start(NO_ROOM_FOR_SETTLERS)
    _, link = steady.add_standby()
    runner = steady.instance.connect()

    for level in "on", "remote_write", "remote_apply", "local":
        runner.sql(f"SET synchronous_commit = {level}")
        if level == "local":
            link.cut()
        for statement in RUN, CALL:
            runner.sql(statement)
            assert steady.stored().startswith("done"), level
            assert runner.value("SELECT zk_job_forget('job')")

    link.heal()
    assert (steady.work(), runner.notices) == (8, [])


def cancel(site, runner):
    runner.cancel()


def terminate(site, runner):
    site.observer.sql("SELECT pg_terminate_backend(%s)", runner.pid)


def shut_down(site, runner):
    site.instance.stop("fast")
    site.start()


def commit_unconfirmed(site, link, cut_short, statement):
    """Leave a run whose wait for the standby was cut short."""
    link.refuse()
    runner = site.instance.connect()
    commit = runner.start(statement)
    await_event(site.observer, runner, "SyncRep")
    cut_short(site, runner)
    wait_until(commit.done)
    wait_until(lambda: site.observer.value(STATE) != "running")
    assert (site.work(), site.observer.value(STATE)) == (1, "in doubt")


def prune_markers(instance):
    """Run other jobs, each of which deletes the markers that have served."""
    client = instance.connect()
    client.sql("SET synchronous_commit = local")
    for n in range(3):
        assert client.value("SELECT zk_once(%s, '1 us')", f"other {n}")


@pytest.mark.parametrize(
    ("cut_short", "statement"),
    [(cancel, RUN), (terminate, CALL), (shut_down, CALL)],
    ids=["cancel", "terminate", "shutdown"],
)
def test_an_unconfirmed_commit_is_in_doubt_until_the_standby_has_it(steady, cut_short, statement):
    standby, link = steady.add_standby()
    commit_unconfirmed(steady, link, cut_short, statement)

    prune_markers(steady.instance)
    assert not steady.observer.sql(RUN)
    assert "in doubt" in steady.observer.notices[-1].message
    assert steady.observer.value(STATE) == standby.value(STATE) == "in doubt"

    link.heal()
    steady.await_stored("done")
    wait_until(lambda: standby.value("SELECT count(*) FROM work") == 1)


@pytest.mark.parametrize(
    ("cut_short", "statement"),
    [(cancel, CALL), (terminate, RUN), (shut_down, RUN)],
    ids=["cancel", "terminate", "shutdown"],
)
def test_a_commit_that_a_failover_loses_is_never_done(steady, cut_short, statement):
    standby, link = steady.add_standby({"synchronous_standby_names": None})
    commit_unconfirmed(steady, link, cut_short, statement)
    steady.instance.stop()

    assert standby.value("SELECT pg_promote()")
    prune_markers(standby)
    assert not standby.sql(RUN)
    assert (standby.value("SELECT count(*) FROM work"), standby.value(STATE)) == (0, "in doubt")

    steady.start()
    assert steady.observer.value(STATE) == "in doubt"
    prune_markers(steady.instance)
    assert steady.observer.value(STATE) == standby.value(STATE) == "in doubt"


def test_done_work_survives_a_crash_with_synchronous_commit_off(steady, other):
    steady.instance.restart({"synchronous_commit": "off"})
    runner = steady.begin()
    steady.instance.process("walwriter").send(signal.SIGSTOP)
    runner.sql("COMMIT")
    assert other.jobs() == [("done", "a", 1)]

    steady.instance.kill()
    steady.start()

    assert steady.work() == 1


def test_a_lost_reply_to_committing_is_recognised(steady):
    commit = steady.stop_before_commit_record(steady.begin())
    steady.reconnect()
    commit.rows()
    assert (steady.work(), steady.jobs()) == (1, [("done", "a", 1)])


def test_a_commit_that_cannot_be_recorded_warns_and_is_settled_later(cluster, zookeeper):
    site = Site(cluster, "a", zookeeper, "30s")
    _, link = site.add_standby({"shared_preload_libraries": None})
    link.cut()
    runner = site.begin()
    commit = site.stop_after_commit_record(runner)
    site.proxy.cut(Direction.REQUESTS)
    link.heal()

    commit.rows()
    assert any("end of a run" in notice.message for notice in runner.notices)
    site.reconnect()

    site.await_stored("done")
    assert not runner.sql(RUN)
    assert (site.work(), site.jobs()) == (1, [("done", "a", 1)])


def test_that_warning_reaches_a_client_whose_encoding_lacks_the_name(cluster, zookeeper):
    site = Site(cluster, "a", zookeeper, "30s")
    runner = site.begin(r"SET client_encoding = LATIN1; SELECT zk_once(U&'\65E5', '100 years')")
    commit = site.stop_after_commit_record(runner)
    site.proxy.cut(Direction.REQUESTS)
    runner.cancel()

    commit.rows()
    assert any(r'job "\xe6\x97\xa5"' in notice.message for notice in runner.notices)
    site.reconnect()


def test_another_holder_of_the_name_does_not_pass_for_a_dead_runner(steady, other, zookeeper):
    runner = steady.begin("SELECT zk_once('job', '100 years', timeout => 0)")
    assert steady.jobs() == other.jobs() == [("running", "a", 1)]
    unfinished = zookeeper.client.get(steady.path)[0]
    runner.sql("ROLLBACK")
    zookeeper.client.set(steady.path, unfinished)

    steady.instance.connect().sql("BEGIN; SELECT zk_xact_lock('job')")

    assert steady.jobs() == other.jobs() == [("failed", "a", 1)]
