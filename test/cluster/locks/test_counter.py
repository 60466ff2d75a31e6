"""A directory whose sequence counter runs out is made anew, with one holder throughout."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import Cluster, wait_until
from harness.process import hand_over, run
from harness.zookeeper import DEBIAN_CLASSPATH, QUICK_JVM
from support.checks import fails_with

ROOT = "/aged"
LIMIT, STUCK = 2_000_000_000, 2**31 - 1
COUNTERS = {"before-our-limit": LIMIT - 5, "nearly-stuck": STUCK - 2, "stuck": STUCK}


@pytest.fixture
def root():
    return ROOT


@pytest.fixture(scope="module")
def zookeeper(stage):
    with Cluster(stage) as cluster:
        ensemble = cluster.ensemble(start=False)
        data = ensemble.servers[0].directory
        source = Path(__file__).with_name("AgedDirectories.java")
        ours = [word for name, n in COUNTERS.items() for word in (name, "zklock", str(n))]
        directories = [*ours, "foreign", "", str(STUCK)]
        run(["java", *QUICK_JVM, "-cp", DEBIAN_CLASSPATH, source, data, ROOT, *directories], data)
        for path in data.rglob("*"):
            hand_over(path)
        ensemble.start()
        # A sweep removes an empty directory of ours, so each gets a holder.
        for name, counter in COUNTERS.items():
            path = ensemble.client.create(f"{ROOT}/{name}/first-", sequence=True)
            assert int(path[-10:]) == counter
        yield ensemble


@pytest.mark.parametrize("name", COUNTERS)
def test_the_lock_has_one_holder_and_stays_usable(a, b, zookeeper, queue, name):
    (first,) = queue(name)
    inside = []

    def take_turns(client):
        for _ in range(25):
            client.lock(name)
            inside.append(client)
            client.sql("SELECT pg_sleep(0.002)")
            assert inside == [client]
            inside.clear()
            assert client.unlock(name)

    with ThreadPoolExecutor(4) as pool:
        inside.append(first)
        turns = pool.map(take_turns, [instance.connect() for instance in (a, b, a, b)])
        wait_until(lambda: len(a.waiters()) + len(b.waiters()) == 4)
        wait_until(lambda: len(zookeeper.children(f"{ROOT}/{name}")) > 1)
        assert inside.pop() == first
        zookeeper.client.delete(f"{ROOT}/{name}/{first}")
        list(turns)

    a.connect().lock(name)
    assert int(queue(name)[0][-10:]) < 1000


def test_a_directory_that_is_not_ours_has_to_be_deleted_by_hand(a, zookeeper):
    client = a.connect()
    with fails_with("2200H", f"{ROOT}/foreign", "delete"):
        client.lock("foreign")

    wait_until(lambda: not zookeeper.children(f"{ROOT}/foreign"))
    zookeeper.client.delete(f"{ROOT}/foreign")

    assert client.try_lock("foreign")
