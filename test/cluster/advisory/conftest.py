"""Here the instances a, b and c have cluster-wide advisory locks."""

import pytest


def _start(cluster, zookeeper, name):
    instance = cluster.instance(name, zookeeper)
    instance.sql("ALTER DATABASE postgres SET zklock.advisory_locks = 'cluster'")
    # The instance's own connection is older than that.
    instance.sql("SET zklock.advisory_locks = 'cluster'")
    return instance


@pytest.fixture
def a(cluster, zookeeper):
    return _start(cluster, zookeeper, "a")


@pytest.fixture
def b(cluster, zookeeper):
    return _start(cluster, zookeeper, "b")


@pytest.fixture
def c(cluster, zookeeper):
    return _start(cluster, zookeeper, "c")
