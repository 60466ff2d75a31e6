"""Starts each server that a measurement asks for, once, with fsync on."""

import shutil
import socket
import subprocess
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal

from harness import Cluster, Ensemble, Instance, Port, Stage, wait_until
from harness.postgres import Settings
from harness.process import LOOPBACK, run, spawn
from programs import EAGER_JIT, go_program

Service = Literal["zookeeper", "etcd", "redis"]

# The tickTime of ZooKeeper's sample configuration.
_TICK_TIME_MS = 2000


class Testbed(Cluster):
    """ZooKeeper and etcd get `servers` members each; `settings` go to every PostgreSQL."""

    def __init__(self, stage: Stage, servers: int = 1, settings: Settings | None = None) -> None:
        super().__init__(stage, {"fsync": "on", **(settings or {})})
        self._servers = servers
        self._proxies: dict[tuple[str, int], str] = {}
        self._instances: dict[str, Instance] = {}

    def __enter__(self) -> "Testbed":
        return self

    @cached_property
    def zookeeper(self) -> Ensemble:
        return self.ensemble(
            self._servers,
            tick_time_ms=_TICK_TIME_MS,
            fsync=True,
            jvm_flags=("-Xms1g", "-Xmx1g", EAGER_JIT),
        )

    def address(self, service: Service, round_trip_ms: int = 0) -> str:
        """Return the service's servers as host:port,..., behind a delay if one is asked for."""
        if service == "zookeeper":
            addresses = self.zookeeper.hosts.split(",")
        else:
            addresses = self._etcd if service == "etcd" else self._redis
        if round_trip_ms:
            addresses = [self.delayed(address, round_trip_ms) for address in addresses]
        return ",".join(addresses)

    def zklock_instances(self, count: int, round_trip_ms: int = 0) -> list[Instance]:
        hosts = self.address("zookeeper", round_trip_ms)
        return [self._postgres(f"zklock-{round_trip_ms}ms-{n}", hosts) for n in range(count)]

    def plain_instance(self, name: str) -> Instance:
        """Return an instance with dblink and without zklock."""
        instance = self._postgres(name, None)
        instance.sql("CREATE EXTENSION IF NOT EXISTS dblink")
        return instance

    def _postgres(self, name: str, hosts: str | None) -> Instance:
        if name not in self._instances:
            self._instances[name] = self.instance(name, hosts, self.settings, extension=bool(hosts))
        return self._instances[name]

    @cached_property
    def _etcd(self) -> list[str]:
        members = {f"member{n}": (self.port(), self.port()) for n in range(self._servers)}
        cluster = ",".join(f"{name}=http://{peer.address}" for name, (_, peer) in members.items())
        for name, (client, peer) in members.items():
            options = {
                "name": name,
                "initial-cluster": cluster,
                "listen-client-urls": f"http://{client.address}",
                "advertise-client-urls": f"http://{client.address}",
                "listen-peer-urls": f"http://{peer.address}",
                "initial-advertise-peer-urls": f"http://{peer.address}",
            }
            self._serve(["etcd", *(f"--{key}={value}" for key, value in options.items())], client)
        return [client.address for client, _ in members.values()]

    @cached_property
    def _redis(self) -> list[str]:
        port = self.port()
        options = f"--bind {LOOPBACK} --port {port.number} --appendonly yes --appendfsync always"
        self._serve(["redis-server", *options.split()], port)
        return [port.address]

    @cached_property
    def _proxy_program(self) -> Path:
        # The servers' user may be unable to read the checkout.
        program = self.directory / "delay_proxy"
        shutil.copy(go_program("delay_proxy.go"), program)
        run(["chmod", "a+rx", program], self.directory)
        return program

    def delayed(self, target: str, round_trip_ms: int) -> str:
        key = (target, round_trip_ms)
        if key not in self._proxies:
            port = self.port()
            self._serve([self._proxy_program, port.address, target, f"{round_trip_ms}ms"], port)
            self._proxies[key] = port.address
        return self._proxies[key]

    def own(self, process: subprocess.Popen[str] | subprocess.Popen[bytes]) -> None:
        """End a process before the servers that were started ahead of it."""
        self.callback(process.wait)
        self.callback(process.kill)

    def _serve(self, command: Sequence[str | Path], port: Port) -> None:
        name = Path(command[0]).name
        log = self.subdirectory(name) / "log"
        process = spawn(command, log)
        self.own(process)

        def listens() -> bool:
            if process.poll() is not None:
                raise RuntimeError(f"{name} exited:\n{log.read_text()}")
            with socket.socket() as probe:
                return probe.connect_ex((LOOPBACK, port.number)) == 0

        wait_until(listens, what=name)
