"""Fixtures for an upstream and its replicas; see support/stopped_links.py."""

import pytest

from harness import wait_until
from harness.replication import LOGICAL
from support.stopped_links import TABLE, add_replica


@pytest.fixture
def positions(zookeeper, root):
    """Lists the paths of the position znodes."""
    directory = f"{root}/%zklock/instances"
    return lambda: [
        f"{directory}/{name}"
        for name in zookeeper.children(directory)
        if name.startswith("position-")
    ]


@pytest.fixture
def upstream(request, cluster, zookeeper):
    """An indirect parameter gives it settings of its own."""
    cluster.settings |= {**LOGICAL, "deadlock_timeout": "100ms", "log_lock_waits": "on"}
    instance = cluster.instance("upstream", zookeeper, getattr(request, "param", None))
    instance.sql(TABLE)
    yield instance
    # A clean shutdown would wait for the replicas that are behind.
    instance.stop("immediate")


@pytest.fixture
def replicate(cluster, zookeeper, upstream, positions):
    """Starts a replica of `upstream`, and returns it and its link once it has caught up."""

    def replicate(kind, name="replica"):
        replica, link = add_replica(cluster, zookeeper, upstream, kind, name)
        # A release publishes at once; an idle worker takes up to a second.
        upstream.sql("SELECT zk_xact_lock('published')")
        wait_until(positions, what="the upstream's position")
        replica.sql("SELECT zk_xact_lock('caught up')")
        return replica, link

    return replicate
