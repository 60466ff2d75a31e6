"""A job keeps its owner and its last runs, through changes of schedule and beside release 1.0."""

from datetime import timedelta

from harness import wait_until
from support.checks import ONCE, fails_with
from support.jobs import AT_GATE, RUN_COMMAND

OWNER = "SELECT owner FROM zk_jobs WHERE name = %s"

# No two calls fall into one tick.
EVERY_TIME = "SELECT zk_once(%s, '1 microsecond')"


def start_run(instance, name):
    """Returns a call that runs the job until its instance gives up advisory lock 1."""
    instance.sql("SELECT pg_advisory_lock(1)")
    call = instance.connect().start(RUN_COMMAND, name, "SELECT pg_advisory_xact_lock(1)")
    wait_until(lambda: instance.value(AT_GATE))
    return call


def test_another_role_is_refused_at_once_until_it_is_made_the_owner(a, b):
    b.sql("CREATE ROLE app LOGIN")
    app = b.connect(user="app")
    calls = [ONCE, "SELECT zk_try_once(%s, '100 years')", "CALL zk_run(%s, '100 years', 'SELECT')"]

    def check_refused(client, owner):
        for call in calls:
            with fails_with("42501", f'belongs to role "{owner}"', "zk_job_alter"):
                client.sql(call, "job")

    running = start_run(a, "job")
    check_refused(app, "postgres")
    a.sql("SELECT pg_advisory_unlock(1)")
    running.rows()
    check_refused(app, "postgres")
    assert not b.value(ONCE, "job")

    take_over = "SELECT zk_job_alter('job', owner => 'app')"
    with fails_with("42501", "permission denied"):
        app.sql(take_over)
    b.sql("GRANT EXECUTE ON FUNCTION zk_job_alter TO app")
    app.sql(take_over)

    assert a.value(OWNER, "job") == "app"
    assert not app.value(ONCE, "job")
    check_refused(a, "app")


def test_release_1_0_shares_jobs_that_have_an_owner_and_a_history(
    release_1_0, cluster, zookeeper, a
):
    old = cluster.instance("old", zookeeper, stage=release_1_0)
    a.sql("CREATE ROLE app LOGIN")
    app = a.connect(user="app")
    assert old.value(ONCE, "adopted")
    assert a.value(OWNER, "adopted") is None
    app.sql(RUN_COMMAND, "adopted", "SELECT 1 / 0")
    assert a.value(OWNER, "adopted") == "app"
    with fails_with("42501"):
        a.sql(ONCE, "adopted")
    assert not old.value(ONCE, "adopted")

    running = start_run(a, "job")
    assert old.sql("SELECT state, instance FROM zk_jobs WHERE name = 'job'") == [("running", "a")]
    waiter = old.connect().start(ONCE, "job")
    wait_until(lambda: old.is_waiting_for("job"))
    a.sql("SELECT pg_advisory_unlock(1)")
    running.rows()
    assert waiter.value() is False

    assert old.value("SELECT zk_job_forget('job')")
    assert a.sql("SELECT FROM zk_job_history WHERE name = 'job'") == []
    assert app.value(ONCE, "job")
    assert a.value(OWNER, "job") == "app"
    assert a.sql("SELECT state FROM zk_job_history WHERE name = 'job'") == [("done",)]
    assert old.sql("SELECT name FROM zk_jobs ORDER BY 1") == [("adopted",), ("job",)]


def test_a_run_costs_no_more_writes_than_in_release_1_0(release_1_0, cluster, zookeeper):
    (server,) = zookeeper.servers
    cluster.settings["zklock.linger"] = 0
    old = cluster.instance("old", zookeeper, stage=release_1_0)
    new = cluster.instance("new", zookeeper)

    def writes(instance, statement):
        """The lower quartile, since leases and other sessions write now and then."""
        counts = []
        for _ in range(12):
            before = server.zxid
            instance.sql(statement, instance.name)
            counts.append(server.zxid - before)
        return sorted(counts)[3]

    limit = writes(old, EVERY_TIME)
    assert 0 < writes(new, EVERY_TIME) <= limit
    assert 0 < writes(new, "CALL zk_run(%s, '1 microsecond', 'DO ''BEGIN COMMIT; END''')") <= limit


