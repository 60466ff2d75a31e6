"""Measures, with default settings, how soon a lock moves on, and what failures cost."""

import logging
import signal
import statistics
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from harness import Client, Cluster, Ensemble, Instance, Server, wait_until
from harness.process import Process

from .outages import survivors

DEFAULT_TICK_TIME_MS = 2000


def spread(cluster: Cluster, zookeeper: Ensemble) -> list[Instance]:
    """Start an instance for each server, with default timeouts and all servers as its hosts."""
    settings = {"zklock.session_timeout": None}
    return [cluster.instance(name, zookeeper, settings) for name in "abc"]


def move(instance: Instance, server: Server) -> None:
    """A new worker picks its server at random, and resumes the session."""
    while (connections := wait_until(instance.connections))[-1][0] != server.address:
        instance.worker().send(signal.SIGTERM)
        wait_until(lambda: instance.connections() != connections, what="a reconnect")


def _lock_a_fresh_name(client: Client) -> float:
    """That takes a write."""
    client.start_lock(uuid.uuid4().hex, xact=True).rows(within=60)
    return time.monotonic()


def lose_each_server(
    zookeeper: Ensemble, instances: list[Instance]
) -> Iterator[tuple[str, list[float]]]:
    """Yield each case and every instance's pause in seconds, while the server is still lost."""
    clients = [instance.connect() for instance in instances]
    for role in ("follower", "leader"):
        for fate, harm in (("killed", Server.kill), ("frozen", Server.freeze)):
            for instance, server in zip(instances, zookeeper.servers, strict=True):
                move(instance, server)
            for client in clients:
                _lock_a_fresh_name(client)
            victim = next(server for server in zookeeper.servers if server.mode == role)
            began = time.monotonic()
            harm(victim)
            with ThreadPoolExecutor(len(clients)) as pool:
                resumed = list(pool.map(_lock_a_fresh_name, clients))
            yield f"{role} {fate}", [at - began for at in resumed]
            victim.kill()
            zookeeper.start()


def _hand_over(
    zookeeper: Ensemble, a: Instance, b: Instance, end: Callable[[Client], None]
) -> float:
    """Return the seconds from end(holder) on `a` until a waiter on `b` has the lock."""
    name = uuid.uuid4().hex
    holder, waiter = a.connect(), b.connect()
    holder.lock(name)
    waiting = waiter.start_lock(name)
    wait_until(lambda: len(zookeeper.tickets(f"/zklock/{name}")) == 2)
    began = time.monotonic()
    end(holder)
    waiting.rows(2 * a.session_timeout)
    seconds = time.monotonic() - began
    waiter.close()
    return seconds


def main() -> None:
    # kazoo would report each lost server.
    logging.disable(logging.WARNING)
    with Cluster() as cluster:
        zookeeper = cluster.ensemble(3, tick_time_ms=DEFAULT_TICK_TIME_MS, fsync=True)
        instances = spread(cluster, zookeeper)
        a, b, _ = instances

        print("A lock moves on to another instance after:", flush=True)
        endings: list[tuple[str, int, Callable[[Client], None]]] = [
            ("backend exit", 100, Client.close),
            ("crash restart", 5, lambda holder: Process.of(holder.pid).send(signal.SIGKILL)),
            ("vanished machine", 1, lambda _: a.kill()),
        ]
        for case, runs, end in endings:
            ms = [1000 * _hand_over(zookeeper, a, b, end) for _ in range(runs)]
            print(
                f"  {case:18}median {statistics.median(ms):.1f} ms, most {max(ms):.1f}, of {runs}"
            )
        a.start()

        print("Locking pauses, on the instances of the three servers, for:", flush=True)
        for case, pauses in lose_each_server(zookeeper, instances):
            print(f"  {case:18}" + ", ".join(f"{s:.2f} s" for s in sorted(pauses)), flush=True)

        print("Holders that survive an outage of:", flush=True)
        for case, survived in survivors(cluster, zookeeper):
            print(f"  {case:18}{sum(survived)} of {len(survived)}", flush=True)


if __name__ == "__main__":
    main()
