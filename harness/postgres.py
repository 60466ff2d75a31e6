"""Runs one PostgreSQL instance on loopback, and breaks it on request."""

import re
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .client import Client, Row
from .process import LOOPBACK, Port, Process, hand_over, run, spawn
from .stage import Stage
from .wait import PATIENCE, wait_until

# A value of None leaves the setting at its default.
Settings = Mapping[str, object]

_DEFAULTS: Settings = {
    "listen_addresses": LOOPBACK,
    "unix_socket_directories": "",
    "fsync": "off",
    "shared_buffers": "16MB",
    "autovacuum": "off",
    "jit": "off",
    # Keeps the segments in the data directory, so that a killed server leaves none behind.
    "dynamic_shared_memory_type": "mmap",
    "log_line_prefix": "%m [%p] %e ",
}

_SECONDS = {"": 0.001, "ms": 0.001, "s": 1, "min": 60}

_SHUTDOWN = {"smart": signal.SIGTERM, "fast": signal.SIGINT, "immediate": signal.SIGQUIT}

_CRASH = re.compile(r"PANIC:|TRAP:|terminated by signal (4|6|7|8|11):|Sanitizer|runtime error:")


class Instance:
    """A server whose data is in `directory`/data. Cluster.instance() makes one."""

    def __init__(
        self, stage: Stage, name: str, directory: Path, settings: Settings, env: Mapping[str, str]
    ) -> None:
        self.name = name
        self.data = directory / "data"
        self.bindir = stage.bindir
        self._port = Port()
        self.port = self._port.number
        self.settings = {**_DEFAULTS, **settings, "cluster_name": name, "port": self.port}
        self.env = stage.server_environment | dict(env)
        self._log = directory / "log"
        self._postmaster: subprocess.Popen[bytes] | None = None
        self._orphans: list[Process] = []
        self._clients: list[Client] = []
        self._observer: Client | None = None

    def conninfo(self, dbname: str = "postgres", user: str = "postgres") -> str:
        return (
            f"host={LOOPBACK} hostaddr={LOOPBACK} port={self.port} dbname={dbname} user={user}"
            f" sslmode=disable gssencmode=disable connect_timeout={PATIENCE:.0f}"
        )

    def connect(self, dbname: str = "postgres", user: str = "postgres") -> Client:
        """Open a connection, which lasts until it or the instance is closed."""
        client = Client(self.conninfo(dbname, user))
        self._clients.append(client)
        return client

    def sql(self, statement: str, *parameters: object) -> list[Row]:
        """Run a statement on a connection that is kept for set-up and for looking on."""
        if self._observer is None or self._observer.closed:
            self._observer = self.connect()
        return self._observer.sql(statement, *parameters)

    def value(self, statement: str, *parameters: object) -> Any:
        ((value,),) = self.sql(statement, *parameters)
        return value

    def waiters(self) -> dict[int, str]:
        """Return the statement of each backend that waits in zklock, by pid.

        It may still be waiting for a reply from ZooKeeper, and not yet for its lock.
        """
        rows = self.sql(
            "SELECT pid, query FROM pg_stat_activity"
            " WHERE backend_type = 'client backend' AND wait_event_type = 'Extension'"
        )
        return {row[0]: row[1] for row in rows}

    def is_waiting_for(self, name: str) -> bool:
        return any(f"'{name}'" in statement for statement in self.waiters().values())

    @property
    def session_timeout(self) -> float:
        """The configured timeout in seconds, known also while the server is down."""
        text = str(self.settings.get("zklock.session_timeout") or "30s")
        number = text.rstrip("mins")
        return float(number) * _SECONDS[text.removeprefix(number)]

    def log(self) -> str:
        return self._log.read_text(errors="replace") if self._log.exists() else ""

    def crashes(self) -> list[str]:
        """Return the lines of the log that show a bug. A SIGKILL is none."""
        return list(filter(_CRASH.search, self.log().splitlines()))

    def connections(self) -> list[tuple[str, str]]:
        """Return the server and the session of each connection to ZooKeeper so far."""
        return re.findall(r"connected to ZooKeeper at (\S+) with session (\w+)", self.log())

    @property
    def running(self) -> bool:
        return self._postmaster is not None and self._postmaster.poll() is None

    @property
    def pid(self) -> int:
        assert self._postmaster, "the instance was never started"
        return self._postmaster.pid

    def processes(self) -> list[Process]:
        """Return the postmaster's children."""
        return Process.children_of(self.pid) if self.running else []

    def process(self, title: str) -> Process:
        """Wait for the child with this text in its title."""

        def find() -> Process | None:
            return next((child for child in self.processes() if title in child.title), None)

        return wait_until(find, what=f"{title} of instance {self.name}")

    def worker(self) -> Process:
        return self.process("zklock worker")

    def watchdog(self) -> Process:
        return self.process("zklock watchdog")

    def backend(self, client: Client) -> Process:
        (process,) = (child for child in self.processes() if child.pid == client.pid)
        return process

    def start(self, settings: Settings | None = None) -> None:
        assert not self.running
        self._end_orphans()
        self._configure(settings or {})
        command = (self.bindir / "postgres", "-D", self.data)
        self._postmaster = spawn(command, self._log, env=self.env, orphan_signal="QUIT")
        wait_until(self._has_started, what=f"the start of instance {self.name}")

    def stop(self, mode: str = "fast") -> None:
        if self._postmaster:
            self._drop_observer()
            self._postmaster.send_signal(_SHUTDOWN[mode])
            self._postmaster.wait(PATIENCE)

    def restart(self, settings: Settings | None = None) -> None:
        self.stop()
        self.start(settings)

    def reload(self, settings: Settings) -> None:
        """Change settings. Once this returns, every process has been told to read them."""
        assert self._postmaster
        loaded = "SELECT pg_conf_load_time()"
        before = self.value(loaded)
        self._configure(settings)
        self._postmaster.send_signal(signal.SIGHUP)
        wait_until(lambda: bool(self.value(loaded) != before), what="a reload")
        # The postmaster accepts a connection only after it has signalled all its children.
        self.connect().close()

    def kill_postmaster(self) -> None:
        """Kill the postmaster alone: its children have to notice by themselves."""
        if self._freeze_postmaster():
            self._reap_postmaster()

    def kill(self) -> None:
        """Kill every process, with no chance for any to react, as a power cut does."""
        if self._freeze_postmaster():
            for process in self._orphans:
                process.send(signal.SIGSTOP)
            self._reap_postmaster()
        self._end_orphans()

    def close(self) -> None:
        """Shut down cleanly if possible, which frees this instance's locks at once."""
        try:
            for client in self._clients:
                client.close()
            if self._postmaster and self.running:
                self._postmaster.send_signal(signal.SIGCONT)
                for process in self.processes():
                    process.send(signal.SIGCONT)
                self.stop()
        finally:
            self.kill()
            self._remove_shared_memory()
            self._port.close()

    def _configure(self, settings: Settings) -> None:
        self.settings.update(settings)
        path = self.data / "postgresql.conf"
        with path.open("w") as file:
            for name, value in self.settings.items():
                if value is not None:
                    text = str(value).replace("\\", "\\\\").replace("'", "''")
                    file.write(f"{name} = '{text}'\n")
        hand_over(path)

    def _pid_file(self) -> list[str]:
        try:
            return (self.data / "postmaster.pid").read_text().splitlines()
        except FileNotFoundError:
            return []

    def _has_started(self) -> bool:
        if not self.running:
            raise RuntimeError(f"instance {self.name} exited:\n{self.log()}")
        lines = self._pid_file()
        return lines[:1] == [str(self.pid)] and lines[-1].strip() == "ready"

    def _drop_observer(self) -> None:
        if self._observer:
            self._observer.close()

    def _freeze_postmaster(self) -> bool:
        """Stop it from forking, and note the children while they can still be found."""
        if not (self._postmaster and self.running):
            return False
        self._drop_observer()
        self._postmaster.send_signal(signal.SIGSTOP)
        self._orphans += self.processes()
        return True

    def _reap_postmaster(self) -> None:
        assert self._postmaster
        self._postmaster.kill()
        self._postmaster.wait()

    def _end_orphans(self) -> None:
        for process in self._orphans:
            process.send(signal.SIGKILL)
        wait_until(lambda: not any(process.alive for process in self._orphans))
        self._orphans.clear()

    def _remove_shared_memory(self) -> None:
        """Remove the System V segment of a killed postmaster, which its pid file names."""
        for line in self._pid_file()[6:7]:
            if segment := line.split()[1:]:
                run(["ipcrm", "--shmem-id", *segment], self.data)
                (self.data / "postmaster.pid").unlink()
