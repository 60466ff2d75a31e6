"""Unchanged migration programs exclude each other across instances.

Each has one migration in programs/, which inserts a row into "visits". A lock on that table
holds the program in the middle of it.
"""

import os
import subprocess
from pathlib import Path

import pytest

from harness import wait_until
from harness.process import LOOPBACK
from harness.stage import CHECKOUT
from harness.wait import PATIENCE

PROJECTS = Path(__file__).parent / "programs"
NODE_MODULES = CHECKOUT / "build/node-pg-migrate/node_modules"

PROGRAMS = ["rails", "sqitch", "node-pg-migrate"]


class Migrator:
    """One run of a program on an instance."""

    def __init__(self, program, instance, home, options):
        url = f"postgresql://postgres@{LOOPBACK}:{instance.port}/postgres"
        # A version manager's rake would not find Debian's gems.
        command = {
            "rails": ["/usr/bin/rake", "db:migrate"],
            "sqitch": ["sqitch", "deploy", f"--db-client={instance.bindir}/psql", f"db:{url}"],
            "node-pg-migrate": [NODE_MODULES / ".bin/node-pg-migrate", "up"],
        }[program]
        # The user's own settings could name another database, or translate the messages.
        env = {"PATH": os.environ["PATH"], "HOME": home, "DATABASE_URL": url}
        self._instance = instance
        self._log = home / "log"
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [*command, *options],
                cwd=PROJECTS / program,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    @property
    def output(self):
        return self._log.read_text()

    def wait_until_in_migration(self):
        held = "SELECT FROM pg_locks WHERE relation = 'visits'::regclass AND NOT granted"
        self._wait_until(lambda: self._instance.sql(held), "the migration to start")

    def wait_until_blocked(self):
        def blocked():
            return any("pg_advisory_lock(" in query for query in self._instance.waiters().values())

        self._wait_until(blocked, "a wait in pg_advisory_lock")

    def succeeds(self):
        return self._process.wait(PATIENCE) == 0

    def close(self):
        self._process.kill()
        self._process.wait()
        # pytest shows this beside a failure.
        print(f"Output on instance {self._instance.name}:\n{self.output}")

    def _wait_until(self, probe, what):
        def probe_while_running():
            assert self._process.poll() is None, self.output
            return probe()

        wait_until(probe_while_running, what=what)


@pytest.fixture
def migrate(cluster, a, b):
    for instance in a, b:
        instance.sql("CREATE TABLE visits ()")

    def start(program, instance, *options):
        migrator = Migrator(program, instance, cluster.subdirectory(program), options)
        cluster.callback(migrator.close)
        return migrator

    return start


@pytest.fixture
def hold(migrate):
    """Starts a program, and holds it in its migration. Returns a function that lets it finish."""

    def hold(program, instance):
        gate = instance.connect()
        gate.sql("BEGIN; LOCK TABLE visits")
        migrator = migrate(program, instance)
        migrator.wait_until_in_migration()

        def finish():
            gate.sql("COMMIT")
            assert migrator.succeeds()
            assert visits(instance) == 1

        return finish

    return hold


def visits(instance):
    return instance.value("SELECT count(*) FROM visits")


@pytest.mark.parametrize(
    ("program", "options", "complaint"),
    [
        ("rails", [], "another migration process is currently running"),
        ("sqitch", ["--lock-timeout=1"], "Timed out waiting 1 seconds for another instance"),
        ("node-pg-migrate", [], "Another migration is already running"),
    ],
    ids=PROGRAMS,
)
def test_a_second_migrator_fails_until_the_first_has_finished(
    a, b, migrate, hold, program, options, complaint
):
    finish_first = hold(program, a)

    second = migrate(program, b, *options)

    assert not second.succeeds()
    assert complaint in second.output
    assert visits(b) == 0

    finish_first()

    assert migrate(program, b).succeeds()
    assert visits(b) == 1


def test_a_second_sqitch_waits_for_the_first(a, b, migrate, hold):
    finish_first = hold("sqitch", a)

    second = migrate("sqitch", b)

    second.wait_until_blocked()
    assert visits(b) == 0

    finish_first()

    assert second.succeeds()
    assert "Blocked by another instance of Sqitch" in second.output
    assert visits(b) == 1


@pytest.mark.parametrize("program", PROGRAMS)
def test_with_local_locks_both_migrate_at_once(a, b, hold, program):
    for instance in a, b:
        instance.sql("ALTER DATABASE postgres SET zklock.advisory_locks = 'local'")

    finish_first = hold(program, a)
    finish_second = hold(program, b)

    finish_second()
    finish_first()
