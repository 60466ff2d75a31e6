"""Instances whose wall clocks a test can set, with or without pg_cron."""

import math
import shutil
import signal
import struct
import subprocess
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from harness import Cluster, Ensemble, Instance, Proxy, Stage, wait_until
from harness.postgres import Settings
from harness.process import LOOPBACK, run
from harness.stage import CHECKOUT
from support.marks import IS_DEFAULT_SERVER

_NOON = "2040-01-01 12:00"

_ROLLUP = """
    CREATE TABLE rollups (at timestamptz);
    CREATE FUNCTION rollup() RETURNS void LANGUAGE sql
        AS 'INSERT INTO rollups SELECT now() FROM pg_sleep(0.005)'
"""


class Clocked:
    """An instance with a wall clock of its own. The lease's clock is left alone."""

    def __init__(
        self,
        cluster: Cluster,
        name: str,
        zookeeper: Ensemble | Proxy,
        settings: Settings | None = None,
        stage: Stage | None = None,
    ) -> None:
        directory = cluster.subdirectory("clock")
        source, library = Path(__file__).with_name("shifted_clock.c"), directory / "clock.so"
        run(["gcc", "-shared", "-fPIC", "-o", library, source], directory)
        library.chmod(0o755)
        self._file = directory / "shift"
        sanitizer = cluster.stage.server_environment.get("LD_PRELOAD", "")
        env = {"LD_PRELOAD": f"{sanitizer} {library}", "CLOCK_SHIFT": str(self._file)}
        self.instance: Instance = cluster.instance(name, zookeeper, settings, env=env, stage=stage)
        self.instance.sql(_ROLLUP)

    def set(self, utc: str, plus_minutes: int = 0) -> None:
        self._set_to = datetime.fromisoformat(f"{utc}+00:00") + timedelta(minutes=plus_minutes)
        shift = self._set_to.timestamp() - time.time()
        draft = self._file.with_suffix(".new")
        draft.write_bytes(struct.pack("q", math.ceil(shift * 1e6)))
        draft.chmod(0o644)
        draft.replace(self._file)

    def rollups(self) -> list[datetime]:
        return [at.astimezone(UTC) for (at,) in self.instance.sql("SELECT at FROM rollups")]


def _require_default_server() -> None:
    if not IS_DEFAULT_SERVER:
        pytest.skip("pg_cron is installed for the default server only")


class StageWithNewCron(Stage):
    """Has pg_cron 1.6, which knows time zones and seconds, in place of Debian 12's 1.4."""

    def __init__(self) -> None:
        _require_default_server()
        tree = subprocess.check_output([CHECKOUT / "tools/fetch-pg-cron", "trixie"], text=True)
        super().__init__()
        shutil.copytree(tree.strip(), self._tree)


class Cron(Clocked):
    """An instance with pg_cron. `message` is what it kept of the run that was last awaited."""

    def __init__(
        self,
        cluster: Cluster,
        name: str,
        zookeeper: Ensemble,
        settings: Settings | None = None,
        *,
        workers: bool = False,
        stage: Stage | None = None,
    ) -> None:
        _require_default_server()
        settings = {
            "shared_preload_libraries": "zklock,pg_cron",
            "cron.host": LOOPBACK,
            "cron.use_background_workers": "on" if workers else "off",
            **(settings or {}),
        }
        super().__init__(cluster, name, zookeeper, settings, stage)
        self.set(_NOON)
        self.instance.sql("CREATE EXTENSION pg_cron")
        self.message = ""

    def set(self, utc: str, plus_minutes: int = 0) -> None:
        super().set(utc, plus_minutes)
        # Left alone, pg_cron looks at the clock only once a second.
        self.instance.process("pg_cron launcher").send(signal.SIGHUP)

    def schedule(self, statement: str, at: str = _NOON) -> None:
        """Return once pg_cron has loaded the change, which it shows by running a later job.

        The clock is left some minutes after `at`.
        """
        self.instance.sql(statement)
        probe = self.instance.value("SELECT cron.schedule('probe', '* * * * *', 'SELECT')")
        began = time.monotonic()

        def has_probed() -> bool:
            self.set(at, 1 + int(time.monotonic() - began))
            return bool(
                self.instance.sql("SELECT FROM cron.job_run_details WHERE jobid = %s", probe)
            )

        wait_until(has_probed, what="pg_cron's first run")
        self.instance.sql("SELECT cron.unschedule('probe')")

    def await_run(self) -> str:
        """Wait for the end of a run that began since the clock was set, and return its status."""
        ended = (
            "SELECT status, return_message FROM cron.job_run_details WHERE command <> 'SELECT'"
            " AND status IN ('succeeded', 'failed') AND start_time >= %s ORDER BY runid LIMIT 1"
        )
        ((status, self.message),) = wait_until(
            lambda: self.instance.sql(ended, self._set_to), what="pg_cron"
        )
        return str(status)
