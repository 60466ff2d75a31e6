"""What the tests of scheduled jobs share: a job, and ways to stop its runner at each step."""

import signal

import psycopg
from kazoo.exceptions import NoNodeError

from harness import Client, Cluster, Ensemble, Instance, Pending, wait_until
from harness.client import Row

# No test sees the end of this tick.
RUN = "INSERT INTO work SELECT now() WHERE zk_once('job', '100 years') RETURNING true"

_SETTINGS = {"synchronous_standby_names": "nobody", "synchronous_commit": "local"}


class Site:
    """An instance behind a proxy, with the job's table."""

    def __init__(
        self, cluster: Cluster, name: str, zookeeper: Ensemble, session_timeout: str = "10s"
    ) -> None:
        self.proxy = cluster.proxy(zookeeper)
        settings = {**_SETTINGS, "zklock.session_timeout": session_timeout}
        self.instance: Instance = cluster.instance(name, self.proxy, settings)
        self.instance.sql("CREATE TABLE work (tick timestamptz)")
        self.observer = self.instance.connect()
        self.path = f"{cluster.settings['zklock.root']}/%zklock/jobs/job"
        self._zookeeper = zookeeper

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
        """The commit is on disk, and waits for a standby that there is not."""
        commit = runner.start("SET LOCAL synchronous_commit = on; COMMIT")
        waits = "SELECT wait_event = 'SyncRep' FROM pg_stat_activity WHERE pid = %s"
        wait_until(lambda: bool(self.observer.value(waits, runner.pid)))
        return commit

    def await_stored(self, state: str, tick: str = "") -> None:
        def is_stored() -> bool:
            try:
                record: bytes = self._zookeeper.client.get(self.path)[0]
            except NoNodeError:
                return False
            return record.decode().splitlines()[2].startswith(f"{state} {tick}")

        wait_until(is_stored, what=f"the state {state}")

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

    def start(self) -> None:
        self.reconnect()
        self.instance.start()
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
