"""Instances whose wall clocks a test can set, with or without pg_cron."""

import itertools
import math
import os
import struct
import time
from datetime import datetime
from pathlib import Path

import pytest

from harness import Cluster, Ensemble, Instance, wait_until
from harness.postgres import Settings
from harness.process import LOOPBACK, run

_NOON = "2040-01-01 12:00"

_ROLLUP = """
    CREATE TABLE rollups (at timestamptz);
    CREATE FUNCTION rollup() RETURNS void LANGUAGE sql
        AS 'INSERT INTO rollups SELECT now() FROM pg_sleep(0.005)'
"""


class Clocked:
    """An instance with a wall clock of its own. The lease's clock is left alone."""

    def __init__(
        self, cluster: Cluster, name: str, zookeeper: Ensemble, settings: Settings | None = None
    ) -> None:
        directory = cluster.subdirectory("clock")
        source, library = Path(__file__).with_name("shifted_clock.c"), directory / "clock.so"
        run(["gcc", "-shared", "-fPIC", "-o", library, source], directory)
        library.chmod(0o755)
        self._file = directory / "shift"
        sanitizer = cluster.stage.server_environment.get("LD_PRELOAD", "")
        env = {"LD_PRELOAD": f"{sanitizer} {library}", "CLOCK_SHIFT": str(self._file)}
        self.instance: Instance = cluster.instance(name, zookeeper, settings, env=env)
        self.instance.sql(_ROLLUP)

    def set(self, utc: str, plus_minutes: int = 0) -> None:
        shift = datetime.fromisoformat(f"{utc}+00:00").timestamp() + 60 * plus_minutes - time.time()
        draft = self._file.with_suffix(".new")
        draft.write_bytes(struct.pack("q", math.ceil(shift * 1e6)))
        draft.chmod(0o644)
        draft.replace(self._file)

    def rollups(self) -> list[datetime]:
        return [at for (at,) in self.instance.sql("SELECT at FROM rollups")]


class Cron(Clocked):
    def __init__(
        self, cluster: Cluster, name: str, zookeeper: Ensemble, *, workers: bool = False
    ) -> None:
        if os.environ.get("PG_CONFIG", "pg_config") != "pg_config":
            pytest.skip("pg_cron is installed for the default server only")
        settings = {
            "shared_preload_libraries": "zklock,pg_cron",
            "cron.host": LOOPBACK,
            "cron.use_background_workers": "on" if workers else "off",
        }
        super().__init__(cluster, name, zookeeper, settings)
        self.set(_NOON)
        self.instance.sql("CREATE EXTENSION pg_cron")
        self._fired = 0

    def schedule(self, statement: str) -> None:
        """Return once pg_cron has loaded the job, which it shows by running a later one."""
        self.instance.sql(statement)
        self.instance.sql("SELECT cron.schedule('probe', '* * * * *', 'SELECT')")
        minutes = itertools.count()

        def has_probed() -> bool:
            self.set(_NOON, next(minutes))
            return bool(self.instance.sql("SELECT FROM cron.job_run_details WHERE jobid = 2"))

        wait_until(has_probed, what="pg_cron's first run")
        self.instance.sql("SELECT cron.unschedule('probe')")

    def await_run(self) -> str:
        """Wait for the end of the job's next run, and return its status."""
        ended = (
            "SELECT status FROM cron.job_run_details"
            " WHERE jobid = 1 AND status IN ('succeeded', 'failed') ORDER BY runid OFFSET %s"
        )
        ((status,),) = wait_until(lambda: self.instance.sql(ended, self._fired), what="pg_cron")
        self._fired += 1
        return str(status)
