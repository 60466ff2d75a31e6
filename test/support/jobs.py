"""What the tests of scheduled jobs share: a job, and ways to stop its runner at each step."""

import signal

import psycopg
from kazoo.exceptions import NoNodeError

from harness import Client, Cluster, Ensemble, Instance, Pending, Proxy, Stage, wait_until
from harness.client import Row
from harness.postgres import Settings
from harness.replication import follow
from support.checks import await_event

# No test sees the end of this tick.
RUN = "INSERT INTO work SELECT now() WHERE zk_once('job', '100 years') RETURNING true"

# Takes the job's name and its command.
RUN_COMMAND = "CALL zk_run(%s, '100 years', %s)"
HISTORY = "SELECT instance, state FROM zk_job_history WHERE name = %s ORDER BY attempt"

# Counts the runners that a test has stopped by holding a local advisory lock.
AT_GATE = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'advisory'"

# The worker and the watchdog take the only two places.
NO_ROOM_FOR_SETTLERS = {"max_worker_processes": 2, "max_logical_replication_workers": 0}

_SETTINGS = {"synchronous_standby_names": "nobody", "synchronous_commit": "local"}


class Site:
    """An instance behind a proxy, with the job's table."""

    def __init__(
        self,
        cluster: Cluster,
        name: str,
        zookeeper: Ensemble,
        session_timeout: str = "10s",
        stage: Stage | None = None,
    ) -> None:
        self.proxy = cluster.proxy(zookeeper)
        settings = {**_SETTINGS, "zklock.session_timeout": session_timeout}
        self.instance: Instance = cluster.instance(name, self.proxy, settings, stage=stage)
        self.instance.sql("CREATE TABLE work (tick timestamptz)")
        self.observer = self.instance.connect()
        self.path = f"{cluster.settings['zklock.root']}/%zklock/jobs/job"
        self._cluster = cluster
        self._zookeeper = zookeeper

    def add_standby(self, settings: Settings | None = None) -> tuple[Instance, Proxy]:
        """Return a standby that every commit waits for, and the link by which it streams."""
        name = f"{self.instance.name}_standby"
        settings = {"wal_retrieve_retry_interval": "50ms", **(settings or {})}
        standby, link = follow(self._cluster, name, self.instance, settings)
        self.instance.reload(
            {"synchronous_standby_names": f"{name}_linked", "synchronous_commit": "on"}
        )
        is_synchronous = "SELECT FROM pg_stat_replication WHERE sync_state = 'sync'"
        wait_until(lambda: self.observer.sql(is_synchronous), what="a synchronous standby")
        return standby, link

    def give_up_standby(self) -> None:
        """From now on, a commit on this server alone is all that it promises."""
        self.instance.reload({"synchronous_standby_names": None})

    def begin(self, statement: str = RUN) -> Client:
        """Return a runner in the middle of the job."""
        runner = self.instance.connect()
        assert runner.value(f"BEGIN; {statement}")
        return runner

    def stop_before_commit_record(self, runner: Client) -> Pending:
        """ZooKeeper has "committing", but the runner has not heard so."""
        self.proxy.hold_replies()
        commit = runner.start("COMMIT")
        self.await_stored("committing")
        return commit

    def stop_after_commit_record(self, runner: Client) -> Pending:
        """The commit is on disk, and waits for a standby that does not confirm it."""
        commit = runner.start("SET LOCAL synchronous_commit = on; COMMIT")
        await_event(self.observer, runner, "SyncRep")
        return commit

    def stored(self, path: str = "") -> str:
        """Return the latest run's line. Unlike a look at the views, this settles nothing."""
        try:
            record: bytes = self._zookeeper.client.get(path or self.path)[0]
        except NoNodeError:
            return ""
        return record.decode().splitlines()[2]

    def await_stored(self, state: str, tick: str = "", path: str = "") -> None:
        line = f"{state} {tick}"
        wait_until(lambda: self.stored(path).startswith(line), what=f"{line} in {path or 'job'}")

    def reconnect(self) -> None:
        """Lose what the proxy holds, and let the worker back in."""
        self.proxy.drop_connections()
        self.proxy.heal()

    def crash(self, runner: Client) -> None:
        """Kill the runner outright, and wait for the instance's recovery."""
        worker = self.instance.worker()
        self.instance.backend(runner).send(signal.SIGKILL)
        wait_until(lambda: not worker.alive)
        self.reconnect()
        self.observer.close()
        self.observer = wait_until(self._connect)

    def start(self, settings: Settings | None = None) -> None:
        self.reconnect()
        self.instance.start(settings)
        self.observer = self.instance.connect()

    def jobs(self, columns: str = "state, instance, attempt") -> list[Row]:
        return self.observer.sql(f"SELECT {columns} FROM zk_jobs ORDER BY name, tick")

    def work(self) -> int:
        return int(self.observer.value("SELECT count(*) FROM work"))

    def _connect(self) -> Client | None:
        try:
            return self.instance.connect()
        except psycopg.OperationalError:
            return None
