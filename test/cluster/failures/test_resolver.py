"""A name that resolves slowly or not at all stalls neither heartbeats, nor start, nor shutdown."""

import pytest

from harness import wait_until
from harness.process import LOOPBACK
from support.checks import fails_with
from support.resolver import HOST, Resolver


@pytest.fixture
def resolver(cluster):
    return Resolver(cluster)


@pytest.mark.parametrize("answer", ["", "hang"], ids=["unknown", "hanging"])
def test_the_server_starts_and_stops_and_locks_once_the_name_resolves(resolver, proxy, answer):
    resolver.answer(answer)
    a = resolver.instance(f"{HOST}:{proxy.port}", {"zklock.connect_timeout": "300ms"})
    with fails_with("08001", "resolved" if answer else HOST):
        a.connect().try_lock("job")
    a.restart({"zklock.connect_timeout": "30s"})

    resolver.answer(LOOPBACK)

    assert a.connect().try_lock("job")


def test_a_name_that_moves_is_followed(cluster, zookeeper, resolver, proxy):
    moved = cluster.proxy(zookeeper, "127.0.0.2", proxy.port)
    resolver.answer(LOOPBACK)
    a = resolver.instance(f"{HOST}:{proxy.port}")
    holder = a.connect()
    holder.lock("job")

    resolver.answer("127.0.0.2")
    proxy.refuse()

    assert a.connect().try_lock("other")
    assert moved.received() > 0
    assert holder.unlock("job")


def test_a_hanging_resolver_stalls_neither_heartbeats_nor_a_reconnect(resolver, proxy, b):
    resolver.answer(LOOPBACK)
    a = resolver.instance(f"{HOST}:{proxy.port}", {"zklock.session_timeout": "3s"})
    holder, other = a.connect(), b.connect()
    holder.lock("job")
    connections = wait_until(a.connections)

    resolver.answer("hang")
    proxy.drop_connections()

    assert not other.try_lock("job", f"{1.5 * a.session_timeout}s")
    assert a.connections() != connections
    assert holder.token("job")
    a.stop()
    assert other.try_lock("job")
