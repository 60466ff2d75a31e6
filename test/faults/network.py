"""Starts three ZooKeeper servers and three instances, with a proxy on every link between them."""

import contextlib
import itertools
import socket

from harness import Cluster, Instance, Proxy, Server, wait_until
from harness.postgres import Settings
from harness.process import LOOPBACK
from harness.replication import LOGICAL, subscribe

ROOT = "/faults"
SESSION_TIMEOUT = 4
# Seconds each way: longer than a lock takes to move.
REPLICATION_LAG = 0.01


class _QuorumProxy(Proxy):
    """A new leader listens a moment after its election. Followers retry a refusal, not a close."""

    def _connect(self) -> socket.socket:
        connect = super()._connect

        def attempt() -> socket.socket | None:
            with contextlib.suppress(ConnectionRefusedError):
                return connect()
            return None

        return wait_until(attempt, within=1)


class Network:
    """Votes bypass the proxies, since ZooKeeper dials back the address that a vote names.

    A server that is cut off thus learns who leads, but can neither follow nor be followed.
    """

    def __init__(self, cluster: Cluster) -> None:
        self.zookeeper = cluster.ensemble(3, config={"initLimit": 20}, start=False)
        servers = self.zookeeper.servers
        # By follower and leader.
        self.peer_links: dict[tuple[Server, Server], Proxy] = {
            (one, other): cluster.enter_context(contextlib.closing(_QuorumProxy(other.quorum_port)))
            for one, other in itertools.permutations(servers, 2)
        }
        for server in servers:
            peers = {
                f"server.{other.number}": f"{LOOPBACK}:{link.port}:{other.election_port}"
                for (one, other), link in self.peer_links.items()
                if one is server
            }
            server.configure(self.zookeeper.config | peers)
        self.zookeeper.start()

        self.links: dict[Instance, list[Proxy]] = {}
        settings: Settings = {
            **LOGICAL,
            "zklock.root": ROOT,
            "zklock.session_timeout": f"{SESSION_TIMEOUT}s",
            "deadlock_timeout": "200ms",
            "track_commit_timestamp": "on",
        }
        for name in "abc":
            links = [cluster.proxy(server) for server in servers]
            hosts = ",".join(link.address for link in links)
            self.links[cluster.instance(name, hosts, settings)] = links
        self.instances = list(self.links)
        self._replicate_counter(cluster)

    def _replicate_counter(self, cluster: Cluster) -> None:
        """Each instance writes its own table, since before 16 none can replicate both ways."""
        tables = [f"counter_{instance.name}" for instance in self.instances]
        columns = "value integer, instance text, session text, at float8"
        for instance in self.instances:
            for table in tables:
                instance.sql(f"CREATE TABLE {table} ({columns})")
            instance.sql(f"CREATE VIEW counter AS TABLE {' UNION ALL TABLE '.join(tables)}")
        for one, other in itertools.permutations(self.instances, 2):
            subscribe(cluster, other, one, [f"counter_{one.name}"]).delay(REPLICATION_LAG)
