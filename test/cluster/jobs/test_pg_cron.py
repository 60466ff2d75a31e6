"""The manual's pg_cron lines, as written, on instances whose clocks are wound to the hour."""

import pytest

from support.clocks import Cron
from support.manual import examples


@pytest.mark.parametrize("workers", [False, True], ids=["libpq", "background workers"])
def test_the_nightly_job_runs_once_a_night_on_three_instances(cluster, zookeeper, workers):
    (line,) = examples("jobs", "Scheduled jobs")
    crons = [Cron(cluster, name, zookeeper, workers=workers) for name in "abc"]
    for cron in crons:
        cron.schedule(line)

    def night(day, together):
        for cron in together:
            cron.set(f"2040-02-{day:02} 02:59:59.5")
        return [cron.await_run() for cron in together]

    assert night(1, crons) == ["succeeded"] * 3
    # Clocks so far apart that each is finished before the next fires.
    assert [night(2, [cron]) for cron in reversed(crons)] == [["succeeded"]] * 3
    crons[0].instance.sql("ALTER TABLE rollups ADD CONSTRAINT broken CHECK (false) NOT VALID")
    assert night(3, crons[:1]) == ["failed"]
    assert night(3, crons[1:]) == ["succeeded"] * 2

    assert sorted(at.day for cron in crons for at in cron.rollups()) == [1, 2, 3]
    job = crons[0].instance.sql("SELECT state, attempt, left(last_error, 5) FROM zk_jobs")
    assert job == [("done", 2, "23514")]


def test_a_local_schedule_follows_daylight_saving(cluster, zookeeper):
    cron = Cron(cluster, "a", zookeeper)
    cron.schedule(*examples("jobs", "Local time"))
    cron.instance.sql("SET TimeZone = 'UTC'")

    # Berlin's clocks go forward on the 25th. pg_cron catches up on a short jump of its own.
    for day in (24, 25):
        for hour in (1, 2):
            cron.set(f"2040-03-{day} {hour:02}:00")
            assert cron.await_run() == "succeeded"

    assert [(at.day, at.hour) for at in cron.rollups()] == [(24, 2), (25, 1)]
