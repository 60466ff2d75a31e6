"""Servers that are not one ensemble get no lock; those that are, do, however they are named."""

import contextlib
import signal

import pytest

from checks import ONCE, failed_checks, fails_with, is_healthy
from harness import Cluster, wait_until
from resolver import HOST, Resolver


@pytest.fixture(scope="module")
def other(stage):
    with Cluster(stage) as cluster:
        yield cluster.ensemble()


def test_two_standalone_servers_give_no_lock_and_run_no_job(cluster, zookeeper, other):
    for name in "ab":
        instance = cluster.instance(name, f"{zookeeper.hosts},{other.hosts}")
        for call in ("SELECT zk_lock(%s)", "SELECT zk_try_lock(%s)", ONCE):
            with fails_with("F0000", "not one ensemble", zookeeper.hosts, other.hosts):
                instance.sql(call, "job")

    assert not is_healthy(instance)
    assert instance.log().count("WARNING:  ZooKeeper servers") == 1
    assert {"ensemble", "lock"} < set(failed_checks(instance))

    instance.reload({"zklock.hosts": zookeeper.hosts})
    wait_until(lambda: is_healthy(instance))
    assert instance.connect().try_lock("job")


def test_one_name_for_two_servers(cluster, zookeeper, other):
    first = cluster.proxy(zookeeper)
    cluster.proxy(other, "127.0.0.2", first.port)
    resolver = Resolver(cluster)
    resolver.answer("127.0.0.1 127.0.0.2")

    with fails_with("F0000", f"at 127.0.0.1:{first.port}", f"at 127.0.0.2:{first.port}"):
        resolver.instance(f"{HOST}:{first.port}").connect().lock("job")


def test_a_foreign_server_is_found_when_it_starts_and_not_forgotten(cluster, zookeeper, other):
    ours, foreign = cluster.proxy(zookeeper), cluster.proxy(other)
    foreign.refuse()
    a = cluster.instance("a", f"{ours.address},{foreign.address}")
    holder = a.connect()
    holder.lock("job")
    waiter = a.connect().start_lock("job")

    foreign.heal()

    with fails_with("F0000", "not one ensemble"):
        waiter.rows()
    # The worker must not take the foreign server's word that the session has expired.
    ours.drop_connections()
    wait_until(lambda: len(a.connections()) == 2)
    foreign.refuse()
    a.worker().send(signal.SIGTERM)
    wait_until(lambda: len(a.connections()) == 3)
    assert {f"server {foreign.address}", "ensemble", "lock"} == set(failed_checks(a))
    assert holder.unlock("job")


def test_tunnels_to_one_server_work_though_one_is_silent_and_one_closed(cluster, zookeeper, root):
    silent, closed, *working = tunnels = [cluster.proxy(zookeeper) for _ in range(4)]
    silent.cut()
    closed.refuse()
    a = cluster.instance("a", ",".join(tunnel.address for tunnel in tunnels))
    assert a.connect().try_lock("job")
    assert all(tunnel.received() > 0 for tunnel in working)

    # A server that lacks the marker is not foreign if somebody has deleted that.
    (marker,) = (name for name in zookeeper.children(f"{root}/%zklock") if "marker" in name)
    zookeeper.client.delete(f"{root}/%zklock/{marker}")
    silent.heal()
    closed.heal()

    assert failed_checks(a) == {}


def test_a_server_that_leaves_its_ensemble_with_the_session_ends_the_holders(cluster):
    zookeeper = cluster.ensemble(3)
    deserter = next(server for server in zookeeper.servers if server.mode == "follower")
    links = {server: cluster.proxy(server) for server in zookeeper.servers}
    links[deserter].refuse()
    hosts = ",".join(link.address for link in links.values())
    a = cluster.instance("a", hosts, {"zklock.session_timeout": "60s"})
    holder = a.connect()
    holder.lock("job")
    # It has the session and the ticket once it has applied a later write.
    cluster.instance("b", deserter.address).connect().lock("later")

    deserter.stop()
    deserter.configure({key: v for key, v in zookeeper.config.items() if "server." not in key})
    deserter.start()
    others = [link for server, link in links.items() if server is not deserter]
    for link in others:
        link.refuse()
    links[deserter].heal()
    wait_until(lambda: a.connections()[-1][0] == links[deserter].address)
    assert len({session for _, session in a.connections()}) == 1

    for link in others:
        link.heal()

    assert holder.termination().sqlstate == "ZK001"
    with fails_with("F0000", "not one ensemble"):
        a.connect().lock("other")


def test_the_leader_of_an_ensemble_that_grew_is_not_taken_for_standalone(cluster):
    zookeeper = cluster.ensemble(3, start=False)
    first = zookeeper.servers[-1]
    first.configure({key: v for key, v in zookeeper.config.items() if "server." not in key})
    first.start()
    a, b = (cluster.instance(name, first.address) for name in "ab")

    def writes_for_refused_tries():
        with contextlib.closing(b.connect()) as holder:
            holder.lock("job")
            assert not a.value("SELECT zk_try_lock('job')")
            before = first.zxid
            assert not a.value("SELECT bool_or(zk_try_lock('job')) FROM generate_series(1, 100)")
            return first.zxid - before

    assert writes_for_refused_tries() < 50

    first.stop()
    first.configure(zookeeper.config)
    # With the data and the highest number, it wins against one other.
    first.start(wait=False)
    zookeeper.servers[0].start()
    assert zookeeper.leader() is first

    # Only a write makes the read that refuses a try current.
    assert writes_for_refused_tries() >= 100