def test_a_change_of_schedule_repeats_no_period_and_stops_old_lines(a, b):
    once = "SELECT zk_once('job', %s, %s)"
    alter = "SELECT zk_job_alter('job', %s, %s)"
    origin = a.value("SELECT now() - interval '1 hour'")
    former = ("1 day", origin)
    assert a.value(once, *former)
    history = a.sql("TABLE zk_job_history")

    for schedule in (("7 hours", origin), ("1 month", origin), ("1 month", origin - timedelta(9))):
        a.sql(
            alter, *(new if new != old else None for new, old in zip(schedule, former, strict=True))
        )
        assert not b.value(once, *schedule)
        with fails_with("22023", "different schedule", "zk_job_alter"):
            b.sql(once, *former)
        former = schedule
    assert b.sql("TABLE zk_job_history") == history

    jobs = b.sql("TABLE zk_jobs")
    a.sql(alter, None, None)
    for sqlstate, arguments in (
        ("22004", "NULL"),
        ("42704", "'unknown'"),
        ("42704", "'job', '1 day', owner => 'unknown'"),
        ("22023", "'job', '0'"),
        ("22023", "'job', origin => 'infinity'"),
    ):
        with fails_with(sqlstate):
            a.sql(f"SELECT zk_job_alter({arguments})")
    assert b.sql("TABLE zk_jobs") == jobs
    assert b.sql("TABLE zk_locks") == []


def test_a_change_of_schedule_waits_for_the_run_and_frees_a_blocked_job(a, b):
    running = start_run(a, "job")
    alter = b.connect().start("SELECT zk_job_alter('job', every => '1 microsecond')")
    wait_until(lambda: b.is_waiting_for("job"))
    a.sql("SELECT pg_advisory_unlock(1)")
    running.rows()
    alter.rows()

    assert b.value(EVERY_TIME, "job")
    runs = a.sql("SELECT instance, state FROM zk_job_history ORDER BY started")
    assert runs == [("a", "done"), ("b", "done")]


def test_the_history_has_the_last_20_runs_even_with_the_longest_texts(cluster, zookeeper):
    instances = [cluster.instance(letter * 63, zookeeper) for letter in "ab"]
    name = "/%\N{GRINNING FACE}\N{LATIN SMALL LETTER E WITH ACUTE}" * 125
    assert len(name.encode()) == 1000
    run = "CALL zk_run(%s, '100 years', %s, attempts => 99)"
    for attempt in range(1, 25):
        with fails_with("P0001"):
            command = f"DO $$ BEGIN RAISE '{attempt} %', repeat('\N{EURO SIGN}', 9000); END $$"
            instances[attempt % 2].sql(run, name, command)
    instances[1].sql(run, name, "SELECT")

    history = "SELECT name, attempt, instance, state, error FROM zk_job_history ORDER BY started"
    runs = instances[0].sql(history)
    assert runs == instances[1].sql(history)
    assert [row[:3] for row in runs] == [(name, n, instances[n % 2].name) for n in range(6, 26)]
    assert runs.pop()[3:] == ("done", None)
    for _, attempt, _, state, error in runs:
        assert (state, error.rstrip("\N{EURO SIGN}")) == ("failed", f"P0001: {attempt} ")
        assert 200 < len(error.encode()) < 240

    instances[0].sql("CREATE ROLE app LOGIN")
    visible = "SELECT count(*), count(error), bool_and(started <= finished) FROM zk_job_history"
    assert instances[0].connect(user="app").sql(visible) == [(20, 0, True)]
    assert instances[0].value("SELECT zk_job_forget(%s)", name)
    assert instances[1].sql(history) == []


def test_last_missed_keeps_a_tick_that_went_by_without_a_run(a):
    missed = "SELECT last_missed FROM zk_jobs WHERE name = %s"
    assert a.value(EVERY_TIME, "skipped")
    assert a.value(missed, "skipped") is None
    assert a.value(EVERY_TIME, "skipped")
    assert a.value("SELECT tick - last_missed FROM zk_jobs") == timedelta(microseconds=1)

    # The first tick of both jobs ends soon, and the second lasts.
    boundary = a.value("SELECT now() + interval '2 seconds'")
    run = "CALL zk_run(%s, '1 day', %s, origin => %s)"
    a.sql(run, "done", "SELECT", boundary)
    with fails_with("22012"):
        a.sql(run, "failed", "SELECT 1 / 0", boundary)
    a.sql("SELECT pg_sleep_until(%s)", boundary)
    for name in ("done", "failed"):
        a.sql(run, name, "SELECT", boundary)

    assert a.value(missed, "done") is None
    assert a.value(missed, "failed") == boundary - timedelta(days=1)
    assert a.value("SELECT count(*) FROM zk_job_history WHERE name = 'done'") == 2
