"""Follows the manual from one ZooKeeper server to three, with the manual's zoo.cfg."""

from harness import wait_until
from support.checks import ONCE, failed_checks
from support.manual import examples


def manuals_config(servers):
    """Return the manual's zoo.cfg. Each server has its own directory and ports on loopback."""
    (text,) = examples("zookeeper", "Three servers")
    config = dict(line.split("=") for line in text.splitlines())
    del config["dataDir"], config["clientPort"]
    addresses = {f"server.{server.number}": server.peer_address for server in servers}
    assert {key for key in config if key.startswith("server.")} == addresses.keys()
    assert config["admin.enableServer"] == "false", "it would listen on every address"
    return config | addresses


def test_a_holder_and_a_jobs_record_survive_the_growth_to_three_servers(cluster):
    zookeeper = cluster.ensemble(3, start=False)
    zk1, zk2, zk3 = zookeeper.servers
    old_data = cluster.subdirectory("standalone")
    zk1.configure({"tickTime": 2000, "dataDir": old_data, "admin.enableServer": "false"})
    zk1.start()
    a, b = (cluster.instance(name, zk1.address, {"zklock.session_timeout": None}) for name in "ab")
    holder = a.connect()
    holder.lock("held")
    token = holder.token("held")
    assert a.value(ONCE, "job")

    def assert_nothing_is_lost():
        assert not b.connect().try_lock("held")
        assert not b.value(ONCE, "job")
        assert holder.token("held") == token

    for server in zookeeper.servers:
        server.configure(manuals_config(zookeeper.servers))

    zk2.start(wait=False)
    zk1.stop()
    (old_data / "version-2").rename(zk1.directory / "version-2")
    zk1.start()

    assert zk1.mode == "leader"
    zk3.start()

    for instance in (a, b):
        instance.reload({"zklock.hosts": zookeeper.hosts})
        assert failed_checks(instance) == {}
    assert_nothing_is_lost()

    # The new servers have it all.
    zk1.kill()
    for instance in (a, b):
        wait_until(lambda one=instance: one.connections()[-1][0] != zk1.address)
    assert_nothing_is_lost()
    holder.unlock("held")
    successor = b.connect()
    successor.lock("held")
    assert successor.token("held") > token
