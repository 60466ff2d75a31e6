"""The SQL of docs/jobs.md, as written, under pg_cron, with clocks that are wound to the hour."""

import contextlib
import gzip
from datetime import timedelta

import pytest

from harness import wait_until
from support.clocks import Cron, StageWithNewCron
from support.manual import examples

(NIGHTLY,) = examples("jobs", "Scheduled jobs")

# Berlin's clocks go forward on 25 March and back on 28 October. The hour is UTC's.
THREE_IN_BERLIN = [("03-24", 2), ("03-25", 1), ("10-27", 1), ("10-28", 2)]


@pytest.fixture(scope="module")
def new_cron():
    with contextlib.closing(StageWithNewCron()) as stage:
        yield stage


def fire(crons, utc):
    """Wind the clocks together, and return the status of each instance's run."""
    for cron in crons:
        cron.set(utc)
    return [cron.await_run() for cron in crons]


def runs(crons, pattern="%m-%d %H:%M"):
    return sorted(f"{at:{pattern}}" for cron in crons for at in cron.rollups())


@pytest.mark.parametrize("workers", [False, True], ids=["libpq", "background workers"])
def test_any_command_runs_once_a_tick_on_three_instances(cluster, zookeeper, workers):
    crons = [Cron(cluster, name, zookeeper, workers=workers) for name in "abc"]
    instances = [cron.instance for cron in crons]
    procedure, purge = examples("recipes", "A job that commits as it goes")
    calls = [*examples("jobs", "Commands")[0].splitlines(), purge]
    for cron in crons:
        cron.instance.sql("CREATE TABLE events AS SELECT generate_series(1, 2500) id, true expired")
        cron.instance.sql(f"CREATE INDEX by_time ON rollups (at); {procedure}")
        for day, call in enumerate(calls, 1):
            cron.instance.sql("SELECT cron.schedule(%s, %s)", f"0 12 {day} 3 *", call)
        cron.schedule(NIGHTLY)

    check_three_nights(crons)

    def each(query):
        return [instance.value(query) for instance in instances]

    def fire_on(day):
        assert fire(crons, f"2040-03-0{day} 12:00") == ["succeeded"] * 3

    fire_on(1)
    vacuums = "SELECT vacuum_count FROM pg_stat_user_tables WHERE relname = 'rollups'"
    wait_until(lambda: any(each(vacuums)))
    index = "SELECT 'by_time'::regclass::oid"
    before = each(index)
    fire_on(2)
    assert sum(old != new for old, new in zip(before, each(index), strict=True)) == 1
    fire_on(3)
    (exporter,) = (cron for cron in crons if (cron.instance.data / "rollups.gz").exists())
    exported = gzip.decompress((exporter.instance.data / "rollups.gz").read_bytes())
    assert len(exported.splitlines()) == len(exporter.rollups())
    fire_on(4)
    assert sorted(each("SELECT count(*) FROM events")) == [0, 2500, 2500]
    assert sorted(each(vacuums)) == [0, 0, 1]
    others = "SELECT state, attempt FROM zk_job_history WHERE name <> 'nightly_job'"
    assert instances[0].sql(others) == [("done", 1)] * len(calls)


def check_three_nights(crons):
    first = crons[0].instance
    assert fire(crons, "2040-02-01 02:59:59.5") == ["succeeded"] * 3
    # Clocks so far apart that each is finished before the next fires.
    assert [fire([cron], "2040-02-02 03:00") for cron in reversed(crons)] == [["succeeded"]] * 3
    first.sql("ALTER TABLE rollups ADD CONSTRAINT broken CHECK (false) NOT VALID")
    assert fire(crons[:1], "2040-02-03 03:00") == ["failed"]
    assert 'violates check constraint "broken"' in crons[0].message
    assert fire(crons[1:], "2040-02-03 03:00") == ["succeeded"] * 2
    assert runs(crons, "%d") == ["01", "02", "03"]

    history = crons[2].instance.sql(*examples("jobs", "What has run"))
    ticks, attempts, states, runners, took, errors = zip(*history, strict=True)
    assert sorted(zip((tick.day for tick in ticks), attempts, states, strict=True)) == [
        (1, 1, "done"),
        (2, 1, "done"),
        (3, 1, "failed"),
        (3, 2, "done"),
    ]
    assert (runners[states.index("failed")], runners[2]) == ("a", "c")
    assert all(duration > timedelta(0) for duration in took)
    assert [error[:5] for error in errors if error] == ["23514"]


