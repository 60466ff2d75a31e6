"""A call that is cut short, or whose reply is lost, leaves nothing behind."""

import random
import re
from pathlib import Path

import pytest

from harness import Direction, SqlError, wait_until
from support.checks import fails_with


@pytest.fixture
def far(cluster, proxy):
    """A client behind the proxy, whose session outlasts the test: no expiry tidies up for it."""
    settings = {"zklock.session_timeout": "2min", "zklock.connect_timeout": "30s"}
    client = cluster.instance("far", proxy, settings).connect()
    client.lock("warm-up")
    return client


def test_calls_cancelled_before_the_reply_to_their_create(far, b, proxy, queue):
    proxy.hold_replies()
    for _ in range(2):
        pending = far.start_lock("job")
        wait_until(lambda: queue("job"))
        # A cancel that overtakes its statement is ignored.
        wait_until(lambda pending=pending: far.cancel() or pending.done(within=0.5))
        with fails_with("57014"):
            pending.rows()
    proxy.heal()

    assert b.connect().start_lock("job").granted()
    assert not far.unlock("job")


def test_a_losing_try_whose_connection_drops(far, b, proxy, queue):
    holder = b.connect()
    holder.lock("job")
    # Not a cut, since the try needs a reply or two before it makes its ticket.
    proxy.delay(0.5, Direction.REPLIES)
    losing = far.start_try_lock("job")
    wait_until(lambda: len(queue("job")) == 2)

    proxy.drop_connections()
    proxy.heal()

    assert losing.value() is False
    wait_until(lambda: len(queue("job")) == 1)
    holder.unlock("job")
    wait_until(lambda: not queue("job"))


@pytest.mark.parametrize("lost", [Direction.REQUESTS, Direction.REPLIES], ids=lambda d: d.name)
def test_an_unlock_whose_connection_drops(far, proxy, zookeeper, root, lost):
    far.lock("job")
    proxy.cut(lost)
    before = proxy.received(lost)
    unlocking = far.start("SELECT zk_unlock('job')")
    wait_until(lambda: proxy.received(lost) > before)

    proxy.drop_connections()
    proxy.heal()

    assert unlocking.value()
    wait_until(lambda: "job" not in zookeeper.children(root))
    assert far.unlock("warm-up")


def test_an_error_means_not_held_when_a_release_races_lock_timeout(a, rival):
    holder, other = a.connect(), rival.connect()
    other.sql("SET lock_timeout = '2ms'")
    chance = random.Random(1)
    for turn in range(1000):
        holder.lock("job")
        waiter = other.start_lock("job")
        holder.sql("SELECT pg_sleep(%s), zk_unlock('job')", chance.choice([0, 0.001, 0.002]))

        try:
            granted = waiter.granted()
        except SqlError as error:
            if error.sqlstate != "55P03":
                raise
            granted = False
        assert granted == other.unlock("job"), f"turn {turn}"


def test_many_names_and_timed_out_tries_leave_no_znode_watch_or_memory(cluster):
    # Its own ZooKeeper, so that the counts are ours alone.
    zookeeper = cluster.ensemble()
    a, b = (cluster.instance(name, zookeeper) for name in "ab")
    clients = [a.connect() for _ in range(20)]
    b.sql("SELECT zk_lock('held-' || n) FROM generate_series(0, 19) n")

    def in_all_clients(condition, times):
        query = (
            f"SELECT bool_and({condition})"
            " FROM generate_series(1, %s) n, concat(%s::int) me, concat(me, '-', now(), n) name"
        )
        running = [c.start(query, times // len(clients), n) for n, c in enumerate(clients)]
        assert all(pending.value(within=300) for pending in running)

    def churn(names, tries):
        in_all_clients("zk_try_lock(name) AND zk_unlock(name)", names)
        in_all_clients("NOT zk_try_lock('held-' || me, 1)", tries)

    def counts():
        metrics = zookeeper.leader().metrics()
        return int(metrics["zk_znode_count"]), int(metrics["zk_watch_count"])

    def worker_kb():
        status = Path(f"/proc/{a.worker().pid}/status").read_text()
        return int(re.search(r"RssAnon:\s*(\d+)", status)[1])

    assert a.value("SELECT zk_try_lock('warm-up')")
    # Each held ticket comes to have a watch on itself and one on its directory.
    znodes, watches = counts()[0], 2 * (len(clients) + 1) + counts()[1]
    churn(5_000, 500)
    kb = worker_kb()

    churn(100_000, 10_000)

    wait_until(lambda: counts()[0] <= znodes and counts()[1] <= watches)
    # ASan keeps freed memory aside. Otherwise, ten bytes a name would show.
    assert cluster.stage.sanitized or worker_kb() - kb < 1000
