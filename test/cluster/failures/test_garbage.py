"""Whatever somebody else writes under the root, the worker carries on."""

import contextlib
import random
import signal

from kazoo.exceptions import NoChildrenForEphemeralsError, NoNodeError

from harness import SqlError, wait_until
from support.checks import is_healthy

NAMES = [
    *("0000000000", "-lock-", "x-lock-0000000000", "x1-1-lock-", "x1-1-lock--2147483648"),
    *("p1-1-0-lock-0000000000", "p1-1-99999-lock-0000000000", "S0-0-lock-0000000000"),
    *("x1-1-lock-9999999999", "x" + "f" * 40 + "-1-lock-0000000000", "%", "%zz", "%00", "%n%s"),
    *("é" * 3000, "y" * 5000 + "0000000000", "s1-1-lock-0000000000", "x1-1-lock-0000000000"),
]
DATA = [None, b"", b"f", b"fs", b"fs ", b"\xff" * 500, b"zklock", b"f- %n\0\n", b"7" * 900_000]


def descendants(zookeeper, path):
    for child in zookeeper.children(path):
        yield f"{path}/{child}"
        yield from descendants(zookeeper, f"{path}/{child}")


def test_strange_children_and_data_in_a_locks_directory(a, zookeeper, root):
    client, worker = a.connect(), a.worker()
    wait_until(lambda: is_healthy(a))
    for number, name in enumerate(NAMES):
        lock = f"lock-{number}"
        path = f"{root}/{lock}/{name}"
        zookeeper.client.create(path, DATA[number % len(DATA)], makepath=True)

        # Whether it counts as a request depends on its name; it may even claim other permits.
        for shared in (False, True):
            try:
                client.try_lock(lock, 20, xact=True, shared=shared)
            except SqlError as error:
                if error.sqlstate != "22023":
                    raise

        zookeeper.client.delete(path)
        assert client.try_lock(lock, "10s", xact=True), name
    assert worker.alive


def test_garbage_in_every_znode_of_ours(a, b, zookeeper, root, enqueue):
    holder = a.connect()
    holder.lock("job")
    waiter = enqueue(b.connect(), "job")
    worker, onlooker = b.worker(), b.connect()
    assert onlooker.value("SELECT zk_once('daily', '1 day')")
    chance = random.Random(1)
    records = f"{root}/%zklock"
    for parent in [root, records, *(f"{records}/{name}" for name in zookeeper.children(records))]:
        for name in NAMES:
            with contextlib.suppress(NoNodeError, NoChildrenForEphemeralsError):
                zookeeper.client.create(f"{parent}/{name}", chance.choice(DATA))

    for data in DATA[:-1]:
        for path in descendants(zookeeper, root):
            with contextlib.suppress(NoNodeError):
                zookeeper.client.set(path, data)
        assert onlooker.try_lock("other", xact=True)
        assert onlooker.value("SELECT count(*) FROM zk_locks WHERE name = 'job'") == 2
        onlooker.sql("TABLE zk_instances; TABLE zk_jobs")
    # A new worker lists and sweeps it all again.
    connections = a.connections()
    a.worker().send(signal.SIGTERM)
    wait_until(lambda: a.connections() != connections)

    assert not waiter.done()
    assert holder.unlock("job")
    assert waiter.granted()
    assert worker.alive
