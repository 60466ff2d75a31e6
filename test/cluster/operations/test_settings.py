"""What the settings root, hosts, linger and max_hold_time do."""

import signal
import time

import pytest

from harness import SqlError, wait_until
from support.checks import fails_with


def test_a_root_for_each_role_keeps_tenants_apart(a, b, root):
    for instance in (a, b):
        instance.sql("CREATE ROLE tenant LOGIN")
        instance.sql("ALTER ROLE tenant SET zklock.root = %s", f"{root}-tenant")
    a.connect().lock("job")
    tenant = a.connect(user="tenant")

    assert tenant.try_lock("job")
    assert not b.connect(user="tenant").try_lock("job")
    with fails_with("42501"):
        tenant.sql("SET zklock.root = %s", root)


def test_a_hold_keeps_the_root_that_it_was_taken_under(a, b, root):
    holder, other = a.connect(), b.connect()
    holder.lock("job")

    holder.sql("SET zklock.root = %s", f"{root}-other")

    assert not other.try_lock("job")
    holder.sql("SELECT zk_unlock_all()")
    assert other.try_lock("job")


def test_nested_roots_are_an_error(a, root):
    assert a.connect().try_lock("job")
    with pytest.raises(SqlError, match="root"):
        a.sql("SET zklock.root = %s; SELECT zk_lock('job')", f"{root}/inner")


def test_new_hosts_of_the_same_ensemble_keep_the_holders(cluster, zookeeper, b):
    old, new = cluster.proxy(zookeeper), cluster.proxy(zookeeper)
    a = cluster.instance("a", old)
    holder = a.connect()
    holder.lock("job")

    a.reload({"zklock.hosts": new.address})
    old.refuse()

    assert a.connect().try_lock("another job")
    assert new.received() > 0
    assert not b.connect().try_lock("job")
    assert holder.unlock("job")


def test_malformed_hosts_and_a_new_worker_keep_the_holders(a, b, zookeeper):
    holder = a.connect()
    holder.lock("job")
    a.reload({"zklock.hosts": f"{zookeeper.hosts}x"})

    a.worker().send(signal.SIGTERM)

    wait_until(lambda: len(a.connections()) == 2)
    assert len(set(a.connections())) == 1
    assert "malformed" in a.log()
    assert not b.connect().try_lock("job")
    assert holder.unlock("job")


def test_a_new_chroot_ends_the_holders(a, zookeeper, root):
    chroot = f"{root}-chroot"
    zookeeper.client.create(chroot)
    holder = a.connect()
    holder.lock("job")

    a.reload({"zklock.hosts": zookeeper.hosts + chroot})

    assert holder.termination().sqlstate == "ZK001"
    a.connect().lock("job")
    assert len(zookeeper.tickets(f"{chroot}{root}/job")) == 1


@pytest.mark.parametrize("change", ["chroot", "ensemble"])
def test_a_holder_is_told_of_the_change_that_ends_it(cluster, a, zookeeper, change):
    hosts = f"{zookeeper.hosts}/typo" if change == "chroot" else cluster.ensemble().hosts
    holder = a.connect()
    holder.lock("job")

    a.reload({"zklock.hosts": hosts})

    detail = holder.termination().detail
    assert "zklock.hosts" in detail
    assert change in detail


def test_without_linger_a_release_is_synchronous(cluster, zookeeper, queue):
    client = cluster.instance("a", zookeeper, {"zklock.linger": 0}).connect()
    for _ in range(50):
        client.sql("SELECT zk_lock('job'), zk_unlock('job')")
        assert queue("job") == []


def test_a_lingering_ticket_saves_round_trips_and_then_goes(cluster, zookeeper, queue):
    def requests():
        return int(zookeeper.leader().metrics()["zk_packets_received"])

    client = cluster.instance("a", zookeeper, {"zklock.linger": "200ms"}).connect()
    before = requests()

    client.sql("SELECT zk_lock('job'), zk_unlock('job') FROM generate_series(1, 2000)")

    assert requests() - before < 200
    wait_until(lambda: not queue("job"))


def test_a_lingering_ticket_yields_to_a_try(cluster, zookeeper, b):
    client = cluster.instance("a", zookeeper, {"zklock.linger": "1s"}).connect()
    other = b.connect()
    for _ in range(20):
        client.sql("SELECT zk_lock('job'), zk_unlock('job') FROM generate_series(1, 100)")
        assert other.try_lock("job", xact=True)
    assert other.notices == []


def test_max_hold_time_ends_a_holder_that_overstays(a, b):
    holder = a.connect()
    holder.sql("SET zklock.max_hold_time = '300ms'")
    began = time.monotonic()
    holder.lock("job")

    assert b.connect().start_lock("job").granted()

    assert time.monotonic() - began >= 0.3
    reason = holder.termination()
    assert reason.sqlstate == "ZK002"
    assert "job" in str(reason)


def test_max_hold_time_counts_only_holds_taken_under_it(a, b):
    client, blocker = a.connect(), b.connect()
    client.lock("earlier")
    blocker.lock("awaited")
    client.sql("SET zklock.max_hold_time = '500ms'")
    client.sql("SELECT zk_lock('brief'), zk_unlock('brief')")

    assert not client.try_lock("awaited", "1s")
    assert client.unlock("earlier")
