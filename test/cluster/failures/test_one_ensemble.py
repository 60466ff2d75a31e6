"""Servers that are not one ensemble get no lock; those that are, do, however they are named."""

import contextlib
import signal

import pytest
from kazoo.security import make_digest_acl

from harness import Cluster, Direction, wait_until
from support.checks import ONCE, failed_checks, fails_with, is_healthy
from support.resolver import HOST, Resolver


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


def test_a_far_server_is_waited_for(cluster, zookeeper, other):
    far = cluster.proxy(other)
    far.delay(1)
    with fails_with("F0000", "not one ensemble"):
        cluster.instance("a", f"{zookeeper.hosts},{far.address}").connect().try_lock("job")


def test_a_foreign_server_that_turns_up_ends_those_who_locked_without_it(cluster, zookeeper, other):
    foreign = cluster.proxy(other)
    foreign.refuse()
    a = cluster.instance("a", f"{zookeeper.hosts},{foreign.address}")
    holder = a.connect()
    holder.lock("job")
    waiter = a.connect().start_lock("job")

    foreign.heal()

    with fails_with("F0000", "not one ensemble"):
        waiter.rows()
    assert "not to be one ensemble" in holder.termination().detail


@pytest.mark.parametrize("first_answer", ["", "127.0.0.2"], ids=["no address", "a dead one"])
def test_a_name_that_comes_to_stand_for_a_foreign_server(cluster, zookeeper, other, first_answer):
    resolver = Resolver(cluster)
    resolver.answer(first_answer)
    a = resolver.instance(f"{zookeeper.hosts},{HOST}:{other.servers[0].port}")
    holder = a.connect()
    holder.lock("job")

    resolver.answer("127.0.0.1")

    assert "not to be one ensemble" in holder.termination().detail


def test_a_foreign_server_added_by_mistake_ends_no_holder(cluster, zookeeper, other):
    first, second, foreign = (
        cluster.proxy(zookeeper),
        cluster.proxy(zookeeper),
        cluster.proxy(other),
    )
    a = cluster.instance("a", first)
    holder = a.connect()
    holder.lock("job")

    # The foreign server is the only one to reply, and says that the session has expired.
    first.refuse()
    second.refuse()
    a.reload({"zklock.hosts": f"{first.address},{second.address},{foreign.address}"})
    wait_until(lambda: foreign.received(Direction.REPLIES))
    first.heal()
    wait_until(lambda: "not one ensemble" in a.log())
    assert a.sql("SELECT name FROM zk_locks") == [("job",)]

    # It stays foreign while it is down, for a new worker too.
    foreign.refuse()
    first.refuse()
    second.heal()
    a.worker().send(signal.SIGTERM)
    wait_until(lambda: a.connections()[-1][0] == second.address)
    assert {"ensemble", "lock"} < set(failed_checks(a))

    # Taking it off the list is enough, though the server that it was compared with is down.
    a.reload({"zklock.hosts": f"{first.address},{second.address}"})
    wait_until(lambda: is_healthy(a))
    assert holder.unlock("job")


def test_a_tenants_waiter_outlasts_its_session(cluster, zookeeper, root, b):
    zookeeper.client.create(f"{root}-closed", acl=[make_digest_acl("admin", "secret", all=True)])
    tunnels = [cluster.proxy(zookeeper) for _ in range(2)]
    settings = {"zklock.root": f"{root}-closed", "zklock.session_timeout": "2s"}
    a = cluster.instance("a", ",".join(tunnel.address for tunnel in tunnels), settings)
    holder = b.connect()
    holder.lock("job")
    waiter = a.connect().start("SET zklock.root = %s; SELECT zk_lock('job')", root)
    wait_until(lambda: len(zookeeper.tickets(f"{root}/job")) == 2)

    for tunnel in tunnels:
        tunnel.refuse()
    wait_until(lambda: len(zookeeper.tickets(f"{root}/job")) == 1)
    holder.unlock("job")
    for tunnel in tunnels:
        tunnel.heal()

    assert waiter.granted()


def test_tunnels_to_one_server_work_though_one_is_silent_and_one_closed(cluster, zookeeper, root):
    silent, closed, *working = tunnels = [cluster.proxy(zookeeper) for _ in range(4)]
    silent.cut()
    closed.refuse()
    a = cluster.instance("a", ",".join(tunnel.address for tunnel in tunnels))
    assert a.connect().try_lock("job")
    assert all(tunnel.received() > 0 for tunnel in working)

    # A server that lacks the nonce is not foreign if somebody has deleted that.
    (nonce,) = (name for name in zookeeper.children(root) if "nonce" in name)
    zookeeper.client.delete(f"{root}/{nonce}")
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
    # The deserter has the session and the ticket once it has applied a later write.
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

    assert "not to be one ensemble" in holder.termination().detail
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
    # With the data and the highest number, it wins an election between two servers.
    first.start(wait=False)
    zookeeper.servers[0].start()
    assert zookeeper.leader() is first

    # Only a write makes the read that refuses a try current.
    assert writes_for_refused_tries() >= 100
