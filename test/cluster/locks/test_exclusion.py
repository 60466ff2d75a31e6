"""A lock has one exclusive holder or any number of shared ones, and a try is exact."""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from support.kept import linger_briefly

pytestmark = pytest.mark.core

VARIANTS = [{"xact": xact, "shared": shared} for xact in (False, True) for shared in (False, True)]


def test_only_shared_holders_admit_each_other(a, rival):
    holder, other = a.connect(), rival.connect()
    for held, wanted in itertools.product(VARIANTS, VARIANTS):
        holder.sql("BEGIN")
        holder.lock("job", **held)

        compatible = held["shared"] and wanted["shared"]
        assert other.try_lock("job", **wanted) == compatible, (held, wanted)
        assert other.try_lock("another job", **wanted)

        holder.sql("COMMIT; SELECT zk_unlock_all()")
        other.sql("SELECT zk_unlock_all()")


def test_nobody_can_release_anothers_lock(a, rival):
    a.connect().lock("job")
    other = rival.connect()

    assert not other.unlock("job")
    other.sql("SELECT zk_unlock_all()")

    assert [notice.severity for notice in other.notices] == ["WARNING"]
    assert not other.try_lock("job")


def test_exclusive_waits_for_the_last_shared_holder(a, b, c, enqueue):
    readers = [a.connect(), a.connect(), b.connect()]
    for reader in readers:
        reader.lock("job", shared=True)
    writer = enqueue(c.connect(), "job")

    for reader in readers:
        assert not writer.done(within=0.1)
        assert reader.unlock("job", shared=True)

    assert writer.granted()


def test_twenty_tasks_on_four_threads_count_down_to_eighty(a, b):
    counter = 100

    def decrement(client):
        nonlocal counter
        client.lock("stock")
        seen = counter
        # Long enough that, without the lock, every thread would read the same value.
        client.sql("SELECT pg_sleep(0.01)")
        counter = seen - 1
        assert client.unlock("stock")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(decrement, [instance.connect() for instance in (a, b) * 10]))

    assert counter == 80


def test_a_try_succeeds_anywhere_once_an_unlock_or_commit_has_returned(a, b, c, queue):
    linger_briefly(a, b, c)
    clients = [a.connect(), b.connect(), c.connect()]
    chance = random.Random(1)
    for turn in range(3000):
        client, xact = chance.choice(clients), chance.random() < 0.5

        assert client.try_lock("job", xact=xact), f"turn {turn}"
        assert xact or client.unlock("job")

    wait_until(lambda: not queue("job"))


def test_exactly_one_of_simultaneous_tries_wins(a, b, c, queue):
    linger_briefly(a, b, c)
    clients = [instance.connect() for instance in (a, b, c) * 2]
    chance = random.Random(2)
    for turn in range(500):
        name = chance.choice(["job", f"fresh-{turn}"])
        rivals = chance.sample(clients, chance.randint(2, len(clients)))

        tries = [(client, client.start_try_lock(name)) for client in rivals]
        winners = [client for client, pending in tries if pending.value()]

        assert len(winners) == 1, f"turn {turn}"
        assert winners[0].unlock(name)

    wait_until(lambda: not queue("job"))


def test_a_try_at_a_free_lock_succeeds_over_a_slow_network(cluster, zookeeper):
    proxy = cluster.proxy(zookeeper)
    client = cluster.instance("far", proxy).connect()
    proxy.delay(0.1)
    assert client.try_lock("job", 0)


def test_locks_span_databases(a):
    a.sql("CREATE DATABASE other")
    elsewhere = a.connect("other")
    elsewhere.sql("CREATE EXTENSION zklock")

    a.connect().lock("job")

    assert not elsewhere.try_lock("job")


def test_a_hot_standby_locks_like_any_instance(cluster, a, enqueue):
    on_primary, on_standby = a.connect(), cluster.standby("standby", a).connect()
    assert on_standby.value("SELECT pg_is_in_recovery()")

    on_standby.sql("BEGIN")
    on_standby.lock("job", xact=True)
    assert on_standby.token("job") > 0
    assert not on_primary.try_lock("job")
    waiter = enqueue(on_primary, "job")
    on_standby.sql("COMMIT")

    assert waiter.granted()
    assert not on_standby.try_lock("job")
