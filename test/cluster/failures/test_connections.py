"""Slow links are waited for, refusals are backed off from, and callers' timeouts are kept."""

import pytest

from harness import wait_until
from support.checks import failed_checks, fails_with, is_healthy

DEFAULTS = {"zklock.session_timeout": None}


@pytest.mark.parametrize("round_trip", [1, 2])
def test_a_dropped_connection_comes_back_over_a_slow_link(cluster, proxy, round_trip):
    a = cluster.instance("a", proxy, DEFAULTS)
    holder = a.connect()
    holder.lock("job")

    proxy.delay(round_trip / 2)
    proxy.drop_connections()

    wait_until(lambda: len(a.connections()) == 2)
    assert len(set(a.connections())) == 1
    assert holder.token("job")


def test_a_link_is_named_for_as_long_as_it_is_too_slow_for_the_timeout(cluster, proxy):
    a = cluster.instance("a", proxy, {"zklock.session_timeout": "3s"})
    wait_until(lambda: is_healthy(a))

    proxy.delay(0.15)
    wait_until(lambda: "too slowly" in a.value("SELECT concat(last_error) FROM zk_status"))
    assert not is_healthy(a)

    proxy.heal()
    wait_until(lambda: is_healthy(a))


@pytest.mark.parametrize("has_locked", [False, True])
def test_a_callers_timeout_ends_the_wait_for_a_connection(cluster, proxy, has_locked):
    a = cluster.instance("a", proxy, {"zklock.connect_timeout": "1h"})
    client = a.connect()
    if has_locked:
        assert client.try_lock("x", xact=True)
    proxy.refuse()
    if not has_locked:
        a.restart()
        client = a.connect()

    for call in (
        "zk_try_lock('y', '100ms')",
        "zk_try_xact_lock_all('{y,z}', 100)",
        "zk_try_acquire('y', 2, interval '100 ms')",
        "zk_once('y', '1 day', timeout => '100ms')",
    ):
        with fails_with("08001"):
            client.sql(f"SELECT {call}")

    # No later call inherits such a timeout.
    pending = client.start_try_lock("y")
    assert not pending.done(within=0.3)
    proxy.heal()
    assert pending.granted()


def test_local_sessions_are_named_and_cost_no_reconnect(cluster):
    zookeeper = cluster.ensemble(3, config={"localSessionsEnabled": "true"})
    a = cluster.instance("a", zookeeper)

    for _ in range(3):
        with fails_with("F0000", "localSessionsUpgradingEnabled"):
            a.connect().lock("job")

    assert "localSessionsEnabled" in failed_checks(a)["access"]
    assert not is_healthy(a)
    assert len(a.connections()) == 1

    zookeeper.stop()
    for server in zookeeper.servers:
        server.configure({**zookeeper.config, "localSessionsUpgradingEnabled": "true"})
    zookeeper.start()
    assert a.connect().try_lock("job")


def test_a_server_that_demands_authentication_is_named_and_spared(cluster):
    config = {"enforce.auth.enabled": "true", "enforce.auth.schemes": "digest"}
    zookeeper = cluster.ensemble(config=config)
    proxy = cluster.proxy(zookeeper)
    a = cluster.instance("a", proxy, {"zklock.connect_timeout": "3s"})

    with fails_with("08001", "demands authentication"):
        a.connect().lock("job")
    before = proxy.accepted
    with fails_with("08001", "demands authentication"):
        a.connect().lock("job")

    assert proxy.accepted - before < 12
    assert a.log().count("LOG:  zklock could not connect") == 1


def test_connections_that_never_last_are_logged_a_few_times(cluster, proxy):
    a = cluster.instance("a", proxy)
    reconnects = "SELECT reconnects FROM zk_status WHERE server IS NOT NULL"
    for count in range(12):
        wait_until(lambda n=count: a.sql(reconnects) == [(n,)])
        proxy.drop_connections()

    wait_until(lambda: a.log().rindex("zklock connected") > a.log().index("keeps losing"))
    assert a.log().count("LOG:  zklock") < 20


def test_lock_timeout_ends_a_wait_in_an_outage_and_names_it(cluster, proxy):
    a = cluster.instance("a", proxy, {"zklock.connect_timeout": "1h"})
    client = a.connect()
    client.sql("SELECT zk_xact_lock('first'); SET lock_timeout = '10ms'")
    proxy.refuse()
    wait_until(lambda: not a.value("SELECT connected FROM zk_status"))

    with fails_with("55P03", "ZooKeeper cannot be reached", "zk_check()"):
        client.lock("job")
    client.sql("SET zklock.root = '/unused'")
    with fails_with("08001"):
        client.lock("job")
