"""Drives the Debian machine of the upgrade test: its packages, its clusters and its ZooKeeper."""

import shlex
from pathlib import Path

from harness import Instance
from harness.process import run


def shell(command: str) -> str:
    return run(["bash", "-euc", command], Path("/"))


def zk_cli(command: str) -> list[str]:
    """Return the paths that a command of zkCli.sh prints."""
    output = shell(f"/usr/share/zookeeper/bin/zkCli.sh -server 127.0.0.1:2181 {command}")
    return [line for line in output.splitlines() if line.startswith("/")]


def files_named_for_zklock() -> list[str]:
    """Look everywhere but in the test's own files and in what the package manager remembers."""
    skipped = r"\( -path /srv -o -path /var/cache/apt \) -prune"
    return shell(f"find / -xdev {skipped} -o -iname '*zklock*' -print").splitlines()


class PackagedInstance(Instance):
    """A cluster of Debian's PostgreSQL. Of Instance, only the ways to connect and look apply."""

    def __init__(self, postgres: str, name: str, port: int) -> None:
        self.name, self.port = name, port
        self.data = Path("/var/lib/postgresql", postgres, name)
        self.configuration = Path("/etc/postgresql", postgres, name, "postgresql.conf")
        self._log = Path(f"/var/log/postgresql/postgresql-{postgres}-{name}.log")
        self._clients, self._observer = [], None
        self._cluster = f"{postgres} {name}"
        options = f"--port {port} --pgoption cluster_name={shlex.quote(name)}"
        options += " --pgoption track_commit_timestamp=on --pgoption fsync=off"
        shell(f"pg_createcluster {options} {self._cluster} -- --auth=trust --no-sync")

    def control(self, action: str) -> None:
        self._drop_observer()
        shell(f"pg_ctlcluster {self._cluster} {action}")

    @property
    def pid(self) -> int:
        return int((self.data / "postmaster.pid").read_text().split()[0])

    def library(self) -> str | None:
        """Tell by the postmaster's mappings whether its zklock.so is "installed" or "replaced"."""
        for line in Path(f"/proc/{self.pid}/maps").read_text().splitlines():
            if "/zklock.so" in line:
                return "replaced" if line.endswith("(deleted)") else "installed"
        return None

    def release(self) -> str:
        """Tell the release of the running library, by a setting that 1.0 does not have."""
        is_new = self.value("SELECT count(*) FROM pg_settings WHERE name = 'zklock.advisory_locks'")
        return "1.1" if is_new else "1.0"
