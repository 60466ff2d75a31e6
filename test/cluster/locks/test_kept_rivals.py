"""A kept ticket yields to whoever asks, of either release, and nobody overtakes its holder."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from support.kept import NO_TIME_LIMITS, keep

# Seconds after which a hold turns firm even if its instance has not noticed the try behind it.
FIRM_AFTER = 0.1


@pytest.fixture
def cluster(cluster):
    cluster.settings |= NO_TIME_LIMITS
    return cluster


@pytest.fixture
def old(cluster, zookeeper, release_1_0):
    return cluster.instance("old", zookeeper, {"zklock.linger": None}, stage=release_1_0)


@pytest.mark.parametrize("release", ["b", "old"], ids=["this release", "1.0"])
def test_a_kept_ticket_yields_unless_it_is_held(request, a, queue, enqueue, release):
    holder, other = a.connect(), request.getfixturevalue(release).connect()

    for shared in False, True:
        keep(holder, queue, f"awaited-{shared}")
        assert other.start_lock(f"awaited-{shared}", shared=shared).granted()
        assert not holder.try_lock(f"awaited-{shared}")
        keep(holder, queue, f"tried-{shared}")
        assert other.try_lock(f"tried-{shared}", shared=shared)
        assert not holder.try_lock(f"tried-{shared}")

    keep(holder, queue, "read", "zk_xact_lock_shared(%s)")
    assert other.try_lock("read")
    assert not holder.try_lock("read", shared=True)

    tickets = keep(holder, queue, "held")
    holder.lock("held")
    assert queue("held") == tickets
    assert not other.try_lock("held")
    assert not other.try_lock("held", shared=True)

    keep(holder, queue, "order")
    holder.lock("order")
    earlier = enqueue(other, "order")
    later = enqueue(a.connect(), "order")
    assert not earlier.done()
    holder.unlock("order")
    assert earlier.granted()
    assert not later.done(within=0.1)
    other.unlock("order")
    assert later.granted()

    # The exclusive ticket serves a shared hold.
    tickets = keep(holder, queue, "mixed")
    holder.lock("mixed", shared=True)
    assert queue("mixed") == tickets
    assert other.try_lock("mixed", shared=True)
    assert not a.connect().try_lock("mixed")
    other.unlock("mixed", shared=True)
    assert not other.try_lock("mixed")

    assert other.notices == holder.notices == []


def test_a_try_at_a_lock_that_was_just_taken_waits_for_no_timer(a, b):
    holder, other = a.connect(), b.connect()

    def refusal_seconds(name):
        began = time.monotonic()
        holder.lock(name)
        assert not other.try_lock(name)
        return time.monotonic() - began

    # The timer would leave none below the bound; a busy machine may push most above it.
    assert sorted(refusal_seconds(f"new-{n}") for n in range(40))[10] < FIRM_AFTER * 0.9


def test_of_two_overlapping_tries_for_many_locks_one_wins(a, b, queue):
    clients = {a: a.connect(), b: b.connect()}
    held = "SELECT count(*) FROM zk_local_locks"

    for turn in range(200):
        # Every other turn has the same names, some of which come to be kept.
        names = [f"{turn if turn % 2 else 0}-{n}" for n in range(8)]
        wanted = {a: names[:6], b: names[:1:-1]}
        tries = {i: clients[i].start("SELECT zk_try_lock_all(%s)", wanted[i]) for i in (a, b)}

        won = {instance: pending.value() for instance, pending in tries.items()}

        assert sorted(won.values()) == [False, True], f"turn {turn}"
        winner, loser = (a, b) if won[a] else (b, a)
        assert (winner.value(held), loser.value(held)) == (6, 0)
        if turn % 2:
            left = [int(name in wanted[winner]) for name in names]
            wait_until(lambda: [len(queue(name)) for name in names] == left)  # noqa: B023
        clients[winner].sql("SELECT zk_unlock_all()")


def test_names_that_another_instance_has_just_used_take_few_writes(a, b, zookeeper):
    take = "SELECT zk_xact_lock_all(array(SELECT n::text FROM generate_series(1, 1000) n))"
    a.sql(take)

    # By the later turns, each instance has seen the names before.
    for instance in b, a, b, a:
        before = zookeeper.leader().zxid
        instance.sql(take)
        assert zookeeper.leader().zxid - before < 50


def test_tokens_rise_under_contention_between_releases(a, b, old):
    tokens = []

    def compete(client):
        for _ in range(150):
            tokens.append(client.value("BEGIN; SELECT zk_xact_lock('job'); SELECT zk_token('job')"))
            client.sql("COMMIT")

    clients = [instance.connect() for instance in (a, a, a, a, b, b, old)]
    with ThreadPoolExecutor(len(clients)) as threads:
        list(threads.map(compete, clients))

    assert tokens == sorted(set(tokens))
