"""The harness causes the faults that other tests rely on, and leaves nothing behind."""

import signal
import time

import pytest

from harness import Client, Cluster, Direction, SqlError, wait_until


@pytest.fixture
def plain(cluster):
    return cluster.instance("plain", extension=False)


@pytest.fixture
def proxy(cluster, plain):
    return cluster.proxy(plain)


@pytest.fixture
def proxied(plain, proxy):
    client = Client(f"{plain.conninfo()} port={proxy.port}")
    yield client
    client.close()


def test_cut_requests_arrive_only_after_healing(plain, proxy, proxied):
    before = proxy.received(Direction.REQUESTS)
    proxy.cut(Direction.REQUESTS)
    pending = proxied.start("CREATE TABLE t ()")
    wait_until(lambda: proxy.received(Direction.REQUESTS) > before)
    assert not pending.done(within=0.1)
    assert plain.value("SELECT to_regclass('t')") is None

    proxy.heal()

    assert pending.rows() == []


def test_a_request_takes_effect_though_its_reply_is_lost(plain, proxy, proxied):
    proxy.hold_replies()
    pending = proxied.start("CREATE TABLE t ()")
    wait_until(lambda: plain.value("SELECT to_regclass('t')"))

    proxy.drop_connections()

    with pytest.raises(SqlError, match="08006"):
        pending.rows()


def test_delay_applies_in_each_direction(proxy, proxied):
    proxy.delay(0.05)
    began = time.monotonic()
    assert proxied.value("SELECT 1") == 1
    assert time.monotonic() - began >= 0.1


def test_client_keeps_the_sqlstate_of_a_termination(plain):
    idle, busy = plain.connect(), plain.connect()
    pending = busy.start("SELECT pg_sleep(60)")

    for client in (idle, busy):
        plain.backend(client).send(signal.SIGTERM)

    assert idle.termination().sqlstate == "57P01"
    with pytest.raises(SqlError, match="57P01"):
        pending.rows()


def test_killed_instance_recovers_and_reloads(plain):
    plain.sql("CREATE TABLE t AS SELECT 7 AS n")
    plain.kill()
    plain.start()
    plain.reload({"work_mem": "7MB"})
    assert plain.sql("SELECT n, current_setting('work_mem') FROM t") == [(7, "7MB")]


def test_closing_removes_even_frozen_orphans(stage):
    with Cluster(stage) as cluster:
        instance = cluster.instance("doomed", extension=False)
        orphan = instance.backend(instance.connect())
        orphan.send(signal.SIGSTOP)
        instance.kill_postmaster()
        assert orphan.alive
    assert not orphan.alive
    assert not cluster.directory.exists()


def test_ensemble_replaces_a_frozen_leader_and_can_be_wiped(cluster):
    ensemble = cluster.ensemble(3)
    ensemble.client.create("/kept")
    leader = ensemble.leader()

    leader.freeze()
    assert ensemble.leader() is not leader

    ensemble.wipe()
    ensemble.start()
    assert ensemble.children("/") == ["zookeeper"]
