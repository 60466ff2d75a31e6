"""Fixtures: each test gets fresh instances, under its own root in a shared ZooKeeper.

A test that harms ZooKeeper itself starts its own, with cluster.ensemble().
"""

import contextlib
import shutil
import uuid

import pytest

from harness import Client, Cluster, Stage, wait_until
from harness.process import LOOPBACK
from harness.stage import CHECKOUT
from support.checks import is_healthy

LOG_LINES = 60


@pytest.fixture(scope="session")
def stage():
    with contextlib.closing(Stage()) as stage:
        yield stage


@pytest.fixture(scope="session")
def release_1_0():
    if not (CHECKOUT / ".git").exists():
        pytest.skip("release 1.0 is built from the git history")
    with contextlib.closing(Stage(commit="02ba755")) as stage:
        yield stage


@pytest.fixture(scope="session")
def zookeeper(stage):
    with Cluster(stage) as cluster:
        yield cluster.ensemble()


@pytest.fixture
def root():
    return f"/test-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def cluster(stage, root):
    # Long enough that a busy machine ends no holder; tests of expiry ask for less.
    with Cluster(stage, {"zklock.root": root, "zklock.session_timeout": "10s"}) as cluster:
        yield cluster
        # Shutdown is under test too, and the logs go when the cluster does.
        for instance in reversed(cluster.instances):
            instance.close()
        for instance in cluster.instances:
            assert not instance.crashes(), instance.log()


@pytest.fixture
def a(cluster, zookeeper):
    return cluster.instance("a", zookeeper)


@pytest.fixture
def b(cluster, zookeeper):
    return cluster.instance("b", zookeeper)


@pytest.fixture
def c(cluster, zookeeper):
    return cluster.instance("c", zookeeper)


@pytest.fixture
def proxy(cluster, zookeeper):
    return cluster.proxy(zookeeper)


@pytest.fixture
def queue(zookeeper, root):
    """Lists the tickets of a lock whose name needs no encoding, head first."""
    return lambda name: zookeeper.tickets(f"{root}/{name}")


@pytest.fixture
def enqueue(queue):
    """Asks for a lock that needs a new ticket, and returns once that has its place in the queue."""

    def enqueue(client, name, **variant):
        before = set(queue(name))
        # ZooKeeper replies in order, so after a round trip the instance has heard of all `before`.
        probe = uuid.uuid4().hex
        client.lock(probe)
        client.unlock(probe)
        pending = client.start_lock(name, **variant)
        wait_until(lambda: set(queue(name)) - before, what=f"a new ticket for {name}")
        return pending

    return enqueue


@pytest.fixture(params=["same instance", "other instance"])
def rival(request, a):
    """The instance of whoever competes with a client of `a`, ready for a short timeout."""
    instance = a if request.param == "same instance" else request.getfixturevalue("b")
    wait_until(lambda: is_healthy(instance))
    return instance


@pytest.fixture
def pool(cluster, a):
    """Starts PgBouncer before `a`, and returns a function that connects to it."""

    def start(settings):
        directory, port = cluster.subdirectory("pgbouncer"), cluster.port()
        (directory / "users").write_text('"postgres" ""\n')
        (directory / "pgbouncer.ini").write_text(
            f"[databases]\npostgres = host={LOOPBACK} port={a.port}\n"
            f"[pgbouncer]\nlisten_addr = {LOOPBACK}\nlisten_port = {port.number}\n"
            f"unix_socket_dir =\nauth_type = trust\nauth_file = users\n{settings}\n"
        )
        program = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"
        cluster.serve([program, "pgbouncer.ini"], directory, port)

        def connect():
            client = Client(f"{a.conninfo()} port={port.number}")
            cluster.callback(client.close)
            return client

        return connect

    return start


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """Show the end of each instance's log beside a failure."""
    report = (yield).get_result()
    cluster = item.funcargs.get("cluster") if item.funcargs else None
    if report.failed and cluster:
        for instance in cluster.instances:
            tail = instance.log().splitlines()[-LOG_LINES:]
            report.sections.append((f"log of instance {instance.name}", "\n".join(tail)))
