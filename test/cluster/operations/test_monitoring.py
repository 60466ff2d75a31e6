"""Counters and log lines say what happened."""

import re

import pytest

from harness import SqlError, wait_until
from support.checks import await_event, fails_with


def test_the_counters_count(a):
    holder, other = a.connect(), a.connect()
    holder.lock("job", shared=True)
    a.sql("SELECT zk_lock_shared('job'), zk_unlock_shared('job')")
    assert not other.try_lock("job")
    # A try's timeout begins before its wait does, so only a part of it is sure to be counted.
    assert not other.try_lock("job", 500)
    waited_us = a.value("SELECT wait_time_us FROM zk_status")
    assert waited_us >= 100_000
    with fails_with("55P03"):
        other.sql("SET lock_timeout = '50ms'; SELECT zk_lock('job')")
    other.close()

    assert a.sql(
        "SELECT locks_held, locks_awaited, local_grants + zookeeper_grants, refusals, timeouts,"
        " wait_time_us >= %s, path_bytes BETWEEN 1 AND path_budget, max_locks FROM zk_status",
        waited_us + 50_000,
    ) == [(1, 0, 2, 1, 2, True, True, 10000)]


def test_grants_within_a_series_count_as_local(a):
    a.sql("SET zklock.linger = '1s'")
    a.sql("SELECT zk_lock('job'), zk_unlock('job') FROM generate_series(1, 1000)")
    ((local, remote),) = a.sql("SELECT local_grants, zookeeper_grants FROM zk_status")
    assert local + remote == 1000
    assert local > remote > 0


def test_an_outage_is_counted_and_logged_once(cluster, zookeeper):
    proxy = cluster.proxy(zookeeper)
    a = cluster.instance("a", proxy, {"zklock.session_timeout": "2s"})
    holder = a.connect()
    holder.sql("SELECT zk_lock('x'), zk_lock('y')")
    proxy.refuse()
    holder.termination()
    wait_until(lambda: not any("-a" in n for n in registrations(zookeeper, a)))
    proxy.heal()
    wait_until(lambda: a.value("SELECT connected FROM zk_status"))

    assert a.sql("SELECT lost_locks, reconnects, expired_sessions FROM zk_status") == [(2, 1, 1)]
    changes = "connected to|lost its connection|could not connect|has expired"
    assert re.findall(f"LOG: +zklock.*?({changes})", a.log()) == [
        *changes.split("|"),
        "connected to",
    ]


def registrations(zookeeper, instance):
    return zookeeper.children(f"{instance.settings['zklock.root']}/%zklock/instances")


def test_the_status_says_why_nothing_was_tried(cluster):
    a = cluster.instance("a")
    assert a.sql("SELECT connected, last_error FROM zk_status") == [
        (False, '"zklock.hosts" is not set')
    ]


def test_a_long_wait_shows_and_is_logged_with_its_holder(a, rival):
    holder, waiter = rival.connect(), a.connect()
    holder.lock("job")
    waiter.sql("SET log_lock_waits = on; SET deadlock_timeout = '50ms'")
    waiting = waiter.start_lock("job")

    wait_until(lambda: f'held by process {holder.pid} on instance "{rival.name}"' in a.log())
    named = int(a.value("SHOW server_version_num")) >= 170000
    await_event(a, waiter, "ZklockLock" if named else "Extension")
    holder.unlock("job")

    assert waiting.granted()
    line = f'process {waiter.pid} (still waiting for|acquired) exclusive zklock lock "job" after'
    assert re.findall(line, a.log()) == ["still waiting for", "acquired"]


def test_a_timeout_names_the_holder(a, rival):
    holder = rival.connect()
    holder.lock("job")

    def detail():
        with pytest.raises(SqlError, match="55P03") as raised:
            a.sql("SET lock_timeout = '200ms'; SELECT zk_lock('job')")
        return raised.value.detail

    # On a busy machine, the holder's instance may answer too late.
    wait_until(lambda: f'held by process {holder.pid} on instance "{rival.name}"' in detail())


def test_an_idle_instance_writes_nothing(cluster):
    zookeeper = cluster.ensemble()
    (server,) = zookeeper.servers
    a, _ = (cluster.instance(name, zookeeper, {"zklock.session_timeout": "4s"}) for name in "ab")
    wait_until(lambda: a.value("SELECT count(*) FROM zk_instances WHERE answering") == 2)

    def progress(label):
        return int(re.search(f"{label}: (\\w+)", server.ask("srvr"))[1], 0)

    def is_quiet_for_ten_beats():
        zxid, requests = progress("Zxid"), progress("Received")
        a.sql("SELECT pg_sleep(2), * FROM zk_status")
        return progress("Zxid") == zxid and progress("Received") > requests + 4

    wait_until(is_quiet_for_ten_beats)
