"""Curator's InterProcessMutex and kazoo's Lock queue with zklock, in both directions."""

import pytest

from harness import wait_until
from support.foreign import CuratorMutex, KazooLock


@pytest.fixture(params=[CuratorMutex, KazooLock])
def foreign(request, zookeeper, root):
    lock = request.param(zookeeper, f"{root}/order")
    yield lock
    lock.close()


def test_zklock_waits_for_a_foreign_holder(foreign, a, enqueue):
    client = a.connect()
    foreign.start_acquire()
    assert foreign.acquired()

    assert not client.try_lock("order")
    assert not client.try_lock("order", shared=True)
    waiter = enqueue(client, "order")
    assert not waiter.done(within=0.1)

    foreign.release()
    assert waiter.granted()


@pytest.mark.parametrize("shared", [False, True], ids=["exclusive", "shared"])
def test_a_foreign_waiter_keeps_its_place_between_two_backends(foreign, a, queue, enqueue, shared):
    holder = a.connect()
    holder.lock("order", shared=shared)
    foreign.start_acquire()
    wait_until(lambda: len(queue("order")) == 2)
    waiter = enqueue(a.connect(), "order", shared=shared)
    assert not foreign.acquired(within=0.2)

    holder.unlock("order", shared=shared)
    assert foreign.acquired()
    assert not waiter.done(within=0.1)

    foreign.release()
    assert waiter.granted()
