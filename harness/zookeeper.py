"""Runs a ZooKeeper ensemble on loopback, and breaks it on request.

Environment: ZKLOCK_ZOOKEEPER names a directory with another server's jars.
"""

import os
import signal
import socket
import subprocess
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from kazoo.client import KazooClient
from kazoo.exceptions import NoNodeError

from .process import LOOPBACK, Port, hand_over, remove_directory, spawn
from .wait import PATIENCE, wait_until

JARS = Path("/usr/share/java")
_SERVER = os.environ.get("ZKLOCK_ZOOKEEPER") or JARS
DEBIAN_CLASSPATH = f"{_SERVER}/zookeeper-jute.jar:{_SERVER}/zookeeper.jar:{JARS}/slf4j-simple.jar"
_CURATOR_JARS = "curator-recipes curator-framework curator-client guava zookeeper slf4j-nop"
CURATOR_CLASSPATH = ":".join(f"{JARS}/{name}.jar" for name in _CURATOR_JARS.split())

# Trades peak speed for a quick start: a benchmark passes its own flags.
QUICK_JVM = ("-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")

_RECONNECT = {"max_tries": -1, "max_delay": 0.5}


class Server:
    """One server of an ensemble."""

    def __init__(self, number: int, directory: Path, java: Sequence[str]) -> None:
        self.number = number
        self.directory = directory
        self._ports = [Port() for _ in range(3)]
        self.port = self._ports[0].number
        self.address = self._ports[0].address
        self.quorum_port, self.election_port = (port.number for port in self._ports[1:])
        self.peer_address = f"{self._ports[1].address}:{self.election_port}"
        self._java = java
        self._process: subprocess.Popen[bytes] | None = None
        self._frozen = False
        directory.mkdir()
        hand_over(directory)

    def configure(self, config: Mapping[str, object]) -> None:
        """Write the configuration that the next start reads."""
        own = {"dataDir": self.directory, "clientPortAddress": LOOPBACK, "clientPort": self.port}
        files = {
            "zoo.cfg": "".join(f"{key}={value}\n" for key, value in {**own, **config}.items()),
            "myid": f"{self.number}\n",
        }
        for name, text in files.items():
            (self.directory / name).write_text(text)
            hand_over(self.directory / name)

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def pid(self) -> int:
        assert self._process, "the server was never started"
        return self._process.pid

    def start(self, *, wait: bool = True) -> None:
        """Start unless running. Without a quorum it never serves, so pass wait=False then."""
        if not self.running:
            main = "org.apache.zookeeper.server.quorum.QuorumPeerMain"
            command = [*self._java, main, str(self.directory / "zoo.cfg")]
            self._process = spawn(command, self.directory / "log")
        if wait:
            wait_until(self._has_started, 2 * PATIENCE, f"ZooKeeper server {self.number}")

    def stop(self) -> None:
        self._end(signal.SIGTERM)

    def kill(self) -> None:
        self._end(signal.SIGKILL)

    def freeze(self) -> None:
        self._send(signal.SIGSTOP)
        self._frozen = True

    def thaw(self) -> None:
        self._send(signal.SIGCONT)
        self._frozen = False

    def wipe(self) -> None:
        """Kill the server and delete its data."""
        self.kill()
        remove_directory(self.directory / "version-2")

    def ask(self, word: str, within: float = PATIENCE) -> str:
        """Return the reply to a four-letter word."""
        with socket.create_connection((LOOPBACK, self.port), within) as connection:
            connection.sendall(word.encode())
            return b"".join(iter(lambda: connection.recv(65536), b"")).decode()

    def metrics(self) -> dict[str, str]:
        """Return the reply to mntr, such as zk_watch_count and zk_znode_count."""
        rows = (line.partition("\t") for line in self.ask("mntr").splitlines())
        return {name: value for name, _, value in rows}

    @property
    def mode(self) -> str | None:
        """Is "standalone", "leader" or "follower", or None while the server does not serve."""
        if self._frozen or not self.running:
            return None
        try:
            return self.ask("srvr", within=2).partition("Mode: ")[2].partition("\n")[0] or None
        except OSError:
            return None

    @property
    def zxid(self) -> int:
        """Grows by one with each write."""
        return int(self.ask("srvr").partition("Zxid: ")[2].split()[0], 16)

    def log(self) -> str:
        return (self.directory / "log").read_text(errors="replace")

    def close(self) -> None:
        self.kill()
        for port in self._ports:
            port.close()

    def _has_started(self) -> bool:
        if not self.running:
            raise RuntimeError(f"ZooKeeper server {self.number} exited:\n{self.log()}")
        return self.mode is not None

    def _send(self, number: signal.Signals) -> None:
        if self._process:
            self._process.send_signal(number)

    def _end(self, number: signal.Signals) -> None:
        self._send(number)
        self.thaw()
        if self._process:
            self._process.wait(PATIENCE)


