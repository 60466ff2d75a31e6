"""A name in steady use costs no write, and no other name keeps its ticket."""

import contextlib
import time

import pytest

from harness import wait_until
from support.foreign import CuratorMutex, KazooLock
from support.kept import GAP, NO_TIME_LIMITS, keep, use

EXCLUSIVE, SHARED = "zk_xact_lock(%s)", "zk_xact_lock_shared(%s)"
PERMIT = "zk_xact_acquire(%s, 2)"

# Heartbeats, and the expiry of sessions that other tests left.
STRAY_WRITES = 4


@pytest.fixture
def no_writes(zookeeper, root, queue):
    """Expects that a lock's znodes stay untouched, and that next to nothing else is written."""

    @contextlib.contextmanager
    def no_writes(name):
        def znodes():
            paths = [f"{root}/{name}", *(f"{root}/{name}/{ticket}" for ticket in queue(name))]
            return {path: zookeeper.client.exists(path) for path in paths}

        before, zxid = znodes(), zookeeper.leader().zxid
        yield
        assert znodes() == before
        assert zookeeper.leader().zxid - zxid <= STRAY_WRITES

    return no_writes


def test_a_name_that_comes_back_costs_no_write(cluster, zookeeper, root, queue, no_writes):
    cluster.settings["zklock.session_timeout"] = "2min"
    a, b = (cluster.instance(name, zookeeper) for name in "ab")
    first, second, remote = a.connect(), a.connect(), b.connect()

    def repeat(name, *turns):
        with no_writes(name):
            for client, call in turns * (20 // len(turns)):
                use(client, queue, name, call)

    use(first, queue, "back")
    wait_until(lambda: "back" not in zookeeper.children(root))
    use(first, queue, "back")
    repeat("back", (first, EXCLUSIVE), (second, EXCLUSIVE))
    repeat("back", (first, SHARED), (second, EXCLUSIVE))

    slow = f"{EXCLUSIVE}, pg_sleep(0.25)"
    keep(first, queue, "slow", slow)
    with no_writes("slow"):
        for _ in range(3):
            use(first, queue, "slow", slow)

    for name, call in ("read", SHARED), ("permits", PERMIT):
        keep(first, queue, name, call)
        assert len(keep(remote, queue, name, call)) == 2
        repeat(name, (first, call), (remote, call))


def test_a_name_used_once_or_passed_back_and_forth_is_let_go(cluster, zookeeper, root, queue):
    clients = [cluster.instance(name, zookeeper, NO_TIME_LIMITS).connect() for name in "ab"]

    use(clients[0], queue, "once")
    wait_until(lambda: "once" not in zookeeper.children(root))

    # Where the directory goes each time, only a kept ticket can learn of the rival.
    zookeeper.client.ensure_path(f"{root}/lasting")
    for name in "lasting", "fleeting":
        for client in clients * 4:
            use(client, queue, name)
        for client in clients * 2:
            use(client, queue, name)
            wait_until(lambda name=name: not queue(name), what=f"the ticket of {name} to go")


@pytest.mark.parametrize("kind", [CuratorMutex, KazooLock])
def test_a_kept_ticket_yields_to_a_foreign_client_and_is_not_kept_again(
    cluster, zookeeper, root, queue, enqueue, kind
):
    a = cluster.instance("a", zookeeper, NO_TIME_LIMITS)
    holder = a.connect()
    idle, held = (
        cluster.enter_context(contextlib.closing(kind(zookeeper, f"{root}/{name}")))
        for name in ("idle", "held")
    )

    keep(holder, queue, "idle")
    idle.start_acquire()
    assert idle.acquired()
    idle.release()

    keep(holder, queue, "held")
    holder.lock("held")
    assert not held.try_acquire()
    held.start_acquire()
    wait_until(lambda: len(queue("held")) == 2)
    later = enqueue(a.connect(), "held", xact=True)
    holder.unlock("held")
    assert held.acquired()
    assert not later.done(within=0.1)
    held.release()
    assert later.granted()

    for _ in range(15):
        use(holder, queue, "idle")
    wait_until(lambda: not queue("idle"))
    assert idle.try_acquire()


def test_linger_bounds_the_idling_and_then_nothing_is_written(cluster, zookeeper, root, queue):
    a = cluster.instance("a", zookeeper, {**NO_TIME_LIMITS, "zklock.session_timeout": "3s"})
    client = a.connect()

    keep(client, queue, "synchronous")
    client.sql("SET zklock.linger = 0")
    for _ in range(5):
        client.lock("synchronous")
        client.unlock("synchronous")
        assert not queue("synchronous")

    client.sql("SET zklock.linger = '1s'")
    keep(client, queue, "bounded")
    last_use = time.monotonic()
    use(client, queue, "bounded")
    wait_until(lambda: "bounded" not in zookeeper.children(root), within=8)
    assert time.monotonic() - last_use > 1 - GAP

    def is_quiet():
        zxid = zookeeper.leader().zxid
        time.sleep(a.session_timeout)
        return zookeeper.leader().zxid == zxid

    wait_until(is_quiet, what="a session timeout without a write")
