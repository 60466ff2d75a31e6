"""Gives servers what they need from the operating system: a user, a directory and a port."""

import contextlib
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

LOOPBACK = "127.0.0.1"

# PostgreSQL refuses to run as root.
_SERVER_USER = pwd.getpwnam("nobody") if os.geteuid() == 0 else None

# The parent-death signal fires when the forking *thread* ends, so one lasting thread forks all.
_spawner = ThreadPoolExecutor(max_workers=1, thread_name_prefix="spawner")


def hand_over(path: Path) -> None:
    """Let the servers' user own a file or directory."""
    if _SERVER_USER:
        os.chown(path, _SERVER_USER.pw_uid, _SERVER_USER.pw_gid)


def scratch_directory() -> Path:
    """Make a temporary directory in which the servers' user may write."""
    path = Path(tempfile.mkdtemp(prefix="zklock-"))
    hand_over(path)
    return path


def remove_directory(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)


def clean_environment() -> dict[str, str]:
    """Return the environment without what could lead a tool to somebody's own cluster."""
    return {name: value for name, value in os.environ.items() if not name.startswith("PG")}


def _as_server_user(command: Sequence[str | Path], *options: str) -> list[str]:
    if _SERVER_USER:
        user = _SERVER_USER
        options += (f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups")
    return ["setpriv", *options, "--", *map(str, command)]


def run(command: Sequence[str | Path], cwd: Path, *, as_server: bool = False) -> str:
    """Run a command to its end and return its output, which a failure includes too."""
    done = subprocess.run(
        _as_server_user(command) if as_server else command,
        cwd=cwd,
        env=clean_environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stdout}")
    return done.stdout


def spawn(
    command: Sequence[str | Path],
    log: Path,
    *,
    env: Mapping[str, str] | None = None,
    orphan_signal: str = "KILL",
) -> subprocess.Popen[bytes]:
    """Start a server in its log's directory. It gets `orphan_signal` if we die first."""
    with log.open("ab") as output:
        return _spawner.submit(
            lambda: subprocess.Popen(
                _as_server_user(command, f"--pdeathsig={orphan_signal}"),
                cwd=log.parent,
                env=clean_environment() | dict(env or {}),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                # Ctrl-C reaches only us, and we stop the servers in order.
                start_new_session=True,
            )
        ).result()


def _read_proc(pid: int, name: str) -> str:
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return ""


def _stat(pid: int) -> list[str]:
    """Return the fields of proc(5)'s stat from the third on, or none if the process is gone."""
    return _read_proc(pid, "stat").rpartition(")")[2].split()


@dataclass(frozen=True)
class Process:
    """A descendant of ours. Its start time tells it from a later owner of its pid."""

    pid: int
    started: str

    @staticmethod
    def of(pid: int) -> "Process":
        return Process(pid, _stat(pid)[19])

    @staticmethod
    def children_of(parent: int) -> list["Process"]:
        pids = (int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdigit())
        stats = ((pid, _stat(pid)) for pid in pids)
        return [Process(pid, stat[19]) for pid, stat in stats if stat and int(stat[1]) == parent]

    @property
    def alive(self) -> bool:
        stat = _stat(self.pid)
        return bool(stat) and stat[19] == self.started and stat[0] != "Z"

    @property
    def title(self) -> str:
        return _read_proc(self.pid, "cmdline").replace("\0", " ").strip()

    def send(self, number: signal.Signals) -> None:
        if self.alive:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)


class Port:
    """A free loopback port that stays ours, also while its server is down.

    Linux gives a bound port to nobody else, but lets a server with SO_REUSEADDR listen on it.
    """

    def __init__(self) -> None:
        self._socket = socket.socket()
        self._socket.bind((LOOPBACK, 0))
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.number: int = self._socket.getsockname()[1]
        self.address = f"{LOOPBACK}:{self.number}"

    def close(self) -> None:
        self._socket.close()
