"""Throw-away PostgreSQL and ZooKeeper servers for the tests, the demo and the benchmark.

    with Cluster() as cluster:
        zookeeper = cluster.ensemble()
        a, b = cluster.instance("a", zookeeper), cluster.instance("b", zookeeper)
        a.connect().lock("job")
        assert not b.connect().try_lock("job")

PG_CONFIG in the environment chooses the server; stage.py lists the other variables.
"""

from .client import Client, Pending, SqlError
from .cluster import Cluster
from .postgres import Instance
from .process import Port
from .proxy import Direction, Proxy
from .stage import Stage
from .wait import wait_until
from .zookeeper import Ensemble, Server

__all__ = [
    "Client",
    "Cluster",
    "Direction",
    "Ensemble",
    "Instance",
    "Pending",
    "Port",
    "Proxy",
    "Server",
    "SqlError",
    "Stage",
    "wait_until",
]
