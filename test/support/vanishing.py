"""Lets the machine of some holders' clients vanish, and prints when each lock moved on, as JSON.

It changes its network, so it runs only under `unshare --net`. The clients are in a second
namespace. The argument, if any, is a tcp_keepalives_* value for the server, which shortens the run.
"""

import contextlib
import ctypes
import json
import os
import socket
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from harness import Client, Cluster, Instance, Pending, wait_until
from harness.process import run

SERVER, GOES, STAYS = "192.0.2.1", "192.0.2.2", "192.0.2.3"
CLONE_NEWNET = 0x40000000
FLOOD = "SELECT repeat('x', 1000) FROM generate_series(1, 50000)"

# What each holder runs while its client is gone.
CASES = {
    "idle": "SELECT",
    "busy": "SELECT pg_sleep(600)",
    "data in flight": "SELECT pg_advisory_lock_shared(1)",
    "streaming": f"SELECT pg_advisory_lock_shared(1); {FLOOD}",
    "not reading": FLOOD,
}
# Long enough for the kernel's probes of a full socket to be over 40 s apart, if nothing caps that.
SLOW_READER_S = 110


def ip(command: str) -> None:
    run(["ip", *command.split()], Path("/"))


class ClientMachine:
    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._home = self._current()
        assert self._libc.unshare(CLONE_NEWNET) == 0
        self._namespace = self._current()
        self._enter(self._home)
        peer = f"/proc/{os.getpid()}/fd/{self._namespace}"
        ip(f"link add server type veth peer name client netns {peer}")
        ip(f"address add {SERVER}/24 dev server")
        ip("link set server up")
        with self.entered():
            ip("link set client up")
            for address in (STAYS, GOES):
                ip(f"address add {address}/32 dev client")

    def connect(self, instance: Instance, source: str) -> Client:
        with self.entered():
            ip(f"route replace {SERVER} dev client src {source}")
            return Client(f"{instance.conninfo()} host={SERVER} hostaddr={SERVER} keepalives=0")

    def lose(self, address: str) -> None:
        with self.entered():
            ip(f"route replace {SERVER} dev client src {STAYS}")
            ip(f"address delete {address}/32 dev client")

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        self._enter(self._namespace)
        try:
            yield
        finally:
            self._enter(self._home)

    def _current(self) -> int:
        return os.open("/proc/thread-self/ns/net", os.O_RDONLY)

    def _enter(self, namespace: int) -> None:
        assert self._libc.setns(namespace, CLONE_NEWNET) == 0


def measure(cluster: Cluster, keepalives: str | None) -> dict[str, float]:
    machine = ClientMachine()
    settings = {f"tcp_keepalives_{name}": keepalives for name in ("idle", "interval", "count")}
    a = cluster.instance("a", cluster.ensemble(), {**settings, "listen_addresses": "*"})
    with (a.data / "pg_hba.conf").open("a") as rules:
        rules.write(f"host all all {SERVER}/24 trust\n")
    a.reload({})
    a.sql("SELECT pg_advisory_lock(1)")

    def start_holder(name: str, statement: str, source: str) -> tuple[Client, Pending]:
        client = machine.connect(a, source)
        client.lock(name)
        pending = client.start(statement)
        seen = "SELECT query = %s FROM pg_stat_activity WHERE pid = %s"
        wait_until(lambda: bool(a.value(seen, statement, client.pid)))
        return client, pending

    holders = {name: start_holder(name, statement, GOES) for name, statement in CASES.items()}
    holders["idle"][1].rows()
    reader, reading = start_holder("slow reader", FLOOD, STAYS)
    if not keepalives:
        time.sleep(SLOW_READER_S)

    machine.lose(GOES)
    began = time.monotonic()
    a.sql("SELECT pg_advisory_unlock(1)")
    seconds: dict[str, float] = {}

    def all_are_free() -> bool:
        for name in CASES.keys() - seconds.keys():
            if a.value("SELECT zk_try_xact_lock(%s)", name):
                seconds[name] = round(time.monotonic() - began, 1)
        return len(seconds) == len(CASES)

    with contextlib.suppress(TimeoutError):
        wait_until(all_are_free, within=30 if keepalives else 70)
    assert reading.rows()
    assert reader.unlock("slow reader")
    return seconds


def main() -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("run this under unshare --net")
    ip("link set lo up")
    with Cluster() as cluster:
        print(json.dumps(measure(cluster, next(iter(sys.argv[1:]), None))))


if __name__ == "__main__":
    main()
