"""Curator's InterProcessMutex and kazoo's Lock queue with zklock, in both directions."""

import select
import subprocess
import threading
from pathlib import Path

import pytest

from harness import wait_until
from harness.wait import PATIENCE
from harness.zookeeper import CURATOR_CLASSPATH, QUICK_JVM


class CuratorMutex:
    def __init__(self, zookeeper, path):
        source = Path(__file__).with_name("CuratorMutex.java")
        command = ["java", *QUICK_JVM, "-cp", CURATOR_CLASSPATH, source, zookeeper.hosts, path]
        self._java = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )

    def start_acquire(self):
        self._java.stdin.write(b"acquire\n")

    def acquired(self, within=PATIENCE):
        return self._answer(within) == b"acquire\n"

    def release(self):
        self._java.stdin.write(b"release\n")
        assert self._answer(PATIENCE) == b"release\n"

    def close(self):
        self._java.kill()
        self._java.communicate()

    def _answer(self, within):
        ready, _, _ = select.select([self._java.stdout], [], [], within)
        return self._java.stdout.readline() if ready else None


class KazooLock:
    def __init__(self, zookeeper, path):
        self._client = zookeeper.connect()
        # kazoo fails if the directory vanishes, and zklock removes only those that it made.
        self._client.ensure_path(path)
        self._lock = self._client.Lock(path, extra_lock_patterns=["-lock-"])
        self._acquired = threading.Event()

    def start_acquire(self):
        self._acquired.clear()
        threading.Thread(target=self._acquire, daemon=True).start()

    def acquired(self, within=PATIENCE):
        return self._acquired.wait(within)

    def release(self):
        assert self._lock.release()

    def close(self):
        self._client.stop()

    def _acquire(self):
        if self._lock.acquire():
            self._acquired.set()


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