class Ensemble:
    """One or more servers, and a kazoo client through which to look at their znodes."""

    def __init__(
        self,
        directory: Path,
        *,
        size: int,
        tick_time_ms: int,
        fsync: bool,
        config: Mapping[str, object],
        classpath: str,
        jvm_flags: Sequence[str],
    ) -> None:
        java = [
            "java",
            *jvm_flags,
            "-XX:-UsePerfData",
            "-Djava.net.preferIPv4Stack=true",
            "-Dzookeeper.jmx.log4j.disable=true",
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            *("-cp", classpath),
        ]
        self.servers = [Server(n, directory / str(n), java) for n in range(1, size + 1)]
        self.hosts = ",".join(server.address for server in self.servers)
        defaults: dict[str, object] = {
            "tickTime": tick_time_ms,
            # ZooKeeper's usual 10 and 5 times tickTime, but not less than a busy machine needs.
            "initLimit": max(10, 10_000 // tick_time_ms),
            "syncLimit": max(5, 2_000 // tick_time_ms),
            "maxSessionTimeout": 120_000,
            "maxClientCnxns": 0,
            "forceSync": "yes" if fsync else "no",
            "admin.enableServer": "false",
            "4lw.commands.whitelist": "*",
        }
        if size > 1:
            defaults |= {f"server.{s.number}": s.peer_address for s in self.servers}
        self.config = {**defaults, **config}
        for server in self.servers:
            server.configure(self.config)
        self._clients: list[KazooClient] = []

    def start(self) -> None:
        """Start the servers that are down, and wait until all serve."""
        for server in self.servers:
            server.start(wait=False)
        for server in self.servers:
            server.start()

    def stop(self) -> None:
        for server in self.servers:
            server.stop()

    def wipe(self) -> None:
        """Kill every server and delete its data; start() brings the ensemble back empty."""
        for server in self.servers:
            server.wipe()
        # A client that has seen a later zxid than the server's is refused for ever.
        self._close_clients()

    def leader(self) -> Server:
        def find() -> Server | None:
            return next((s for s in self.servers if s.mode in ("leader", "standalone")), None)

        return wait_until(find, what="a ZooKeeper leader")

    def connect(self) -> KazooClient:
        """Open a kazoo session of its own, which ends with the ensemble at the latest."""
        client = KazooClient(self.hosts, timeout=PATIENCE, connection_retry=_RECONNECT)
        self._clients.append(client)
        client.start(PATIENCE)
        return client

    @cached_property
    def client(self) -> KazooClient:
        return self.connect()

    def children(self, path: str) -> list[str]:
        """Return a znode's children, or none if it is missing."""
        try:
            return list(self.client.get_children(path))
        except NoNodeError:
            return []

    def tickets(self, directory: str) -> list[str]:
        """Return a lock's queue, head first."""
        names = [name for name in self.children(directory) if name[-10:].isdigit()]
        return sorted(names, key=lambda name: name[-10:])

    def close(self) -> None:
        for server in self.servers:
            server.thaw()
        try:
            self._close_clients()
        finally:
            for server in self.servers:
                server.close()

    def _close_clients(self) -> None:
        vars(self).pop("client", None)
        while self._clients:
            client = self._clients.pop()
            client.stop()
            client.close()