def test_a_missed_night_runs_late(cluster, zookeeper):
    cron = Cron(cluster, "a", zookeeper)
    cron.schedule(*examples("jobs", "A missed night that runs late"))

    # Nothing fires on the 2nd until 09:20.
    for time in ("01 03:00", "02 02:50", "02 09:20", "02 09:30", "03 02:50", "03 03:00"):
        assert fire([cron], f"2040-02-{time}") == ["succeeded"]

    february = [run for run in runs([cron]) if run.startswith("02-")]
    assert february == ["02-01 03:00", "02-02 09:20", "02-03 03:00"]


def test_a_schedule_in_the_local_zone_follows_daylight_saving(cluster, zookeeper, new_cron):
    cron = Cron(cluster, "a", zookeeper, {"cron.timezone": "Europe/Berlin"}, stage=new_cron)
    cron.schedule(*examples("jobs", "Local time"))

    for day, hour in THREE_IN_BERLIN:
        assert fire([cron], f"2040-{day} 0{hour}:00") == ["succeeded"]

    assert runs([cron]) == [f"{day} 0{hour}:00" for day, hour in THREE_IN_BERLIN]


def test_a_schedule_of_two_hours_in_utc_follows_daylight_saving(cluster, zookeeper):
    cron = Cron(cluster, "a", zookeeper, workers=True)
    cron.schedule(*examples("jobs", "Local time with pg_cron 1.4"))

    for day, _ in THREE_IN_BERLIN:
        for hour in (1, 2):
            assert fire([cron], f"2040-{day} 0{hour}:00") == ["succeeded"]

    assert runs([cron]) == [f"{day} 0{hour}:00" for day, hour in THREE_IN_BERLIN]


def test_a_schedule_in_seconds_runs_each_tick_once(cluster, zookeeper, new_cron):
    crons = [Cron(cluster, name, zookeeper, stage=new_cron) for name in "ab"]
    for cron in crons:
        cron.set("2040-02-01 12:00")
        cron.instance.sql(*examples("jobs", "Every few seconds"))
    history = "SELECT tick, attempt, state FROM zk_job_history ORDER BY tick"

    wait_until(lambda: [row[2] for row in crons[0].instance.sql(history)].count("done") >= 3)

    committed, begun = len(runs(crons)), crons[0].instance.sql(history)
    assert 3 <= committed <= len(begun)
    assert begun[:3] == [(begun[0][0] + timedelta(seconds=3 * n), 1, "done") for n in range(3)]
    for cron in crons:
        statuses = {
            status for (status,) in cron.instance.sql("SELECT status FROM cron.job_run_details")
        }
        assert "succeeded" in statuses
        assert "failed" not in statuses


def test_a_schedule_changes_line_by_line(cluster, zookeeper):
    crons = early, late = [Cron(cluster, name, zookeeper) for name in "ab"]
    alter_job, alter_line = examples("jobs", "Changing a schedule")
    for cron in crons:
        cron.schedule(NIGHTLY)
    assert fire(crons, "2040-02-01 03:00") == ["succeeded"] * 2

    early.instance.sql(alter_job)
    early.schedule(alter_line, at="2040-02-01 04:00")
    early.instance.sql(early.instance.value("SELECT command FROM cron.job"))
    assert fire([early], "2040-02-01 15:00") == ["succeeded"]
    assert fire(crons, "2040-02-02 03:00") == ["succeeded", "failed"]
    assert "zk_job_alter" in late.message
    late.schedule(alter_line, at="2040-02-02 04:00")
    assert fire([late, early], "2040-02-02 15:00") == ["succeeded"] * 2

    assert runs(crons, "%d %H") == ["01 03", "01 15", "02 03", "02 15"]


def test_a_block_with_zk_once_shares_its_ticks_with_zk_run(cluster, zookeeper):
    (block,) = examples("jobs", "Within your own transaction")
    cron = Cron(cluster, "a", zookeeper)
    cron.schedule(NIGHTLY)

    assert fire([cron], "2040-02-01 03:00") == ["succeeded"]
    cron.instance.sql(block)
    cron.set("2040-02-02 01:00")
    cron.instance.sql(block)
    assert fire([cron], "2040-02-02 03:00") == ["succeeded"]

    assert runs([cron]) == ["02-01 03:00", "02-02 01:00"]
