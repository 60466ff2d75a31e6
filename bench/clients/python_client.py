"""Runs the orders of bench/peers.py on kazoo's recipes and on Redis's SET NX."""

import itertools
import random
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Protocol

import kazoo.client
import redis  # type: ignore[import]

Order = dict[str, str]

# redis-py polls for a lock, by default ten times a second.
REDIS_POLL_S = 0.001
REDIS_EXPIRY_S = 30


class Lock(Protocol):
    def acquire(self, *, blocking: bool) -> bool: ...

    def release(self) -> object: ...


# Makes the lock of a name, shared or not.
LockMaker = Callable[[int, bool], Lock]


@contextmanager
def kazoo_locks(order: Order) -> Iterator[LockMaker]:
    client = kazoo.client.KazooClient(order["address"])
    client.start()

    def make(name: int, shared: bool) -> Lock:
        lock: Lock
        if order["recipe"] == "semaphore":
            lock = client.Semaphore(f"/kazoo/semaphore-{name}", max_leases=int(order["size"]))
        else:
            # Lock ignores readers, which is safe as long as no workload mixes the two.
            lock = (client.ReadLock if shared else client.Lock)(f"/kazoo/{name}")
        return lock

    yield make
    client.stop()
    client.close()


@contextmanager
def redis_locks(order: Order) -> Iterator[LockMaker]:
    with redis.Redis.from_url(f"redis://{order['address']}") as client:

        def make(name: int, shared: bool) -> Lock:
            lock: Lock = client.lock(str(name), timeout=REDIS_EXPIRY_S, sleep=REDIS_POLL_S)
            return lock

        yield make


def repeated_name(order: Order) -> Callable[[], int]:
    names, skewed, own_percent, own_first, other_first = (
        int(order[key]) for key in ("names", "skewed", "own_percent", "own_first", "other_first")
    )

    def choose() -> int:
        first = own_first if random.randrange(100) < own_percent else other_first
        return first + (int(names ** random.random()) if skewed else random.randrange(names))

    return choose


def cycle_until(
    deadline: Future[float], order: Order, make: LockMaker, fresh: Iterator[int]
) -> int:
    names, shared_percent = int(order["names"]), int(order["shared_percent"])
    hold_s = int(order["hold_ms"]) / 1000
    waits = order["recipe"] != "refused_try"
    # A kazoo lock checks its directory on first use, so each thread keeps its locks.
    kept = cache(make)
    choose = repeated_name(order)
    end = deadline.result()
    cycles = 0
    while time.monotonic() < end:
        shared = random.randrange(100) < shared_percent
        lock = kept(choose(), shared) if names else make(next(fresh), shared)
        if lock.acquire(blocking=waits) != waits:
            raise RuntimeError("a wait failed, or a try at a held lock succeeded")
        if hold_s:
            time.sleep(hold_s)
        if waits:
            lock.release()
        cycles += 1
    return cycles


def await_go() -> None:
    print("ready", flush=True)
    sys.stdin.readline()


def serve(order: Order, make: LockMaker) -> tuple[int, float]:
    threads = int(order["threads"])
    if threads == 0:
        lock = make(int(order["own_first"]), False)
        lock.acquire(blocking=True)
        await_go()
        lock.release()
        return 0, 0
    fresh = itertools.count(int(order["own_first"]))
    deadline: Future[float] = Future()
    with ThreadPoolExecutor(threads) as pool:
        counts = [pool.submit(cycle_until, deadline, order, make, fresh) for _ in range(threads)]
        await_go()
        start = time.monotonic()
        deadline.set_result(start + int(order["seconds"]))
        return sum(count.result() for count in counts), time.monotonic() - start


def main() -> None:
    for line in sys.stdin:
        order = dict(field.split("=", 1) for field in line.split())
        with {"kazoo": kazoo_locks, "redis": redis_locks}[order["system"]](order) as make:
            result = serve(order, make)
        print(*result, flush=True)


if __name__ == "__main__":
    main()
