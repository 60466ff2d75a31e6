"""Crowds and busy processors cost nobody a lock or a turn."""

import os

from harness import wait_until
from support.checks import fails_with


def test_a_holder_on_a_saturated_machine_keeps_its_lock(cluster, zookeeper, b):
    a = cluster.instance("a", zookeeper, {"zklock.session_timeout": "2s"})
    holder, other, hogs = a.connect(), b.connect(), [a.connect() for _ in range(4)]
    holder.lock("job")
    # One core stands for the machine, which leaves the rest to other tests.
    core = {max(os.sched_getaffinity(0))}
    for process in a.processes():
        os.sched_setaffinity(process.pid, core)
    spin = "DO $$BEGIN WHILE clock_timestamp() < now() + %s LOOP END LOOP; END$$"

    spinning = [hog.start(spin, f"{10 * a.session_timeout}s") for hog in hogs]

    while not spinning[0].done(within=0.1):
        assert not other.try_lock("job")
    spinning[0].rows()
    assert holder.unlock("job")


def test_fifty_timed_waiters_are_served_in_order_around_those_cancelled(a, b, queue):
    holder = a.connect()
    holder.lock("job")
    waiters = []
    for number in range(50):
        # A round trip, so that the instance has heard of the other's ticket and starts a new one.
        client = (b, a)[number % 2].connect()
        assert client.try_lock(f"probe-{number}", xact=True)
        waiters.append((client, client.start_try_lock("job", "2min")))
        wait_until(lambda: len(queue("job")) == len(waiters) + 1)

    for client, pending in waiters[3::4]:
        client.cancel()
        with fails_with("57014"):
            pending.rows()
    del waiters[3::4]

    for index, (client, pending) in enumerate(waiters):
        assert not any(later.done() for _, later in waiters[index:])
        assert holder.unlock("job")
        assert pending.value()
        holder = client
