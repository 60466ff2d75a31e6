"""A bad set-up gives an error that names the cause and the remedy; PostgreSQL still starts."""

import random
import re

import pytest

from harness import wait_until
from support.checks import fails_with


def test_not_preloaded(cluster, zookeeper):
    instance = cluster.instance("a", zookeeper, {"shared_preload_libraries": ""})
    with fails_with("55000", "shared_preload_libraries"):
        instance.sql("CREATE EXTENSION zklock; SELECT zk_lock('job')")


def test_hosts_unset_until_a_reload(cluster, zookeeper):
    instance = cluster.instance("a")
    client = instance.connect()
    with fails_with("55000", "zklock.hosts"):
        client.lock("job")
    with fails_with("55000", "zklock.hosts"):
        client.try_lock("job")

    instance.reload({"zklock.hosts": zookeeper.hosts})

    assert client.try_lock("job")


@pytest.mark.parametrize(
    "form", ["{address}x", "{address}000", "[::1:{port}", ":{port}", "{address} {address}"]
)
def test_hosts_malformed(cluster, form):
    port = cluster.port()
    instance = cluster.instance("a", form.format(address=port.address, port=port.number))
    with fails_with("F0000", "zklock.hosts"):
        instance.connect().try_lock("job")


@pytest.mark.parametrize("fault", ["refuse", "cut"])
def test_unreachable_is_an_error_until_zookeeper_replies(cluster, zookeeper, queue, fault):
    proxy = cluster.proxy(zookeeper)
    getattr(proxy, fault)()
    instance = cluster.instance("a", proxy, {"zklock.connect_timeout": "300ms"})
    client = instance.connect()
    with fails_with("08001", "ZooKeeper"):
        client.lock("refused")
    with fails_with("08001", "ZooKeeper"):
        client.try_lock("refused")

    proxy.heal()
    instance.reload({"zklock.connect_timeout": "30s"})

    assert client.try_lock("job")
    assert not client.unlock("refused")
    assert queue("refused") == []


def test_nothing_listens_on_the_port(cluster):
    address = cluster.port().address
    instance = cluster.instance("a", address, {"zklock.connect_timeout": "300ms"})
    with fails_with("08001", "zklock.hosts"):
        instance.connect().try_lock("job")


# The logical replication launcher takes the first slot, and zklock needs two more.
@pytest.mark.parametrize("slots", [0, 2])
def test_too_few_worker_slots(cluster, zookeeper, slots):
    settings = {"max_worker_processes": slots, "zklock.connect_timeout": "500ms"}
    with fails_with("55000", "max_worker_processes"):
        cluster.instance("a", zookeeper, settings).connect().lock("job")


def assert_same_locks(instance, b):
    instance.connect().lock("job")
    assert not b.connect().try_lock("job")


@pytest.mark.parametrize(
    "form", ["{live}, {live}", " {dead} ,{live} ", "{live}/", "localhost:{port}"]
)
def test_hosts_as_people_type_them(cluster, zookeeper, b, form):
    proxy = cluster.proxy(zookeeper)
    hosts = form.format(live=proxy.address, dead=cluster.port().address, port=proxy.port)
    assert_same_locks(cluster.instance("a", hosts), b)


def test_a_host_with_no_port_means_2181(cluster, zookeeper, b):
    # Unseeded: an address of our own keeps simultaneous runs apart.
    host = "127." + ".".join(str(random.randint(2, 254)) for _ in range(3))
    try:
        cluster.proxy(zookeeper, host, 2181)
    except OSError:
        pytest.skip("something else listens on port 2181 of every address")
    assert_same_locks(cluster.instance("a", host), b)


def test_an_ipv6_address(cluster, zookeeper, b):
    try:
        proxy = cluster.proxy(zookeeper, "::1")
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    assert_same_locks(cluster.instance("a", f"[::1]:{proxy.port}"), b)


def test_a_root_with_a_trailing_slash(cluster, zookeeper, root, b):
    assert_same_locks(cluster.instance("a", zookeeper, {"zklock.root": f"{root}/"}), b)


def test_a_chroot_goes_before_the_root(cluster, zookeeper, root):
    zookeeper.client.create(root)
    a = cluster.instance("a", zookeeper.hosts + root, {"zklock.root": "/deep/locks"})
    b = cluster.instance("b", zookeeper, {"zklock.root": f"{root}/deep/locks"})
    assert_same_locks(a, b)


@pytest.mark.core
def test_a_misspelt_setting_in_the_file_is_logged_at_the_start(cluster, zookeeper):
    instance = cluster.instance("a", zookeeper, {"zklock.sesion_timeout": "5s"})
    assert re.search(r'WARNING: .*"zklock\.sesion_timeout"', instance.log())


@pytest.mark.core
def test_a_misspelt_setting_in_the_file_is_logged_at_a_reload(a):
    a.reload({"zklock.sesion_timeout": "5s"})
    wait_until(lambda: '"zklock.sesion_timeout"' in a.log())


@pytest.mark.core
def test_a_misspelt_setting_is_reported_by_set(a):
    client = a.connect()
    client.sql("SET zklock.linger = 0")
    assert client.notices == []

    if int(a.value("SHOW server_version_num")) >= 150000:
        with fails_with("42602", "zklock.lingr"):
            client.sql("SET zklock.lingr = 0")
    else:
        client.sql("SET zklock.lingr = 0")
        (notice,) = client.notices
        assert notice.severity == "WARNING"
        assert "zklock.lingr" in notice.message
