"""Three servers: losing one costs no lock, and a follower's lag shows in no answer."""

import random

import pytest

from faults.pauses import DEFAULT_TICK_TIME_MS, lose_each_server, spread
from harness import Cluster, wait_until


@pytest.fixture(scope="module")
def three(stage):
    with Cluster(stage) as cluster:
        yield cluster.ensemble(3)


def test_with_default_settings_losing_any_one_server_ends_no_holder_and_fails_no_call(cluster):
    # As in the manual: with ZooKeeper's back-off, a busy machine can drag an election out.
    config = {"fastleader.maxNotificationInterval": 400}
    zookeeper = cluster.ensemble(3, tick_time_ms=DEFAULT_TICK_TIME_MS, config=config)
    instances = spread(cluster, zookeeper)
    holders = {instance.name: instance.connect() for instance in instances}
    for name, holder in holders.items():
        holder.lock(name)
    rival = instances[0].connect()

    for case, _ in lose_each_server(zookeeper, instances):
        assert all(holder.token(name) for name, holder in holders.items()), case
        if case == "leader frozen":
            # The last and longest outage: outlast every lease from before it.
            assert not rival.start_try_lock("b", "25s").value(within=60)

    assert all(holder.unlock(name) for name, holder in holders.items())


def test_a_try_succeeds_on_any_server_once_an_unlock_has_returned(cluster, three):
    clients = [cluster.instance(f"on-{s.number}", s.address).connect() for s in three.servers]
    chance = random.Random(1)
    for turn in range(1500):
        client, xact = chance.choice(clients), chance.random() < 0.5

        assert client.try_lock("job", xact=xact), f"turn {turn}"
        assert xact or client.unlock("job")


def test_a_lock_taken_after_any_idleness_is_kept(cluster, three):
    # On a follower, whose writes do not refresh the session at the leader.
    follower = next(server for server in three.servers if server.mode == "follower")
    settings = {"zklock.session_timeout": "4s"}
    idleness = [0, 0.3, 0.5, 0.6, 0.8, 1, 1.4, 2]
    instances = [
        cluster.instance(f"i{n}", follower.address, settings) for n in range(len(idleness))
    ]
    timeout = instances[0].session_timeout
    holders = [instance.connect() for instance in instances]

    holding = [
        holder.start(
            "SELECT zk_lock(%s), zk_unlock(%s); SELECT pg_sleep(%s);"
            " SELECT zk_lock(%s); SELECT pg_sleep(%s); SELECT zk_unlock(%s)",
            *(name, name, idle * timeout, name, 1.2 * timeout, name),
        )
        for holder, idle in zip(holders, idleness, strict=True)
        for name in [f"idle-{idle}"]
    ]

    assert [pending.value() for pending in holding] == [True] * len(idleness)


def test_a_slow_server_that_catches_up_ends_no_session(cluster, three, root):
    links = {link.address: link for link in map(cluster.proxy, three.servers)}
    a = cluster.instance("a", ",".join(links))
    holder, other = a.connect(), cluster.instance("b", three).connect()
    holder.lock("job")
    tickets = wait_until(lambda: three.tickets(f"{root}/job"))
    before = wait_until(a.connections)
    server, session = before[-1]

    links[server].cut()
    late = a.connect().start("SET zklock.connect_timeout = '30s'; SELECT zk_lock('late')")
    wait_until(lambda: a.connections() != before)
    assert late.granted()
    links[server].heal()

    assert not other.try_lock("job", f"{a.session_timeout / 4}s")
    assert a.connections()[-1][1] == session
    wait_until(lambda: three.tickets(f"{root}/job") == tickets, what="the try's ticket to go")
    wait_until(lambda: len(three.tickets(f"{root}/late")) == 1)
    assert holder.unlock("job")
